package runner_test

import (
	"context"
	"database/sql"
	"errors"
	"sync"
	"testing"
	"time"

	"github.com/semel-go/semel"
	"github.com/semel-go/semel/internal/testdb"
	"github.com/semel-go/semel/runner"
)

// endpoint returns the operation "task", which calls the tools in order.
func (n node) endpoint(ledger *semel.Ledger, wait time.Duration, tools ...tool) *semel.Operation[string, string] {
	return runner.DefineOperation(n.Runner, ledger, runner.Endpoint{Purpose: "task", Budget: patient, Wait: wait}, inOrder(n.register(tools...)...))
}

// request sends the request with the key "1".
func (n node) request(op *semel.Operation[string, string]) error {
	_, _, err := op.Do(n.t.Context(), owner, "1", "in")
	return err
}

func TestTwinsOnTwoNodesShareOneTask(t *testing.T) {
	dialects(t, func(t *testing.T, d testdb.Database) {
		g := newGate(t)
		bank, fresh := g.remote(nil), make(chan bool, 8)
		var twins sync.WaitGroup
		for range 2 {
			n := open(t.Context(), t, d, longLease)
			op := n.endpoint(n.ledger(t.Context()), time.Hour, tool{Name: "pay", Target: bank})
			n.work()
			for range 4 {
				twins.Go(func() {
					out, receipt, err := op.Do(t.Context(), owner, "1", "in")
					if out != "in" || err != nil {
						t.Errorf("got %q, %v", out, err)
					} else if !receipt.Replayed {
						fresh <- true
					}
				})
			}
			<-g.reached
			_, _, err := op.Do(t.Context(), owner, "1", "another request")
			wantError(t, err, semel.ErrMismatch)
		}
		g.open()
		twins.Wait()
		equal(t, "requests and first answers", []int{bank.count(), len(fresh)}, []int{1, 1})
	})
}

func TestTasksRejectionIsTheReceipt(t *testing.T) {
	n, bank := onFile(t), failing(semel.Reject("declined", ""))
	op := n.endpoint(n.ledger(t.Context()), time.Hour, tool{Name: "pay", Target: bank})
	n.work()
	for _, replayed := range []bool{false, true} {
		_, receipt, err := op.Do(t.Context(), owner, "1", "in")
		wantRejection(t, err, "declined")
		equal(t, "receipt", []any{receipt.Outcome, receipt.Replayed}, []any{semel.Rejected, replayed})
	}
	equal(t, "requests", bank.count(), 1)
}

func TestSealedStepRejectsARequestThatDidNothing(t *testing.T) {
	t.Parallel()
	for _, first := range []runner.Kind{runner.ReadOnly, runner.Unsafe} {
		n := open(t.Context(), t, file(t), runner.Config{})
		op := n.endpoint(n.ledger(t.Context()), time.Millisecond, tool{Name: "first", Kind: first, Target: new(remote)}, tool{Name: "pay", Target: failing(errLost)})
		wantError(t, n.request(op), semel.ErrInProgress)
		n.workDue()
		wantError(t, n.request(op), semel.ErrInProgress)
		n.settle(n.task("task", "1").Calls[1].Key, runner.Sealed)
		if n.workDue(); first == runner.ReadOnly {
			wantRejection(t, n.request(op), "step_sealed")
		} else { // Half done, it must not hear "no effect".
			wantError(t, n.request(op), semel.ErrInProgress)
		}
	}
}

func TestCancelledStepRejectsARequestThatDidNothing(t *testing.T) {
	n := onFile(t)
	op := n.endpoint(n.ledger(t.Context()), time.Millisecond, tool{Name: "pay", Target: failing(errDenied)})
	wantError(t, n.request(op), semel.ErrInProgress)
	n.workDue()
	_, err := n.Cancel(t.Context(), n.first().Key, operator)
	must(t, err)
	n.workDue()
	wantRejection(t, n.request(op), "step_sealed")
}

func TestRequestResumesAStoppedTask(t *testing.T) {
	n, bank := onFile(t), failing(errDenied)
	op := n.endpoint(n.ledger(t.Context()), 50*time.Millisecond, tool{Name: "pay", Target: bank})
	wantError(t, n.request(op), semel.ErrInProgress)
	n.workDue()
	wantCall(t, n.first(), runner.Parked, runner.Refused, 1)
	eventually(t, "answered", func() bool { n.workDue(); return n.request(op) == nil })
}

func TestCancelBehindAnOperationAnswersOnlyWhatIsKnown(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		// verdict ends the attempt that is under way, and decided is what an operator then finds.
		verdict error
		decided runner.Outcome
		want    semel.Outcome
	}{
		"turned away":      {errBusy, "", semel.Rejected},
		"applied":          {nil, "", semel.Forgotten},
		"lost and sealed":  {errLost, runner.Sealed, semel.Rejected},
		"lost and applied": {errLost, runner.Applied, semel.Forgotten},
	} {
		t.Run(name, func(t *testing.T) {
			dialects(t, func(t *testing.T, d testdb.Database) {
				n, console, g := open(t.Context(), t, d, longLease), open(t.Context(), t, d, longLease), newGate(t)
				ledger, scope, ended := n.ledger(t.Context()), semel.Scope{Caller: owner, Purpose: "task", Key: "1"}, make(chan error, 1)
				op := n.endpoint(ledger, time.Millisecond, tool{Name: "pay", Target: g.remote(c.verdict)})
				wantError(t, n.request(op), semel.ErrInProgress)
				go func() { _, err := n.WorkDue(t.Context()); ended <- err }()
				<-g.reached
				must(t, console.CancelTask(t.Context(), firstTask, operator))
				wantError(t, n.request(op), semel.ErrInProgress)
				g.open()
				must(t, <-ended)
				if n.workDue(); c.decided != "" {
					_, err := ledger.Seal(t.Context(), scope)
					wantError(t, err, semel.ErrInProgress)
					console.settle(n.first().Key, c.decided)
					n.workDue()
				}
				receipt, err := ledger.Lookup(t.Context(), scope)
				must(t, err)
				equal(t, "outcome", receipt.Outcome, c.want)
			})
		})
	}
}

func TestRetentionCountsFromTheAnswer(t *testing.T) {
	dialects(t, func(t *testing.T, d testdb.Database) {
		clock, bank := new(clock), failing(errLost, errLost)
		n := open(clock.in(t), t, d, runner.Config{})
		ledger := n.ledger(clock.in(t))
		op := n.endpoint(ledger, time.Millisecond, tool{Name: "pay", Target: bank})
		keys := map[string]error{"undated": semel.ErrResultExpired, semel.NewKey(): semel.ErrForgotten}
		after := func(days time.Duration, want func(key string) error) {
			t.Helper()
			clock.skip(days * 24 * time.Hour)
			_, err := ledger.Prune(t.Context())
			_, journalErr := n.Prune(t.Context())
			must(t, errors.Join(err, journalErr))
			for key := range keys {
				_, _, err := op.Do(t.Context(), owner, key, "in")
				wantError(t, err, want(key))
			}
			n.workDue()
		}
		after(0, func(string) error { return semel.ErrInProgress })
		after(31, func(string) error { return semel.ErrInProgress })
		for _, a := range bank.attempts() {
			n.settle(a.Key, runner.Applied)
		}
		n.workDue()
		after(29, func(string) error { return nil })
		after(2, func(key string) error { return keys[key] })
		equal(t, "requests", bank.count(), 2)
	})
}

func TestHandlerCannotRunATask(t *testing.T) {
	n, bank := onFile(t), new(remote)
	task := n.define(quick, tool{Name: "pay", Target: bank})
	err := n.request(semel.Define(n.ledger(t.Context()), "outer", func(ctx context.Context, _ *sql.Tx, in string) (string, error) {
		return task.Run(ctx, owner, "1", in)
	}))
	wantText(t, err, "cannot start a second transaction")
	equal(t, "requests", bank.count(), 0)
}
