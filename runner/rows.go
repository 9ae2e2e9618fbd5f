package runner

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/semel-go/semel/internal/payload"
	"github.com/semel-go/semel/internal/store"
)

// optional returns a column's value, or NULL.
func optional[T any](set bool, value T) any {
	if !set {
		return nil
	}
	return value
}

func instant(t time.Time) any { return optional(!t.IsZero(), t.UnixMilli()) }

func timeAt(r store.Row, i int) time.Time {
	if r[i] == nil {
		return time.Time{}
	}
	return time.UnixMilli(r.Int(i)).UTC()
}

// blobAt keeps NULL apart from empty, which some drivers give as nil.
func blobAt(r store.Row, i int) []byte {
	if data := r.Bytes(i); r[i] == nil || data != nil {
		return data
	}
	return []byte{}
}

// logged returns a log with more events, one to a line. The old one stays as it is.
func logged(log []byte, events ...Event) []byte {
	lines := bytes.NewBuffer(slices.Grow(slices.Clip(log), 128*len(events)))
	for i := range events {
		_ = json.NewEncoder(lines).Encode(&events[i]) // It holds only text, numbers and times of this age.
	}
	return lines.Bytes()
}

func eachEvent(log string, f func(Event) error) error {
	for line := range strings.Lines(log) {
		var e Event
		if err := json.Unmarshal([]byte(line), &e); err != nil {
			return err
		}
		if err := f(e); err != nil {
			return err
		}
	}
	return nil
}

// prepare returns a call that is not stored yet.
func prepare(c Call, now time.Time) *Call {
	c.Events = make([]Event, 0, 3)
	c, _ = next(c, Event{Time: now, Type: EventPrepared})
	return &c
}

func (c *Call) streamNumber() int64 { return number("stream", c.Tool, c.Stream) }

func resourceNumber(owner, resource string) int64 { return number("resource", owner, resource) }

// stateValues returns the columns that every write sets.
func (c *Call) stateValues() []any {
	var stream, resource any
	if c.blocks() {
		stream = c.streamNumber()
	}
	if c.Resource != "" && c.InDoubt() {
		resource = resourceNumber(c.Owner, c.Resource)
	}
	return append(make([]any, 0, 19), c.stamp, c.Key, c.Events[len(c.Events)-1].Time.UnixMilli(), string(c.State), string(c.Outcome),
		instant(c.Due), stream, resource, optional(c.stuck(), int64(1)), string(c.log), optional(c.Result != nil, c.Result))
}

// newValues returns the columns of a new row. Its first event is in created and terms.
func (c *Call) newValues() []any {
	terms, _ := json.Marshal(new(c.Terms)) // Only text and numbers. A copy keeps the call off the heap.
	return append(c.stateValues(), c.Owner, c.Tool, optional(c.OriginKey != "", c.OriginKey), c.Events[0].Time.UnixMilli(), string(terms), c.Params)
}

// saveCall applies events to c and to its row. result replaces c.Result unless it is nil and
// the call goes on. holder is its task, if this process is running that.
func (j *journal) saveCall(ctx context.Context, c *Call, holder *TaskRecord, result []byte, events ...Event) (err error) {
	after := *c
	for _, e := range events {
		if after, err = next(after, e); err != nil {
			return err
		}
	}
	if result != nil || after.Outcome == Applied {
		after.Result = result
	}
	after.stamp, after.log = j.newStamp(), logged(c.log, events...)
	w := &write{operation: updateCall, key: c.Key, size: len(after.Result) + len(after.log)}
	if c.stamp == 0 {
		w.operation, w.values, w.size = insertCall, append(after.newValues(), holder.Key, holder.stamp), w.size+len(c.Params)
	} else {
		w.values = append(after.stateValues(), c.stamp)
	}
	switch now := events[0].Time.UnixMilli(); {
	case c.blocks() && !after.blocks():
		w.then = &write{operation: promote, values: []any{c.streamNumber(), now}}
	case after.State != Done, c.outbox():
	case holder == nil:
		w.then = &write{operation: wake, values: []any{c.taskID().Key(), now, int64(0)}}
	case c.stamp != 0: // This process may have lost the task to one that has since stopped it.
		w.then = &write{operation: wake, values: []any{holder.Key, now, holder.stamp}}
	}
	if err := j.commit(ctx, w); err != nil {
		return err
	}
	*c = after
	return nil
}

// scanCall replays a row's events.
func scanCall(r store.Row) (*Call, error) {
	stored := Call{Position: r.Int(0), Key: r.Text(1), Owner: r.Text(2), Tool: r.Text(3), OriginKey: r.Text(4), Params: blobAt(r, 12), Result: blobAt(r, 13)}
	err := json.Unmarshal([]byte(r.Text(10)), &stored.Terms)
	c := prepare(stored, timeAt(r, 5))
	if err == nil {
		err = eachEvent(r.Text(11), func(e Event) (err error) { *c, err = next(*c, e); return err })
	}
	if err == nil && (string(c.State) != r.Text(7) || string(c.Outcome) != r.Text(8)) {
		err = fmt.Errorf("its events leave it %s and %s, and its row says otherwise", c.State, c.Outcome)
	}
	if err != nil {
		return nil, fmt.Errorf("call %s is damaged: %s", c.Key, err.Error())
	}
	c.stamp, c.log, c.Due = r.Int(6), []byte(r.Text(11)), timeAt(r, 9) // Renewals and streams move it without an event.
	return c, nil
}

// collect returns a query that appends what scan makes of its rows.
func collect[T any](into *[]T, scan func(store.Row) (T, error), query string, args ...any) *store.Statement {
	return &store.Statement{SQL: query, Args: args, Each: func(r store.Row) error {
		value, err := scan(r)
		*into = append(*into, value)
		return err
	}}
}

// calls returns a query's calls, oldest first.
func (j *journal) calls(ctx context.Context, query string, args ...any) (calls []*Call, err error) {
	if err := j.read(ctx, collect(&calls, scanCall, query, args...)); err != nil {
		return nil, err
	}
	slices.SortFunc(calls, func(a, b *Call) int { return cmp.Compare(a.Position, b.Position) })
	return calls, nil
}

// searchable turns a key that PostgreSQL would refuse as text into one that is not found.
func searchable(key string) string {
	if payload.CheckName("key", key) != nil {
		return ""
	}
	return key
}

func (j *journal) call(ctx context.Context, key string) (*Call, error) {
	calls, err := j.calls(ctx, j.sql.call, searchable(key))
	if len(calls) == 0 {
		return nil, cmp.Or(err, fmt.Errorf("%w: call %.80q", ErrNotFound, key))
	}
	return calls[0], nil
}

func (j *journal) reload(ctx context.Context, c *Call) error {
	stored, err := j.call(ctx, c.Key)
	if err == nil {
		*c = *stored
	}
	return err
}
