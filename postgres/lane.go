package postgres

import (
	"cmp"
	"context"
	"database/sql"
	"hash/maphash"
	"net"
	"runtime"
	"slices"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/semel-go/semel/internal/group"
	"github.com/semel-go/semel/internal/store"
)

var laneLimits = group.Limits{
	Line: maxWaiting, Wait: store.Patience, Hold: time.Second,
	// Past 64 subtransactions, every other session's snapshots slow down.
	Size: 63, Age: 25 * time.Millisecond,
	// Or a member would get a snapshot and a now() from before its request.
	Gated: true,
}

// A group's first member may wait for a lock. Later ones hardly do, since they hold their
// neighbours' locks meanwhile and would deadlock with other lanes.
const (
	firstLockWait = `set_config('lock_timeout', '250', true)`
	laterLockWait = `SET LOCAL lock_timeout = 5`
	// The group's own write may wait longer, since all are lost with it.
	lastLockWait = `SET LOCAL lock_timeout = 50`
)

// A savepoint costs its member a round trip, which is as much as a short handler. So a lane does
// without them once this many members in a row have needed no undo. An undo then loses the group.
const waryFor = 1000

const anyDeferrable = `EXISTS (SELECT FROM pg_catalog.pg_trigger WHERE tgdeferrable)`

// cancelWait bounds the attempt to stop a lost group's statement.
const cancelWait = time.Second

// laneCount leaves most of the pool to other work. More lanes than processors only make the
// groups smaller.
func laneCount(connections int32) int { return max(1, min(int(connections)/4, runtime.GOMAXPROCS(0))) }

// lanes spreads names over a few queues. Each isolation level has its own.
type lanes struct {
	count  int
	seed   maphash.Seed
	limits group.Limits
	all    sync.Map // of laneKey to *lane
}

type laneKey struct {
	engine *store.Lanes
	level  sql.IsolationLevel
	number uint64
}

func (s tuned) laneFor(opts store.Options, options pgx.TxOptions) *lane {
	all := &s.db.lanes
	key := laneKey{opts.Lane.Lanes, opts.Isolation, maphash.String(all.seed, opts.Lane.Name) % uint64(all.count)}
	if opts.Isolation == sql.LevelSerializable {
		key.number = 0 // A group's reads soon count as reads of whole tables, so any two groups collide.
	}
	found, ok := all.all.Load(key)
	if !ok {
		l := &lane{Lanes: key.engine, store: s, options: options}
		l.start = store.Limits(l.Idle, 0) + ", " + firstLockWait + ", " + anyDeferrable
		l.byClaim, l.unscreened = map[[4]any]*ticket{}, map[*ticket]struct{}{}
		l.queue, l.hold = group.New(l, all.limits), all.limits.Hold
		found, _ = all.all.LoadOrStore(key, l)
	}
	return found.(*lane)
}

// lane implements group.Conn. It has a connection only while a group is open.
type lane struct {
	*store.Lanes
	tickets
	store   tuned
	options pgx.TxOptions
	// start is a group's first query.
	start string
	queue *group.Queue
	hold  time.Duration
	open  *shared
	// sound counts the members since the last undo.
	sound int
}

// shared is the transaction of one group.
type shared struct {
	*transaction
	socket      net.Conn
	interrupted sync.Once
	// pending statements travel with the next ones, which saves each member a round trip. If
	// one fails the group is lost, and its members find out alone whose fault that was.
	pending []*store.Statement
	// kept has the tickets of the members whose work stands.
	kept []*store.Ticket
	// defers is set if the database has a constraint that can be deferred.
	defers bool
	// marked is set if each member has a savepoint.
	marked bool
	// present is the ticket of the member that has entered, and tail what keeps its work.
	present *store.Ticket
	tail    []*store.Statement
	// undone is set if it keeps its record and not its writes.
	undone bool
	// working is set while its handler may be using the connection.
	working, broken bool
}

var (
	markMember    = &store.Statement{SQL: store.Mark}
	undoMember    = &store.Statement{SQL: store.Undo}
	releaseMember = &store.Statement{SQL: "RELEASE SAVEPOINT " + store.Savepoint}
)

func (l *lane) Begin(ctx context.Context, _ time.Time, _ group.Mode) error {
	t, err := l.store.acquire(ctx)
	if err == nil {
		l.open = &shared{transaction: t, socket: t.wire.PgConn().Conn(), marked: l.sound < waryFor}
	}
	return err
}

// Enter leaves the savepoint to travel with the member's first statements.
func (l *lane) Enter() error { return nil }

// enter sends what is pending, and then a member's savepoint and first statements.
func (l *lane) enter(ctx context.Context, t *ticket, first []*store.Statement) (err error) {
	ctx = context.WithoutCancel(ctx) // Its end would close the connection. The limit on a turn bounds this.
	g, batch := l.open, &pgx.Batch{}
	if g.tx == nil { // Every member of this group has its ticket by now.
		err = l.screen(ctx, l.Screen, g.wire)
	}
	if g.broken = err != nil; g.broken || t.alone {
		return cmp.Or(err, errTaken)
	}
	if g.tx == nil {
		batch.BeginTx(l.options)
		batch.Queue(l.start).QueryRow(func(row pgx.Row) error { return row.Scan(nil, nil, &g.defers) })
	}
	if g.marked {
		g.pending = append(g.pending, markMember)
	}
	for _, s := range append(g.takePending(), first...) {
		queue(batch, s)
	}
	if batch.Len() > 0 {
		results := g.wire.SendBatch(ctx, batch)
		if g.tx == nil {
			g.tx = results.Tx()
		}
		err = results.Close()
	}
	g.present, g.working, g.broken = t.Ticket, err == nil, err != nil
	return err
}

// takePending returns copies, since some statements are shared and an answer is written to each.
func (g *shared) takePending() (taken []*store.Statement) {
	for _, s := range g.pending {
		taken = append(taken, new(*s))
	}
	g.pending = g.pending[:0]
	return taken
}

func (g *shared) flush() error {
	ctx, cancel := context.WithTimeout(context.Background(), store.Patience)
	defer cancel()
	batch := &pgx.Batch{}
	for _, s := range g.takePending() {
		queue(batch, s)
	}
	return g.wire.SendBatch(ctx, batch).Close()
}

func (l *lane) Leave(keep bool) error {
	g := l.open
	if g.present != nil && (!keep || g.undone) {
		l.sound = 0
	}
	switch g.broken = g.broken || g.working; {
	case !l.Alive(), g.present == nil:
	case keep:
		if l.sound, g.pending = l.sound+1, append(g.pending, g.tail...); g.marked {
			g.pending = append(g.pending, releaseMember)
		}
		if g.kept = append(g.kept, g.present); len(g.kept) == 1 {
			g.pending = append(g.pending, &store.Statement{SQL: laterLockWait})
		}
	case !g.marked:
		g.broken = true
	default:
		g.pending = append(g.pending, undoMember)
		if g.status() == failed { // Nothing else could be prepared, not even the release.
			g.broken = g.flush() != nil
		}
		g.pending = append(g.pending, releaseMember)
	}
	g.present, g.tail, g.undone = nil, nil, false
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
		// would run on, and keep every member's locks.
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
	if !commit || len(g.kept) == 0 {
		return g.abort()
	}
	records := make([][]any, len(g.kept))
	for i, t := range g.kept {
		records[i] = t.Record
	}
	g.pending = append(g.pending, &store.Statement{SQL: lastLockWait}, l.Write.For(records...)[0])
	if slices.ContainsFunc(g.kept, func(t *store.Ticket) bool { return t.Checked }) {
		check := l.Check.For(claims(g.kept)...)[0]
		check.Each = func(store.Row) error { return errTaken }
		g.pending = append(g.pending, check)
		// Not with the COMMIT, which the check could not stop.
		if err := g.flush(); err != nil {
			_ = g.abort() // Nothing was lent.
			return leftLane(err)
		}
	}
	return store.AwaitCommit(func() error {
		err := g.commit(g.takePending())
		if err != nil && !g.settled {
			return leftLane(err)
		}
		return err
	})
}

// leftLane makes the ledger run an operation again in a transaction of its own.
func leftLane(cause error) *store.Error {
	return &store.Error{Class: store.Retry, Reason: "the operation could not be run in its lane", Cause: cause}
}
