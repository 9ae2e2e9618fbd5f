package store

import (
	"context"
	"errors"
)

// nested is a savepoint in a caller's transaction.
type nested struct {
	Session
	Callbacks
	abort func()
	ended bool
}

// Nest implements Join over a caller's transaction, which abort rolls back whole.
func Nest(ctx context.Context, outer Session, abort func(), first []*Statement) (Tx, error) {
	if err := outer.Send(ctx, &Statement{SQL: "SAVEPOINT semel_join"}); err != nil {
		return nil, err
	}
	return Started(ctx, &nested{Session: outer, abort: abort}, first)
}

const release = "RELEASE SAVEPOINT semel_join"

func (t *nested) Commit(ctx context.Context, last ...*Statement) error {
	if err := t.Send(ctx, append(last, &Statement{SQL: release})...); err != nil {
		return errors.Join(err, t.Rollback())
	}
	t.ended = true
	t.Committed()
	return nil
}

func (t *nested) Rollback() error {
	if t.ended {
		return nil
	}
	t.ended = true
	ctx, cancel := context.WithTimeout(context.Background(), Patience)
	defer cancel()
	if t.Send(ctx, &Statement{SQL: "ROLLBACK TO SAVEPOINT semel_join"}, &Statement{SQL: release}) != nil {
		t.abort() // Half an operation must not reach the caller's commit.
		return ErrEscaped
	}
	return nil
}
