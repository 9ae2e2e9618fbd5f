package semel

import (
	"context"
	"fmt"
	"time"

	"github.com/semel-go/semel/internal/dated"
	"github.com/semel-go/semel/internal/inspect/manual"
	"github.com/semel-go/semel/internal/store"
)

// Pruned counts what retention removed.
type Pruned struct {
	// Deleted receipts had dated keys, and are forgotten.
	Deleted int64
	// Expired receipts lost their result and their request, and keep their outcome.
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
func (l *Ledger) Prune(ctx context.Context) (Pruned, error) {
	p := pruner{Ledger: l, Pruning: manual.PruningOf(ctx), started: l.now()}
	p.cutoff = p.started.Add(-l.config.Retention)
	if p.Undated > 0 {
		p.undatedCutoff = p.started.Add(-p.Undated).UnixNano()
	}
	var err error
	for _, step := range []func(context.Context) error{p.deleteDated, p.deleteUndated, p.expireResults} {
		if err = step(ctx); err != nil {
			err = fmt.Errorf("semel: prune: %w", err)
			break
		}
	}
	return Pruned{Deleted: p.done.Deleted, Expired: p.done.Expired}, err
}

// pruner is one pass of retention.
type pruner struct {
	*Ledger
	manual.Pruning
	started, cutoff time.Time
	// undatedCutoff is 0 unless an operator has ordered undated receipts deleted.
	undatedCutoff int64
	done          manual.Pruned
}

const (
	deleteReceipts = `DELETE FROM SCHEMA.semel_receipts`
	isDated        = `substr(key, 1, length('` + dated.Prefix + `')) = '` + dated.Prefix + `'`
	isFinished     = `outcome <> '` + string(unfinished) + `'`
	inBatch        = ` WHERE created_ns > $1 AND created_ns <= $2 AND `
)

// deleteDated deletes the receipts whose key and time are both before the cutoff.
func (p *pruner) deleteDated(ctx context.Context) error {
	// "+ 0" keeps the planner off the order by time, which holds every old receipt.
	const isOld = ` AND created_ns + 0 < $3 AND ` + isFinished
	for from := dated.Prefix; ; {
		end, err := p.readValue(ctx, `SELECT max(key) FROM (SELECT key FROM SCHEMA.semel_receipts
			WHERE key > $1 AND key < $2`+isOld+` ORDER BY key LIMIT $4) AS batch`, from, dated.From(p.cutoff), p.cutoff.UnixNano(), pruneBatch)
		if end == nil {
			return err
		}
		last := end.Text(0)
		date, _ := dated.Date(last)
		advance := &store.Statement{SQL: p.schema.SQL(`UPDATE SCHEMA.semel_marks SET value = $1 WHERE name = 'horizon' AND value < $1`), Args: []any{date}}
		if err := p.change(ctx, &p.done.Deleted, deleteReceipts, ` WHERE key > $1 AND key <= $2`+isOld, []any{from, last, p.cutoff.UnixNano()}, advance); err != nil {
			return err
		}
		from = last
	}
}

// deleteUndated leaves dated keys alone, since only the horizon makes their deletion safe.
func (p *pruner) deleteUndated(ctx context.Context) error {
	return p.eachBatch(ctx, 0, p.undatedCutoff, func(from, last int64) error {
		return p.change(ctx, &p.done.Undated, deleteReceipts, inBatch+isFinished+` AND NOT `+isDated, []any{from, last})
	})
}

// expireResults removes the results and requests of receipts from before the cutoff. The record
// of an operator's seal stays.
func (p *pruner) expireResults(ctx context.Context) error {
	mark, err := p.readValue(ctx, `SELECT value FROM SCHEMA.semel_marks WHERE name = 'expired'`)
	if mark == nil {
		return err
	}
	if mark.Int(0) > p.started.UnixNano() { // A clock was ahead once, and newer receipts lie behind its mark.
		if p.DryRun {
			return nil
		}
		return p.commitBatch(ctx, expiredMark(p.schema, p.cutoff.UnixNano()))
	}
	return p.eachBatch(ctx, mark.Int(0), p.cutoff.UnixNano(), func(from, last int64) error {
		where, args := inBatch+`(result IS NOT NULL OR request IS NOT NULL AND outcome <> 'sealed')`, []any{from, last}
		if p.DryRun { // What the earlier steps would have deleted is still there.
			where += ` AND NOT (` + isFinished + ` AND CASE WHEN ` + isDated + ` THEN key < $3 ELSE created_ns < $4 END)`
			args = append(args, dated.From(p.cutoff), p.undatedCutoff)
		}
		return p.change(ctx, &p.done.Expired, `UPDATE SCHEMA.semel_receipts SET result = NULL, request = NULL`, where, args, expiredMark(p.schema, last))
	})
}

// eachBatch goes through the receipts between two times, oldest first.
func (p *pruner) eachBatch(ctx context.Context, from, before int64, f func(from, last int64) error) error {
	for from < before {
		end, err := p.readValue(ctx, `SELECT max(created_ns) FROM (SELECT created_ns FROM SCHEMA.semel_receipts
			WHERE created_ns > $1 AND created_ns < $2 ORDER BY created_ns LIMIT $3) AS batch`, from, before, pruneBatch)
		if end == nil {
			return err
		}
		if err := f(from, end.Int(0)); err != nil {
			return err
		}
		from = end.Int(0)
	}
	return nil
}

// change commits one batch with its marks, or in a dry run only counts it, and adds its rows to total.
func (p *pruner) change(ctx context.Context, total *int64, verb, where string, args []any, marks ...*store.Statement) error {
	if p.DryRun {
		count, err := p.readValue(ctx, `SELECT count(*) FROM SCHEMA.semel_receipts`+where, args...)
		if err != nil {
			return err
		}
		*total += count.Int(0)
	} else {
		batch := &store.Statement{SQL: p.schema.SQL(verb + where), Args: args}
		if err := p.commitBatch(ctx, append(marks, batch)...); err != nil {
			return err
		}
		*total += batch.Changed
	}
	if p.Progress != nil {
		p.Progress(p.done)
	}
	return nil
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
