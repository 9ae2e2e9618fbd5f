package semel

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/semel-go/semel/internal/fault"
	"github.com/semel-go/semel/internal/format"
	"github.com/semel-go/semel/internal/inspect/manual"
	"github.com/semel-go/semel/internal/store"
)

// Config adjusts a Ledger. The zero value is safe.
type Config struct {
	// Authorize runs before every operation, replay, look-up and seal. Its error refuses
	// the request with ErrForbidden. If nil, every caller is allowed.
	Authorize func(ctx context.Context, scope Scope) error

	// Settings returns PostgreSQL settings that hold for one operation's handler, such as
	// the tenant that row-level security reads, or "role". They travel with the claim.
	Settings func(ctx context.Context, scope Scope) map[string]string
	// Schema is the PostgreSQL schema of Semel's tables, created if it is missing. By default
	// it is where the search path finds them, or would create them.
	Schema string

	// Retention is how long a receipt keeps its result. Default 30 days. Give every
	// process on one database the same value: the shortest one wins.
	Retention time.Duration
	// ManualPrune leaves retention to calls of Prune.
	ManualPrune bool
	// VerifyOnly makes Open check Semel's tables, and neither create nor migrate them.
	VerifyOnly bool

	// Timeout bounds one request with its waits and reruns. Default 30 s.
	Timeout time.Duration
	// LockWait bounds a wait on PostgreSQL for a twin or any other lock, unless the session
	// has a lock_timeout of its own. Default 10 s, or half of Timeout if that is less.
	LockWait time.Duration
	// MaxResult is the size in bytes of the largest result, rejection or stored request. Default 4 MiB.
	MaxResult int

	// Observer may be nil. Package semelotel has one.
	Observer Observer
	// Logger gets panics, failures of pruning, and word of an operation that leaves its lanes.
	// Default slog.Default().
	Logger *slog.Logger
}

// Ledger keeps the receipts of one database. It is safe for concurrent use, and any
// number of processes may each have one on the same database.
type Ledger struct {
	db     *sql.DB
	store  store.Store
	schema store.Schema
	sql    statements
	// lanes is nil if the store has none.
	lanes  *store.Lanes
	config Config
	env    fault.Env
	// rolesChange is set once a handler has been seen to change its role.
	rolesChange atomic.Bool
	answered    *answered

	stopPruning context.CancelFunc
	pruning     sync.WaitGroup
}

// Open returns the ledger in db, and creates or migrates its tables. db may be any handle
// on SQLite or PostgreSQL; one from package sqlite or postgres is faster and safer. ctx bounds
// only the opening.
func Open(ctx context.Context, db *sql.DB, config Config) (*Ledger, error) {
	if db == nil {
		return nil, errors.New("semel: open: the database is nil")
	}
	if min(config.Retention, config.Timeout, config.LockWait) < 0 || config.MaxResult < 0 {
		return nil, errors.New("semel: open: a limit in Config is negative")
	}
	config.Retention = cmp.Or(config.Retention, format.Retention)
	config.Timeout = cmp.Or(config.Timeout, 30*time.Second)
	config.LockWait = cmp.Or(config.LockWait, min(10*time.Second, config.Timeout/2))
	config.MaxResult = cmp.Or(config.MaxResult, 4<<20)
	config.Logger = cmp.Or(config.Logger, slog.Default())

	l := &Ledger{db: db, config: config, env: fault.From(ctx), answered: new(answered)}
	if err := l.connect(ctx); err != nil {
		return nil, fmt.Errorf("semel: open: %w", err)
	}
	ctx, l.stopPruning = context.WithCancel(context.Background())
	if !config.ManualPrune {
		l.pruning.Go(func() { l.keepPruning(ctx) })
	}
	return l, nil
}

func (l *Ledger) connect(ctx context.Context) (err error) {
	if l.store, err = store.Open(ctx, l.db); err != nil {
		return err
	}
	if l.config.Settings != nil && l.store.Dialect() != store.Postgres {
		return errors.New("only PostgreSQL takes Config.Settings")
	}
	if l.schema, err = store.FindSchema(ctx, l.store, l.config.Schema); err != nil {
		return err
	}
	if l.sql = statementsFor(l.schema, l.config); l.store.HasLanes() {
		l.lanes = lanesFor(l.schema, l.config.Timeout)
	}
	return format.Reach(ctx, l.store, format.Ledger(l.schema), l.config.VerifyOnly)
}

// Close stops the pruning. It does not close the database.
func (l *Ledger) Close() {
	l.stopPruning()
	l.pruning.Wait()
}

// Lookup returns a scope's outcome without its result. Absent is not final: a delayed
// attempt may still land. Only Seal can rule that out.
func (l *Ledger) Lookup(ctx context.Context, scope Scope) (Receipt, error) {
	ctx, cancel := context.WithTimeout(ctx, l.config.Timeout)
	defer cancel()
	if err := l.admit(ctx, scope, false); err != nil {
		return Receipt{Scope: scope}, err
	}
	r, err := l.read(ctx, scope)
	if err != nil {
		return Receipt{Scope: scope}, fail(ErrOverloaded, err)
	}
	if r.Outcome == unfinished {
		return Receipt{Scope: scope}, ErrInProgress
	}
	return r.Receipt, nil
}

// Seal returns a scope's outcome or, if it has none, closes it so that it never gets
// one. It waits for an attempt in flight, or makes one in a lane fail. The outcome is never
// Absent, and an error settles nothing.
func (l *Ledger) Seal(ctx context.Context, scope Scope) (Receipt, error) {
	receipt, _, err := l.run(ctx, &request{scope: scope, closeAs: Sealed, stored: manual.DecisionOf(ctx)})
	return receipt, err
}

// admit checks a scope and its caller's permission.
func (l *Ledger) admit(ctx context.Context, scope Scope, keyless bool) error {
	if err := scope.check(keyless); err != nil {
		return err
	}
	if l.config.Authorize != nil {
		if err := l.config.Authorize(ctx, scope); err != nil {
			return fail(ErrForbidden, err)
		}
	}
	return nil
}

func (l *Ledger) now() time.Time { return l.env.Now().Truncate(time.Millisecond).UTC() }
