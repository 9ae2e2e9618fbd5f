package postgres

import (
	"context"
	"database/sql"
	"hash/maphash"
	"net"
	"slices"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/semel-go/semel/internal/group"
	"github.com/semel-go/semel/internal/store"
)

var laneLimits = group.Limits{
	Line: maxWaiting, Wait: store.Patience, Hold: time.Second,
	// A member takes two subtransactions, and past 64 every other session's snapshots slow down.
	Size: 31, Age: 25 * time.Millisecond,
	// Or a member would get a snapshot and a now() from before its request.
	Gated: true,
}

// A group's first member may wait for a lock. Later ones hardly do, since they hold their
// neighbours' locks meanwhile and would deadlock with other lanes.
const (
	firstLockWait = `set_config('lock_timeout', '250', true)`
	laterLockWait = `SET LOCAL lock_timeout = 5`
)

// cancelWait bounds the attempt to stop a lost group's statement.
const cancelWait = time.Second

// connectionsPerLane leaves most of the pool to other work.
const connectionsPerLane = 4

// lanes spreads names over a few queues. Each isolation level has its own.
type lanes struct {
	count  int
	seed   maphash.Seed
	limits group.Limits
	all    sync.Map // of laneKey to *lane
}

type laneKey struct {
	level  sql.IsolationLevel
	number uint64
}

func (s tuned) laneFor(opts store.Options, options pgx.TxOptions) *lane {
	all := &s.db.lanes
	key := laneKey{opts.Isolation, maphash.String(all.seed, opts.Lane) % uint64(all.count)}
	found, ok := all.all.Load(key)
	if !ok {
		l := &lane{store: s, options: options}
		l.queue = group.New(l, all.limits)
		found, _ = all.all.LoadOrStore(key, l)
	}
	return found.(*lane)
}

// lane implements group.Conn. It has a connection only while a group is open.
type lane struct {
	store   tuned
	options pgx.TxOptions
	queue   *group.Queue
	open    *shared
}

// shared is the transaction of one group.
type shared struct {
	*transaction
	socket      net.Conn
	interrupted sync.Once
	// pending statements travel with the next ones, which saves each member a round trip. If
	// one fails the group is lost, and its members find out alone whose fault that was.
	pending []*store.Statement
	// tail is what keeps the present member's work.
	tail []*store.Statement
	// marked is set while the present member has its savepoint.
	marked bool
	// working is set while its handler may be using the connection.
	working      bool
	kept, broken bool
}

var (
	markMember    = &store.Statement{SQL: "SAVEPOINT semel_member"}
	undoMember    = &store.Statement{SQL: "ROLLBACK TO SAVEPOINT semel_member"}
	releaseMember = &store.Statement{SQL: "RELEASE SAVEPOINT semel_member"}
)

func (l *lane) Begin(ctx context.Context, _ time.Time, _ group.Mode) error {
	t, err := l.store.acquire(ctx)
	if err == nil {
		l.open = &shared{transaction: t, socket: t.wire.PgConn().Conn()}
	}
	return err
}

// Enter leaves the savepoint to travel with the member's first statements.
func (l *lane) Enter() error { return nil }

// enter sends what is pending, and then a member's savepoint and first statements.
func (l *lane) enter(ctx context.Context, idle time.Duration, first []*store.Statement) error {
	g, batch := l.open, &pgx.Batch{}
	if g.tx == nil {
		batch.BeginTx(l.options)
		batch.Queue(store.Limits(idle, 0) + ", " + firstLockWait)
	}
	g.queuePending(batch)
	batch.Queue(markMember.SQL).Fn = func(results pgx.BatchResults) error {
		_, err := results.Exec()
		g.marked = err == nil
		return err
	}
	for _, s := range first {
		queue(batch, s)
	}
	// An end of ctx would close the connection. The limit on a turn bounds this.
	results := g.wire.SendBatch(context.WithoutCancel(ctx), batch)
	if g.tx == nil {
		g.tx = results.Tx()
	}
	err := results.Close()
	// Without its own savepoint, the member's undo would take its neighbour's work.
	g.working, g.broken = err == nil, !g.marked
	return err
}

func (g *shared) queuePending(batch *pgx.Batch) {
	for _, s := range g.pending {
		queue(batch, new(*s)) // A copy, since some are shared and the answer is written to it.
	}
	g.pending = g.pending[:0]
}

func (g *shared) flush() error {
	ctx, cancel := context.WithTimeout(context.Background(), store.Patience)
	defer cancel()
	batch := &pgx.Batch{}
	g.queuePending(batch)
	return g.wire.SendBatch(ctx, batch).Close()
}

func (l *lane) Leave(keep bool) error {
	g := l.open
	switch g.broken = g.broken || g.working || !g.marked; {
	case !l.Alive():
	case keep:
		g.pending = append(slices.Concat(g.pending, g.tail), releaseMember)
		if !g.kept {
			g.pending, g.kept = append(g.pending, &store.Statement{SQL: laterLockWait}), true
		}
	default:
		g.pending = append(g.pending, undoMember)
		if g.status() == failed { // Nothing else could be prepared, not even the release.
			g.broken = g.flush() != nil
		}
		g.pending = append(g.pending, releaseMember)
	}
	g.marked, g.tail = false, nil
	return nil
}

func (l *lane) Alive() bool {
	g := l.open
	return !g.broken && !g.wire.IsClosed() && !g.wire.PgConn().IsBusy() && (g.tx == nil || g.status() != idle)
}

// Interrupt loses the group. It is all that another goroutine can safely do to a connection.
func (l *lane) Interrupt() {
	g := l.open
	g.interrupted.Do(func() {
		// First, since PgBouncer passes on no cancel for a client that has left. The statement
		// would run on, and keep every member's claim.
		ctx, cancel := context.WithTimeout(context.Background(), cancelWait)
		defer cancel()
		_ = g.wire.PgConn().CancelRequest(ctx)
		_ = g.socket.Close()
	})
}

func (l *lane) End(commit bool) error {
	g := l.open
	if g.working { // Its member gives the connection back, once the handler has returned.
		l.Interrupt()
		return nil
	}
	if !commit || !g.kept {
		return g.abort()
	}
	// Not with the COMMIT, which a receipt that was not written could not stop.
	if err := g.flush(); err != nil {
		_ = g.abort() // Nothing was lent.
		return leftLane(err)
	}
	return store.AwaitCommit(func() error { return g.commit(nil) })
}

// leftLane makes the ledger run an operation again in a transaction of its own.
func leftLane(cause error) *store.Error {
	return &store.Error{Class: store.Retry, Reason: "the operation could not be run in its lane", Cause: cause}
}
