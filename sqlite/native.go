package sqlite

import (
	"context"
	"database/sql/driver"
	"errors"
	"net/url"
	"path/filepath"
	"reflect"
	"strings"
	"time"

	"modernc.org/libc"
	modernc "modernc.org/sqlite"
	lib "modernc.org/sqlite/lib"

	"github.com/semel-go/semel/internal/fault"
	"github.com/semel-go/semel/internal/store"
)

// The statement cache of one connection.
const (
	maxCached    = 512
	maxCachedSQL = 16 << 10
)

// native is one real connection with its statement cache. No context ever reaches it,
// since modernc would interrupt the connection when that ends.
type native struct {
	conn interface {
		driver.Conn
		modernc.DBStatus
		IsReadOnly(schema string) (bool, error)
	}
	handle  uintptr
	tls     *libc.TLS
	cache   map[string]*prepared
	cursors []*cursor
}

func openNative(path string, wait time.Duration, pragmas ...string) (*native, error) {
	uri := url.URL{Scheme: "file", Path: "/" + strings.TrimPrefix(filepath.ToSlash(path), "/"), RawQuery: "_time_format=sqlite&_error_rc=1"}
	connector, err := modernc.NewConnector(uri.String())
	if err != nil {
		return nil, err
	}
	conn, err := connector.Connect(context.Background())
	if err != nil {
		return nil, err
	}
	n := &native{cache: map[string]*prepared{}, handle: handleOf(conn, "db")}
	if !assign(&n.conn, conn) || n.handle == 0 {
		return nil, errors.Join(errors.New("this version of modernc.org/sqlite is not supported; use the one in Semel's go.mod"), conn.Close())
	}
	n.tls = libc.NewTLS()
	deadline := time.Now().Add(wait)
	for _, pragma := range append([]string{"synchronous = FULL", "fullfsync = ON", "checkpoint_fullfsync = ON"}, pragmas...) {
		if err := whileLocked(context.Background(), deadline, func() error { return n.pragma(pragma) }); err != nil {
			return nil, errors.Join(err, n.close())
		}
	}
	return n, nil
}

func assign[T any](into *T, v any) (ok bool) {
	*into, ok = v.(T)
	return ok
}

// handleOf returns the SQLite object behind one of modernc's. Its API has no way to
// interrupt a later step of a query, or to ask whether a statement writes or a
// transaction is open.
func handleOf(object any, field string) uintptr {
	if v := reflect.ValueOf(object).Elem().FieldByName(field); v.Kind() == reflect.Uintptr {
		return uintptr(v.Uint())
	}
	return 0
}

// coded is an error with SQLite's result code.
type coded interface {
	error
	Code() int
}

// whileLocked repeats f for as long as another process holds the lock that it needs.
// SQLite's own wait cannot be cancelled, and backs off too far to find a busy writer's pauses.
func whileLocked(ctx context.Context, deadline time.Time, f func() error) error {
	for {
		err := f()
		if e, ok := errors.AsType[coded](err); !ok || e.Code()&0xff != lib.SQLITE_BUSY {
			return err
		}
		if time.Now().After(deadline) {
			return &store.Error{Class: store.Unavailable, Reason: store.ReasonLocked, Cause: err}
		}
		if err := fault.Sleep(ctx, lockPoll); err != nil {
			return err
		}
	}
}

// Interrupt stops the running statement. It is the one method safe for any goroutine.
func (n *native) Interrupt() {
	tls := libc.NewTLS()
	defer tls.Close()
	lib.Xsqlite3_interrupt(tls, n.handle)
}

func (n *native) inTransaction() bool { return lib.Xsqlite3_get_autocommit(n.tls, n.handle) == 0 }

func (n *native) allowQuotedStrings(allow bool) {
	const size = 2 * 8
	args := n.tls.Alloc(size)
	defer n.tls.Free(size)
	lib.Xsqlite3_db_config(n.tls, n.handle, lib.SQLITE_DBCONFIG_DQS_DML, libc.VaList(args, libc.Bool32(allow), uintptr(0)))
}

func (n *native) status(op modernc.DBStatusOp, reset bool) int {
	value, _, _ := n.conn.Status(op, reset) // It fails only for an unknown op.
	return value
}

func (n *native) close() error {
	n.closeCursors()
	for _, p := range n.cache {
		_ = p.stmt.Close() // It only repeats the error of the statement's last run.
	}
	n.tls.Close()
	return n.conn.Close()
}

func (n *native) closeCursors() {
	for len(n.cursors) > 0 {
		_ = n.cursors[0].release() // A read has nothing to fail at its end.
	}
}

// prepared is a compiled statement.
type prepared struct {
	stmt interface {
		driver.Stmt
		driver.StmtExecContext
		driver.StmtQueryContext
	}
	handle uintptr
	writes bool
	// counts is set if changes() describes this statement, and not an earlier one.
	counts bool
	// needsWriter is set if it asks what the connection's last write did.
	needsWriter bool
	// columns is the result's description as of that many compiles.
	columns  []store.Column
	compiles int32
	cached   bool
	inUse    bool
}

// prepare compiles one statement or finds it in the cache. Call done after its use.
func (n *native) prepare(sql string) (*prepared, error) {
	p, known := n.cache[sql]
	if known && !p.inUse {
		p.inUse = true
		return p, nil
	}
	if strings.ContainsRune(sql, 0) {
		return nil, errors.New("sqlite: the SQL holds a NUL character")
	}
	stmt, err := n.conn.Prepare(sql)
	if err != nil {
		return nil, err
	}
	p = &prepared{inUse: true, handle: handleOf(stmt, "pstmt")}
	if !assign(&p.stmt, stmt) || p.handle == 0 {
		return nil, errors.Join(errors.New("sqlite: cannot tell where the statement ends"), stmt.Close())
	}
	kind := classify(sql).kind
	p.writes = lib.Xsqlite3_stmt_readonly(n.tls, p.handle) == 0
	p.counts = p.writes && (kind == write || kind == query)
	p.needsWriter = asksForLastWrite(sql)
	// A pragma does its work while it is compiled.
	if !known && len(sql) <= maxCachedSQL && kind != pragma {
		n.makeRoom()
		n.cache[sql], p.cached = p, true
	}
	return p, nil
}

// makeRoom drops a statement at random, which needs no bookkeeping on a hit.
func (n *native) makeRoom() {
	if len(n.cache) < maxCached {
		return
	}
	for sql, p := range n.cache {
		delete(n.cache, sql)
		if p.cached = false; !p.inUse {
			p.done()
		}
		return
	}
}

func (p *prepared) done() {
	if p.inUse = false; !p.cached {
		_ = p.stmt.Close() // It only repeats the error of the statement's last run.
	}
}

func (n *native) exec(sql string, args []driver.NamedValue) (driver.Result, error) {
	p, err := n.prepare(sql)
	if err != nil {
		return nil, err
	}
	defer p.done()
	result, err := p.stmt.ExecContext(context.Background(), args)
	if err == nil && !p.counts {
		result = uncounted{result}
	}
	return result, err
}

// uncounted is the result of a statement that writes no rows.
type uncounted struct{ driver.Result }

func (uncounted) RowsAffected() (int64, error) { return 0, nil }

func (n *native) query(sql string, args []driver.NamedValue) (*cursor, error) {
	p, err := n.prepare(sql)
	if err != nil {
		return nil, err
	}
	rows, err := p.stmt.QueryContext(context.Background(), args)
	if err != nil {
		p.done()
		return nil, err
	}
	c := &cursor{Rows: rows, native: n, prepared: p}
	n.cursors = append(n.cursors, c)
	return c, nil
}
