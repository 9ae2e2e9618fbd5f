package runner_test

import (
	"context"
	"fmt"
	"testing"

	"github.com/semel-go/semel"
	"github.com/semel-go/semel/internal/testdb"
	"github.com/semel-go/semel/runner"
)

func TestTasksComeInPages(t *testing.T) {
	dialects(t, func(t *testing.T, d testdb.Database) {
		n := open(t.Context(), t, d, runner.Config{})
		task := n.define(quick, tool{Name: "pay", Target: failing(nil, errLost)})
		for i := range 4 {
			_, err := task.Run(t.Context(), owner, fmt.Sprint(i), "in")
			equal(t, "completed", err == nil, i != 1)
		}
		must(t, task.Start(t.Context(), "bob", "0", "in"))
		var ids []string
		for filter := (runner.TaskFilter{Owner: owner, Status: runner.Completed, Limit: 2}); ; {
			page, err := n.Tasks(t.Context(), filter)
			if must(t, err); len(page) == 0 {
				break
			}
			for _, record := range page {
				ids, filter.Before = append(ids, record.ID), record.Position
			}
		}
		equal(t, "ids", ids, []string{"3", "2", "0"})
		for _, bad := range []runner.CallFilter{{Limit: 1001}, {Owner: "\x00"}} {
			_, err := n.Calls(t.Context(), bad)
			wantError(t, err, semel.ErrInvalid)
		}
	})
}

// tracer carries a context's trace through the journal.
type tracer struct{ seen []string }

func (tr *tracer) Carry(ctx context.Context) string { return fmt.Sprint(ctx.Value(tr)) }

func (tr *tracer) Resume(ctx context.Context, carried string) context.Context {
	return context.WithValue(ctx, tr, carried)
}

func (tr *tracer) Attempt(ctx context.Context, _ runner.Call) (context.Context, func(runner.Call)) {
	return ctx, func(c runner.Call) { tr.seen = append(tr.seen, fmt.Sprint(ctx.Value(tr), " ", c.Outcome)) }
}

func TestObserverFollowsATaskToItsWorker(t *testing.T) {
	t.Parallel()
	tr := new(tracer)
	n := open(t.Context(), t, file(t), runner.Config{Observer: tr})
	must(t, n.define(quick, tool{Name: "pay", Target: failing(errBusy)}).Start(tr.Resume(t.Context(), "trace-7"), owner, "1", "in"))
	n.workDue()
	equal(t, "attempts", tr.seen, []string{"trace-7 refused", "trace-7 applied"})
}
