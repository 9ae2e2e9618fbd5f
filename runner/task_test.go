package runner_test

import (
	"context"
	"errors"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/semel-go/semel"
	"github.com/semel-go/semel/internal/testdb"
	"github.com/semel-go/semel/runner"
)

func TestOwnersWithOneTaskIDShareNothing(t *testing.T) {
	n, bank := onFile(t), failing(errLost)
	task := n.define(quick, tool{Name: "pay", Target: bank, Resource: func(string) string { return "account" }})
	wantError(t, n.run(task), runner.ErrUnknown)
	must(t, n.CancelTask(t.Context(), firstTask, operator))
	out, err := task.Run(t.Context(), "bob", "1", "another input")
	must(t, err)
	equal(t, "result", out, "another input")
	got := bank.attempts()
	equal(t, "owners", []string{got[0].Owner, got[1].Owner}, []string{owner, "bob"})
	equal(t, "one key", got[0].Key == got[1].Key, false)
	equal(t, "parts run together", runner.TaskID{Owner: "a", Name: "bc", ID: "d"}.Key() == runner.TaskID{Owner: "ab", Name: "c", ID: "d"}.Key(), false)
}

// permission is an Authorize that can be withdrawn.
type permission struct {
	revoked atomic.Bool
	asked   atomic.Int64
}

func (p *permission) config() runner.Config {
	return runner.Config{Authorize: func(context.Context, runner.Request) error {
		if p.asked.Add(1); p.revoked.Load() {
			return errors.New("revoked")
		}
		return nil
	}}
}

func TestEveryAttemptIsAuthorized(t *testing.T) {
	t.Parallel()
	d, bank, p := file(t), failing(errLost, errBusy), new(permission)
	pay := tool{Name: "pay", Kind: runner.Keyed, Target: bank}
	interrupted(t, d, quick, pay)
	p.revoked.Store(true)
	n := open(t.Context(), t, d, p.config())
	task := n.define(quick, pay)
	wantStop(t, n.run(task), runner.ToolError)
	events := n.first().Events
	wantError(t, n.run(task), runner.ErrUnknown)
	equal(t, "events after one more run", n.first().Events, events)
	equal(t, "requests", bank.count(), 1)

	p.revoked.Store(false)
	var asked []int64
	reply := bank.reply
	bank.reply = func(ctx context.Context, i int, a runner.Attempt) error {
		asked = append(asked, p.asked.Swap(0))
		return reply(ctx, i, a)
	}
	must(t, n.run(task))
	equal(t, "each of two attempts was authorized", len(asked) == 2 && asked[0] > 0 && asked[1] > 0, true)
}

func TestAuthorizeThatHangsRefusesNothingForGood(t *testing.T) {
	t.Parallel()
	var hung atomic.Bool
	n := open(t.Context(), t, file(t), runner.Config{Authorize: func(ctx context.Context, _ runner.Request) error {
		if hung.Swap(true) {
			return nil
		}
		<-ctx.Done()
		return ctx.Err()
	}})
	must(t, n.run(n.define(runner.Budget{Timeout: 50 * time.Millisecond, Attempts: 100, Backoff: time.Millisecond}, tool{Name: "pay", Target: new(remote)})))
	equal(t, "the first failure", n.first().Events[2].Code, "not_authorized_yet")
}

func TestUnknownWriteHoldsItsResource(t *testing.T) {
	dialects(t, func(t *testing.T, d testdb.Database) {
		n, bank := open(t.Context(), t, d, runner.Config{}), failing(errLost)
		account := func(in string) string { return in + "\xff\x00" }
		wantError(t, n.run(n.define(quick, tool{Name: "pay", Target: bank, Resource: account})), runner.ErrUnknown)
		must(t, n.cancel(n.first().Key)) // That settles nothing.

		refund := runner.Define(n.Runner, "refund", quick, inOrder(n.register(
			tool{Name: "balance", Kind: runner.ReadOnly, Target: new(remote), Resource: account}, tool{Name: "refund", Target: bank, Resource: account})...))
		wantError(t, n.run(refund), runner.ErrHeld)
		equal(t, "steps of the held task", len(n.task("refund", "1").Calls), 1)
		_, err := refund.Run(t.Context(), owner, "2", "another account")
		must(t, err)

		n.settle(n.first().Key, runner.Sealed)
		must(t, n.run(refund))
		equal(t, "requests", bank.params(), []string{`"in"`, `"another account"`, `"in"`})
	})
}

func TestHeldTaskGoesOnUnlessItsCallerHeardOfTheHold(t *testing.T) {
	dialects(t, func(t *testing.T, d testdb.Database) {
		clock, bank := new(clock), failing(errLost)
		n := open(clock.in(t), t, d, runner.Config{})
		task := n.define(quick, tool{Name: "pay", Target: bank, Resource: func(string) string { return "account" }})
		wantError(t, n.run(task), runner.ErrUnknown)
		_, err := task.Run(t.Context(), owner, "heard", "heard")
		wantError(t, err, runner.ErrHeld)
		for _, id := range []string{"started", "cancelled"} {
			must(t, task.Start(t.Context(), owner, id, id))
		}
		later := func() { clock.skip(time.Minute); n.workDue() }
		later()
		held := n.task("task", "started")
		later()
		equal(t, "status and events while it waits", []any{held.Status, n.task("task", "started").Events}, []any{runner.ToolError, held.Events})
		must(t, n.CancelTask(t.Context(), n.task("task", "cancelled").Key, operator))

		n.settle(n.first().Key, runner.Sealed)
		later()
		equal(t, "status", n.task("task", "started").Status, runner.Completed)
		equal(t, "requests", bank.params(), []string{`"in"`, `"started"`})
	})
}

func TestWakeDoesNotRunATaskWhoseCallerHeardOfTheHold(t *testing.T) {
	t.Parallel()
	clock, bank := new(clock), failing(errLost)
	n := open(clock.in(t), t, file(t), runner.Config{})
	tools := n.register(tool{Name: "quote", Target: failing(nil, errDenied)}, tool{Name: "pay", Target: bank, Resource: func(string) string { return "account" }})
	task := runner.Define(n.Runner, "task", quick, func(ctx context.Context, run *runner.Run, in string) (string, error) {
		_, err := tools[0].Call(ctx, run, "quote", in)
		if stop, ok := errors.AsType[*runner.Error](err); ok && stop.Call.State != runner.Done {
			// The step ends without its task, as when a worker has made its last attempt.
			_, err = n.Cancel(ctx, stop.Call.Key, operator)
			must(t, err)
		}
		return tools[1].Call(ctx, run, "pay", in)
	})
	wantError(t, n.run(task), runner.ErrUnknown)
	_, err := task.Run(t.Context(), owner, "heard", "heard")
	wantError(t, err, runner.ErrHeld)
	equal(t, "woken", n.task("task", "heard").Due.IsZero(), false)
	n.workDue()
	n.settle(n.task("task", "1").Calls[1].Key, runner.Sealed)
	clock.skip(time.Minute)
	n.workDue()
	equal(t, "requests", bank.params(), []string{`"in"`})

	must(t, n.ResumeTask(t.Context(), n.task("task", "heard").Key, operator))
	n.workDue()
	equal(t, "requests once it is resumed", bank.params(), []string{`"in"`, `"heard"`})
}

// booking returns a task that releases if its charge fails, and then ends with end.
func (n node) booking(charge, release *remote, end error) *task {
	tools := n.register(tool{Name: "charge", Kind: runner.Keyed, Target: charge}, tool{Name: "release", Target: release})
	return runner.Define(n.Runner, "task", oneTry, func(ctx context.Context, run *runner.Run, in string) (string, error) {
		if _, err := tools[0].Call(ctx, run, "charge", in); err == nil {
			return "booked", nil
		}
		_, _ = tools[1].Call(ctx, run, "release", in) // Careless code must be safe too.
		return "released", end
	})
}

func TestCompensationCannotFollowUnknown(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		end      error
		outcome  runner.Outcome
		releases int
	}{{nil, runner.Sealed, 1}, {semel.Reject("declined", ""), runner.Applied, 0}} {
		n, release := open(t.Context(), t, file(t), runner.Config{}), new(remote)
		wantError(t, n.run(n.booking(failing(errLost), release, c.end)), runner.ErrUnknown)
		equal(t, "final", n.task("task", "1").Final, false)
		equal(t, "releases while unknown", release.count(), 0)
		n.settle(n.first().Key, c.outcome)
		n.workDue()
		equal(t, "status", n.task("task", "1").Status, runner.Completed)
		equal(t, "releases", release.count(), c.releases)
	}
}

func TestCallThatTheCodeWentPastIsNeverSent(t *testing.T) {
	n, charge, release := onFile(t), failing(errDenied), new(remote)
	task := n.booking(charge, release, errors.New("a bug after the release"))
	for range 2 {
		wantStop(t, n.run(task), runner.PolicyError)
		wantError(t, n.retry(n.first().Key), runner.ErrState)
		n.workDue()
	}
	wantCall(t, n.first(), runner.Done, runner.Refused, 1)
	equal(t, "requests", []int{charge.count(), release.count()}, []int{1, 1})
}

func TestRetryThatOvertakesACompensationStopsIt(t *testing.T) {
	n, charge, release := onFile(t), failing(errDenied), new(remote)
	tools := n.register(tool{Name: "charge", Target: charge}, tool{Name: "release", Target: release})
	must(t, n.run(runner.Define(n.Runner, "task", quick, func(ctx context.Context, run *runner.Run, in string) (string, error) {
		if _, err := tools[0].Call(ctx, run, "charge", in); err == nil {
			return "booked", nil
		}
		must(t, n.retry(n.first().Key))
		return tools[1].Call(ctx, run, "release", in)
	})))
	equal(t, "requests", []int{charge.count(), release.count()}, []int{2, 0})
}

func TestCodeWhoseOwnContextHasEndedStops(t *testing.T) {
	n := onFile(t)
	pay := runner.Register(n.Runner, tool{Name: "pay", Target: new(remote)})
	task := runner.Define(n.Runner, "task", quick, func(ctx context.Context, run *runner.Run, in string) (string, error) {
		ctx, cancel := context.WithDeadline(ctx, time.Unix(0, 0))
		defer cancel()
		return pay.Call(ctx, run, "pay", in)
	})
	must(t, task.Start(t.Context(), owner, "1", "in"))
	n.workDue()
	equal(t, "status", n.task("task", "1").Status, runner.PolicyError)
	wantError(t, n.run(task), context.DeadlineExceeded)
}

func TestTaskWhoseCallerLeftGoesToAWorker(t *testing.T) {
	n, mail := onFile(t), new(remote)
	ctx, leave := context.WithCancel(t.Context())
	bank := &remote{reply: func(context.Context, int, runner.Attempt) error { leave(); return nil }}
	_, err := n.define(quick, tool{Name: "pay", Target: bank}, tool{Name: "mail", Target: mail}).Run(ctx, owner, "1", "in")
	wantError(t, err, context.Canceled)
	n.workDue()
	equal(t, "status", n.task("task", "1").Status, runner.Completed)
	equal(t, "requests", []int{bank.count(), mail.count()}, []int{1, 1})
}

func TestMendedTaskIsResumed(t *testing.T) {
	t.Parallel()
	d, bank := file(t), new(remote)
	old, mended := open(t.Context(), t, d, runner.Config{}), open(t.Context(), t, d, runner.Config{})
	pay := inOrder(old.register(tool{Name: "pay", Target: bank})...)
	err := old.run(runner.Define(old.Runner, "task", quick, func(ctx context.Context, run *runner.Run, in string) (string, error) {
		out, _ := pay(ctx, run, in)
		panic("a bug after " + out)
	}))
	wantStop(t, err, runner.PolicyError)
	equal(t, "the cause is named", strings.Contains(err.Error(), "a bug after in"), true)
	mended.define(quick, tool{Name: "pay", Target: bank})
	must(t, mended.ResumeTask(t.Context(), firstTask, operator))
	mended.workDue()
	equal(t, "status", mended.task("task", "1").Status, runner.Completed)
	equal(t, "requests", bank.count(), 1)
}

func TestStoppedTaskNeverReadsAsWithoutEffect(t *testing.T) {
	n := onFile(t)
	pay := runner.Register(n.Runner, tool{Name: "pay", Target: failing()})
	ship := runner.Register(n.Runner, tool{Name: "ship", Target: failing(&runner.Failure{Verdict: runner.Blocked, Err: errors.New("no token")})})
	task := runner.Define(n.Runner, "task", quick, func(ctx context.Context, run *runner.Run, in string) (string, error) {
		_, err := pay.Call(ctx, run, "pay", in)
		must(t, err)
		_, err = ship.Call(ctx, run, "ship", in)
		wantError(t, err, runner.ErrNoEffect)
		return "", err
	})
	err := n.run(task)
	wantStop(t, err, runner.ToolError)
	equal(t, "the task had no effect", errors.Is(err, runner.ErrNoEffect), false)
}
