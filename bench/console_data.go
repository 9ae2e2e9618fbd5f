package main

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/semel-go/semel/runner"
)

// What the console's database holds. Each task has one call.
const (
	oldReceipts = 1_000_000
	oldCalls    = 100_000
	// One call in this many is parked as unknown, and one receipt in this many is a rejection.
	troubleEvery = 50
)

const numbers = `WITH RECURSIVE n(i) AS (SELECT CAST(1 AS BIGINT) UNION ALL SELECT i + 1 FROM n WHERE i < %d) `

// storeHistory spreads receipts with random keys over the last day, and fills the journal. It
// returns one task that has stopped as unknown.
func storeHistory(ctx context.Context, db *sql.DB, postgres bool) (runner.TaskRecord, error) {
	random, bytes := `hex(randomblob(13))`, `BLOB`
	if postgres {
		random, bytes = `substr(md5(random()::text), 1, 26)`, `BYTEA`
	}
	const day = 24 * time.Hour
	_, err := db.ExecContext(ctx, fmt.Sprintf(numbers+`INSERT INTO semel_receipts (created_ns, key, purpose, caller, outcome, fingerprint, result)
		SELECT %d + i * %d, %s, 'debit', 'tenant-' || (i %% 100), CASE i %% %d WHEN 0 THEN 'rejected' ELSE 'applied' END,
			CAST('a fingerprint, of 33 bytes in all' AS %[6]s), CAST('{"balance":999999999}' AS %[6]s) FROM n`,
		oldReceipts, time.Now().Add(-day).UnixNano(), day/oldReceipts, random, troubleEvery, bytes))
	if err != nil {
		return runner.TaskRecord{}, err
	}
	stopped, err := runModelTasks(ctx, db)
	if err != nil {
		return stopped, err
	}
	// The others are copies of those two, of which the first has stopped.
	model := fmt.Sprintf(` FROM n JOIN %%s AS m ON m.id = CASE i %%%% %d WHEN 0 THEN 1 ELSE 2 END ORDER BY i`, troubleEvery)
	statements := []string{
		fmt.Sprintf(numbers+`INSERT INTO semel_tasks (key, owner, name, task_id, stamp, wakes, status, due, idle, terms, events, input, result)
			SELECT %s, owner, name, 'order-' || i, stamp, wakes, status, due, idle, terms, events, input, result`+model, oldCalls-2, random, "semel_tasks"),
		fmt.Sprintf(numbers+`INSERT INTO semel_calls (key, owner, tool, created, changed, stamp, state, outcome, stuck, terms, events, params, result)
			SELECT %s, owner, tool, created, changed, stamp, state, outcome, stuck, terms, events, params, result`+model, oldCalls-2, random, "semel_calls"),
	}
	if postgres { // Or autovacuum would do so in the middle of a round.
		statements = append(statements, `VACUUM ANALYZE`, `CHECKPOINT`)
	}
	for _, statement := range statements {
		if _, err := db.ExecContext(ctx, statement); err != nil {
			return stopped, err
		}
	}
	return stopped, nil
}

// runModelTasks runs a task whose reply is lost, which it returns, and one that completes.
func runModelTasks(ctx context.Context, db *sql.DB) (runner.TaskRecord, error) {
	r, err := runner.Open(ctx, db, runner.Config{Logger: slog.New(slog.DiscardHandler)})
	if err != nil {
		return runner.TaskRecord{}, err
	}
	charge := runner.Register(r, runner.Tool[debit, balance]{Name: "charge", Func: func(_ context.Context, _ runner.Attempt, d debit) (b balance, err error) {
		if d.Account == 0 {
			err = errors.New("the reply was lost")
		}
		return b, err
	}})
	pay := runner.Define(r, "pay", runner.Budget{}, func(ctx context.Context, run *runner.Run, d debit) (balance, error) {
		return charge.Call(ctx, run, "charge", d)
	})
	if _, err := pay.Run(ctx, caller, "lost", debit{Amount: 1}); !errors.Is(err, runner.ErrUnknown) {
		return runner.TaskRecord{}, errors.Join(errors.New("the reply was not lost"), err)
	}
	if _, err := pay.Run(ctx, caller, "paid", debit{Account: 1, Amount: 1}); err != nil {
		return runner.TaskRecord{}, err
	}
	return r.Task(ctx, runner.TaskID{Owner: caller, Name: "pay", ID: "lost"}.Key())
}
