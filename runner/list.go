package runner

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"strings"

	"github.com/semel-go/semel"
	"github.com/semel-go/semel/internal/payload"
	"github.com/semel-go/semel/internal/store"
)

// CallFilter selects calls. Each field that is set must match.
type CallFilter struct {
	Owner   string
	Tool    string
	State   State
	Outcome Outcome
	// Stuck selects the parked calls, and the writes that an attempt has left unknown.
	Stuck bool

	// Before is the Position of the last call on the page before.
	Before int64
	// Limit defaults to 50, and is 1,000 at most.
	Limit int
}

// TaskFilter selects tasks. Each field that is set must match.
type TaskFilter struct {
	Owner  string
	Name   string
	ID     string
	Status Status

	// Before and Limit are as in CallFilter.
	Before int64
	Limit  int
}

// page returns the newest rows of a query, which ends in WHERE or AND. equal holds each column and its value.
func page[T any](ctx context.Context, j *journal, scan func(store.Row) (*T, error), query string, before int64, limit int, equal ...string) ([]T, error) {
	if limit < 0 || limit > 1000 {
		return nil, fmt.Errorf("%w: a page has 1 to 1,000 rows", semel.ErrInvalid)
	}
	query = withoutPayloads.Replace(query) + " id < $1"
	args := []any{cmp.Or(before, math.MaxInt64), int64(cmp.Or(limit, 50))}
	for i := 0; i+1 < len(equal); i += 2 {
		if value := equal[i+1]; value != "" {
			if err := payload.CheckName(equal[i], value); err != nil {
				return nil, fmt.Errorf("%w: %w", semel.ErrInvalid, err)
			}
			args = append(args, value)
			query += fmt.Sprintf(" AND %s = $%d", equal[i], len(args))
		}
	}
	var rows []*T
	if err := j.read(ctx, collect(&rows, scan, j.schema.SQL(query+" ORDER BY id DESC LIMIT $2"), args...)); err != nil {
		return nil, err
	}
	return values(rows), nil
}

// A page leaves out the payloads, of which each may be megabytes.
var withoutPayloads = strings.NewReplacer("c.params, c.result", "NULL, NULL", "t.input, t.result", "NULL, NULL")

// Calls returns a page of calls, newest first, without their Params and Result.
func (r *Runner) Calls(ctx context.Context, f CallFilter) ([]Call, error) {
	query := "SELECT " + callColumns + fromCalls + "WHERE"
	if f.Stuck {
		query += " stuck IS NOT NULL AND"
	}
	return page(ctx, r.journal, scanCall, query, f.Before, f.Limit, "owner", f.Owner, "tool", f.Tool, "state", string(f.State), "outcome", string(f.Outcome))
}

// Tasks returns a page of tasks, newest first, without their Calls, Input and Result.
func (r *Runner) Tasks(ctx context.Context, f TaskFilter) ([]TaskRecord, error) {
	query := "SELECT " + taskColumns + fromTasks + "WHERE"
	return page(ctx, r.journal, scanTask, query, f.Before, f.Limit, "owner", f.Owner, "name", f.Name, "task_id", f.ID, "status", string(f.Status))
}

// Call returns the call with this key.
func (r *Runner) Call(ctx context.Context, key string) (Call, error) {
	c, err := r.journal.call(ctx, key)
	if err != nil {
		return Call{}, err
	}
	return *c, nil
}

// Task returns the task with this key, which TaskID.Key gives, and its calls.
func (r *Runner) Task(ctx context.Context, key string) (TaskRecord, error) {
	record, err := r.journal.task(ctx, key)
	if err != nil {
		return TaskRecord{}, err
	}
	calls, err := r.journal.calls(ctx, r.journal.sql.steps, key)
	record.Calls = values(calls)
	return *record, err
}
