package sqlite

import (
	"cmp"
	"context"
	"database/sql"
	"fmt"
	"sync/atomic"

	"github.com/semel-go/semel/internal/group"
	"github.com/semel-go/semel/internal/sqltext"
	"github.com/semel-go/semel/internal/store"
)

// Store implements store.Provider.
func (d *database) Store(db *sql.DB) store.Store {
	return tuned{Store: store.Portable(db, store.SQLite), db: d, pool: db}
}

// tuned sends the engines' statements straight to the connection. It joins a caller's
// transaction as the portable store does.
type tuned struct {
	store.Store
	db   *database
	pool *sql.DB
}

func (tuned) Exclusive() bool { return true }

func (s tuned) Begin(ctx context.Context, opts store.Options, first ...*store.Statement) (store.Tx, error) {
	t := &storeTx{rebuild: opts.Rebuild}
	var err error
	if opts.ReadOnly {
		t.transaction, err = s.db.reading(ctx, !opts.NeedsNoTransaction(first))
	} else {
		t.transaction, err = s.db.writing(ctx, askFor(opts))
	}
	if err != nil {
		return nil, err
	}
	t.managed = true
	switch opts.Lend.(type) {
	case **sql.Tx, *store.Lending:
		t.lent, err = s.pool.BeginTx(context.WithValue(ctx, lendKey{}, t), nil)
	}
	if err == nil {
		err = t.start(ctx)
	}
	if err != nil {
		_ = t.Rollback() // It has done nothing.
		return nil, err
	}
	t.started.Store(true)
	return store.Started(ctx, t, first)
}

func askFor(opts store.Options) group.Ask {
	ask := group.Ask{Background: opts.Background}
	if opts.Migration || opts.Background {
		ask.Tenure = group.Maintenance
	}
	switch {
	case opts.Rebuild:
		ask.Mode = group.Unchecked
	case opts.Migration, opts.Solo:
		ask.Mode = group.Solo
	}
	return ask
}

// storeTx implements store.Tx and store.Describer.
type storeTx struct {
	*transaction
	store.Callbacks
	rebuild bool
	lent    *sql.Tx
	// started publishes the turn to database/sql's goroutine, which rolls back for a context.
	started atomic.Bool
}

// lendKey makes conn.BeginTx adopt a storeTx.
type lendKey struct{}

// lentTx is the driver's side of a handler's *sql.Tx. Ending it fails the transaction,
// unless the store has ended that already.
type lentTx struct {
	ctx  context.Context //nolint:containedctx // database/sql rolls back when it ends, and does not say why.
	conn *conn
	tx   *storeTx
}

func (l lentTx) Commit() error {
	_ = l.Rollback()
	return errNotYours
}

func (l lentTx) Rollback() error {
	l.conn.tx = nil
	if l.tx.started.Load() {
		l.tx.turn.Revoke(cmp.Or(l.ctx.Err(), errNotYours))
	}
	return nil
}

func (t *storeTx) Lend(into any) bool {
	p, ok := into.(**sql.Tx)
	if ok {
		*p = t.lent
	}
	return ok && t.lent != nil
}

func (t *storeTx) Send(ctx context.Context, statements ...*store.Statement) error {
	for _, s := range statements {
		for sql, rest := sqltext.Cut(s.SQL); sql != ""; sql, rest = sqltext.Cut(rest) {
			if err := t.run(ctx, classify(sql), func(n *native) error { return n.send(sql, s) }); err != nil {
				return err
			}
		}
	}
	return nil
}

func (t *storeTx) Describe(ctx context.Context, sql string) (store.Description, error) {
	var d store.Description
	err := t.run(ctx, classify(sql), func(n *native) error {
		// By default SQLite takes a mistyped "name" for a string.
		n.allowQuotedStrings(false)
		defer n.allowQuotedStrings(true)
		p, err := n.prepare(sql)
		if err == nil {
			d = store.Description{Columns: n.columns(p), Writes: p.writes}
			p.done()
		}
		return err
	})
	return d, err
}

func (t *storeTx) CheckDeferred(context.Context) error {
	if t.readOnly() {
		return nil
	}
	return use(t.turn, t.db.writer.checkDeferred)
}

func (t *storeTx) Commit(ctx context.Context, last ...*store.Statement) error {
	if t.rebuild { // Foreign keys were off, so nothing has been checked.
		last = append(last, &store.Statement{SQL: "PRAGMA foreign_key_check", Each: func(r store.Row) error {
			return fmt.Errorf("the migration leaves a row of %q without its parent in %q", r.Text(0), r.Text(2))
		}})
	}
	if err := t.Send(ctx, last...); err != nil {
		if lost := t.Rollback(); lost != nil {
			return lost
		}
		return err
	}
	defer t.takeBack()
	if err := t.end(true); err != nil {
		return err
	}
	t.Committed()
	return nil
}

func (t *storeTx) Rollback() error {
	defer t.takeBack()
	return t.end(false)
}

// takeBack frees the lent handle, and with it any rows that the handler left open.
func (t *storeTx) takeBack() {
	if t.lent != nil {
		_ = t.lent.Rollback() // It may have ended already.
	}
}
