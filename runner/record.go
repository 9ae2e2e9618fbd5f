package runner

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/semel-go/semel/internal/store"
)

// The events that only a task has.
const (
	EventStarted EventType = "started"
	// EventReleased: its process let go of it, for any other to take.
	EventReleased EventType = "released"
	// EventEnded: it has its final result or rejection.
	EventEnded EventType = "ended"
	// EventClosed: what its end left to do is done.
	EventClosed EventType = "closed"
	// EventPruned: only a mark of it is left.
	EventPruned EventType = "pruned"
)

// maxTaskEvents is how many of its latest events a task keeps, however often it is run again.
const maxTaskEvents = 100

// TaskRecord is what the journal holds of a task.
type TaskRecord struct {
	TaskID
	Key    string `json:"key"`
	Status Status `json:"status"`
	// Final is set if it never runs again. Any other that has stopped goes on when its call
	// is settled or retried, or when it is run again.
	Final bool `json:"final"`
	// Detail says why it stopped.
	Detail string `json:"detail,omitempty"`
	// Due is the end of its lease, or when a worker is to take it up.
	Due    time.Time `json:"due,omitzero"`
	Events []Event   `json:"events"`
	// Calls holds its steps, oldest first. Only Runner.Task sets it.
	Calls []Call `json:"calls,omitempty"`
	// Position orders tasks by their creation. It is for TaskFilter.Before.
	Position int64 `json:"position,omitempty"`

	// Input is nil once it has been pruned.
	Input []byte `json:"-"`
	// Result is that of a completed task, or another final one's semel.Rejection in JSON.
	Result []byte `json:"-"`

	terms taskTerms
	// wakes counts the calls that have ended without it.
	wakes int64
	// answered is set once the operation behind it has its answer.
	answered bool
	stamp    int64
}

type taskTerms struct {
	Budget   Budget    `json:"budget,omitzero"`
	Deadline time.Time `json:"deadline,omitzero"`
	// Answers is set if an operation waits for its end.
	Answers bool   `json:"answers,omitempty"`
	Carried string `json:"carried,omitempty"`
}

// nextTask is next for a task.
func nextTask(t TaskRecord, e Event) (TaskRecord, error) {
	switch t.Due = e.Until; {
	case e.Type == EventClosed:
		t.answered = t.answered || e.Code != ""
	case e.Type == EventPruned:
		t.Final = true
	case t.Final:
		return t, fmt.Errorf("%w: the task has ended as %s", ErrState, t.Status)
	case !slices.Contains([]EventType{EventStarted, EventResumed, EventReleased, EventStopped, EventEnded, EventCancelled}, e.Type):
		return t, fmt.Errorf("%w: a task cannot be %s", ErrState, e.Type)
	default:
		t.Status, t.Detail, t.Final = cmp.Or(e.Status, Running), e.Detail, e.Type == EventEnded || e.Type == EventCancelled
	}
	if len(t.Events) >= maxTaskEvents && e.Type != EventClosed { // The event that ended it must stay.
		t.Events = t.Events[1:]
	}
	t.Events = append(t.Events, e)
	return t, nil
}

// owes reports that an operation still waits for the task.
func (t *TaskRecord) owes() bool { return t.terms.Answers && !t.answered }

// taskWrite returns a task after an event, and the write that stores it.
func (j *journal) taskWrite(t *TaskRecord, result []byte, e Event) (TaskRecord, *write, error) {
	after, err := nextTask(*t, e)
	if after.stamp = j.newStamp(); result != nil {
		after.Result = result
	}
	now := e.Time.UnixMilli()
	idle := optional(after.Status != Running && after.Due.IsZero() && !after.owes() && after.Input != nil, now)
	w := &write{operation: updateTask, key: t.Key, size: len(after.Result)}
	w.values = append(make([]any, 0, 12), after.stamp, t.Key, string(after.Status), instant(after.Due), idle,
		string(logged(nil, after.Events...)), optional(after.Result != nil, after.Result))
	if t.stamp != 0 {
		w.values = append(w.values, optional(!after.Final || after.owes(), t.wakes), now, t.stamp)
		return after, w, err
	}
	terms, _ := json.Marshal(&t.terms) // Only text, numbers and a time.
	w.operation, w.values, w.size = insertTask, append(w.values, t.Owner, t.Name, t.ID, string(terms), t.Input), len(t.Input)
	return after, w, err
}

// saveTask applies an event to t and to its row. result replaces t.Result unless it is nil.
func (j *journal) saveTask(ctx context.Context, t *TaskRecord, result []byte, e Event) error {
	after, w, err := j.taskWrite(t, result, e)
	if err == nil {
		err = j.commit(ctx, w)
	}
	if err == nil {
		*t = after
	}
	return err
}

func scanTask(r store.Row) (*TaskRecord, error) {
	t := TaskRecord{
		Position: r.Int(0), Key: r.Text(1), TaskID: TaskID{r.Text(2), r.Text(3), r.Text(4)},
		stamp: r.Int(5), wakes: r.Int(6), Input: blobAt(r, 10), Result: blobAt(r, 11),
	}
	err := json.Unmarshal([]byte(r.Text(8)), &t.terms)
	if err == nil {
		err = eachEvent(r.Text(9), func(e Event) (err error) { t, err = nextTask(t, e); return err })
	}
	if err != nil {
		return nil, fmt.Errorf("task %s is damaged: %s", t.Key, err.Error())
	}
	t.Due = timeAt(r, 7)
	return &t, nil
}

func (j *journal) task(ctx context.Context, key string) (*TaskRecord, error) {
	var tasks []*TaskRecord
	if err := j.read(ctx, collect(&tasks, scanTask, j.sql.task, searchable(key))); err != nil || len(tasks) == 0 {
		return nil, cmp.Or(err, fmt.Errorf("%w: task %.80q", ErrNotFound, key))
	}
	return tasks[0], nil
}
