package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/semel-go/semel"
	"github.com/semel-go/semel/internal/deferred"
	"github.com/semel-go/semel/internal/store"
)

// Endpoint describes an operation whose answer a task gives.
type Endpoint struct {
	// Purpose names both the operation and the task.
	Purpose string
	// Budget is the task's. Here Attempts defaults to 25, which take up to ten hours.
	Budget Budget
	// Wait is how long a request waits for the task, before it gets semel.ErrInProgress. Default 10 s.
	Wait time.Duration
}

// DefineOperation returns an operation that claims its scope and starts a task in one commit,
// with the caller as its owner and the key as its id. The task's result or rejection becomes
// the receipt. Until then, requests, look-ups and seals end in semel.ErrInProgress.
//
// ledger must be on the runner's database, and some process must be in Work. code is as for Define.
func DefineOperation[In, Out any](r *Runner, ledger *semel.Ledger, e Endpoint, code func(ctx context.Context, run *Run, in In) (Out, error)) *semel.Operation[In, Out] {
	e.Budget.Attempts = cmp.Or(e.Budget.Attempts, 25)
	t := newTask(r, e.Budget, code)
	op := semel.Define(ledger, e.Purpose, func(ctx context.Context, tx store.Tx, in In) (none Out, _ error) {
		handler, _ := store.HandlerOf(ctx)
		record, err := newRecord(ctx, t, handler.Caller, handler.Key, in)
		if err != nil {
			return none, err
		}
		return none, t.startIn(ctx, tx, record)
	})
	t.finish = deferred.Answer(op, func(ctx context.Context, caller, key string) {
		ctx, cancel := context.WithTimeout(ctx, cmp.Or(e.Wait, 10*time.Second))
		defer cancel()
		t.await(ctx, TaskID{caller, e.Purpose, key}.Key())
	})
	t.register(e.Purpose)
	return op
}

// startIn stores a new task in its operation's transaction.
func (t *task) startIn(ctx context.Context, tx store.Tx, record *TaskRecord) error {
	r, won := t.runner, map[int64]bool{}
	_, w, _ := r.journal.taskWrite(record, nil, Event{Time: r.now(), Type: EventStarted, Until: r.now()})
	statements, written := r.journal.sql.writes[insertTask].Writing(w.values)
	if err := tx.Send(ctx, statements...); err != nil {
		return err
	}
	if written(won); len(won) == 0 {
		return errors.New("the journal has a task for this key, and the ledger has no receipt")
	}
	tx.AfterCommit(t.kick)
	return nil
}

// await returns when a task's operation has its answer, or ctx ends.
func (t *task) await(ctx context.Context, key string) {
	r := t.runner
	ctx, cancel := context.WithCancel(ctx)
	defer r.ends.subscribe(key, cancel)()
	// Another process may run it, or this one may have ended it already.
	for first, pause := true, 2*time.Millisecond; r.env.Sleep(ctx, pause) == nil; first, pause = false, min(4*pause, r.config.Poll) {
		record, err := r.journal.task(ctx, key)
		if err != nil {
			continue
		}
		switch _, held := record.held(); {
		case !record.owes():
			return
		case first && !record.Final && (record.Due.IsZero() || held) && reached(r.now(), record.rested()): // What stopped it may have been mended.
			_ = r.wakeTask(ctx, record, Event{}) // If not, the next request tries.
		}
	}
}

// rested returns when a request may have a stopped task run again. The waits grow, or a client
// that polls would use up the attempts of a call that is being refused.
func (t *TaskRecord) rested() time.Time {
	stops := 0
	for _, e := range t.Events {
		if e.Type == EventStopped {
			stops++
		}
	}
	return t.Events[len(t.Events)-1].Time.Add(t.terms.Budget.filled(false).wait(stops, 0, 0))
}

// rejectSealed turns the error of a sealed or cancelled step into a rejection, if the task has had no effect.
// That step can never be sent again, so the request would otherwise stay in progress for ever.
func (run *Run) rejectSealed(err error) error {
	stop, ok := errors.AsType[*Error](err)
	if _, rejected := errors.AsType[*semel.Rejection](err); rejected || !ok || !stop.Is(ErrNoEffect) || stop.Call.State != Done {
		return err
	}
	for _, s := range run.steps {
		if s.wrote() || s.InDoubt() {
			return err
		}
	}
	return semel.Reject("step_sealed", "a step did not happen and never will, and the request has had no effect")
}

// wakeTask hands a stopped task to a worker.
func (r *Runner) wakeTask(ctx context.Context, record *TaskRecord, e Event) error {
	e.Time, e.Type, e.Until = r.now(), EventReleased, r.now()
	defer r.kick(record.Name)
	return r.journal.saveTask(ctx, record, nil, e)
}

// close does what a task's end has left to do. It can be repeated. t is nil in a process
// that does not define the task.
func (r *Runner) close(ctx context.Context, t *task, record *TaskRecord) error {
	e, result, no := Event{Type: EventClosed}, record.Result, error(nil)
	switch record.Status {
	case Completed:
	case Cancelled:
		calls, err := r.cancelSteps(ctx, record)
		switch no = semel.Reject("cancelled", "it was cancelled before it had any effect"); {
		case err != nil:
			return err
		case slices.ContainsFunc(calls, (*Call).InDoubt): // Settling it wakes the task.
			no = semel.ErrInProgress
		case slices.ContainsFunc(calls, (*Call).wrote):
			no = semel.ErrForgotten // Half done, it is neither applied nor without effect.
		}
	default:
		no = rejectionIn(record.Result)
	}
	if record.owes() && !errors.Is(no, semel.ErrInProgress) {
		if t == nil || t.finish == nil {
			return nil // It stays due, for a worker.
		}
		if err := t.finish(ctx, record.Owner, record.ID, result, no); err != nil {
			return fmt.Errorf("%w: %w", ErrJournal, err)
		}
		r.ends.signal(record.Key)
		e.Code = "answered"
	}
	e.Time = r.now()
	return r.journal.saveTask(ctx, record, nil, e)
}
