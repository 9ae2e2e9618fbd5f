package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"time"
)

// patience bounds a commit or a rollback, which the request's context must not end.
const patience = 30 * time.Second

type portable struct {
	db      *sql.DB
	dialect *Dialect
}

// Portable returns a Store that needs nothing of db but database/sql.
func Portable(db *sql.DB, dialect *Dialect) Store { return &portable{db, dialect} }

func (p *portable) Dialect() *Dialect { return p.dialect }

func (p *portable) Exclusive() bool { return false }

func (p *portable) Begin(ctx context.Context, opts Options, first ...*Statement) (Tx, error) {
	conn, err := p.db.Conn(ctx)
	if err != nil {
		return nil, unreachable(ctx, err)
	}
	// The request may end the transaction only until its commit starts. A COMMIT that is
	// cancelled while it waits for a standby succeeds unreplicated.
	txCtx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	t := &ownTx{sqlTx: sqlTx{dialect: p.dialect}, conn: conn, cancel: cancel, detach: context.AfterFunc(ctx, cancel)}
	if t.tx, err = p.begin(txCtx, conn, opts); err != nil {
		t.release()
		return nil, unreachable(ctx, err)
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

// unreachable classifies a failure to start a transaction.
func unreachable(ctx context.Context, err error) error {
	if Classify(err).Class != Failed || errors.Is(ctx.Err(), context.Canceled) {
		return err
	}
	return &Error{Unavailable, reasonAway, err}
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
	tx, ok := handle.(*sql.Tx)
	if !ok || tx == nil {
		return nil, fmt.Errorf("the transaction to join must be a non-nil *sql.Tx, not %T", handle)
	}
	if _, err := tx.ExecContext(ctx, "SAVEPOINT semel_join"); err != nil {
		return nil, err
	}
	return Started(ctx, &joinedTx{sqlTx: sqlTx{tx: tx, dialect: p.dialect}}, first)
}

// sqlTx is what an own and a joined transaction share.
type sqlTx struct {
	Callbacks
	tx      *sql.Tx
	dialect *Dialect
	lent    bool
	ended   bool
}

func (t *sqlTx) Lend(into any) bool {
	p, ok := into.(**sql.Tx)
	if ok {
		*p, t.lent = t.tx, true
	}
	return ok
}

func (t *sqlTx) CheckDeferred(ctx context.Context) error {
	if t.dialect.checkDeferred == "" {
		return nil
	}
	return t.Send(ctx, &Statement{SQL: t.dialect.checkDeferred})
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
	conn   *sql.Conn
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
	// A commit is never cancelled, so past the limit it goes on without us.
	done := make(chan error, 1)
	go func() { done <- t.commit() }()
	select {
	case err = <-done:
	case <-time.After(patience):
		err = fmt.Errorf("no answer to COMMIT in %v", patience)
	}
	if err != nil {
		return CommitError(err)
	}
	t.Committed()
	return nil
}

func (t *ownTx) commit() error {
	defer t.release()
	err := t.tx.Commit()
	if err != nil && t.dialect == SQLite {
		// SQLite keeps a transaction open after a refused COMMIT, and not every driver ends it.
		_, _ = t.conn.ExecContext(context.Background(), "ROLLBACK")
	}
	return err
}

func (t *ownTx) Rollback() (err error) {
	if t.ended {
		return nil
	}
	t.ended = true
	defer t.release()
	defer time.AfterFunc(patience, t.cancel).Stop()
	// Only the savepoint shows that the borrower has not committed: PostgreSQL takes a
	// ROLLBACK outside any transaction for a success.
	if t.lent && t.Send(context.Background(), &Statement{SQL: Undo}) != nil {
		err = ErrEscaped
	}
	_ = t.tx.Rollback() // Whatever it says, no COMMIT follows.
	return err
}

// joinedTx is a savepoint in a caller's transaction.
type joinedTx struct{ sqlTx }

func (t *joinedTx) Commit(ctx context.Context, last ...*Statement) error {
	if err := t.Send(ctx, append(last, &Statement{SQL: "RELEASE SAVEPOINT semel_join"})...); err != nil {
		return errors.Join(err, t.Rollback())
	}
	t.ended = true
	t.Committed()
	return nil
}

func (t *joinedTx) Rollback() error {
	if t.ended {
		return nil
	}
	t.ended = true
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	err := t.Send(ctx, &Statement{SQL: "ROLLBACK TO SAVEPOINT semel_join"}, &Statement{SQL: "RELEASE SAVEPOINT semel_join"})
	if err != nil {
		// Half an operation must not reach the caller's commit.
		_ = t.tx.Rollback()
		return ErrEscaped
	}
	return nil
}
