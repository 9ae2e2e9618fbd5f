// Package store is the seam between Semel's engines and its back ends. Engines own
// their SQL and send it through a Store; back ends own connections and commits.
package store

import (
	"context"
	"database/sql"
	"errors"
)

// Store is one database. It is safe for concurrent use.
type Store interface {
	Dialect() *Dialect
	// Begin starts a transaction and sends the statements in it. On an error no
	// transaction is left open.
	Begin(ctx context.Context, opts Options, first ...*Statement) (Tx, error)
	// Join nests a transaction in one that a caller owns, given as the driver's
	// handle. Its commit is provisional until that caller commits.
	Join(ctx context.Context, handle any, first ...*Statement) (Tx, error)
	// Borrow returns the use of a transaction that a caller owns, given as for Join.
	Borrow(handle any) (Session, error)
	// Exclusive reports that a transaction from Begin excludes every other writer,
	// cannot be committed through its lent handle, and starts with Savepoint set.
	Exclusive() bool
	// HasLanes reports that Begin takes Options.Lane.
	HasLanes() bool
}

// Session is the use of a transaction, without the power to end it.
type Session interface {
	// Send runs the statements in order and stops at the first error.
	Send(ctx context.Context, statements ...*Statement) error
	// Lend sets *into to the driver's own handle of this transaction, and reports
	// whether it has one of that type. Savepoint must have been set.
	Lend(into any) bool
	// CheckDeferred reports now a violation that would otherwise fail the commit.
	CheckDeferred(ctx context.Context) error
}

// Tx is a transaction. One goroutine uses it at a time.
type Tx interface {
	Session
	// AfterCommit registers f to run once Commit has succeeded.
	AfterCommit(f func())
	// Commit sends the statements and commits. It returns nil once the commit is
	// durable, an error of class Unclear if it may have happened, and any other error
	// if the transaction rolled back.
	Commit(ctx context.Context, last ...*Statement) error
	// Rollback undoes the transaction, and does nothing if that has ended. An error
	// of class Retry means that what the transaction read was never committed. Like a
	// failed Commit, it may also report ErrEscaped.
	Rollback() error
}

// Lending is the transaction of an adapter whose users choose their handle later.
type Lending struct {
	Tx
	// MaxResult is the size of the largest result that the ledger stores.
	MaxResult int
}

// Options describe a transaction.
type Options struct {
	Isolation sql.IsolationLevel
	// Lend is a pointer of the type that Tx.Lend will be given, if it will be called.
	// It lets the store get the handle ready before it takes any lock.
	Lend any
	// ReadOnly asks for one snapshot, which blocks no writer.
	ReadOnly bool
	// Once says that a read ends with its first statements.
	Once bool
	// Solo keeps the transaction out of shared commits, where a neighbour can fail it.
	Solo bool
	// Lane may be set if the store has lanes.
	Lane *Ticket
	// Background work waits its turn without costing anybody else theirs.
	Background bool
	// Migration lifts the limit on the transaction's length.
	Migration bool
	// Rebuild marks a migration that drops tables, so that SQLite must not cascade.
	Rebuild bool
}

// NeedsNoTransaction reports a read of one statement, which has one snapshot anyway.
func (o Options) NeedsNoTransaction(first []*Statement) bool { return o.Once && len(first) == 1 }

// Savepoint marks the start of a handler's writes.
const Savepoint = "semel_handler"

// The statements that set Savepoint and go back to it.
const (
	Mark = "SAVEPOINT " + Savepoint
	Undo = "ROLLBACK TO SAVEPOINT " + Savepoint
)

// CheckConstraints is CheckDeferred on PostgreSQL.
const CheckConstraints = "SET CONSTRAINTS ALL IMMEDIATE"

// Statement is SQL with its arguments and, once sent, its answer.
type Statement struct {
	SQL string
	// Args holds nil, int64, float64, bool, string or []byte values.
	Args []any
	// Each is called for every row, and is nil for a statement that returns none.
	// The Row is reused between calls; its values are not.
	Each func(Row) error
	// Columns, if not nil, is set before the first row by a store that is a Describer,
	// whose rows may then hold Typed values.
	Columns *[]Column
	// Changed is set to the number of rows written, if Each is nil.
	Changed int64
	// MustChange makes a statement that writes no row fail with ErrUnchanged. One that
	// travels with the COMMIT cannot stop it, and reports ErrEscaped too.
	MustChange bool
}

var (
	// ErrEnough is what Each returns to skip the remaining rows without failing.
	ErrEnough = errors.New("enough rows")
	// ErrUnchanged is the failure of a statement with MustChange.
	ErrUnchanged = errors.New("the statement changed no row")
	// ErrNotTransaction is Join's refusal of a handle.
	ErrNotTransaction = errors.New("not a transaction that can be joined: pass the *sql.Tx itself or, on package postgres, a pgx.Tx")
	// ErrNoLane comes with the class Retry, for a handler that cannot share its transaction.
	ErrNoLane = errors.New("the handler changes settings, runs more than queries and writes of rows, or takes the connection")
	// ErrEscaped reports a transaction that ended while its handle was lent. Only the
	// database can tell whether that was by a commit.
	ErrEscaped = errors.New("the transaction ended before the handler returned")
)

// SetChanged records how many rows the statement wrote.
func (s *Statement) SetChanged(n int64) error {
	s.Changed = n
	if n == 0 && s.MustChange {
		return ErrUnchanged
	}
	return nil
}

// Row is one row of driver values. Its accessors give the zero value for NULL.
type Row []any

// Int returns a BIGINT column.
func (r Row) Int(i int) int64 { v, _ := r[i].(int64); return v }

// Text returns a TEXT column.
func (r Row) Text(i int) string { v, _ := r[i].(string); return v }

// Bytes returns a binary column.
func (r Row) Bytes(i int) []byte { v, _ := r[i].([]byte); return v }

// Typed is a value that no Go type holds exactly, such as a decimal. It can be sent back
// as an argument.
type Typed struct {
	// Text is the database's own form of it.
	Text string
	JSON []byte
}

// MarshalJSON implements json.Marshaler.
func (t Typed) MarshalJSON() ([]byte, error) { return t.JSON, nil }

// Describer is a Tx that can examine a statement without running it.
type Describer interface {
	Describe(ctx context.Context, sql string) (Description, error)
}

// Description is what a database knows of a statement before it runs.
type Description struct {
	Columns []Column
	Writes  bool
}

// Column is a result column. Type is in upper case, and empty if unknown.
type Column struct{ Name, Type string }

// Provider is a database/sql driver that brings its own tuned Store.
type Provider interface {
	Store(db *sql.DB) Store
}

// Open returns db's tuned Store if its driver has one, and otherwise the portable one.
func Open(ctx context.Context, db *sql.DB) (Store, error) {
	if p, ok := db.Driver().(Provider); ok {
		return p.Store(db), nil
	}
	dialect, err := detect(ctx, db)
	if err != nil {
		return nil, err
	}
	return Portable(db, dialect), nil
}

// Read runs the statements on one snapshot.
func Read(ctx context.Context, s Store, statements ...*Statement) error {
	tx, err := s.Begin(ctx, Options{ReadOnly: true, Once: true}, statements...)
	if err != nil {
		return err
	}
	return tx.Rollback()
}

// Callbacks implements AfterCommit for a Tx that embeds it.
type Callbacks struct{ funcs []func() }

// AfterCommit implements Tx.
func (c *Callbacks) AfterCommit(f func()) { c.funcs = append(c.funcs, f) }

// Committed runs the registered functions.
func (c *Callbacks) Committed() {
	for _, f := range c.funcs {
		f()
	}
}
