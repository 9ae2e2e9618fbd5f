package scenario

import (
	"context"
	"database/sql"
	"time"

	"github.com/semel-go/semel"
	"github.com/semel-go/semel/internal/fault"
)

var retentionScenarios = []Scenario{
	{Name: "late-request", Summary: "A request that outlives its receipt has no second effect.", play: playLateRequest},
}

func playLateRequest(r *run) {
	now := time.Now()
	var err error
	for _, statement := range []string{
		`CREATE TABLE stock (item TEXT PRIMARY KEY, available BIGINT NOT NULL)`,
		`INSERT INTO stock VALUES ('camera', 3)`,
	} {
		_, err = r.Audit.ExecContext(r.ctx, statement)
		r.need(err)
	}
	ledger, err := semel.Open(fault.With(r.ctx, fault.Env{Now: func() time.Time { return now }}), r.DB, semel.Config{ManualPrune: true})
	r.need(err)
	r.cleanup(ledger.Close)
	// It has no guard, so only the ledger stands between a late request and a second effect.
	reserve := semel.Define(ledger, "reserve", func(ctx context.Context, tx *sql.Tx, item string) (left int64, err error) {
		err = tx.QueryRowContext(ctx, `UPDATE stock SET available = available - 1 WHERE item = $1 RETURNING available`, item).Scan(&left)
		return left, err
	})
	type seen struct{ Cameras, Receipts, Results string }
	observe := func(caller, service string) (s seen) {
		r.need(r.Audit.QueryRowContext(r.ctx, `SELECT (SELECT available FROM stock), count(*), count(result) FROM semel_receipts`).Scan(&s.Cameras, &s.Receipts, &s.Results))
		r.step(Step{caller, service, "cameras: " + s.Cameras, s.Receipts + ", with a result: " + s.Results})
		return s
	}

	dated := semel.NewKey()
	for _, key := range []string{demoKey, dated} {
		_, _, err := reserve.Do(r.ctx, demoCaller, key, "camera")
		r.need(err)
	}
	check(r, "two reservations", observe("applied, twice", "has committed an undated and a dated key"), seen{"1", "2", "2"})

	now = now.Add(31 * 24 * time.Hour)
	_, err = ledger.Prune(r.ctx)
	r.need(err)
	check(r, "one receipt is gone, and one has lost its result", observe("applied, twice", "has pruned after 31 days"), seen{"1", "1", "0"})

	_, receipt, err := reserve.Do(r.ctx, demoCaller, demoKey, "camera")
	checkError(r, "the undated key has no result", err, semel.ErrResultExpired)
	check(r, "but keeps its outcome", receipt.Outcome, semel.Applied)
	_, _, err = reserve.Do(r.ctx, demoCaller, dated, "camera")
	checkError(r, "the dated key is forgotten", err, semel.ErrForgotten)
	check(r, "no second effect", observe("result expired; forgotten", "has run neither again"), seen{"1", "1", "0"})
}
