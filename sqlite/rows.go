package sqlite

import (
	"cmp"
	"context"
	"database/sql/driver"
	"errors"
	"io"
	"slices"
)

// cursor is a running statement. Its connection can close it, so a leak harms nobody.
type cursor struct {
	driver.Rows
	native   *native
	prepared *prepared
}

func (c *cursor) release() error {
	i := slices.Index(c.native.cursors, c)
	if i < 0 {
		return nil
	}
	c.native.cursors = slices.Delete(c.native.cursors, i, i+1)
	defer c.prepared.done()
	return c.Close()
}

// header describes the columns of rows, which stays possible after they are closed.
type header struct{ rows driver.Rows }

func (h header) Columns() []string { return h.rows.Columns() }

func (h header) ColumnTypeDatabaseTypeName(i int) string {
	return h.rows.(driver.RowsColumnTypeDatabaseTypeName).ColumnTypeDatabaseTypeName(i)
}

// heldRows are rows that were read to their end. A write's rows always are, because
// its open cursor would fail the savepoint's release and the commit.
type heldRows struct {
	header
	values []driver.Value
}

func holdRows(c *cursor) (*heldRows, error) {
	held, row := &heldRows{header: header{c.Rows}}, make([]driver.Value, len(c.Columns()))
	for {
		switch err := c.Next(row); {
		case err == nil:
			held.values = append(held.values, row...)
		case errors.Is(err, io.EOF):
			return held, c.release()
		default:
			return nil, cmp.Or(err, c.release())
		}
	}
}

func (r *heldRows) Next(dest []driver.Value) error {
	if len(r.values) == 0 {
		return io.EOF
	}
	r.values = r.values[copy(dest, r.values):]
	return nil
}

func (r *heldRows) Close() error { return nil }

// liveRows are read one at a time, for as long as their turn lasts.
type liveRows struct {
	header
	cursor  *cursor
	turn    turn
	ctx     context.Context //nolint:containedctx // Next takes none.
	unwatch func() bool
	// owns is set if the turn was taken for this query alone.
	owns bool
}

func (r *liveRows) Next(dest []driver.Value) error {
	end := false
	err := use(r.turn, func() error {
		// A context that ended between two rows found nothing to interrupt.
		if err := r.ctx.Err(); err != nil {
			return err
		}
		err := r.cursor.Next(dest)
		if end = errors.Is(err, io.EOF); end {
			return nil
		}
		return err
	})
	if end && err == nil {
		return io.EOF
	}
	return err
}

func (r *liveRows) Close() error {
	r.unwatch()
	_ = use(r.turn, r.cursor.release) // If the turn has ended, so has the cursor.
	if r.owns {
		return r.turn.Rollback()
	}
	return nil
}

// noRows answers a query that is no statement, or one that never reaches SQLite.
type noRows struct{}

func (noRows) Columns() []string         { return nil }
func (noRows) Close() error              { return nil }
func (noRows) Next([]driver.Value) error { return io.EOF }
