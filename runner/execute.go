package runner

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/semel-go/semel"
)

// load returns a run that knows the task's steps so far.
func (r *Runner) load(ctx context.Context, record *TaskRecord) (*Run, error) {
	run := &Run{runner: r, task: record, steps: map[string]*step{}}
	if len(record.Events) == 1 { // Only now has it started.
		return run, nil
	}
	calls, err := r.journal.calls(ctx, r.journal.sql.steps, record.Key)
	for _, c := range calls {
		run.add(c)
	}
	return run, err
}

// execute takes a task and runs the code once. A worker sets claimed, which is called in
// between. errStale means that the task has to be looked at again.
func (t *task) execute(ctx context.Context, record *TaskRecord, claimed func()) ([]byte, error) {
	r := t.runner
	claim := Event{Time: r.now(), Type: EventResumed, Until: r.now().Add(r.config.Lease)}
	if record.stamp == 0 {
		claim.Type = EventStarted
	}
	err := r.journal.saveTask(ctx, record, nil, claim)
	if claimed != nil {
		claimed()
	}
	if err != nil {
		return nil, err
	}
	own, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	grace := gentle(record.terms.Budget.filled(false).Timeout) // A renewal may outlast the run, so it must not read record.
	defer r.leases.hold(&lease{operation: renewTask, key: record.Key, stamp: record.stamp, ends: record.Due, lost: func() { cancel(grace) }})()

	var result []byte
	run, err := r.load(own, record)
	before := run.calls
	run.waits = claimed != nil
	if err != nil {
		run.broken = err
	} else {
		err = r.guard(t.name, func() (err error) { result, err = t.code(own, run, record.Input); return err })
	}
	run.mu.Lock()
	defer run.mu.Unlock()
	if _, final := errors.AsType[*semel.Rejection](err); err != nil && !final && own.Err() != nil {
		run.broken = cmp.Or(run.broken, own.Err())
	}
	if own.Err() == nil && run.calls == before && run.timedOut() {
		// The code's own context let it get nowhere. Released, it would run again without end.
		run.broken = &Error{Status: PolicyError, Call: run.inDoubt(), cause: fmt.Errorf("the task's code ended the context of a call: %w", run.broken)}
	}
	result, err = t.end(context.WithoutCancel(ctx), run, result, err)
	run.broken = errors.New("runner: the run has ended")
	if errors.Is(err, context.Canceled) && own.Err() != nil && ctx.Err() == nil {
		return nil, errStale
	}
	return result, err
}

// end stores what a run came to, and returns that.
func (t *task) end(ctx context.Context, run *Run, result []byte, err error) ([]byte, error) {
	r, record := t.runner, run.task
	if record.owes() {
		err = run.rejectSealed(err)
	}
	rejection, rejected := errors.AsType[*semel.Rejection](err)
	e := Event{Time: r.now(), Type: EventStopped}
	if run.broken == nil && run.inDoubt() == nil && (err == nil || rejected) {
		run.broken = run.moveOn(ctx, true)
	}
	stop, stopped := errors.AsType[*Error](run.broken)
	switch unknown := run.inDoubt(); {
	case errors.Is(run.broken, ErrJournal): // Its lease runs out.
		return nil, run.broken
	case run.broken != nil && !stopped:
		_ = r.journal.saveTask(ctx, record, nil, Event{Time: e.Time, Type: EventReleased, Until: e.Time}) // Or the lease runs out.
		return nil, run.broken
	case stopped:
	case unknown != nil: // Neither a success nor a no can be known to be true.
		stop = stopOf(unknown)
	case err == nil:
		e.Type, e.Status = EventEnded, Completed
	case rejected && rejection != nil:
		e.Type, e.Status, e.Code, e.Detail = EventEnded, ToolError, clip(rejection.Code), clip(rejection.Error())
		if result, err = json.Marshal(rejection); err == nil {
			err = rejection
			break
		}
		stop = mistake("the rejection cannot be stored: %w", err)
	default:
		if stop, stopped = errors.AsType[*Error](err); !stopped {
			stop = &Error{Status: PolicyError, cause: err}
		}
	}
	if stop != nil {
		stop = new(*stop)
		stop.ofTask = true
		e.Type, e.Status, e.Detail, result, err = EventStopped, stop.Status, clip(stop.Error()), nil, stop
		if stop.held && run.broken != nil { // By another's write.
			if e.Code, e.Reason = codeHeld, stop.Call.Key; run.waits {
				e.Until = e.Time.Add(r.config.Lease)
			}
		}
	} else if record.owes() {
		e.Until = e.Time.Add(r.config.Lease)
	}
	if saveErr := r.journal.saveTask(ctx, record, result, e); saveErr != nil {
		return nil, saveErr
	}
	return result, err
}
