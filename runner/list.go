package runner

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"strings"

	"github.com/semel-go/semel"
	"github.com/semel-go/semel/internal/payload"
)

// Filter selects calls or tasks. Each field that is set must match, and one that is for
// the other kind is ignored.
type Filter struct {
	Owner string
	// Name is a call's tool or a task's name.
	Name string
	// TaskID and Status are for tasks alone.
	TaskID string
	Status Status
	// State, Outcome and Stuck are for calls alone. Stuck selects the parked ones, and the
	// writes that an attempt has left unknown.
	State   State
	Outcome Outcome
	Stuck   bool

	// Before is the Position of the last one on the page before.
	Before int64
	// Limit defaults to 50, and is 1,000 at most.
	Limit int
}

// query returns the SQL from WHERE on, for the table with this alias. equal holds each column and its value.
func (f Filter) query(alias string, equal ...string) (text string, args []any, err error) {
	if f.Limit < 0 || f.Limit > 1000 {
		return "", nil, fmt.Errorf("%w: a page has 1 to 1,000 rows", semel.ErrInvalid)
	}
	text, args = "WHERE "+alias+".id < $1", []any{cmp.Or(f.Before, math.MaxInt64), int64(cmp.Or(f.Limit, 50))}
	for i := 0; i+1 < len(equal); i += 2 {
		if value := equal[i+1]; value != "" {
			if err := payload.CheckName(equal[i], value); err != nil {
				return "", nil, fmt.Errorf("%w: %w", semel.ErrInvalid, err)
			}
			args = append(args, value)
			text += fmt.Sprintf(" AND %s.%s = $%d", alias, equal[i], len(args))
		}
	}
	if f.Stuck && alias == "c" {
		text += " AND c.stuck IS NOT NULL"
	}
	return text + " ORDER BY " + alias + ".id DESC LIMIT $2", args, nil
}

// A page leaves out the payloads, of which each may be megabytes.
var withoutPayloads = strings.NewReplacer("c.params, c.result", "NULL, NULL", "t.input, t.result", "NULL, NULL")

// Calls returns a page of calls, newest first, without their Params and Result.
func (r *Runner) Calls(ctx context.Context, f Filter) ([]Call, error) {
	text, args, err := f.query("c", "owner", f.Owner, "tool", f.Name, "state", string(f.State), "outcome", string(f.Outcome))
	var calls []*Call
	if err == nil {
		err = r.journal.read(ctx, collect(&calls, scanCall, r.journal.schema.SQL("SELECT "+withoutPayloads.Replace(callColumns)+fromCalls+text), args...))
	}
	if err != nil {
		return nil, err
	}
	return values(calls), nil
}

// Tasks returns a page of tasks, newest first, without their Calls, Input and Result.
func (r *Runner) Tasks(ctx context.Context, f Filter) ([]TaskRecord, error) {
	text, args, err := f.query("t", "owner", f.Owner, "name", f.Name, "task_id", f.TaskID, "status", string(f.Status))
	var tasks []*TaskRecord
	if err == nil {
		err = r.journal.read(ctx, collect(&tasks, scanTask, r.journal.schema.SQL("SELECT "+withoutPayloads.Replace(taskColumns)+fromTasks+text), args...))
	}
	if err != nil {
		return nil, err
	}
	return values(tasks), nil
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
