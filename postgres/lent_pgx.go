package postgres

import (
	"context"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
)

// lentPgx is a handler's pgx.Tx, or one that it nested in that.
type lentPgx struct {
	pgx.Tx
	loan   *loan
	nested bool
}

func (t *lentPgx) Begin(ctx context.Context) (pgx.Tx, error) {
	if err := t.loan.admit(""); err != nil {
		return nil, err
	}
	inner, err := t.Tx.Begin(ctx)
	if err != nil {
		return nil, err
	}
	return &lentPgx{Tx: inner, loan: t.loan, nested: true}, nil
}

func (t *lentPgx) Commit(ctx context.Context) error { return t.end(ctx, t.Tx.Commit) }

func (t *lentPgx) Rollback(ctx context.Context) error { return t.end(ctx, t.Tx.Rollback) }

func (t *lentPgx) end(ctx context.Context, end func(context.Context) error) error {
	if err := t.loan.admit(""); err != nil {
		return err
	}
	if !t.nested {
		return t.loan.refuse()
	}
	return end(ctx)
}

func (t *lentPgx) Exec(ctx context.Context, sql string, args ...any) (pgconn.CommandTag, error) {
	if err := t.loan.admit(sql); err != nil {
		return pgconn.CommandTag{}, err
	}
	tag, err := t.Tx.Exec(ctx, sql, args...)
	return tag, t.loan.note(err)
}

func (t *lentPgx) Query(ctx context.Context, sql string, args ...any) (pgx.Rows, error) {
	if err := t.loan.admit(sql); err != nil {
		return refused(err).Query()
	}
	rows, err := t.Tx.Query(ctx, sql, args...)
	if err == nil {
		t.loan.mu.Lock()
		t.loan.rows = rows
		t.loan.mu.Unlock()
	}
	return t.loan.guard(rows), t.loan.note(err)
}

func (t *lentPgx) QueryRow(ctx context.Context, sql string, args ...any) pgx.Row {
	if err := t.loan.admit(sql); err != nil {
		return refused(err).QueryRow()
	}
	return notedRow{t.Tx.QueryRow(ctx, sql, args...), t.loan}
}

func (t *lentPgx) SendBatch(ctx context.Context, b *pgx.Batch) pgx.BatchResults {
	for _, q := range b.QueuedQueries {
		if err := t.loan.admit(q.SQL); err != nil {
			return refused(err)
		}
	}
	return notedBatch{t.Tx.SendBatch(ctx, b), t.loan}
}

func (t *lentPgx) CopyFrom(ctx context.Context, table pgx.Identifier, columns []string, source pgx.CopyFromSource) (int64, error) {
	if err := t.loan.admit(""); err != nil {
		return 0, err
	}
	n, err := t.Tx.CopyFrom(ctx, table, columns, source)
	return n, t.loan.note(err)
}

func (t *lentPgx) Prepare(ctx context.Context, name, sql string) (*pgconn.StatementDescription, error) {
	if err := t.loan.admit(sql); err != nil {
		return nil, err
	}
	described, err := t.Tx.Prepare(ctx, name, sql)
	return described, t.loan.note(err)
}

func (t *lentPgx) Conn() *pgx.Conn {
	t.loan.exposeConn()
	return t.Tx.Conn()
}

func (l *loan) exposeConn() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.returned {
		l.exposed = true
		l.expose()
	}
}

// guard keeps rows from giving away a lane's connection.
func (l *loan) guard(rows pgx.Rows) pgx.Rows {
	if l.inLane == nil {
		return rows
	}
	return laneRows{rows, l}
}

type laneRows struct {
	pgx.Rows
	loan *loan
}

func (r laneRows) Conn() *pgx.Conn {
	r.loan.exposeConn()
	return r.Rows.Conn()
}

// LargeObjects cannot be wrapped, so release closes the pgx.Tx that they work through.
func (t *lentPgx) LargeObjects() pgx.LargeObjects {
	t.loan.mu.Lock()
	defer t.loan.mu.Unlock()
	if t.loan.returned {
		batch := &pgx.Batch{}
		batch.BeginTx(pgx.TxOptions{})
		return pgx.FailedBatchResults(batch, pgx.ErrTxClosed).Tx().LargeObjects()
	}
	t.loan.objects = true
	t.loan.expose()
	return t.Tx.LargeObjects()
}

// refused gives rows and results that fail with err. pgx's callers expect them non-nil.
func refused(err error) pgx.BatchResults { return pgx.FailedBatchResults(&pgx.Batch{}, err) }

type notedRow struct {
	pgx.Row
	loan *loan
}

func (r notedRow) Scan(dest ...any) error { return r.loan.note(r.Row.Scan(dest...)) }

type notedBatch struct {
	pgx.BatchResults
	loan *loan
}

func (b notedBatch) Query() (pgx.Rows, error) {
	rows, err := b.BatchResults.Query()
	return b.loan.guard(rows), err
}

func (b notedBatch) Close() error { return b.loan.note(b.BatchResults.Close()) }
