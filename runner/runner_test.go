package runner_test

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/semel-go/semel"
	"github.com/semel-go/semel/internal/testdb"
	"github.com/semel-go/semel/runner"
)

func TestTaskRunsEachStepOnce(t *testing.T) {
	t.Parallel()
	testdb.Each(t, func(t *testing.T, d testdb.Database) {
		n := open(t.Context(), t, d, runner.Config{})
		var sent atomic.Int64
		echo := runner.Register(n.Runner, runner.Tool[string, string]{Name: "echo", Func: func(_ context.Context, _ runner.Attempt, in string) (string, error) {
			sent.Add(1)
			return in + "!", nil
		}})
		shout := runner.Define(n.Runner, "shout", quick, func(ctx context.Context, run *runner.Run, in string) (out string, err error) {
			for i := 0; i < 3 && err == nil; i++ {
				in, err = echo.Call(ctx, run, fmt.Sprint("step ", i), in)
			}
			return in, err
		})
		const odd = "a \"quoted\", {braced} \\ NULL \x00 é"
		var all sync.WaitGroup
		for i := range 24 {
			all.Go(func() {
				if out, err := shout.Run(t.Context(), owner, fmt.Sprint(`"id\`, i%8), odd); err != nil || out != odd+"!!!" {
					t.Errorf("got %q, %v", out, err)
				}
			})
		}
		all.Wait()
		equal(t, "attempts", sent.Load(), 24)
		_, err := shout.Run(t.Context(), owner, `"id\0`, "another input")
		wantError(t, err, semel.ErrMismatch)
		record := n.task("shout", `"id\0`)
		equal(t, "status", record.Status, runner.Completed)
		equal(t, "steps", len(record.Calls), 3)
	})
}

func TestOperatorSettlesAndWorkerGoesOn(t *testing.T) {
	t.Parallel()
	testdb.Each(t, func(t *testing.T, d testdb.Database) {
		n := open(t.Context(), t, d, runner.Config{Retention: time.Millisecond})
		pay := runner.Register(n.Runner, runner.Tool[int, string]{Name: "pay", Func: func(context.Context, runner.Attempt, int) (string, error) { return "", errLost }})
		task := runner.Define(n.Runner, "payout", quick, func(ctx context.Context, run *runner.Run, in int) (string, error) {
			return pay.Call(ctx, run, "pay", in)
		})
		_, err := task.Run(t.Context(), owner, "1", 5)
		wantError(t, err, runner.ErrUnknown)
		stuck, err := n.Calls(t.Context(), runner.CallFilter{Stuck: true})
		must(t, err)
		equal(t, "stuck calls", len(stuck), 1)
		_, err = n.Retry(t.Context(), stuck[0].Key, runner.Budget{}, operator)
		wantError(t, err, runner.ErrState)

		_, err = n.Settle(t.Context(), stuck[0].Key, runner.Applied, []byte(`"tx-9"`), operator)
		must(t, err)
		taken, err := n.WorkDue(t.Context())
		must(t, err)
		equal(t, "work", taken, 1)
		equal(t, "result", string(n.task("payout", "1").Result), `"tx-9"`)

		eventually(t, "pruned", func() bool { p, err := n.Prune(t.Context()); must(t, err); return p.Tasks == 1 })
		equal(t, "calls left", len(n.task("payout", "1").Calls), 0)
		_, err = task.Run(t.Context(), owner, "1", 5)
		wantError(t, err, semel.ErrResultExpired)
	})
}

func TestTwoNodesKeepStreamsInOrder(t *testing.T) {
	t.Parallel()
	type entry struct{ Stream, N int }
	testdb.Each(t, func(t *testing.T, d testdb.Database) {
		const streams, length = 8, 20
		var mu sync.Mutex
		next, failed, done := map[int]int{}, 0, make(chan struct{}, streams*length)
		var nodes []node
		var tools []*runner.Tool[entry, bool]
		for range 2 {
			n := open(t.Context(), t, d, runner.Config{})
			nodes, tools = append(nodes, n), append(tools, runner.Register(n.Runner, runner.Tool[entry, bool]{
				Name: "notify", Delivery: quick, Func: func(_ context.Context, a runner.Attempt, e entry) (bool, error) {
					mu.Lock()
					defer mu.Unlock()
					if e.N != next[e.Stream] {
						t.Errorf("stream %d got %d in place of %d", e.Stream, e.N, next[e.Stream])
					}
					if a.Number == 1 && e.N%5 == 0 {
						failed++
						return false, runner.Transient(errors.New("busy"))
					}
					next[e.Stream]++
					done <- struct{}{}
					return true, nil
				},
			}))
			n.work()
		}
		for i := range length {
			var batch []runner.Message[entry]
			for s := range streams {
				batch = append(batch, runner.Message[entry]{Params: entry{s, i}, Stream: fmt.Sprint(s)})
			}
			enqueue(nodes[i%2], tools[i%2], batch...)
		}
		eventually(t, "all delivered", func() bool { return len(done) == cap(done) })
		mu.Lock()
		defer mu.Unlock()
		equal(t, "failed attempts", failed, streams*length/5)
	})
}

func TestOperationWaitsForItsTask(t *testing.T) {
	t.Parallel()
	testdb.Each(t, func(t *testing.T, d testdb.Database) {
		n := open(t.Context(), t, d, runner.Config{})
		ledger, err := semel.Open(t.Context(), n.db, semel.Config{ManualPrune: true})
		must(t, err)
		mail := runner.Register(n.Runner, runner.Tool[int, bool]{Name: "mail", Func: func(context.Context, runner.Attempt, int) (bool, error) { return true, nil }})
		note := runner.Register(n.Runner, runner.Tool[int, int]{Name: "note", Target: runner.Local(semel.Define(ledger, "note", func(ctx context.Context, tx *sql.Tx, in int) (int, error) {
			_, err := mail.Enqueue(ctx, tx, runner.Message[int]{Params: in, Stream: "all"})
			return 2 * in, err
		}))})
		charge := runner.DefineOperation(n.Runner, ledger, runner.Endpoint{Purpose: "charge", Wait: 50 * time.Millisecond}, func(ctx context.Context, run *runner.Run, in int) (int, error) {
			return note.Call(ctx, run, "note", in)
		})
		scope := semel.Scope{Caller: owner, Purpose: "charge", Key: "k"}
		_, _, err = charge.Do(t.Context(), owner, "k", 21)
		wantError(t, err, semel.ErrInProgress)
		_, _, err = charge.Do(t.Context(), owner, "k", 22)
		wantError(t, err, semel.ErrMismatch)
		_, err = ledger.Seal(t.Context(), scope)
		wantError(t, err, semel.ErrInProgress)
		_, err = ledger.Lookup(t.Context(), scope)
		wantError(t, err, semel.ErrInProgress)

		n.work()
		eventually(t, "answered", func() bool {
			out, _, err := charge.Do(t.Context(), owner, "k", 21)
			return err == nil && out == 42
		})
		eventually(t, "mailed", func() bool {
			calls, err := n.Outbox(t.Context(), semel.Scope{Caller: owner, Purpose: "note", Key: n.task("charge", "k").Calls[0].Key})
			return err == nil && len(calls) == 1 && n.call(calls[0].Key).Outcome == runner.Applied
		})
	})
}
