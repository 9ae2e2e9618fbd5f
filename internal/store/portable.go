package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"time"
)

// Patience bounds a commit or a rollback, which the request's context must not end.
const Patience = 30 * time.Second

type portable struct {
	db      *sql.DB
	dialect *Dialect
}

// Portable returns a Store that needs nothing of db but database/sql.
func Portable(db *sql.DB, dialect *Dialect) Store { return &portable{db, dialect} }

func (p *portable) Dialect() *Dialect { return p.dialect }

func (p *portable) Exclusive() bool { return false }

func (p *portable) HasLanes() bool { return false }

func (p *portable) Begin(ctx context.Context, opts Options, first ...*Statement) (Tx, error) {
	conn, err := p.db.Conn(ctx)
	if err != nil {
		return nil, Unreachable(ctx, err)
	}
	// The request may end the transaction only until its commit starts.
	txCtx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	t := &ownTx{sqlTx: sqlTx{dialect: p.dialect}, conn: conn, ctx: txCtx, cancel: cancel, detach: context.AfterFunc(ctx, cancel)}
	if t.tx, err = p.begin(txCtx, conn, opts); err != nil {
		t.release()
		return nil, Unreachable(ctx, err)
	}
	return Started(ctx, t, first)
}

func (p *portable) begin(ctx context.Context, conn *sql.Conn, opts Options) (*sql.Tx, error) {
	if opts.ReadOnly {
		return conn.BeginTx(ctx, &sql.TxOptions{ReadOnly: true, Isolation: p.dialect.snapshot})
	}
	for _, setting := range p.dialect.durable {
		if _, err := conn.ExecContext(ctx, setting); err != nil {
			return nil, err
		}
	}
	if p.dialect == SQLite { // Always serializable, and some drivers refuse to be told so.
		return conn.BeginTx(ctx, nil)
	}
	return conn.BeginTx(ctx, &sql.TxOptions{Isolation: opts.Isolation})
}

// Unreachable classifies a failure to start a transaction.
func Unreachable(ctx context.Context, err error) error {
	if Classify(err).Class != Failed || errors.Is(ctx.Err(), context.Canceled) {
		return err
	}
	return &Error{Unavailable, ReasonAway, err}
}

// Started sends a new transaction's first statements, and rolls it back if they fail.
func Started(ctx context.Context, tx Tx, first []*Statement) (Tx, error) {
	if err := tx.Send(ctx, first...); err != nil {
		_ = tx.Rollback() // The first error is the one that matters.
		return nil, err
	}
	return tx, nil
}

func (p *portable) Join(ctx context.Context, handle any, first ...*Statement) (Tx, error) {
	outer, err := p.Borrow(handle)
	if err != nil {
		return nil, err
	}
	return Nest(ctx, outer, func() { _ = handle.(*sql.Tx).Rollback() }, first)
}

func (p *portable) Borrow(handle any) (Session, error) {
	tx, ok := handle.(*sql.Tx)
	if !ok || tx == nil {
		return nil, fmt.Errorf("%T is %w", handle, ErrNotTransaction)
	}
	return &sqlTx{tx: tx, dialect: p.dialect}, nil
}

// sqlTx is what an own and a joined transaction share.
type sqlTx struct {
	tx      *sql.Tx
	dialect *Dialect
	lent    bool
}

func (t *sqlTx) Lend(into any) bool {
	p, ok := into.(**sql.Tx)
	if ok {
		*p, t.lent = t.tx, true
	}
	return ok
}

func (t *sqlTx) CheckDeferred(ctx context.Context) error {
	if t.dialect != Postgres {
		return nil
	}
	return t.Send(ctx, &Statement{SQL: CheckConstraints})
}

func (t *sqlTx) Send(ctx context.Context, statements ...*Statement) error {
	for _, s := range statements {
		run := t.exec
		if s.Each != nil {
			run = t.query
		}
		if err := run(ctx, s); err != nil {
			return err
		}
	}
	return nil
}

func (t *sqlTx) exec(ctx context.Context, s *Statement) error {
	result, err := t.tx.ExecContext(ctx, s.SQL, s.Args...)
	if err != nil {
		return err
	}
	n, _ := result.RowsAffected() // Some drivers have no count for DDL.
	return s.SetChanged(n)
}

func (t *sqlTx) query(ctx context.Context, s *Statement) error {
	rows, err := t.tx.QueryContext(ctx, s.SQL, s.Args...)
	if err != nil {
		return err
	}
	defer rows.Close()
	columns, err := rows.Columns()
	if err != nil {
		return err
	}
	row, into := make(Row, len(columns)), make([]any, len(columns))
	for i := range row {
		into[i] = &row[i]
	}
	for rows.Next() {
		if err := rows.Scan(into...); err != nil {
			return err
		}
		if err := s.Each(row); errors.Is(err, ErrEnough) {
			return rows.Close()
		} else if err != nil {
			return err
		}
	}
	return rows.Err()
}

// ownTx is a transaction that the store began.
type ownTx struct {
	sqlTx
	Callbacks
	ended  bool
	conn   *sql.Conn
	ctx    context.Context //nolint:containedctx // It is the transaction's own life.
	cancel context.CancelFunc
	// detach stops the request's context from ending the transaction.
	detach func() bool
}

func (t *ownTx) release() {
	t.detach()
	t.cancel()
	_ = t.conn.Close() // It fails only if database/sql has discarded the connection.
}

func (t *ownTx) Commit(ctx context.Context, last ...*Statement) error {
	err := t.Send(ctx, last...)
	if err == nil && !t.detach() {
		err = context.Cause(ctx)
	}
	if err != nil {
		return errors.Join(err, t.Rollback())
	}
	t.ended = true
	if err := AwaitCommit(t.commit); err != nil {
		return err
	}
	t.Committed()
	return nil
}

// AwaitCommit runs commit and returns its error. A COMMIT that is cancelled while it waits
// for a standby succeeds unreplicated, so past the limit it goes on without us.
func AwaitCommit(commit func() error) error {
	done := make(chan error, 1)
	go func() { done <- commit() }()
	select {
	case err := <-done:
		return err
	case <-time.After(Patience):
		return CommitError(fmt.Errorf("no answer to COMMIT in %v", Patience))
	}
}

func (t *ownTx) commit() error {
	defer t.release()
	err := t.tx.Commit()
	if err == nil {
		return nil
	}
	if t.dialect == SQLite {
		// SQLite keeps a transaction open after a refused COMMIT, and not every driver ends it.
		_, _ = t.conn.ExecContext(context.Background(), "ROLLBACK")
	}
	return CommitError(err)
}

func (t *ownTx) Rollback() (err error) {
	if t.ended {
		return nil
	}
	t.ended = true
	defer t.release()
	defer time.AfterFunc(Patience, t.cancel).Stop()
	// Only the savepoint shows that the borrower has not committed: PostgreSQL takes a
	// ROLLBACK outside any transaction for a success.
	if t.lent && t.Send(t.ctx, &Statement{SQL: Undo}) != nil {
		err = ErrEscaped
	}
	_ = t.tx.Rollback() // Whatever it says, no COMMIT follows.
	return err
}
