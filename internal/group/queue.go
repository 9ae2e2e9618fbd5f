// Package group lets concurrent transactions share one commit. Members take turns on
// one connection, each under a savepoint, and whoever finds nobody in line commits for all.
package group

import (
	"container/list"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/semel-go/semel/internal/store"
)

// Conn is the shared connection. Only Interrupt is called concurrently.
type Conn interface {
	Interrupter
	// Begin opens a group's transaction, waiting for other processes until the deadline.
	Begin(ctx context.Context, deadline time.Time, mode Mode) error
	// Enter starts a member's work.
	Enter() error
	// Leave keeps or undoes a member's work. If it cannot keep it, it undoes it.
	Leave(keep bool) error
	// Alive reports whether the group's transaction is still open and sound.
	Alive() bool
	// End commits or rolls back the group's transaction, and leaves none open.
	End(commit bool) error
}

// Mode says how a member uses the connection. Any but Shared gets a group of its own.
type Mode int

// The modes.
const (
	Shared Mode = iota
	Solo
	// Unchecked is Solo with foreign keys off.
	Unchecked
	// Bare runs outside any transaction.
	Bare
)

// Tenure says when a member that has outstayed Limits.Hold loses its turn.
type Tenure int

// The tenures.
const (
	// Strict loses it at once.
	Strict Tenure = iota
	// Polite keeps it while it runs statements and holds nobody up.
	Polite
	// Maintenance keeps it while it runs statements.
	Maintenance
)

// Ask describes the turn that a member wants.
type Ask struct {
	Mode   Mode
	Tenure Tenure
	// Background members do not count as held up.
	Background bool
}

// Limits bound a Queue.
type Limits struct {
	// Line is how many members may wait, and Wait for how long.
	Line int
	Wait time.Duration
	// Hold is the length of a turn.
	Hold time.Duration
	// A group stops taking members at this Size or Age, which bound its first member's wait.
	Size int
	Age  time.Duration
	// Gated keeps a group to the members that were in line when it opened.
	Gated bool
}

// ErrClosed refuses work after Close.
var ErrClosed = &store.Error{Class: store.Unavailable, Reason: "the database is closed"}

// Queue hands a Conn to one member at a time, in order of arrival.
type Queue struct {
	conn   Conn
	limits Limits

	mu       sync.Mutex
	holder   *Member
	line     list.List // of *Member
	watching bool
	closed   bool
}

// New returns a Queue for conn.
func New(conn Conn, limits Limits) *Queue { return &Queue{conn: conn, limits: limits} }

// Take waits for a turn. The caller must end it with Commit or Rollback.
func (q *Queue) Take(ctx context.Context, ask Ask) (*Member, error) {
	m := &Member{queue: q, ask: ask, arrived: time.Now()}
	if err := q.await(ctx, m); err != nil {
		return nil, err
	}
	if err := m.start(ctx); err != nil {
		return nil, err
	}
	return m, nil
}

func (q *Queue) await(ctx context.Context, m *Member) error {
	q.mu.Lock()
	switch {
	case q.closed:
		q.mu.Unlock()
		return ErrClosed
	case q.holder == nil:
		q.holder = m
		q.watch()
		q.mu.Unlock()
		return nil
	case q.line.Len() >= q.limits.Line && !m.ask.Background:
		q.mu.Unlock()
		return &store.Error{Class: store.Unavailable, Reason: fmt.Sprintf("the write queue is full (%d waiting)", q.limits.Line)}
	}
	m.called = make(chan error, 1)
	place := q.line.PushBack(m)
	q.mu.Unlock()

	select {
	case err := <-m.called:
		return err
	case <-ctx.Done():
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	select {
	case err := <-m.called: // Too late to leave: an open group may have come with the turn.
		return err
	default:
		q.line.Remove(place)
		return ctx.Err()
	}
}

// pass gives the turn to the next in line. With an open group it does so, and reports
// true, only if that member can join the group.
func (q *Queue) pass(open *group) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	front := q.line.Front()
	if front == nil {
		if open == nil {
			q.holder = nil
		}
		return false
	}
	next := front.Value.(*Member)
	if open != nil && (next.ask.Mode != Shared || q.limits.Gated && next.arrived.After(open.opened)) {
		return false
	}
	q.line.Remove(front)
	q.holder, next.group = next, open
	next.called <- nil
	return true
}

// watch keeps one timer going while the queue is in use, so that members need none.
func (q *Queue) watch() {
	if !q.watching {
		q.watching = true
		time.AfterFunc(min(q.limits.Hold, q.limits.Wait)/10, q.enforce)
	}
}

// enforce applies the limits on waiting and holding.
func (q *Queue) enforce() {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.watching = false
	m := q.holder
	if m == nil {
		return
	}
	q.watch()
	heldUp := false
	for place := q.line.Front(); place != nil; {
		waiter, next := place.Value.(*Member), place.Next()
		heldUp = heldUp || !waiter.ask.Background
		if time.Since(waiter.arrived) > q.limits.Wait {
			q.line.Remove(place)
			waiter.called <- &store.Error{Class: store.Unavailable, Reason: fmt.Sprintf("the writer stayed busy for %v", q.limits.Wait)}
		}
		place = next
	}
	if m.overstayed(heldUp) {
		go m.Revoke(&store.Error{Class: store.Failed, Reason: fmt.Sprintf("the transaction held the writer for over %v and was rolled back", q.limits.Hold)})
	}
}

// Close lets those in line finish, refuses newcomers, and returns once the connection
// is idle for good. A holder that outstays the wait is rolled back.
func (q *Queue) Close() {
	deadline := time.Now().Add(q.limits.Wait)
	for {
		q.mu.Lock()
		q.closed = true
		m := q.holder
		q.mu.Unlock()
		if m == nil {
			return
		}
		if time.Now().After(deadline) && m.started.Load() != 0 {
			m.Revoke(ErrClosed)
		}
		time.Sleep(time.Millisecond)
	}
}

// Waiting returns the length of the line.
func (q *Queue) Waiting() int {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.line.Len()
}

var errEnded = errors.New("the transaction has ended")
