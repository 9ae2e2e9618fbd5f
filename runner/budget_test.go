package runner_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/semel-go/semel/internal/fault"
	"github.com/semel-go/semel/internal/testdb"
	"github.com/semel-go/semel/runner"
)

// interrupted runs a task until its first wait for a retry, and returns that wait.
func interrupted(t *testing.T, d testdb.Database, budget runner.Budget, tools ...tool) (wait time.Duration) {
	t.Helper()
	start, errRestart := time.Now().Truncate(time.Millisecond), errors.New("the process ends")
	n := open(fault.With(t.Context(), fault.Env{
		Now:   func() time.Time { return start },
		Sleep: func(_ context.Context, d time.Duration) error { wait = d; return errRestart },
	}), t, d, runner.Config{Lease: 1000 * time.Hour})
	wantError(t, n.run(n.define(budget, tools...)), errRestart)
	return wait
}

func TestBudgetsSurviveRestarts(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		budget   runner.Budget
		stop     runner.Status
		attempts int
	}{
		"attempts": {runner.Budget{Attempts: 3}, runner.RetryExhausted, 3},
		"calls":    {runner.Budget{Calls: 3}, runner.BudgetExhausted, 2},
		"deadline": {runner.Budget{Deadline: time.Minute}, runner.BudgetExhausted, 1},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			d, bank := file(t), &remote{reply: func(context.Context, int, runner.Attempt) error { return errLost }}
			tools := []tool{{Name: "quote", Target: new(remote)}, {Name: "pay", Kind: runner.Keyed, KeyTTL: time.Hour, Target: bank}}
			c.budget.Backoff = time.Millisecond
			interrupted(t, d, c.budget, tools...)
			for range 2 {
				n := open(ahead(t, 2*time.Minute), t, d, runner.Config{})
				err := n.run(n.define(quick, tools...)) // The stored budget counts, and not this one.
				wantStop(t, err, c.stop)
				wantError(t, err, runner.ErrUnknown)
				equal(t, "requests", bank.count(), c.attempts)
			}
		})
	}
}

func TestWaitsHonourRetryAfterWithinBounds(t *testing.T) {
	t.Parallel()
	for asked, want := range map[time.Duration]time.Duration{time.Minute: time.Minute, -time.Hour: time.Millisecond, 1<<63 - 1: 24 * time.Hour} {
		bank := failing(&runner.Failure{Verdict: runner.Busy, RetryAfter: asked})
		equal(t, "wait", interrupted(t, file(t), quick, tool{Name: "pay", Target: bank}), want)
	}
	n := open(t.Context(), t, file(t), runner.Config{})
	bank := failing(&runner.Failure{Verdict: runner.Busy, RetryAfter: 2 * time.Hour})
	wantStop(t, n.run(n.define(runner.Budget{Deadline: time.Hour}, tool{Name: "pay", Target: bank})), runner.BudgetExhausted)
}

func TestResumedCallGetsOnlyWhatTheTaskHasLeft(t *testing.T) {
	n, bank := onFile(t), failing(errLost, errDenied, errLost, errLost)
	tools := n.register(tool{Name: "pay", Kind: runner.Keyed, Target: bank}, tool{Name: "look", Kind: runner.ReadOnly, Target: new(remote)})
	task := runner.Define(n.Runner, "task", runner.Budget{Calls: 4, Backoff: time.Millisecond}, func(ctx context.Context, run *runner.Run, in string) (string, error) {
		_, _ = tools[0].Call(ctx, run, "pay", in)
		return tools[1].Call(ctx, run, "look", in)
	})
	wantStop(t, n.run(task), runner.ToolError)
	wantStop(t, n.run(task), runner.BudgetExhausted)
	equal(t, "calls", n.task("task", "1").AgentState().Calls, 4)
}
