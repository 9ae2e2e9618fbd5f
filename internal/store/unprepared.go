package store

import (
	"context"
	"database/sql/driver"
	"errors"
)

// Runner is a driver's connection that runs statements from their text.
type Runner interface {
	driver.ExecerContext
	driver.QueryerContext
}

// Unprepared returns a driver.Stmt for a connection that caches its statements itself.
func Unprepared(conn Runner, text string) driver.Stmt { return unprepared{conn, text} }

type unprepared struct {
	conn Runner
	text string
}

func (s unprepared) ExecContext(ctx context.Context, args []driver.NamedValue) (driver.Result, error) {
	return s.conn.ExecContext(ctx, s.text, args)
}

func (s unprepared) QueryContext(ctx context.Context, args []driver.NamedValue) (driver.Rows, error) {
	return s.conn.QueryContext(ctx, s.text, args)
}

func (unprepared) NumInput() int { return -1 }

func (unprepared) Close() error { return nil }

// database/sql never calls these two where the forms with a context exist.

func (unprepared) Exec([]driver.Value) (driver.Result, error) { return nil, errors.ErrUnsupported }

func (unprepared) Query([]driver.Value) (driver.Rows, error) { return nil, errors.ErrUnsupported }
