package postgres

import (
	"context"
	"database/sql/driver"

	"github.com/jackc/pgx/v5/stdlib"

	"github.com/semel-go/semel/internal/store"
)

// conn is pgx's database/sql connection. While an operation owns it, it is the driver's side
// of the handler's *sql.Tx.
type conn struct {
	*stdlib.Conn
	owner *transaction
}

func (c *conn) BeginTx(ctx context.Context, opts driver.TxOptions) (driver.Tx, error) {
	if c.owner != nil {
		return lentSQL{&c.owner.loan}, nil
	}
	return c.Conn.BeginTx(ctx, opts)
}

type lentSQL struct{ loan *loan }

func (t lentSQL) Commit() error { return t.loan.refuse() }

func (t lentSQL) Rollback() error { return t.loan.refuse() }

// watched runs a statement under the owner's loan, if there is one.
func watched[T any](c *conn, query string, run func() (T, error)) (result T, err error) {
	if c.owner == nil {
		return run()
	}
	if err := c.owner.admit(query); err != nil {
		return result, err
	}
	result, err = run()
	return result, c.owner.note(err)
}

func (c *conn) ExecContext(ctx context.Context, query string, args []driver.NamedValue) (driver.Result, error) {
	return watched(c, query, func() (driver.Result, error) { return c.Conn.ExecContext(ctx, query, args) })
}

func (c *conn) QueryContext(ctx context.Context, query string, args []driver.NamedValue) (driver.Rows, error) {
	rows, err := watched(c, query, func() (driver.Rows, error) { return c.Conn.QueryContext(ctx, query, args) })
	if native, ok := rows.(*stdlib.Rows); ok && c.owner != nil {
		rows = notedRows{native, &c.owner.loan}
	}
	return rows, err
}

// notedRows catch a collision that comes after the first row.
type notedRows struct {
	*stdlib.Rows
	loan *loan
}

func (r notedRows) Close() error { return r.loan.note(r.Rows.Close()) }

// PrepareContext leaves a handler's statement to pgx's cache. A real prepare would cost two
// round trips in every transaction, and go round the loan.
func (c *conn) PrepareContext(ctx context.Context, query string) (driver.Stmt, error) {
	if c.owner == nil {
		return c.Conn.PrepareContext(ctx, query)
	}
	return store.Unprepared(c, query), nil
}

// IsValid sends every released connection back to pgx's pool, whatever SetMaxIdleConns says.
// Kept in database/sql it would starve those who wait there, and carry real prepared
// statements into a loan. That the method exists keeps a *sql.Conn open when the context of
// its transaction ends.
func (c *conn) IsValid() bool { return false }
