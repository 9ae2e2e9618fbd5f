package semel

import (
	"context"
	"fmt"
	"time"

	"github.com/semel-go/semel/internal/store"
)

// Pruned counts what retention removed.
type Pruned struct {
	// Deleted receipts had dated keys, and are forgotten.
	Deleted int64
	// Expired receipts lost their result and keep their outcome.
	Expired int64
}

const (
	pruneBatch int64 = 500
	pruneEvery       = time.Minute
)

func (l *Ledger) keepPruning(ctx context.Context) {
	// The first wait is short so that programs that run briefly prune too.
	for wait := time.Second; l.env.Sleep(ctx, wait) == nil; wait = min(pruneEvery, max(time.Second, l.config.Retention)) {
		if _, err := l.Prune(ctx); err != nil && ctx.Err() == nil {
			l.config.Logger.WarnContext(ctx, "semel: pruning failed and will be tried again", "error", err)
		}
	}
}

// Prune applies the retention now, in small batches. The ledger does so by itself every
// minute, unless Config.ManualPrune is set. It never makes a second effect possible.
func (l *Ledger) Prune(ctx context.Context) (p Pruned, err error) {
	now := l.now()
	cutoff := now.Add(-l.config.Retention)
	if p.Deleted, err = l.deleteDated(ctx, cutoff); err == nil {
		p.Expired, err = l.expireResults(ctx, now, cutoff)
	}
	if err != nil {
		return p, fmt.Errorf("semel: prune: %w", err)
	}
	return p, nil
}

// deleteDated deletes the receipts whose key and time are both before cutoff.
func (l *Ledger) deleteDated(ctx context.Context, cutoff time.Time) (deleted int64, err error) {
	d := l.schema
	for from := datedPrefix; ; {
		end, err := l.readValue(ctx, `SELECT max(key) FROM (SELECT key FROM SCHEMA.semel_receipts
			WHERE key >= $1 AND key < $2 AND created_ns + 0 < $3 AND outcome <> 'in_progress' ORDER BY key LIMIT $4) AS batch`, from, keysFrom(cutoff), cutoff.UnixNano(), pruneBatch)
		if end == nil {
			return deleted, err
		}
		last := end.Text(0)
		date, _ := keyDate(last)
		// "+ 0" keeps the planner off the order by time, which holds every old receipt.
		remove := &store.Statement{SQL: d.SQL(`DELETE FROM SCHEMA.semel_receipts WHERE key BETWEEN $1 AND $2 AND created_ns + 0 < $3 AND outcome <> 'in_progress'`), Args: []any{from, last, cutoff.UnixNano()}}
		horizon := &store.Statement{SQL: d.SQL(`UPDATE SCHEMA.semel_marks SET value = $1 WHERE name = 'horizon' AND value < $1`), Args: []any{date}}
		if err := l.commitBatch(ctx, horizon, remove); err != nil {
			return deleted, err
		}
		deleted, from = deleted+remove.Changed, last
	}
}

// expireResults removes the results of receipts from before cutoff.
func (l *Ledger) expireResults(ctx context.Context, now, cutoff time.Time) (expired int64, err error) {
	d := l.schema
	mark, err := l.readValue(ctx, `SELECT value FROM SCHEMA.semel_marks WHERE name = 'expired'`)
	if mark == nil {
		return 0, err
	}
	from := mark.Int(0)
	if from > now.UnixNano() { // A clock was ahead once, and newer receipts lie behind its mark.
		from = cutoff.UnixNano()
		return 0, l.commitBatch(ctx, expiredMark(d, from))
	}
	for {
		end, err := l.readValue(ctx, `SELECT max(created_ns) FROM (SELECT created_ns FROM SCHEMA.semel_receipts
			WHERE created_ns > $1 AND created_ns < $2 ORDER BY created_ns LIMIT $3) AS batch`, from, cutoff.UnixNano(), pruneBatch)
		if end == nil {
			return expired, err
		}
		last := end.Int(0)
		expire := &store.Statement{SQL: d.SQL(`UPDATE SCHEMA.semel_receipts SET result = NULL WHERE created_ns > $1 AND created_ns <= $2 AND result IS NOT NULL`), Args: []any{from, last}}
		if err := l.commitBatch(ctx, expiredMark(d, last), expire); err != nil {
			return expired, err
		}
		expired, from = expired+expire.Changed, last
	}
}

func expiredMark(d store.Schema, to int64) *store.Statement {
	return &store.Statement{SQL: d.SQL(`UPDATE SCHEMA.semel_marks SET value = $1 WHERE name = 'expired'`), Args: []any{to}}
}

// readValue returns a query's one value, or nil for NULL. Batches are found by reading, so
// that a ledger with nothing to prune takes no lock.
func (l *Ledger) readValue(ctx context.Context, query string, args ...any) (value store.Row, err error) {
	ctx, cancel := context.WithTimeout(ctx, l.config.Timeout)
	defer cancel()
	err = store.Read(ctx, l.store, &store.Statement{SQL: l.schema.SQL(query), Args: args, Each: func(r store.Row) error {
		if r[0] != nil {
			value = store.Row{r[0]}
		}
		return nil
	}})
	if err != nil {
		return nil, err
	}
	return value, nil
}

func (l *Ledger) commitBatch(ctx context.Context, statements ...*store.Statement) error {
	return l.commit(ctx, store.Options{Background: true}, statements...)
}

func (l *Ledger) commit(ctx context.Context, options store.Options, statements ...*store.Statement) error {
	ctx, cancel := context.WithTimeout(ctx, l.config.Timeout)
	defer cancel()
	tx, err := l.store.Begin(ctx, options, append(l.sql.bounded(), statements...)...)
	if err != nil {
		return err
	}
	return tx.Commit(ctx)
}
