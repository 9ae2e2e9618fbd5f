package sqlite

import (
	"context"
	"database/sql/driver"
	"errors"

	"github.com/semel-go/semel/internal/group"
	"github.com/semel-go/semel/internal/sqltext"
)

// PrepareContext only checks the statement, since each real connection caches its own.
func (c *conn) PrepareContext(ctx context.Context, script string) (driver.Stmt, error) {
	sql, _ := sqltext.Cut(script)
	if s := classify(sql); sql != "" && (s.kind == query || s.kind == write) {
		if err := c.check(ctx, s); err != nil {
			return nil, err
		}
	}
	return stmt{c, script}, nil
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

type stmt struct {
	conn   *conn
	script string
}

func (s stmt) ExecContext(ctx context.Context, args []driver.NamedValue) (driver.Result, error) {
	return s.conn.ExecContext(ctx, s.script, args)
}

func (s stmt) QueryContext(ctx context.Context, args []driver.NamedValue) (driver.Rows, error) {
	return s.conn.QueryContext(ctx, s.script, args)
}

func (stmt) NumInput() int { return -1 }

func (stmt) Close() error { return nil }

// database/sql never calls these two where the forms with a context exist.

func (stmt) Exec([]driver.Value) (driver.Result, error) { return nil, errors.ErrUnsupported }

func (stmt) Query([]driver.Value) (driver.Rows, error) { return nil, errors.ErrUnsupported }
