package group

import (
	"cmp"
	"context"
	"errors"
	"runtime"
	"sync/atomic"
	"time"

	"github.com/semel-go/semel/internal/store"
)

// group is one real transaction. Until done is closed, only the holder touches it.
type group struct {
	opened time.Time
	size   int
	// kept counts the members that left work behind and wait for the commit.
	kept int
	done chan struct{}
	err  error
}

// Member is one transaction's turn.
type Member struct {
	queue   *Queue
	ask     Ask
	arrived time.Time
	called  chan error
	group   *group
	lease   Lease
	// first is set if no neighbour's work precedes this member's.
	first bool
	// culprit is set if it lost the group and has an error that says so. Read it after done.
	culprit bool
	// started is how long after its arrival the member got to work, or 0 before that.
	started atomic.Int64

	// When the watchdog last saw progress; guarded by queue.mu.
	seenUses int64
	seenAt   time.Time
}

// start begins the member's work, in the group that came with the turn or in a new one.
func (m *Member) start(ctx context.Context) error {
	q := m.queue
	if m.group == nil {
		if err := q.conn.Begin(ctx, m.arrived.Add(q.limits.Wait), m.ask.Mode); err != nil {
			q.pass(nil)
			return err
		}
		m.group = &group{opened: time.Now(), done: make(chan struct{})}
	}
	m.group.size++
	m.first = m.group.kept == 0
	if err := q.conn.Enter(); err != nil {
		m.close(false)
		return err
	}
	m.started.Store(max(1, int64(time.Since(m.arrived))))
	return nil
}

func (m *Member) overstayed(heldUp bool) bool {
	started := m.started.Load()
	if started == 0 {
		return false
	}
	if uses := m.lease.uses.Load(); uses != m.seenUses || m.seenAt.IsZero() || m.lease.inUse() {
		m.seenUses, m.seenAt = uses, time.Now()
	}
	hold := m.queue.limits.Hold
	if time.Since(m.arrived)-time.Duration(started) < hold {
		return false
	}
	return m.ask.Tenure == Strict || m.ask.Tenure == Polite && (heldUp || !m.first) || time.Since(m.seenAt) >= hold
}

// Acquire keeps the connection until Release, unless the turn has ended.
func (m *Member) Acquire() error {
	err := m.lease.Acquire()
	if err == nil && !m.queue.conn.Alive() {
		return m.Release(nil)
	}
	return err
}

// Release ends a use whose result was err, and returns the error to report for it.
func (m *Member) Release(err error) error {
	alive := m.queue.conn.Alive()
	if err = m.lease.Release(err); alive {
		return err
	}
	// One statement took the whole transaction with it. Without this, the member's next
	// statement would commit on its own.
	m.Revoke(&store.Error{Class: fatalClass(err), Reason: "a statement rolled back the whole transaction", Cause: err})
	return m.lease.Err()
}

// fatalClass keeps a culprit's class, except that it must not be run again.
func fatalClass(err error) store.Class {
	if err == nil || store.Classify(err).Class == store.Retry {
		return store.Failed
	}
	return store.Classify(err).Class
}

// Watch lets ctx interrupt the member's statements, if that costs no neighbour its work.
func (m *Member) Watch(ctx context.Context) (stop func() bool) {
	if !m.first || m.ask.Tenure == Strict || ctx.Done() == nil {
		return func() bool { return false }
	}
	return m.lease.Watch(ctx, m.Revoke)
}

// Revoke rolls the member back from any goroutine. Its later calls return cause.
func (m *Member) Revoke(cause error) {
	if m.lease.End(cause, m.queue.conn) {
		_ = m.leave(false) // The member has failed already.
	}
}

// Commit keeps the member's work and waits until it is durable.
func (m *Member) Commit() error {
	if !m.lease.End(errEnded, m.queue.conn) {
		return m.lease.Err()
	}
	if err := m.leave(true); err != nil {
		return cmp.Or(m.awaitNeighbours(), err)
	}
	<-m.group.done
	return m.group.err
}

// Rollback undoes the member's work. It waits for the neighbours' work that the member
// may have read, and returns an error of class Retry if that was lost.
func (m *Member) Rollback() error {
	if m.lease.End(errEnded, m.queue.conn) {
		_ = m.leave(false) // If the undo failed, the whole group is rolled back.
	} else if errors.Is(m.lease.Err(), errEnded) {
		return nil
	}
	// A member that was revoked after its last read waits too: it may be about to replay
	// a neighbour's receipt.
	return m.awaitNeighbours()
}

func (m *Member) awaitNeighbours() error {
	if m.first {
		return nil
	}
	<-m.group.done
	if m.group.err != nil && !m.culprit {
		return errLost
	}
	return nil
}

// errLost has no cause, since that would be another member's business.
var errLost = &store.Error{Class: store.Retry, Reason: "a transaction that shared this commit failed it"}

// leave ends the member's work and passes the turn on.
func (m *Member) leave(keep bool) error {
	q, g := m.queue, m.group
	err := q.conn.Leave(keep)
	if !q.conn.Alive() {
		m.culprit = keep || err == nil // Nobody hears of an undo that failed.
		m.close(false)
		return err
	}
	if keep && err == nil {
		g.kept++
	}
	room := m.ask.Mode == Shared && g.size < q.limits.Size && time.Since(g.opened) < q.limits.Age
	if room && !q.limits.Gated && q.Waiting() == 0 && runtime.GOMAXPROCS(0) == 1 {
		runtime.Gosched() // On one processor, nobody has had the chance to get in line.
	}
	if !room || !q.pass(g) {
		m.close(true)
	}
	return err
}

// close ends the group, tells its members and passes the turn on.
func (m *Member) close(commit bool) {
	g := m.group
	switch err := m.queue.conn.End(commit); {
	case !commit:
		g.err = errLost
	case err != nil:
		failure := store.CommitError(err)
		g.err = failure
		if failure.Class != store.Unclear && g.kept > 1 {
			g.err = errLost // Alone, each member learns whether the fault was its own.
		}
	}
	close(g.done)
	m.queue.pass(nil)
}
