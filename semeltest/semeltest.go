// Package semeltest brings lost replies, doubled requests and crashes into a Go test.
//
//	faults := semeltest.New(t)
//	ledger, err := semel.Open(faults.Context(ctx), db, semel.Config{})
//	server := httptest.NewServer(faults.Handler(newMux(ledger)))
//
//	faults.Arm(semeltest.CrashAfterCommit)
//	// Send a request as your client would, and count its effects.
//
// A fault that is armed and never fires fails the test.
package semeltest

import (
	"context"
	"runtime"
	"slices"
	"sync"

	"github.com/semel-go/semel/internal/fault"
)

// Fault is one thing that goes wrong, once.
type Fault string

// The faults of the network. They fire in [Faults.Handler], on any request but a GET, HEAD or OPTIONS.
const (
	// LoseReply lets the handler finish, and then drops the connection in place of its answer.
	LoseReply Fault = "LoseReply"
	// DoubleRequest gives the handler two copies of a request at once. The client gets the
	// answer to one of them, once both have ended.
	DoubleRequest Fault = "DoubleRequest"
)

// The crashes. They fire in a ledger that was opened with [Faults.Context], and end the calling
// goroutine as [runtime.Goexit] does: the call never returns, and no recover sees it. An HTTP
// client finds its connection dropped. Wrap a call from Go in [Crashes].
const (
	// CrashBeforeCommit comes after a handler has given its result or rejection. Nothing is saved.
	CrashBeforeCommit Fault = "CrashBeforeCommit"
	// CrashAfterCommit comes after an operation or a seal has committed, before anybody is told.
	CrashAfterCommit Fault = "CrashAfterCommit"
)

// T is the part of [testing.TB] that Faults needs.
type T interface {
	Helper()
	Cleanup(func())
	Errorf(format string, args ...any)
}

// Faults holds the faults of one test. It is safe for concurrent use.
type Faults struct {
	t     T
	mu    sync.Mutex
	armed []Fault
}

// New returns Faults with none armed. Any that is still armed when t ends fails it.
func New(t T) *Faults {
	t.Helper()
	f := &Faults{t: t}
	t.Cleanup(func() {
		t.Helper()
		f.mu.Lock()
		defer f.mu.Unlock()
		for _, unfired := range f.armed {
			t.Errorf("semeltest: %s was armed and never fired: %s", unfired, unfired.need())
		}
	})
	return f
}

func (f Fault) need() string {
	switch f {
	case LoseReply, DoubleRequest:
		return "it needs a write that goes through Faults.Handler"
	case CrashBeforeCommit, CrashAfterCommit:
		return "it needs an operation that is no replay, on a ledger opened with Faults.Context"
	}
	return "there is no such fault"
}

// Arm makes each fault fire once, at its next chance. A request meets one fault of the
// network at most, in the order in which they were armed.
func (f *Faults) Arm(faults ...Fault) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.armed = append(f.armed, faults...)
}

// fire disarms and returns the first armed fault that is among these, or "".
func (f *Faults) fire(among ...Fault) Fault {
	f.mu.Lock()
	defer f.mu.Unlock()
	for i, armed := range f.armed {
		if slices.Contains(among, armed) {
			f.armed = slices.Delete(f.armed, i, i+1)
			return armed
		}
	}
	return ""
}

var crashes = map[fault.Point]Fault{fault.Handled: CrashBeforeCommit, fault.Committed: CrashAfterCommit}

// Context returns the context to give to semel.Open, so that its ledger meets the crashes.
func (f *Faults) Context(ctx context.Context) context.Context {
	env := fault.From(ctx)
	reach := env.Reach
	env.Reach = func(point fault.Point) error {
		// After an error the ledger would settle the commit and answer, which a dead process
		// cannot. A panic would be turned into an answer too, by the ledger or by middleware.
		if crash, ok := crashes[point]; ok && f.fire(crash) != "" {
			runtime.Goexit()
		}
		return reach(point)
	}
	return fault.With(ctx, env)
}

// Crashes runs call on a goroutine of its own, and reports whether that ended before call
// returned. A panic is no crash, and goes on in the caller.
func Crashes(call func()) bool {
	crashed, ended := true, make(chan any)
	go func() {
		defer func() { ended <- recover() }()
		call()
		crashed = false
	}()
	if p := <-ended; p != nil {
		panic(p)
	}
	return crashed
}
