package sqlite

import (
	"context"
	"database/sql/driver"
	"errors"

	"github.com/semel-go/semel/internal/group"
	"github.com/semel-go/semel/internal/sqltext"
	"github.com/semel-go/semel/internal/store"
)

// PrepareContext only checks the statement, since each real connection caches its own.
func (c *conn) PrepareContext(ctx context.Context, script string) (driver.Stmt, error) {
	sql, _ := sqltext.Cut(script)
	if s := classify(sql); sql != "" && (s.kind == query || s.kind == write) {
		if err := c.check(ctx, s); err != nil {
			return nil, err
		}
	}
	return store.Unprepared(c, script), nil
}

func (c *conn) check(ctx context.Context, s statement) error {
	if c.tx != nil {
		_, err := c.tx.inspect(ctx, s)
		return err
	}
	compiles := func(t *transaction, err error) error {
		if err != nil {
			return err
		}
		_, err = t.inspect(ctx, s)
		return errors.Join(err, t.end(false))
	}
	if compiles(c.db.reading(ctx, false)) == nil {
		return nil
	}
	return compiles(c.db.writing(ctx, group.Ask{Mode: group.Bare})) // It may name a temporary table.
}

func (c *conn) Prepare(script string) (driver.Stmt, error) {
	return c.PrepareContext(context.Background(), script)
}
