package runner_test

import (
	"context"
	"testing"

	"github.com/semel-go/semel/internal/testdb"
	"github.com/semel-go/semel/runner"
)

func TestStats(t *testing.T) {
	t.Parallel()
	testdb.Where(t, func(d testdb.Database) bool { return d.Tuned && !d.Bounced }, func(t *testing.T, d testdb.Database) {
		n := open(t.Context(), t, d, runner.Config{})
		want := func(want runner.Stats) {
			t.Helper()
			got, err := n.Stats(t.Context())
			must(t, err)
			equal(t, "stats", got, want)
		}
		want(runner.Stats{})

		lose := func(context.Context, runner.Attempt, int) (int, error) { return 0, errLost }
		read := runner.Register(n.Runner, runner.Tool[int, int]{Name: "read", Kind: runner.ReadOnly, Delivery: runner.Budget{Attempts: 1}, Func: lose})
		write := runner.Register(n.Runner, runner.Tool[int, int]{Name: "write", Func: lose})
		enqueue(n, read, runner.Message[int]{})
		first := enqueue(n, write, runner.Message[int]{Stream: "s"}, runner.Message[int]{Stream: "s"}, runner.Message[int]{Stream: "s"})[0]
		want(runner.Stats{Backlog: 4})

		// The read and the stream's head park, and the other two wait behind that.
		for taken := 1; taken > 0; {
			var err error
			taken, err = n.WorkDue(t.Context())
			must(t, err)
		}
		want(runner.Stats{Backlog: 2, Parked: 2, Unknown: 1, OldestUnknown: n.call(first).Events[0].Time})

		_, err := n.Settle(t.Context(), first, runner.Sealed, nil, operator)
		must(t, err)
		want(runner.Stats{Backlog: 2, Parked: 1})

		testdb.Exec(t, n.db, `WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 10000)
			INSERT INTO semel_calls (key, owner, tool, created, changed, stamp, state, outcome, due, terms, events)
			SELECT 'copy ' || i, '', '', 0, 0, 1, 'pending', 'unsent', 1, '', '' FROM n`)
		got, err := n.Stats(t.Context())
		must(t, err)
		equal(t, "a capped backlog", got.BacklogCapped && !got.StuckCapped && got.Backlog <= 10_001, true)
	})
}
