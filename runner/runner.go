package runner

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"log/slog"
	"runtime/debug"
	"sync"
	"time"

	"github.com/semel-go/semel/internal/fault"
	"github.com/semel-go/semel/internal/format"
)

// Config adjusts a Runner. The zero value is safe.
type Config struct {
	// Authorize runs before every attempt, seal and reconciliation, and on every action that
	// a policy proposes. Its error stops the call, unless it is Transient. If nil, all is allowed.
	Authorize func(context.Context, Request) error

	// Schema and VerifyOnly are as in semel.Config.
	Schema     string
	VerifyOnly bool
	// Retention is how long finished calls and tasks are kept. Default 30 days.
	Retention time.Duration

	// Lease is how long a process may be silent before others take over its work. Default 10 s.
	Lease time.Duration
	// Poll is how often Work looks for what other processes have left to do. Default 100 ms.
	Poll time.Duration
	// Drain is how long Work goes on after its context has ended. Default 10 s.
	Drain time.Duration
	// Concurrency is how many calls of one tool, and tasks of one name, Work runs at once.
	// Default 256.
	Concurrency int

	// Observer may be nil.
	Observer Observer
	// Logger gets panics, parked calls and failures in the background. Default slog.Default().
	Logger *slog.Logger
}

// Request is what Config.Authorize decides on.
type Request struct {
	Owner string
	// Task is the task's name, and empty for an outbox call.
	Task string
	// Tool is Finish for a policy that wants to end its task.
	Tool   string
	Params []byte
}

// Observer follows calls for telemetry. Its methods must not block.
type Observer interface {
	// Carry returns text to store with a new call or task, such as a trace's context.
	Carry(context.Context) string
	// Resume returns the context for work that was stored with that text.
	Resume(ctx context.Context, carried string) context.Context
	// Attempt is called as an attempt starts, and what it returns with the call after it.
	Attempt(context.Context, Call) (context.Context, func(Call))
}

// maxSize is the size in bytes of the largest parameters, input or result.
const maxSize = 4 << 20

// Runner makes the calls of one journal. It is safe for concurrent use, and any number of
// processes may each have one on the same database.
type Runner struct {
	config  Config
	env     fault.Env
	journal *journal
	leases  leases
	ends    signals

	mu sync.Mutex
	// queues has one for each tool and each task, in the order of their definition.
	queues []*queue
}

// Open returns the runner of the journal in db, and creates or migrates its tables. db is any
// handle that semel.Open takes. ctx bounds only the opening, and there is nothing to close.
func Open(ctx context.Context, db *sql.DB, config Config) (*Runner, error) {
	if db == nil {
		return nil, errors.New("runner: open: the database is nil")
	}
	if min(config.Retention, config.Lease, config.Poll, config.Drain) < 0 || config.Concurrency < 0 {
		return nil, errors.New("runner: open: a limit in Config is negative")
	}
	config.Retention = cmp.Or(config.Retention, format.Retention)
	config.Lease = cmp.Or(config.Lease, 10*time.Second)
	config.Poll = cmp.Or(config.Poll, 100*time.Millisecond)
	config.Drain = cmp.Or(config.Drain, 10*time.Second)
	config.Concurrency = cmp.Or(config.Concurrency, 256)
	config.Logger = cmp.Or(config.Logger, slog.Default())

	r := &Runner{config: config, env: fault.From(ctx)}
	var err error
	if r.journal, err = openJournal(ctx, db, config, r.env); err != nil {
		return nil, fmt.Errorf("runner: open: %w", err)
	}
	r.leases = leases{journal: r.journal, length: config.Lease, held: map[*lease]struct{}{}}
	return r, nil
}

func (r *Runner) now() time.Time { return r.journal.now() }

func (r *Runner) authorize(ctx context.Context, request Request) error {
	if r.config.Authorize == nil {
		return nil
	}
	return r.guard("Authorize", func() error { return r.config.Authorize(ctx, request) })
}

// guard runs a user's function, and turns its panic into an error.
func (r *Runner) guard(name string, f func() error) (err error) {
	defer func() {
		if p := recover(); p != nil {
			r.config.Logger.Error("runner: a function panicked", "name", name, "stack", string(debug.Stack()))
			err = fmt.Errorf("%s panicked: %v", name, p)
		}
	}()
	return f()
}

func (r *Runner) carry(ctx context.Context) string {
	if r.config.Observer == nil {
		return ""
	}
	return r.config.Observer.Carry(ctx)
}

func (r *Runner) resume(ctx context.Context, carried string) context.Context {
	if r.config.Observer == nil {
		return ctx
	}
	return r.config.Observer.Resume(ctx, carried)
}
