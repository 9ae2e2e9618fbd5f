package runner_test

import (
	"context"
	"errors"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/semel-go/semel"
	"github.com/semel-go/semel/internal/fault"
	"github.com/semel-go/semel/internal/testdb"
	"github.com/semel-go/semel/runner"
)

type (
	tool = runner.Tool[string, string]
	task = runner.Task[string, string]
)

var (
	errBusy   = runner.Transient(errors.New("busy"))
	errDenied = &runner.Failure{Verdict: runner.Denied, Code: "denied"}
	oneTry    = runner.Budget{Attempts: 1}
	// With these only a clock that a test has moved ends a lease or an attempt.
	longLease = runner.Config{Lease: time.Hour}
	patient   = runner.Budget{Backoff: time.Millisecond, Timeout: 100 * time.Hour}
)

// file is the database of a test in which the SQL plays no part.
func file(t *testing.T) testdb.Database {
	return testdb.Database{Tuned: true, Address: filepath.Join(t.TempDir(), "test.db")}
}

// onFile makes t parallel, and returns a node on a database of its own.
func onFile(t *testing.T) node {
	t.Helper()
	t.Parallel()
	return open(t.Context(), t, file(t), runner.Config{})
}

// dialects makes t parallel, and runs f on SQLite and on PostgreSQL.
func dialects(t *testing.T, f func(*testing.T, testdb.Database)) {
	t.Helper()
	t.Parallel()
	testdb.Where(t, func(d testdb.Database) bool { return d.Tuned && !d.Bounced }, f)
}

// clock is the real one, plus what a test has skipped.
type clock struct{ skipped atomic.Int64 }

func (c *clock) skip(d time.Duration) { c.skipped.Add(int64(d)) }

func (c *clock) now() time.Time { return time.Now().Add(time.Duration(c.skipped.Load())) }

func (c *clock) in(t *testing.T) context.Context {
	return fault.With(t.Context(), fault.Env{Now: c.now})
}

// ahead returns the context for a node whose clock is ahead by d.
func ahead(t *testing.T, d time.Duration) context.Context {
	c := new(clock)
	c.skip(d)
	return c.in(t)
}

// remote is a target that echoes, and records what reaches it.
type remote struct {
	// reply may be set. n counts the requests before this one.
	reply func(ctx context.Context, n int, a runner.Attempt) error
	mu    sync.Mutex
	got   []runner.Attempt
}

// failing returns a remote whose first requests end in errs.
func failing(errs ...error) *remote {
	return &remote{reply: func(_ context.Context, n int, _ runner.Attempt) error {
		if n < len(errs) {
			return errs[n]
		}
		return nil
	}}
}

func (r *remote) Send(ctx context.Context, a runner.Attempt) ([]byte, error) {
	r.mu.Lock()
	n := len(r.got)
	r.got = append(r.got, a)
	r.mu.Unlock()
	if r.reply == nil {
		return a.Params, nil
	}
	return a.Params, r.reply(ctx, n, a)
}

func (r *remote) attempts() []runner.Attempt {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.got)
}

func (r *remote) count() int { return len(r.attempts()) }

func (r *remote) params() (all []string) {
	for _, a := range r.attempts() {
		all = append(all, string(a.Params))
	}
	return all
}

// gate holds whoever passes it until it is opened, at the latest when the test ends.
type gate struct {
	reached, opened chan struct{}
	reach, open     func()
}

func newGate(t *testing.T) *gate {
	g := &gate{reached: make(chan struct{}), opened: make(chan struct{})}
	g.reach, g.open = sync.OnceFunc(func() { close(g.reached) }), sync.OnceFunc(func() { close(g.opened) })
	context.AfterFunc(t.Context(), g.open)
	return g
}

func (g *gate) pass() {
	g.reach()
	<-g.opened
}

// remote returns one whose requests wait at the gate, and then end in err.
func (g *gate) remote(err error) *remote {
	return &remote{reply: func(context.Context, int, runner.Attempt) error { g.pass(); return err }}
}

// inOrder is a task's code that calls each tool once, and stops at an error.
func inOrder(tools ...*tool) func(context.Context, *runner.Run, string) (string, error) {
	return func(ctx context.Context, run *runner.Run, in string) (_ string, err error) {
		for i := 0; i < len(tools) && err == nil; i++ {
			in, err = tools[i].Call(ctx, run, tools[i].Name, in)
		}
		return in, err
	}
}

func (n node) register(tools ...tool) (registered []*tool) {
	for _, t := range tools {
		registered = append(registered, runner.Register(n.Runner, t))
	}
	return registered
}

// define returns the task named "task", which calls the tools in order.
func (n node) define(budget runner.Budget, tools ...tool) *task {
	return runner.Define(n.Runner, "task", budget, inOrder(n.register(tools...)...))
}

// run runs the task with the id "1".
func (n node) run(task *task) error {
	_, err := task.Run(n.t.Context(), owner, "1", "in")
	return err
}

// begin is run in the background.
func (n node) begin(task *task) <-chan error {
	ended := make(chan error, 1)
	go func() { ended <- n.run(task) }()
	return ended
}

var firstTask = runner.TaskID{Owner: owner, Name: "task", ID: "1"}.Key()

// first returns the first call of the task with the id "1".
func (n node) first() runner.Call {
	n.t.Helper()
	return n.task("task", "1").Calls[0]
}

// workDue works until nothing is due.
func (n node) workDue() {
	n.t.Helper()
	for range 100 {
		taken, err := n.WorkDue(n.t.Context())
		if must(n.t, err); taken == 0 {
			return
		}
	}
	n.t.Fatal("the work does not end")
}

func (n node) settle(key string, outcome runner.Outcome) {
	n.t.Helper()
	_, err := n.Settle(n.t.Context(), key, outcome, nil, operator)
	must(n.t, err)
}

func (n node) retry(key string) error {
	_, err := n.Retry(n.t.Context(), key, runner.Budget{}, operator)
	return err
}

func (n node) cancel(key string) error {
	_, err := n.Cancel(n.t.Context(), key, operator)
	return err
}

func (n node) ledger(ctx context.Context) *semel.Ledger {
	n.t.Helper()
	ledger, err := semel.Open(ctx, n.db, semel.Config{ManualPrune: true})
	must(n.t, err)
	return ledger
}

func wantCall(t *testing.T, c runner.Call, state runner.State, outcome runner.Outcome, attempts int) {
	t.Helper()
	equal(t, "state, outcome and attempts", []any{c.State, c.Outcome, c.Attempts}, []any{state, outcome, attempts})
}

func wantStop(t *testing.T, err error, status runner.Status) {
	t.Helper()
	if stop, ok := errors.AsType[*runner.Error](err); !ok || stop.Status != status {
		t.Fatalf("got %v, want a stop with %s", err, status)
	}
}

func wantRejection(t *testing.T, err error, code string) {
	t.Helper()
	if rejection, ok := errors.AsType[*semel.Rejection](err); !ok || rejection.Code != code {
		t.Fatalf("got %v, want the rejection %s", err, code)
	}
}
