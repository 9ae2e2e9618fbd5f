package runner_test

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/semel-go/semel/internal/fault"
	"github.com/semel-go/semel/internal/testdb"
	"github.com/semel-go/semel/postgres"
	"github.com/semel-go/semel/runner"
	"github.com/semel-go/semel/sqlite"
)

const journalVariable = "SEMEL_TEST_JOURNAL"

// beChild, in a child process, starts an unsafe call and waits inside it to be killed.
func beChild() {
	address, connect := os.Getenv(journalVariable), sqlite.Open
	if address == "" {
		return
	} else if strings.Contains(address, "://") {
		connect = postgres.Open
	}
	db, err := connect(address)
	var n node
	if err == nil {
		n.Runner, err = runner.Open(context.Background(), db, runner.Config{})
	}
	if err == nil {
		_, err = n.define(quick, tool{Name: "pay", Target: &remote{reply: func(context.Context, int, runner.Attempt) error {
			fmt.Println("sent")
			_, _ = io.Copy(io.Discard, os.Stdin)
			return errLost
		}}}).Run(context.Background(), owner, "1", "in")
	}
	fmt.Println(err)
	os.Exit(1)
}

func TestUnsafeCallOfAKilledProcessIsNotResent(t *testing.T) {
	dialects(t, func(t *testing.T, d testdb.Database) {
		child := exec.Command(os.Args[0])
		child.Env, child.Stderr = append(os.Environ(), journalVariable+"="+d.Address), os.Stderr
		_, _ = child.StdinPipe() // Start reports what went wrong.
		output, _ := child.StdoutPipe()
		must(t, child.Start())
		line, _ := bufio.NewReader(output).ReadString('\n')
		_, _ = child.Process.Kill(), child.Wait()
		equal(t, "the child", line, "sent\n")

		n, bank := open(ahead(t, time.Minute), t, d, runner.Config{}), new(remote)
		task := n.define(quick, tool{Name: "pay", Target: bank})
		n.workDue()
		equal(t, "status", n.task("task", "1").Status, runner.RetryExhausted)
		wantError(t, n.run(task), runner.ErrUnknown)
		wantError(t, n.retry(n.first().Key), runner.ErrState)
		wantCall(t, n.first(), runner.Parked, runner.Unknown, 1)
		equal(t, "requests", bank.count(), 0)
	})
}

func TestTwoNodesRunOneTask(t *testing.T) {
	dialects(t, func(t *testing.T, d testdb.Database) {
		const tasks = 16
		bank := new(remote)
		var all sync.WaitGroup
		for range 2 {
			n := open(t.Context(), t, d, longLease)
			task := n.define(patient, tool{Name: "debit", Target: bank}, tool{Name: "credit", Target: bank})
			n.work()
			for i := range 2 * tasks {
				all.Go(func() {
					id := fmt.Sprint(i / 2)
					if i%4 == 0 { // Now the workers compete too.
						if err := task.Start(t.Context(), owner, id, id); err != nil {
							t.Error(err)
						}
					}
					if out, err := task.Run(t.Context(), owner, id, id); out != id || err != nil {
						t.Errorf("task %s: got %q, %v", id, out, err)
					}
				})
			}
		}
		all.Wait()
		equal(t, "requests", bank.count(), 2*tasks)
	})
}

func TestLostLeaseIsUnknownUntilTheLateAnswer(t *testing.T) {
	dialects(t, func(t *testing.T, d testdb.Database) {
		g, mail := newGate(t), new(remote)
		bank := g.remote(nil)
		tools := []tool{{Name: "pay", Target: bank}, {Name: "mail", Target: mail}}
		slow, other := open(t.Context(), t, d, longLease), open(ahead(t, 2*time.Hour), t, d, longLease)
		must(t, slow.define(patient, tools...).Start(t.Context(), owner, "1", "in"))
		ended := make(chan error, 1)
		go func() { _, err := slow.WorkDue(t.Context()); ended <- err }()
		<-g.reached

		wantError(t, other.run(other.define(patient, tools...)), runner.ErrUnknown)
		wantCall(t, other.first(), runner.Parked, runner.Unknown, 1)
		g.open()
		must(t, <-ended)
		wantCall(t, other.first(), runner.Done, runner.Applied, 1)
		equal(t, "steps of the process that lost the task", mail.count(), 0)

		other.workDue()
		equal(t, "status", other.task("task", "1").Status, runner.Completed)
		equal(t, "requests", []int{bank.count(), mail.count()}, []int{1, 1})
	})
}

func TestPausedProcessDoesNotSendWhatWasSettledMeanwhile(t *testing.T) {
	t.Parallel()
	d, g, bank, clock := file(t), newGate(t), new(remote), new(clock)
	paused := open(fault.With(t.Context(), fault.Env{Now: clock.now, Reach: func(p fault.Point) error {
		if p == fault.Sending {
			g.pass()
		}
		return nil
	}}), t, d, longLease)
	ended := paused.begin(paused.define(patient, tool{Name: "pay", Target: bank}))
	<-g.reached
	clock.skip(2 * time.Hour)
	other := open(clock.in(t), t, d, longLease)
	other.settle(other.first().Key, runner.Sealed)
	g.open()
	wantStop(t, <-ended, runner.RetryExhausted)
	equal(t, "requests", bank.count(), 0)
}

func TestSlowAttemptKeepsItsLeases(t *testing.T) {
	dialects(t, func(t *testing.T, d testdb.Database) {
		// The clock moves only with the test, so a loaded machine cannot miss a renewal.
		const lease = 60 * time.Millisecond
		start, clock, g := time.Now(), new(clock), newGate(t)
		ctx := fault.With(t.Context(), fault.Env{Now: func() time.Time { return start.Add(time.Duration(clock.skipped.Load())) }})
		n, other := open(ctx, t, d, runner.Config{Lease: lease}), open(ctx, t, d, runner.Config{Lease: lease})
		pay := tool{Name: "pay", Kind: runner.Keyed, Target: g.remote(nil)}
		other.define(patient, pay)
		ended := n.begin(n.define(patient, pay))
		<-g.reached
		for range 4 {
			before := n.first().Due
			clock.skip(lease / 2)
			eventually(t, "renewed", func() bool { return n.first().Due.After(before) && n.task("task", "1").Due.After(before) })
			taken, err := other.WorkDue(t.Context())
			must(t, err)
			equal(t, "work taken over", taken, 0)
		}
		g.open()
		must(t, <-ended)
		wantCall(t, n.first(), runner.Done, runner.Applied, 1)
	})
}

func TestKeyedCallIsNotResentAfterItsKeysLifetime(t *testing.T) {
	t.Parallel()
	clock := new(clock)
	n := open(clock.in(t), t, file(t), longLease)
	bank := &remote{reply: func(context.Context, int, runner.Attempt) error { clock.skip(4 * time.Minute); return errLost }}
	task := n.define(patient, tool{Name: "pay", Kind: runner.Keyed, KeyTTL: 10 * time.Minute, Target: bank})
	err := n.run(task)
	wantStop(t, err, runner.RetryExhausted)
	wantError(t, err, runner.ErrUnknown)
	wantError(t, n.retry(n.first().Key), runner.ErrState)
	wantError(t, n.run(task), runner.ErrUnknown)
	equal(t, "requests, at 0, 4 and 8 minutes", bank.count(), 3)
}

func TestRetryThatWaitsPastTheKeysLifetimeIsNotSent(t *testing.T) {
	t.Parallel()
	clock, bank := new(clock), failing(errLost)
	n := open(clock.in(t), t, file(t), longLease)
	wantError(t, n.run(n.define(oneTry, tool{Name: "pay", Kind: runner.Keyed, Target: bank})), runner.ErrUnknown)
	must(t, n.retry(n.first().Key))
	clock.skip(5 * time.Minute)
	n.workDue()
	wantCall(t, n.first(), runner.Parked, runner.Unknown, 1)
}

func TestDeployCannotMakeACallSaferThanItWas(t *testing.T) {
	t.Parallel()
	for _, kinds := range [][2]runner.Kind{{runner.Keyed, runner.Unsafe}, {runner.Unsafe, runner.Keyed}} {
		d, bank := file(t), failing(errLost)
		old, next := open(t.Context(), t, d, longLease), open(t.Context(), t, d, longLease)
		wantError(t, old.run(old.define(oneTry, tool{Name: "pay", Kind: kinds[0], Target: bank})), runner.ErrUnknown)
		next.define(oneTry, tool{Name: "pay", Kind: kinds[1], Target: bank})
		equal(t, "a retry is granted", next.retry(next.first().Key) == nil, kinds[0] == runner.Keyed)
		next.workDue()
		wantCall(t, next.first(), runner.Parked, runner.Unknown, 1)
	}
}

func TestWhatFailuresProve(t *testing.T) {
	t.Parallel()
	verdict := func(v runner.Verdict) error { return &runner.Failure{Verdict: v, Code: "no"} }
	for name, c := range map[string]struct {
		kind    runner.Kind
		errs    []error
		state   runner.State
		outcome runner.Outcome
	}{
		"unclassed":           {runner.Unsafe, []error{errLost}, runner.Parked, runner.Unknown},
		"never ran":           {runner.Unsafe, []error{verdict(runner.NotSent), errBusy, nil}, runner.Done, runner.Applied},
		"never left":          {runner.Unsafe, []error{verdict(runner.Blocked)}, runner.Parked, runner.Unsent},
		"denied":              {runner.Keyed, []error{errDenied}, runner.Parked, runner.Refused},
		"declined":            {runner.Keyed, []error{errBusy, verdict(runner.Declined)}, runner.Done, runner.Rejected},
		"lost, then declined": {runner.Keyed, []error{errLost, verdict(runner.Declined)}, runner.Parked, runner.Unknown},
		"lost, then denied":   {runner.Keyed, []error{errLost, errDenied}, runner.Parked, runner.Unknown},
		"lost, then busy":     {runner.Keyed, []error{errLost, errBusy, errBusy}, runner.Parked, runner.Unknown},
		"lost, then sealed":   {runner.Keyed, []error{errLost, verdict(runner.KeySealed)}, runner.Done, runner.Sealed},
		"mismatch":            {runner.Keyed, []error{verdict(runner.Unanswerable)}, runner.Parked, runner.Unknown},
		"read-only":           {runner.ReadOnly, []error{errLost, errLost, nil}, runner.Done, runner.Applied},
	} {
		t.Run(name, func(t *testing.T) {
			n, bank := onFile(t), failing(c.errs...)
			err := n.run(n.define(runner.Budget{Attempts: 3, Backoff: time.Millisecond}, tool{Name: "pay", Kind: c.kind, Target: bank}))
			equal(t, "success", err == nil, c.outcome == runner.Applied)
			wantCall(t, n.first(), c.state, c.outcome, len(c.errs))
			equal(t, "requests", bank.count(), len(c.errs))
		})
	}
}

func TestToolThatPanicsOrTimesOutMayHaveRun(t *testing.T) {
	t.Parallel()
	for _, reply := range []func(context.Context, int, runner.Attempt) error{
		func(context.Context, int, runner.Attempt) error { panic("oops") },
		func(ctx context.Context, _ int, _ runner.Attempt) error { <-ctx.Done(); return ctx.Err() },
	} {
		// A clock that stands still lets the attempt leave, however slow the machine is.
		start, bank := time.Now(), &remote{reply: reply}
		n := open(fault.With(t.Context(), fault.Env{Now: func() time.Time { return start }}), t, file(t), longLease)
		wantError(t, n.run(n.define(runner.Budget{Timeout: 5 * time.Millisecond}, tool{Name: "pay", Target: bank})), runner.ErrUnknown)
		equal(t, "requests", bank.count(), 1)
	}
}
