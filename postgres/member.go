package postgres

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/semel-go/semel/internal/group"
	"github.com/semel-go/semel/internal/sqltext"
	"github.com/semel-go/semel/internal/store"
)

// member is an operation's turn in a lane. Whatever goes wrong that may be the lane's doing is
// of class Retry, so that the operation gets its answer from a transaction of its own.
type member struct {
	*transaction
	group *shared
	turn  *group.Member
	// done gives its ticket up.
	done func()
}

func (l *lane) join(ctx context.Context, asked *store.Ticket, first []*store.Statement) (_ store.Tx, err error) {
	t, err := l.issue(ctx, asked, l.hold)
	if err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			l.retire(t)
		}
	}()
	turn, err := l.queue.Take(ctx, group.Ask{})
	if err != nil {
		return nil, store.Unreachable(ctx, err)
	}
	if err := turn.Acquire(); err != nil {
		return nil, leftLane(err)
	}
	g := l.open
	entering := l.enter(ctx, t, first)
	m := &member{&transaction{session: g.session, pinned: g.pinned, conn: g.conn, wire: g.wire}, g, turn, func() { l.retire(t) }}
	if entering == nil {
		m.inLane, m.follows, m.verbs, g.conn.owner = g.wire, len(g.kept) > 0, unmarkedVerbs, m.transaction
		if g.marked {
			m.verbs = markedVerbs
		}
	}
	if _ = turn.Release(nil); entering != nil { // A turn that has ended shows at the next use.
		_ = turn.Rollback()
		return nil, leftLane(entering)
	}
	return m, nil
}

func (m *member) Send(ctx context.Context, statements ...*store.Statement) error {
	for _, s := range statements {
		if err := m.admit(s.SQL); err != nil {
			return err
		}
	}
	return m.note(m.session.Send(ctx, statements...))
}

func (m *member) CheckDeferred(ctx context.Context) error {
	if !m.group.defers {
		return nil
	}
	return m.note(m.session.CheckDeferred(ctx))
}

// A member's deferred checks run at its end, or a neighbour's write could satisfy them. Nothing
// brings back each constraint's own mode, so the next member has them all deferred.
var checkDeferred = []*store.Statement{{SQL: store.CheckConstraints}, {SQL: "SET CONSTRAINTS ALL DEFERRED"}}

func (m *member) Commit(ctx context.Context, last ...*store.Statement) error {
	err := m.takeBack()
	if err == nil && m.wire.PgConn().IsBusy() {
		err = errUnread
	}
	// What follows an undo or a change of role may not be prepared before it.
	var now []*store.Statement
	undoes := len(last) > 0 && last[0].SQL == store.Undo
	switch {
	case undoes && !m.group.marked:
		err = cmp.Or(err, error(errUnmarked))
	case undoes && m.status() != failed:
	case undoes:
		now, last = last, nil
	case len(last) > 0 || m.status() == failed:
		now, last = slices.Concat(checkDeferred, last), nil
	case m.group.defers:
		last = checkDeferred
	}
	if err == nil && now != nil {
		batch := &pgx.Batch{}
		for _, s := range now {
			queue(batch, new(*s))
		}
		if err = m.wire.SendBatch(ctx, batch).Close(); err != nil {
			err = leftLane(err) // Alone, the checks have their own time and role.
		}
	}
	if err != nil {
		return errors.Join(m.Rollback(), err)
	}
	defer m.done()
	if err := m.leave(last, undoes); err != nil {
		return err
	}
	if err := m.turn.Commit(); err != nil {
		if errors.Is(err, store.Unclear) {
			return err
		}
		return leftLane(err)
	}
	m.Committed()
	return nil
}

func (m *member) Rollback() error {
	if m.ended {
		return nil
	}
	defer m.done()
	refusal := m.takeBack()
	if err := m.leave(nil, false); err != nil {
		return errors.Join(err, refusal)
	}
	_ = m.turn.Rollback() // Whatever became of its neighbours, it runs again.
	// Without a claim, it may have failed on the work of a twin whose answer it is owed.
	return leftLane(refusal)
}

var errUnmarked = leftLane(errors.New("it had to be undone, and had no savepoint"))

// leave hands the connection back to the lane or, if that has given it up, to the pool.
func (m *member) leave(tail []*store.Statement, undone bool) error {
	m.ended = true
	if err := m.turn.Acquire(); err != nil {
		_ = m.wire.Close(context.Background())
		m.release()
		return leftLane(err)
	}
	m.conn.owner, m.group.working, m.group.tail, m.group.undone = nil, false, tail, undone
	_ = m.turn.Release(nil) // A turn that has ended shows at the next use.
	return nil
}

var (
	// Where no release ends each member, ROLLBACK could go back to a neighbour's savepoint.
	unmarkedVerbs = []string{"SELECT", "INSERT", "UPDATE", "DELETE", "MERGE", "WITH", "VALUES", "TABLE", "(", "SAVEPOINT", "RELEASE"}
	markedVerbs   = append(slices.Clip(unmarkedVerbs), "ROLLBACK")
)

// fitsLane reports a script that visibly leaves nothing in its transaction but rows and locks.
func fitsLane(script string, verbs []string) bool {
	s, starts := store.Postgres.Scan(script), true
	for token := s.Next(); token.Kind != sqltext.End; token = s.Next() {
		ends := token.Is(";")
		if starts && !ends && !slices.ContainsFunc(verbs, token.Is) || token.Is("set_config") || token.Is(`"set_config"`) {
			return false
		}
		starts = ends
	}
	return true
}
