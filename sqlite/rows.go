package sqlite

import (
	"cmp"
	"database/sql/driver"
	"errors"
	"io"
	"slices"
	"time"

	"modernc.org/libc"
	lib "modernc.org/sqlite/lib"

	"github.com/semel-go/semel/internal/store"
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

// each passes every row to f and releases the cursor.
func (c *cursor) each(f func(store.Row) error) (err error) {
	// A write checks its constraints when it is released.
	defer func() { err = cmp.Or(err, c.release()) }()
	values := make([]driver.Value, len(c.Columns()))
	row := make(store.Row, len(values))
	for err == nil {
		if err = c.Next(values); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		for i, v := range values {
			row[i] = v
		}
		err = f(row)
	}
	if errors.Is(err, store.ErrEnough) {
		return nil
	}
	return err
}

func (c *cursor) describe() []store.Column {
	columns := make([]store.Column, len(c.Columns()))
	for i, name := range c.Columns() {
		columns[i] = store.Column{Name: name, Type: header{c.Rows}.ColumnTypeDatabaseTypeName(i)}
	}
	return columns
}

// asStored undoes modernc's parsing of dates, whose text would differ if written back.
func (c *cursor) asStored(row store.Row) store.Row {
	for i, v := range row {
		if _, parsed := v.(time.Time); parsed {
			row[i] = libc.GoString(lib.Xsqlite3_column_text(c.native.tls, c.prepared.handle, int32(i))) //nolint:gosec // SQLite has 32,767 columns at most.
		}
	}
	return row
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
	held := &heldRows{header: header{c.Rows}}
	return held, c.each(func(row store.Row) error {
		for _, v := range row {
			held.values = append(held.values, v)
		}
		return nil
	})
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
	unwatch func() bool
	// owns is set if the turn was taken for this query alone.
	owns bool
}

func (r *liveRows) Next(dest []driver.Value) error {
	end := false
	err := r.turn.Use(func() error {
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
	_ = r.turn.Use(r.cursor.release) // If the turn has ended, so has the cursor.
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
