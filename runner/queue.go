package runner

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/semel-go/semel/internal/store"
)

// queue is the due work of one tool or one task. Each has its own share of a worker, so a
// target that hangs delays no other.
type queue struct {
	name string
	// One of these is set.
	tool *tool
	task *task
	// kicked holds a token if there may be work.
	kicked chan struct{}
}

// job is one due row. It calls claimed, any number of times, once the row is due no more, and
// reports whether its end may have made another due.
type job func(ctx context.Context, claimed func()) (more bool, err error)

func (r *Runner) addQueue(q *queue) *queue {
	r.mu.Lock()
	defer r.mu.Unlock()
	if q.tool != nil && (q.name == Finish || q.name == PolicyTool) ||
		slices.ContainsFunc(r.queues, func(other *queue) bool { return other.name == q.name && (other.tool == nil) == (q.tool == nil) }) {
		panic(fmt.Sprintf("runner: the name %q is taken", q.name))
	}
	q.kicked = make(chan struct{}, 1)
	r.queues = append(r.queues, q)
	return q
}

func (r *Runner) allQueues() []*queue {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.queues
}

// named returns the tool and the task of this name. Either may be nil.
func (r *Runner) named(name string) (tool *tool, task *task) {
	for _, q := range r.allQueues() {
		if q.name == name && q.tool != nil {
			tool = q.tool
		} else if q.name == name {
			task = q.task
		}
	}
	return tool, task
}

func (q *queue) kick() {
	select {
	case q.kicked <- struct{}{}:
	default:
	}
}

func (r *Runner) kick(name string) {
	for _, q := range r.allQueues() {
		if q.name == name {
			q.kick()
		}
	}
}

// dueQueues returns the queues that have work, with one read for all.
func (r *Runner) dueQueues(ctx context.Context) ([]*queue, error) {
	queues, now := r.allQueues(), r.now().UnixMilli()
	rows, found := map[bool][][]any{}, map[bool][]string{}
	for _, q := range queues {
		rows[q.tool != nil] = append(rows[q.tool != nil], []any{q.name, now})
	}
	var queries []*store.Statement
	for isTool, query := range map[bool]store.Bulk{true: r.journal.sql.anyCallsDue, false: r.journal.sql.anyTasksDue} {
		for _, s := range query.For(rows[isTool]...) {
			s.Each = func(row store.Row) error { found[isTool] = append(found[isTool], row.Text(0)); return nil }
			queries = append(queries, s)
		}
	}
	if len(queries) == 0 {
		return nil, nil
	}
	err := r.journal.read(ctx, queries...)
	return slices.DeleteFunc(slices.Clone(queues), func(q *queue) bool { return !slices.Contains(found[q.tool != nil], q.name) }), err
}

// fetch returns up to limit of a queue's due rows. It takes none: each job's first write does.
func (r *Runner) fetch(ctx context.Context, q *queue, limit int) (jobs []job, err error) {
	query, scan := r.journal.sql.dueTasks, q.task.job
	if q.tool != nil {
		query, scan = r.journal.sql.dueCalls, q.tool.job
	}
	if err := r.journal.read(ctx, collect(&jobs, scan, query, q.name, r.now().UnixMilli(), int64(limit))); err != nil {
		return nil, err
	}
	return jobs, nil
}

func (t *tool) job(row store.Row) (job, error) {
	r, behind := t.runner, row[len(row)-1] != nil
	if behind {
		w := &write{operation: shelveCall, key: row.Text(1), values: []any{row.Int(6), row.Text(1)}}
		return func(ctx context.Context, _ func()) (bool, error) {
			err := r.journal.commit(ctx, w)
			return errors.Is(err, errStale), err // The one before it is ending.
		}, nil
	}
	c, err := scanCall(row)
	if err != nil {
		return failing(err), nil
	}
	return func(ctx context.Context, claimed func()) (more bool, err error) {
		ctx = r.resume(ctx, c.Carried)
		d := &driver{tool: t, call: c, saved: claimed}
		if err = d.advance(ctx); err == nil && c.State == Done && !c.outbox() {
			r.kick(c.Task)
		}
		return c.Stream != "" || c.State == Settling, err
	}, nil
}

func (t *task) job(row store.Row) (job, error) {
	r := t.runner
	record, err := scanTask(row)
	if err != nil {
		return failing(err), nil
	}
	return func(ctx context.Context, claimed func()) (bool, error) {
		ctx = r.resume(ctx, record.terms.Carried)
		if held, err := r.stillHeld(ctx, record); held {
			return false, err
		}
		if !record.Final {
			_, err := t.execute(ctx, record, claimed)
			if stop, ok := errors.AsType[*Error](err); ok {
				r.config.Logger.WarnContext(ctx, "runner: a task has stopped", "key", record.Key, "task", t.name, "status", stop.Status)
				return false, nil
			} else if !record.Final {
				return false, err
			} else if !record.owes() {
				return false, nil
			}
		}
		return false, r.close(context.WithoutCancel(ctx), t, record)
	}, nil
}

// failing is the job of a damaged row, which must not keep the others from theirs.
func failing(err error) job {
	return func(context.Context, func()) (bool, error) { return false, err }
}
