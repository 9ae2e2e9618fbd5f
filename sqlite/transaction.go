package sqlite

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/semel-go/semel/internal/group"
	"github.com/semel-go/semel/internal/store"
)

// turn is the use of a real connection: a member of a group, or a snapshot.
type turn interface {
	Acquire() error
	Release(error) error
	Watch(context.Context) (stop func() bool)
	Revoke(cause error)
	Commit() error
	Rollback() error
}

// use runs f while it has the turn's connection.
func use(t turn, f func() error) (err error) {
	if err := t.Acquire(); err != nil {
		return err
	}
	defer func() { err = t.Release(err) }()
	return f()
}

// transaction runs statements on its turn. One that writes takes its turn at its first
// statement, which shows whether it is a migration.
type transaction struct {
	db     *database
	ask    group.Ask
	turn   turn
	native *native
	// managed is set if only the store may end it.
	managed bool
}

func (d *database) writing(ctx context.Context, ask group.Ask) (*transaction, error) {
	if store.InHandler(ctx, d.pool) {
		return nil, store.ErrNested
	}
	return &transaction{db: d, ask: ask, native: d.writer.native}, nil
}

// reading takes a reader. Unless it is pinned, each statement has its own snapshot.
func (d *database) reading(ctx context.Context, pinned bool) (*transaction, error) {
	s, err := d.readers.take(ctx)
	if err != nil {
		return nil, err
	}
	if pinned {
		if err := s.pin(); err != nil {
			s.Revoke(err)
			return nil, err
		}
	}
	return &transaction{db: d, turn: s, native: s.native}, nil
}

func (t *transaction) readOnly() bool { return t.native != t.db.writer.native }

func (t *transaction) start(ctx context.Context) error {
	if t.turn != nil {
		return nil
	}
	member, err := t.db.queue.Take(ctx, t.ask)
	if err == nil {
		t.turn = member
	}
	return err
}

// run calls f with the connection, if s is allowed here.
func (t *transaction) run(ctx context.Context, s statement, f func(*native) error) error {
	if err := t.admit(s); err != nil {
		return err
	}
	if err := t.start(ctx); err != nil {
		return err
	}
	defer t.turn.Watch(ctx)()
	return use(t.turn, func() error {
		if err := ctx.Err(); err != nil {
			return err
		}
		if s.name == "defer_foreign_keys" && !t.readOnly() {
			t.db.writer.defersKeys = true
		}
		if s.kind == schema && t.ask.Mode != group.Unchecked {
			if err := t.native.checkDrop(s.sql); err != nil {
				return err
			}
		}
		if t.ask.Mode == group.Bare {
			return whileLocked(ctx, time.Now().Add(t.db.config.MaxWait), func() error { return f(t.native) })
		}
		return f(t.native)
	})
}

var errNotYours = errors.New("sqlite: this transaction commits together with its receipt: a handler must return, not commit or roll back")

// admit refuses a statement that would reach beyond its transaction, and gives the writer
// alone to a transaction that starts like a migration.
func (t *transaction) admit(s statement) error {
	switch s.kind {
	case query, write, savepoint:
	case begin:
		return errors.New("sqlite: cannot start a transaction within a transaction")
	case commit, rollback:
		t.turn.Revoke(errNotYours) // Any other transaction is ended by its conn.
		return errNotYours
	case schema:
		t.migrate(group.Solo)
	case bare:
		if t.ask.Mode != group.Bare {
			return errors.New("sqlite: VACUUM, ATTACH and DETACH cannot run inside a transaction")
		}
	case pragma:
		return t.admitPragma(s)
	}
	return nil
}

func (t *transaction) admitPragma(s statement) error {
	if err := s.checkPragma(); err != nil || !s.changesConnection() || t.ask.Mode == group.Bare {
		return err
	}
	if s.name != "foreign_keys" {
		return fmt.Errorf("sqlite: PRAGMA %s changes the connection, so it cannot run inside a transaction", s.name)
	}
	if slices.Contains(on, s.value) {
		return nil
	}
	// SQLite would ignore it here, and a table's rebuild would then delete its children.
	if t.migrate(group.Unchecked); t.ask.Mode != group.Unchecked {
		return errors.New("sqlite: PRAGMA foreign_keys = OFF must come before the transaction, or be its first statement")
	}
	return nil
}

func (t *transaction) migrate(mode group.Mode) {
	if t.turn == nil {
		t.ask.Mode, t.ask.Tenure = max(t.ask.Mode, mode), group.Maintenance
	}
}

func (t *transaction) end(commit bool) error {
	switch {
	case t.turn == nil:
		return nil
	case commit:
		return t.turn.Commit()
	}
	return t.turn.Rollback()
}
