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
func (j *Journal) ListCalls(ctx context.Context, f runner.CallFilter, after string) (Page[runner.Call], error) {
	var c conditions
	c.match("owner", "owner = %s", f.Owner)
	c.match("tool", "tool = %s", f.Tool)
	c.match("state", "state = %s", string(f.State))
	c.match("outcome", "outcome = %s", string(f.Outcome))
	table := "SCHEMA.semel_calls"
	if f.Stuck {
		table = "(SELECT * FROM SCHEMA.semel_calls WHERE stuck IS NOT NULL) AS stuck"
	}
	list := func(before int64, limit int) ([]runner.Call, error) {
		f.Before, f.Limit = before, limit
		return j.Calls(ctx, f)
	}
	return search(ctx, j.reader, table, c, f.Limit, after, list, func(c runner.Call) int64 { return c.Position })
}

// ListTasks is ListCalls for tasks.
func (j *Journal) ListTasks(ctx context.Context, f runner.TaskFilter, after string) (Page[runner.TaskRecord], error) {
	var c conditions
	c.match("owner", "owner = %s", f.Owner)
	c.match("name", "name = %s", f.Name)
	c.match("task's id", "task_id = %s", f.ID)
	c.match("status", "status = %s", string(f.Status))
	list := func(before int64, limit int) ([]runner.TaskRecord, error) {
		f.Before, f.Limit = before, limit
		return j.Tasks(ctx, f)
	}
	return search(ctx, j.reader, "SCHEMA.semel_tasks", c, f.Limit, after, list, func(t runner.TaskRecord) int64 { return t.Position })
}

// search first counts the matches in the window, so that list, asked for just that many, stops inside it.
func search[T any](
	ctx context.Context, r reader, table string, c conditions, limit int, after string,
	list func(before int64, limit int) ([]T, error), position func(T) int64,
) (page Page[T], err error) {
	limit, err = pageSize(limit)
	if err = cmp.Or(err, c.err); err != nil {
		return page, err
	}
	before := int64(math.MaxInt64)
	if after != "" {
		if before, err = strconv.ParseInt(after, 10, 64); err != nil || before < 1 {
			return page, errPosition
		}
	}
	var floor, matches int64
	if len(c.terms) > 0 {
		if floor, err = r.windowFloor(ctx, table, "id", 0, before); err != nil {
			return page, err
		}
	}
	c.add("id >= %s AND id < %s", floor, before)
	err = r.read(ctx, r.query(fmt.Sprintf(`SELECT count(*) FROM (SELECT 1 FROM %s%s ORDER BY id DESC LIMIT %d) AS page`, table, c.where(), limit+1),
		c.args, func(row store.Row) { matches = row.Int(0) }))
	if err == nil && matches > 0 {
		page.Rows, err = list(before, min(limit, int(matches)))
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
