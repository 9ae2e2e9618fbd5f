package inspect

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"strconv"

	"github.com/semel-go/semel/internal/store"
	"github.com/semel-go/semel/runner"
)

// Journal is a runner without tools, whose searches read one window at a time.
type Journal struct {
	*runner.Runner
	reader
}

// ListCalls is Runner.Calls for the page whose predecessor's Next is after. f.Before is not used.
func (j *Journal) ListCalls(ctx context.Context, f runner.Filter, after string) (Page[runner.Call], error) {
	var c conditions
	c.match("owner", "owner = %s", f.Owner)
	c.match("tool", "tool = %s", f.Name)
	c.match("state", "state = %s", string(f.State))
	c.match("outcome", "outcome = %s", string(f.Outcome))
	table := "SCHEMA.semel_calls"
	if f.Stuck {
		table = "(SELECT * FROM SCHEMA.semel_calls WHERE stuck IS NOT NULL) AS stuck"
	}
	return search(ctx, j.reader, table, c, f, after, j.Calls, func(c runner.Call) int64 { return c.Position })
}

// ListTasks is ListCalls for tasks.
func (j *Journal) ListTasks(ctx context.Context, f runner.Filter, after string) (Page[runner.TaskRecord], error) {
	var c conditions
	c.match("owner", "owner = %s", f.Owner)
	c.match("name", "name = %s", f.Name)
	c.match("task's id", "task_id = %s", f.TaskID)
	c.match("status", "status = %s", string(f.Status))
	return search(ctx, j.reader, "SCHEMA.semel_tasks", c, f, after, j.Tasks, func(t runner.TaskRecord) int64 { return t.Position })
}

// search first counts the matches in the window, so that list, asked for just that many, stops inside it.
func search[T any](
	ctx context.Context, r reader, table string, c conditions, f runner.Filter, after string,
	list func(context.Context, runner.Filter) ([]T, error), position func(T) int64,
) (page Page[T], err error) {
	limit, err := pageSize(f.Limit)
	if err = cmp.Or(err, c.err); err != nil {
		return page, err
	}
	if f.Before = math.MaxInt64; after != "" {
		if f.Before, err = strconv.ParseInt(after, 10, 64); err != nil || f.Before < 1 {
			return page, errPosition
		}
	}
	var floor, matches int64
	if len(c.terms) > 0 {
		if floor, err = r.windowFloor(ctx, table, "id", 0, f.Before); err != nil {
			return page, err
		}
	}
	c.add("id >= %s AND id < %s", floor, f.Before)
	err = r.read(ctx, r.query(fmt.Sprintf(`SELECT count(*) FROM (SELECT 1 FROM %s%s ORDER BY id DESC LIMIT %d) AS page`, table, c.where(), limit+1),
		c.args, func(row store.Row) { matches = row.Int(0) }))
	if f.Limit = min(limit, int(matches)); err == nil && matches > 0 {
		page.Rows, err = list(ctx, f)
	}
	full := int(matches) > limit
	if n := len(page.Rows); n > 0 && (full || position(page.Rows[n-1]) < floor) { // A match may have changed since.
		floor = position(page.Rows[n-1])
	}
	if floor != 0 {
		page.Next, page.Partial = strconv.FormatInt(floor, 10), !full
	}
	return page, err
}
