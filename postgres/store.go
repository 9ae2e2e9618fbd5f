package postgres

import (
	"context"
	"database/sql"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/semel-go/semel/internal/store"
)

// maxWaiting is how many transactions may wait for a connection.
const maxWaiting = 10_000

// Store implements store.Provider.
func (d *database) Store(db *sql.DB) store.Store {
	return tuned{Store: store.Portable(db, store.Postgres), db: d, pool: db}
}

// tuned sends a transaction's first statements with its BEGIN, and its last with its COMMIT.
type tuned struct {
	store.Store
	db   *database
	pool *sql.DB
}

var isolations = map[sql.IsolationLevel]pgx.TxIsoLevel{
	sql.LevelDefault: "", sql.LevelReadUncommitted: pgx.ReadUncommitted, sql.LevelReadCommitted: pgx.ReadCommitted,
	sql.LevelRepeatableRead: pgx.RepeatableRead, sql.LevelSnapshot: pgx.RepeatableRead, sql.LevelSerializable: pgx.Serializable,
}

func (tuned) HasLanes() bool { return true }

func (s tuned) Begin(ctx context.Context, opts store.Options, first ...*store.Statement) (store.Tx, error) {
	level, known := isolations[opts.Isolation]
	if !known {
		return nil, fmt.Errorf("PostgreSQL has no isolation level %v", opts.Isolation)
	}
	options := pgx.TxOptions{IsoLevel: level}
	if opts.ReadOnly {
		options = pgx.TxOptions{IsoLevel: pgx.RepeatableRead, AccessMode: pgx.ReadOnly}
	}
	if opts.Lane != nil {
		return s.laneFor(opts, options).join(ctx, opts.Lane, first)
	}
	t, err := s.acquire(ctx)
	if err != nil {
		return nil, err
	}
	batch := &pgx.Batch{}
	begins := !opts.NeedsNoTransaction(first)
	if begins {
		batch.BeginTx(options)
	}
	for _, statement := range first {
		queue(batch, statement)
	}
	if opts.Once && begins {
		batch.Queue("ROLLBACK")
	}
	results := t.wire.SendBatch(ctx, batch)
	t.tx = results.Tx()
	if err = results.Close(); err == nil {
		return t, nil
	}
	if t.wire.IsClosed() && ctx.Err() == nil && !opts.ReadOnly {
		// After a restart the pool holds dead connections, and the next may be sound.
		err = &store.Error{Class: store.Retry, Reason: store.ReasonAway, Cause: err}
	}
	if refusal, ok := errors.AsType[*pgconn.PgError](err); ok && refusal.Code == readOnly && !opts.ReadOnly {
		_ = t.wire.Close(ctx) // It leads to a former primary, and would stay in the pool for an hour.
	}
	_ = t.abort() // Nothing was lent.
	return nil, err
}

func (s tuned) acquire(ctx context.Context) (*transaction, error) {
	defer s.db.waiting.Add(-1)
	if s.db.waiting.Add(1) > maxWaiting {
		return nil, &store.Error{Class: store.Unavailable, Reason: fmt.Sprintf("the queue for a connection is full (%d waiting)", maxWaiting)}
	}
	pinned, err := s.pool.Conn(ctx)
	if err != nil {
		return nil, store.Unreachable(ctx, err)
	}
	t := &transaction{pinned: pinned}
	// The connection is ours until pinned is closed, which only release does.
	return t, pinned.Raw(func(driverConn any) error {
		t.conn = driverConn.(*conn)
		t.conn.owner, t.wire = t, t.conn.Conn.Conn()
		return nil
	})
}

func (s tuned) Join(ctx context.Context, handle any, first ...*store.Statement) (store.Tx, error) {
	tx, ok := handle.(pgx.Tx)
	if !ok {
		return s.Store.Join(ctx, handle, first...)
	}
	return store.Nest(ctx, joined{session{tx}}, func() {
		ctx, cancel := context.WithTimeout(context.Background(), store.Patience)
		defer cancel()
		_ = tx.Rollback(ctx) // If it fails, pgx closes the connection.
	}, first)
}

func (s tuned) Borrow(handle any) (store.Session, error) {
	if tx, ok := handle.(pgx.Tx); ok {
		return joined{session{tx}}, nil
	}
	return s.Store.Borrow(handle)
}

// joined is a caller's own pgx.Tx.
type joined struct{ session }

func (j joined) Lend(into any) bool {
	p, ok := into.(*pgx.Tx)
	if ok {
		*p = j.tx
	}
	return ok
}

// transaction implements store.Tx and store.Describer.
type transaction struct {
	session
	store.Callbacks
	loan
	pinned *sql.Conn
	conn   *conn
	wire   *pgx.Conn
	ended  bool
	// settled is set once the transaction's own COMMIT may have run.
	settled bool
}

// The transaction states that PostgreSQL reports.
const (
	idle   = 'I'
	failed = 'E'
)

func (t *transaction) status() byte { return t.wire.PgConn().TxStatus() }

func (t *transaction) Send(ctx context.Context, statements ...*store.Statement) error {
	if t.lent { // Statements that follow a loan follow the handler.
		if err := t.takeBack(); err != nil {
			return err
		}
	}
	return t.session.Send(ctx, statements...)
}

var errUnread = errors.New("postgres: the handler left a result unread: scan every QueryRow and close every batch")

func (t *transaction) Commit(ctx context.Context, last ...*store.Statement) error {
	err := t.takeBack()
	switch {
	case err != nil:
	case t.wire.IsClosed(): // Here and in the next case no COMMIT is sent, so nothing is unclear.
		err = &store.Error{Class: store.Unavailable, Reason: store.ReasonAway, Cause: pgconn.ErrConnClosed}
	case t.wire.PgConn().IsBusy():
		err = errUnread
	case t.status() == idle:
		// The handler went round the guard through Conn, and carried on to its end.
		err = errors.Join(store.ErrEscaped, store.ErrUnchanged)
	case len(last) > 1 || len(last) == 1 && t.status() == failed:
		// What follows an undo may not be prepared before it: the transaction may have failed,
		// or have a role without the right.
		err, last = t.session.Send(ctx, last[0]), last[1:]
	}
	if err != nil {
		return errors.Join(err, t.Rollback())
	}
	t.ended = true
	if err := store.AwaitCommit(func() error { return t.commit(last) }); err != nil {
		return err
	}
	t.Committed()
	return nil
}

// commit sends the statements and the COMMIT together. No context ends it.
func (t *transaction) commit(last []*store.Statement) error {
	batch := &pgx.Batch{}
	answered := 0
	for _, s := range last {
		queued := queue(batch, s)
		read := queued.Fn
		queued.Fn = func(results pgx.BatchResults) error {
			err := read(results)
			if err == nil {
				answered++
			}
			return err
		}
	}
	batch.Queue("COMMIT").Exec(func(tag pgconn.CommandTag) error {
		if tag.String() != "COMMIT" { // PostgreSQL ends a failed transaction without an error.
			return pgx.ErrTxCommitRollback
		}
		return nil
	})
	err := t.wire.SendBatch(context.Background(), batch).Close()
	if err == nil {
		t.release()
		return nil
	}
	_, refused := errors.AsType[*pgconn.PgError](err)
	switch {
	case errors.Is(err, store.ErrUnchanged): // The COMMIT was on its way already.
		err, t.settled = errors.Join(store.ErrEscaped, err), true
	case refused && answered < len(last) && !t.wire.IsClosed(), errors.Is(err, pgx.ErrTxCommitRollback):
	default:
		err, t.settled = store.CommitError(err), true
	}
	return errors.Join(err, t.abort())
}

// readOnly is PostgreSQL's code for a write on a standby.
const readOnly = "25006"

func (t *transaction) Rollback() error {
	if t.ended {
		return nil
	}
	t.ended = true
	refusal := t.takeBack()
	if err := t.abort(); err != nil {
		return err
	}
	if errors.Is(refusal, store.Retry) {
		return refusal
	}
	return nil
}

// abort rolls back and gives the connection up. One that cannot roll back is closed by the pool.
func (t *transaction) abort() (err error) {
	defer t.release()
	ctx, cancel := context.WithTimeout(context.Background(), store.Patience)
	defer cancel()
	if t.lent && !t.settled {
		// Only the savepoint shows that the handler has not committed through the connection.
		_, undoErr := t.wire.Exec(ctx, store.Undo+"; ROLLBACK")
		if undoErr != nil && (t.exposed || !t.wire.IsClosed() && !t.wire.PgConn().IsBusy()) {
			err = store.ErrEscaped
		}
	}
	if t.status() != idle && !t.wire.IsClosed() {
		_, _ = t.wire.Exec(ctx, "ROLLBACK")
	}
	return err
}

func (t *transaction) release() {
	if t.objects {
		// On a context that has ended, this closes pgx's handle and sends nothing.
		ctx, cancel := context.WithCancel(context.Background())
		cancel()
		_ = t.tx.Commit(ctx)
	}
	t.conn.owner = nil
	_ = t.pinned.Close() // It fails only if it is closed already.
}
