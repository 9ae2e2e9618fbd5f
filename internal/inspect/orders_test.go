package inspect_test

import (
	"strings"
	"testing"

	"github.com/semel-go/semel"
	"github.com/semel-go/semel/internal/inspect"
	"github.com/semel-go/semel/internal/testdb"
)

var decision = inspect.Decision{By: "on-call", Reason: "the client gave up\x00"}

func TestRequestsAndSealsAreRecorded(t *testing.T) {
	t.Parallel()
	testdb.Each(t, func(t *testing.T, d testdb.Database) {
		s, ctx := newShop(t, d), t.Context()
		s.send("ada", "paid", 5)
		s.send("ada", "refused", 0)
		s.begin("slow")
		tx, err := s.db.BeginTx(ctx, nil)
		must(t, err)
		_, _, err = s.pay.DoTx(ctx, tx, "ada", "joined", payment{Cents: 7})
		must(t, err)
		must(t, tx.Commit())
		large := payment{Cents: 1, Memo: strings.Repeat("x", 100)}
		_, _, err = s.pay.Do(ctx, "ada", "large", large)
		wantError(t, err, semel.ErrInvalid)
		s.wantStored("large", semel.Absent, "", "")

		// A deploy that starts to store requests must not refuse the retry of an earlier one.
		for _, s.pay.StoreRequest = range []bool{false, true} {
			_, _, err = s.pay.Do(ctx, "ada", "large", large)
			must(t, err)
		}
		s.wantStored("large", semel.Applied, "", "1")
		s.wantStored("paid", semel.Applied, `{"cents":5}`, "5")
		s.wantStored(` "paid"`+"\n", semel.Applied, `{"cents":5}`, "5")
		s.wantStored("joined", semel.Applied, `{"cents":7}`, "7")
		s.wantStored("refused", semel.Rejected, `{"cents":0}`, `{"code":"nothing"}`)
		s.wantStored("slow", inspect.InProgress, `{"cents":1}`, "")

		for _, by := range []inspect.Decision{decision, {By: "another", Reason: "again"}} {
			sealed, err := s.Seal(ctx, scope("lost"), by)
			must(t, err)
			equal(t, "seal", sealed, inspect.Detail{Decision: &decision,
				Receipt: inspect.Receipt{Caller: "ada", Purpose: "pay", Key: "lost", Outcome: semel.Sealed, Time: s.start}})
		}
		_, _, err = s.pay.Do(ctx, "ada", "lost", payment{Cents: 5})
		wantError(t, err, semel.ErrSealed)

		before := s.show("paid")
		after, err := s.Seal(ctx, scope("paid"), decision)
		must(t, err)
		equal(t, "a seal that came late", after, before)
		_, err = s.Seal(ctx, scope("slow"), decision)
		wantError(t, err, semel.ErrInProgress)
		_, err = s.Seal(ctx, scope("paid "), decision)
		wantError(t, err, semel.ErrInvalid)
		for _, lacking := range []inspect.Decision{{By: "on-call", Reason: " "}, {Reason: "why not"}} {
			_, err = s.Seal(ctx, scope("open"), lacking)
			wantError(t, err, semel.ErrInvalid)
		}
		s.wantStored("open", semel.Absent, "", "")
	})
}

func TestPrune(t *testing.T) {
	t.Parallel()
	testdb.Where(t, tuned, func(t *testing.T, d testdb.Database) {
		s, ctx := newShop(t, d), t.Context()
		dated, future := semel.NewKey(), "semel1_7fffffff-0000-7000-8000-000000000000"
		for _, key := range []string{dated, future, "ancient"} {
			s.send("ada", key, 5)
		}
		s.begin("slow")
		s.ahead.Store(int64(50 * day))
		s.send("ada", "old", 5)
		s.begin("lost")(nil, semel.ErrForgotten)
		_, err := s.Seal(ctx, scope("sealed"), decision)
		must(t, err)
		s.ahead.Store(int64(100 * day))
		s.send("ada", "new", 5)

		prune := func(p inspect.Pruning, want inspect.Pruned) {
			t.Helper()
			var reported inspect.Pruned
			p.Progress = func(sofar inspect.Pruned) { reported = sofar }
			got, err := s.Prune(ctx, p)
			must(t, err)
			equal(t, "totals and progress", []inspect.Pruned{got, reported}, []inspect.Pruned{want, want})
		}
		_, err = s.Prune(ctx, inspect.Pruning{Undated: 29 * day})
		wantError(t, err, semel.ErrInvalid)
		prune(inspect.Pruning{DryRun: true}, inspect.Pruned{Deleted: 1, Expired: 5})
		all := inspect.Pruned{Deleted: 1, Undated: 1, Expired: 4}
		prune(inspect.Pruning{DryRun: true, Undated: 90 * day}, all)
		s.wantStored(dated, semel.Applied, `{"cents":5}`, "5")
		equal(t, "marks after dry runs", testdb.Value[int](t, s.db, `SELECT max(value) FROM semel_marks`), 0)

		prune(inspect.Pruning{Undated: 90 * day}, all)
		s.wantStored(dated, semel.Forgotten, "", "")
		s.wantStored("ancient", semel.Absent, "", "")
		s.wantStored(future, semel.Applied, "", "")
		s.wantStored("slow", inspect.InProgress, "", "")
		s.wantStored("old", semel.Applied, "", "")
		s.wantStored("lost", semel.Forgotten, "", "")
		s.wantStored("new", semel.Applied, `{"cents":5}`, "5")
		equal(t, "the seal's record", s.show("sealed").Decision, &decision)
	})
}

func TestDryRunCrossesBatches(t *testing.T) {
	t.Parallel()
	testdb.Where(t, tuned, func(t *testing.T, d testdb.Database) {
		s := newShop(t, d)
		testdb.Exec(t, s.db, `WITH RECURSIVE n(i) AS (SELECT 1000 UNION ALL SELECT i + 1 FROM n WHERE i < 2199)
			INSERT INTO semel_receipts (created_ns, key, purpose, caller, outcome)
			SELECT i, CASE i % 2 WHEN 0 THEN 'semel1_00000000-0000-7000-8000-00000000' ELSE '' END || i, 'pay', 'ada', 'applied' FROM n`)
		for _, dry := range []bool{true, false} {
			batches := 0
			got, err := s.Prune(t.Context(), inspect.Pruning{DryRun: dry, Undated: 30 * day, Progress: func(inspect.Pruned) { batches++ }})
			must(t, err)
			equal(t, "pruned", got, inspect.Pruned{Deleted: 600, Undated: 600})
			equal(t, "several batches of each", batches >= 4, true)
		}
	})
}
