package sqlite

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"strings"

	"modernc.org/libc"
	lib "modernc.org/sqlite/lib"

	"github.com/semel-go/semel/internal/store"
)

// send runs one of the engines' own statements on SQLite's C interface. They run while
// every other writer waits, and the driver would allocate for each argument and column.
// It would also parse dates, whose text then differs when it is written back.
func (n *native) send(sql string, s *store.Statement) error {
	p, err := n.prepare(sql)
	if err != nil {
		return err
	}
	defer p.done()
	size := 1
	for _, arg := range s.Args {
		switch v := arg.(type) {
		case string:
			size += len(v)
		case []byte:
			size += len(v)
		}
	}
	if size > math.MaxInt32 {
		return errors.New("string or blob too big")
	}
	memory := lib.Xsqlite3_malloc(n.tls, int32(size))
	if memory == 0 {
		return errors.New("out of memory")
	}
	defer lib.Xsqlite3_free(n.tls, memory)
	defer n.unbind(p, s.Args)
	if err = n.bind(p, s.Args, memory); err == nil {
		err = n.step(p, s)
	}
	if err != nil || s.Each != nil {
		return err
	}
	if !p.counts {
		return s.SetChanged(0)
	}
	return s.SetChanged(lib.Xsqlite3_changes64(n.tls, n.handle))
}

// bind copies text and blobs to memory, which must outlive the statement's run.
func (n *native) bind(p *prepared, args []any, memory uintptr) error {
	if want := lib.Xsqlite3_bind_parameter_count(n.tls, p.handle); int(want) != len(args) {
		return fmt.Errorf("the statement has %d parameters and %d values", want, len(args))
	}
	var i, code int32
	for _, arg := range args {
		size := 0
		switch i++; v := arg.(type) {
		case nil:
			code = lib.Xsqlite3_bind_null(n.tls, p.handle, i)
		case int64:
			code = lib.Xsqlite3_bind_int64(n.tls, p.handle, i, v)
		case float64:
			code = lib.Xsqlite3_bind_double(n.tls, p.handle, i, v)
		case bool:
			code = lib.Xsqlite3_bind_int(n.tls, p.handle, i, libc.Bool32(v))
		case string:
			size = copy(libc.GoBytes(memory, len(v)), v)
			code = lib.Xsqlite3_bind_text(n.tls, p.handle, i, memory, int32(size), lib.SQLITE_STATIC)
		case []byte:
			if v == nil { // As in the drivers.
				code = lib.Xsqlite3_bind_null(n.tls, p.handle, i)
				break
			}
			size = copy(libc.GoBytes(memory, len(v)), v)
			code = lib.Xsqlite3_bind_blob(n.tls, p.handle, i, memory, int32(size), lib.SQLITE_STATIC)
		default:
			return fmt.Errorf("cannot bind a %T", v)
		}
		if code != lib.SQLITE_OK {
			return n.failure(code)
		}
		memory += uintptr(size)
	}
	return nil
}

// unbind drops the pointers into freed memory. Clearing the numbers too would make SQLite
// plan some statements anew on every run.
func (n *native) unbind(p *prepared, args []any) {
	for i, arg := range args {
		switch arg.(type) {
		case string, []byte:
			lib.Xsqlite3_bind_null(n.tls, p.handle, int32(i+1))
		}
	}
}

func (n *native) step(p *prepared, s *store.Statement) (err error) {
	// Deferred, because a write that a panic in Each left running would fail every later commit.
	defer func() {
		// A write checks its constraints when it is reset.
		if code := lib.Xsqlite3_reset(n.tls, p.handle); err == nil && code != lib.SQLITE_OK {
			err = n.failure(code)
		}
	}()
	var row store.Row
	for {
		switch code := lib.Xsqlite3_step(n.tls, p.handle); {
		case code == lib.SQLITE_DONE:
			return nil
		case code != lib.SQLITE_ROW:
			return n.failure(code)
		case s.Each == nil:
			continue
		case row == nil:
			row = make(store.Row, lib.Xsqlite3_column_count(n.tls, p.handle))
			if s.Columns != nil {
				*s.Columns = n.columns(p)
			}
		}
		for i := range row {
			row[i] = n.column(p, int32(i))
		}
		if err := s.Each(row); errors.Is(err, store.ErrEnough) {
			return nil
		} else if err != nil {
			return err
		}
	}
}

func (n *native) column(p *prepared, i int32) any {
	kind := lib.Xsqlite3_column_type(n.tls, p.handle, i)
	switch kind {
	case lib.SQLITE_NULL:
		return nil
	case lib.SQLITE_INTEGER:
		return lib.Xsqlite3_column_int64(n.tls, p.handle, i)
	case lib.SQLITE_FLOAT:
		return lib.Xsqlite3_column_double(n.tls, p.handle, i)
	case lib.SQLITE_TEXT:
		text := lib.Xsqlite3_column_text(n.tls, p.handle, i)
		return string(libc.GoBytes(text, int(lib.Xsqlite3_column_bytes(n.tls, p.handle, i))))
	}
	blob := lib.Xsqlite3_column_blob(n.tls, p.handle, i)
	if blob == 0 {
		return []byte{}
	}
	return bytes.Clone(libc.GoBytes(blob, int(lib.Xsqlite3_column_bytes(n.tls, p.handle, i))))
}

// columns describes a statement's result. They change only when SQLite compiles it anew.
func (n *native) columns(p *prepared) []store.Column {
	compiles := lib.Xsqlite3_stmt_status(n.tls, p.handle, lib.SQLITE_STMTSTATUS_REPREPARE, 0)
	if p.columns == nil || compiles != p.compiles {
		p.columns, p.compiles = make([]store.Column, lib.Xsqlite3_column_count(n.tls, p.handle)), compiles
		for i := range p.columns {
			p.columns[i].Name = libc.GoString(lib.Xsqlite3_column_name(n.tls, p.handle, int32(i)))
			p.columns[i].Type = strings.ToUpper(libc.GoString(lib.Xsqlite3_column_decltype(n.tls, p.handle, int32(i))))
		}
	}
	return p.columns
}

// engineError is SQLite's own error, worded as the driver words it.
type engineError struct {
	code    int
	message string
}

func (e *engineError) Error() string { return e.message }

func (e *engineError) Code() int { return e.code }

func (n *native) failure(code int32) error {
	message := libc.GoString(lib.Xsqlite3_errstr(n.tls, code))
	if detail := libc.GoString(lib.Xsqlite3_errmsg(n.tls, n.handle)); detail != message {
		message += ": " + detail
	}
	return &engineError{int(code), fmt.Sprintf("%s (%d)", message, code)}
}

func (n *native) do(sql string) error { return n.send(sql, &store.Statement{}) }

func (n *native) pragma(text string) error { return n.do("PRAGMA " + text) }

// firstRow returns the first row of a statement.
func (n *native) firstRow(sql string) (first store.Row, err error) {
	err = n.send(sql, &store.Statement{Each: func(row store.Row) error {
		first = row
		return store.ErrEnough
	}})
	return first, err
}
