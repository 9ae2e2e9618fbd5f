package runner

import (
	"context"
	"fmt"
	"time"

	"github.com/semel-go/semel/internal/store"
)

// Pruned counts what retention removed.
type Pruned struct {
	// Tasks have lost their input, result and calls, and keep a mark, so they never run again.
	Tasks int
	// Calls were in the outbox.
	Calls int
}

const (
	pruneTasks int64 = 100
	pruneCalls int64 = 500
)

func (r *Runner) keepPruning(ctx context.Context) {
	for wait := time.Second; r.env.Sleep(ctx, wait) == nil; wait = min(time.Minute, max(time.Second, r.config.Retention)) {
		if _, err := r.Prune(ctx); err != nil && ctx.Err() == nil {
			r.config.Logger.WarnContext(ctx, "runner: pruning failed and will be tried again", "error", err)
		}
	}
}

// Prune applies the retention now, in small batches, as Work does every minute. It keeps every
// call that is not done, and every task that has one. It touches only the tasks and tools that
// this runner has, since another program on the journal may keep its own for longer.
func (r *Runner) Prune(ctx context.Context) (p Pruned, err error) {
	cutoff := r.now().Add(-r.config.Retention).UnixMilli()
	tools := map[string]bool{}
	for _, q := range r.allQueues() {
		if tools[q.name] = tools[q.name] || q.tool != nil; q.task != nil && err == nil {
			var n int
			n, err = r.journal.pruneTasks(ctx, q.name, cutoff)
			p.Tasks += n
		}
	}
	if err == nil {
		p.Calls, err = r.journal.pruneOutbox(ctx, tools, cutoff)
	}
	if err != nil {
		return p, fmt.Errorf("runner: prune: %w", err)
	}
	return p, nil
}

func (j *journal) pruneTasks(ctx context.Context, name string, cutoff int64) (pruned int, err error) {
	query := j.schema.SQL(`SELECT ` + withoutPayloads.Replace(taskColumns) + `, t.idle` + fromTasks + `WHERE t.idle >= $1 AND t.idle < $2 AND t.due IS NULL AND t.name = $4
		AND (SELECT 1` + fromCalls + `WHERE ` + stepsOfT + ` AND c.state <> 'done' LIMIT 1) IS NULL ORDER BY t.idle LIMIT $3`)
	for from := int64(0); ; {
		var marks, keys [][]any
		if err := j.read(ctx, &store.Statement{SQL: query, Args: []any{from, cutoff, pruneTasks, name}, Each: func(row store.Row) error {
			t, err := scanTask(row)
			if err == nil {
				log := logged(nil, append(t.Events[t.lastWithStatus():], Event{Time: j.now(), Type: EventPruned})...)
				marks, keys = append(marks, []any{j.newStamp(), t.Key, string(log), t.stamp}), append(keys, []any{t.Key})
				from = row.Int(len(row) - 1)
			}
			return err
		}}); err != nil || len(marks) == 0 {
			return pruned, err
		}
		statements, written := j.sql.markTasks.Writing(marks...)
		if err := j.transact(ctx, store.Options{Background: true}, append(statements, j.sql.deleteSteps.For(keys...)...)...); err != nil {
			return pruned, err
		}
		won := map[int64]bool{}
		written(won)
		pruned += len(won)
	}
}

// lastWithStatus returns the index of the event that gave the task its status.
func (t *TaskRecord) lastWithStatus() int {
	i := len(t.Events) - 1
	for i > 0 && t.Events[i].Type == EventClosed {
		i--
	}
	return i
}

// pruneOutbox goes through the calls from the oldest on. A done call never changes, so what it
// reads of one still holds when it deletes it.
func (j *journal) pruneOutbox(ctx context.Context, tools map[string]bool, cutoff int64) (pruned int, err error) {
	query := j.schema.SQL(`SELECT c.id, c.created, CASE WHEN c.state = 'done' AND c.changed < $2 AND c.key LIKE 'semel%' THEN c.tool END` +
		fromCalls + `WHERE c.id > $1 ORDER BY c.id LIMIT $3`)
	for from, more := int64(0), true; more; {
		var ids [][]any
		more = false
		if err := j.read(ctx, &store.Statement{SQL: query, Args: []any{from, cutoff, pruneCalls}, Each: func(row store.Row) error {
			if from, more = row.Int(0), more || row.Int(1) < cutoff; tools[row.Text(2)] {
				ids = append(ids, []any{row.Int(0)})
			}
			return nil
		}}); err != nil {
			return pruned, err
		}
		if len(ids) > 0 {
			if err := j.transact(ctx, store.Options{Background: true}, j.sql.deleteCalls.For(ids...)...); err != nil {
				return pruned, err
			}
		}
		pruned += len(ids)
	}
	return pruned, nil
}
