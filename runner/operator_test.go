package runner_test

import (
	"context"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/semel-go/semel"
	"github.com/semel-go/semel/internal/testdb"
	"github.com/semel-go/semel/runner"
)

func TestDecisionsAreRecorded(t *testing.T) {
	t.Parallel()
	d, bank, start := file(t), failing(errLost, errLost), time.Now().Truncate(time.Millisecond)
	n, console := open(t.Context(), t, d, runner.Config{}), open(t.Context(), t, d, runner.Config{})
	wantError(t, n.run(n.define(quick, tool{Name: "pay", Target: bank})), runner.ErrUnknown)
	key := n.first().Key
	console.settle(key, runner.Unsent)
	must(t, console.retry(key))
	n.workDue()
	must(t, console.cancel(key))
	console.settle(key, runner.Rejected)
	n.workDue()
	equal(t, "the task is final", n.task("task", "1").Final, true)

	var decided []runner.EventType
	for _, e := range n.first().Events {
		if e.By == operator.By && e.Reason == operator.Reason && !e.Time.Before(start) {
			decided = append(decided, e.Type)
		}
	}
	equal(t, "decisions", decided, []runner.EventType{runner.EventDecided, runner.EventRetried, runner.EventCancelled, runner.EventDecided})
	wantCall(t, n.first(), runner.Done, runner.Rejected, 2)
}

func TestBadDecisionChangesNothing(t *testing.T) {
	n := onFile(t)
	wantError(t, n.run(n.define(quick, tool{Name: "pay", Target: failing(errLost)})), runner.ErrUnknown)
	before := n.first()
	for _, c := range []struct {
		outcome runner.Outcome
		result  []byte
		runner.Decision
	}{
		{runner.Applied, nil, runner.Decision{By: "on-call", Reason: " "}},
		{runner.Applied, nil, runner.Decision{Reason: "nobody"}},
		{runner.Unknown, nil, operator},
		{runner.Sealed, []byte(`"tx-9"`), operator},
		{runner.Applied, []byte(`tx-9`), operator},
	} {
		_, err := n.Settle(t.Context(), before.Key, c.outcome, c.result, c.Decision)
		wantError(t, err, semel.ErrInvalid)
	}
	_, err := n.Retry(t.Context(), before.Key, runner.Budget{Attempts: -1}, operator)
	wantError(t, err, semel.ErrInvalid)
	_, err = n.Ask(t.Context(), before.Key, operator)
	wantError(t, err, runner.ErrState)
	wantError(t, n.retry("no such key"), runner.ErrNotFound)
	equal(t, "the call", n.first(), before)
}

func TestFinalStatesNeverChange(t *testing.T) {
	t.Parallel()
	for _, verdict := range []error{nil, semel.Reject("no", "")} {
		n, bank := open(t.Context(), t, file(t), runner.Config{}), failing(verdict)
		task := n.define(quick, tool{Name: "pay", Kind: runner.Keyed, Target: bank})
		answer, before, key := n.run(task), n.task("task", "1"), n.first().Key
		_, settled := n.Settle(t.Context(), key, runner.Unsent, nil, operator)
		_, asked := n.Ask(t.Context(), key, operator)
		for _, err := range []error{settled, asked, n.retry(key), n.cancel(key), n.CancelTask(t.Context(), firstTask, operator), n.ResumeTask(t.Context(), firstTask, operator)} {
			wantError(t, err, runner.ErrState)
		}
		must(t, task.Start(t.Context(), owner, "1", "in"))
		n.workDue()
		equal(t, "the answer", n.run(task), answer)
		equal(t, "the task", n.task("task", "1"), before)
	}
}

func TestLateAnswerAgainstADecisionIsLogged(t *testing.T) {
	t.Parallel()
	var log strings.Builder
	d, g := file(t), newGate(t)
	n := open(t.Context(), t, d, runner.Config{Lease: time.Hour, Logger: slog.New(slog.NewTextHandler(&log, nil))})
	ended := n.begin(n.define(patient, tool{Name: "pay", Target: g.remote(nil)}))
	<-g.reached
	_, err := n.Settle(t.Context(), n.first().Key, runner.Sealed, nil, operator)
	wantError(t, err, runner.ErrState)
	open(ahead(t, 2*time.Hour), t, d, longLease).settle(n.first().Key, runner.Sealed)
	g.open()
	wantStop(t, <-ended, runner.RetryExhausted)
	wantCall(t, n.first(), runner.Done, runner.Sealed, 1)
	equal(t, "logged", strings.Contains(log.String(), "contradicts"), true)
}

func TestCancelFromAnotherNodeLetsTheAttemptEnd(t *testing.T) {
	dialects(t, func(t *testing.T, d testdb.Database) {
		console := open(t.Context(), t, d, longLease)
		for outcome, verdict := range map[runner.Outcome]error{runner.Applied: nil, runner.Refused: errBusy, runner.Unknown: errLost} {
			n, g, mail := open(t.Context(), t, d, longLease), newGate(t), new(remote)
			bank, id, ended := g.remote(verdict), string(outcome), make(chan error, 1)
			task := n.define(patient, tool{Name: "pay", Kind: runner.Keyed, Target: bank}, tool{Name: "mail", Target: mail})
			go func() { _, err := task.Run(t.Context(), owner, id, "in"); ended <- err }()
			<-g.reached
			for range 2 {
				must(t, console.CancelTask(t.Context(), n.task("task", id).Key, operator))
			}
			g.open()
			wantStop(t, <-ended, runner.Cancelled)
			n.workDue()
			_, err := task.Run(t.Context(), owner, id, "in")
			wantStop(t, err, runner.Cancelled)
			equal(t, "outcome", n.task("task", id).Calls[0].Outcome, outcome)
			equal(t, "requests", []int{bank.count(), mail.count()}, []int{1, 0})
		}
	})
}

func TestCancelEndsTheContextOfRunningCode(t *testing.T) {
	t.Parallel()
	n, g := open(t.Context(), t, file(t), runner.Config{Lease: 30 * time.Millisecond}), newGate(t)
	ended := n.begin(runner.Define(n.Runner, "task", quick, func(ctx context.Context, _ *runner.Run, _ string) (string, error) {
		g.reach()
		<-ctx.Done()
		return "too late", nil
	}))
	<-g.reached
	must(t, n.CancelTask(t.Context(), firstTask, operator))
	wantStop(t, <-ended, runner.Cancelled)
}

func TestCancelledCallStaysCancelled(t *testing.T) {
	t.Parallel()
	for outcome, bank := range map[runner.Outcome]*remote{runner.Refused: failing(errDenied), runner.Unknown: failing(errLost, errDenied)} {
		n := open(t.Context(), t, file(t), runner.Config{})
		task := n.define(quick, tool{Name: "pay", Kind: runner.Keyed, Target: bank})
		wantStop(t, n.run(task), runner.ToolError)
		sent := bank.count()
		must(t, n.cancel(n.first().Key))
		wantStop(t, n.run(task), runner.ToolError)
		wantError(t, n.retry(n.first().Key), runner.ErrState)
		n.workDue()
		equal(t, "outcome", n.first().Outcome, outcome)
		equal(t, "requests", bank.count(), sent)
	}
}

func TestCancelledTaskIsNotTakenUp(t *testing.T) {
	t.Parallel()
	d, bank := file(t), failing(errBusy)
	interrupted(t, d, quick, tool{Name: "pay", Target: bank})
	must(t, open(t.Context(), t, d, runner.Config{}).CancelTask(t.Context(), firstTask, operator))
	n := open(ahead(t, time.Hour), t, d, runner.Config{})
	task := n.define(quick, tool{Name: "pay", Target: bank})
	n.workDue()
	wantStop(t, n.run(task), runner.Cancelled)
	wantCall(t, n.first(), runner.Done, runner.Refused, 1)
}

func TestRetentionKeepsWhatIsUnsettledAndAMark(t *testing.T) {
	dialects(t, func(t *testing.T, d testdb.Database) {
		clock := new(clock)
		n := open(clock.in(t), t, d, runner.Config{})
		bank := &remote{reply: func(_ context.Context, _ int, a runner.Attempt) error {
			return map[string]error{`"lost"`: errLost}[string(a.Params)]
		}}
		pay := runner.Register(n.Runner, tool{Name: "pay", Target: bank})
		task := runner.Define(n.Runner, "task", quick, inOrder(pay))
		must(t, n.run(task))
		_, err := task.Run(t.Context(), owner, "2", "lost")
		wantError(t, err, runner.ErrUnknown)
		keys := enqueue(n, pay, message{Params: "in"}, message{Params: "lost"})
		n.workDue()
		prune := func(days time.Duration, want runner.Pruned) {
			t.Helper()
			clock.skip(days * 24 * time.Hour)
			pruned, err := n.Prune(t.Context())
			must(t, err)
			equal(t, "pruned", pruned, want)
		}
		prune(29, runner.Pruned{})
		prune(2, runner.Pruned{Tasks: 1, Calls: 1})
		left, err := n.Calls(t.Context(), runner.CallFilter{})
		must(t, err)
		equal(t, "calls left", len(left), 2)
		equal(t, "their keys", []string{left[0].Key, left[1].Key}, []string{keys[1], n.task("task", "2").Calls[0].Key})

		wantError(t, n.run(task), semel.ErrResultExpired)
		must(t, task.Start(t.Context(), owner, "1", "in"))
		n.settle(left[0].Key, runner.Sealed)
		n.settle(left[1].Key, runner.Sealed)
		n.workDue()
		prune(1, runner.Pruned{}) // Retention counts from the decision.
		prune(30, runner.Pruned{Tasks: 1, Calls: 1})
		_, err = task.Run(t.Context(), owner, "2", "lost")
		wantError(t, err, semel.ErrResultExpired)
		equal(t, "requests", bank.count(), 4)
	})
}
