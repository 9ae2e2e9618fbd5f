package runner

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/semel-go/semel"
	"github.com/semel-go/semel/internal/payload"
)

// Task is code that makes named calls, and takes an In and gives an Out. Both are stored as a
// Tool's are.
type Task[In, Out any] struct{ core *task }

// task is a Task reduced to bytes.
type task struct {
	*lane
	runner *Runner
	budget Budget
	code   func(ctx context.Context, run *Run, input []byte) ([]byte, error)
	same   func(a, b []byte) bool
	// finish is set if an operation waits for the task's end.
	finish func(ctx context.Context, caller, key string, result []byte, no error) error
}

// Define returns the task that runs code. It panics if the name is malformed or taken, or the
// budget is.
//
// code runs again from its start after a crash and after an unknown call is settled, so all that
// it does to the world, and all that could differ the next time, must be a call. It returns a
// result or a *semel.Rejection, which are final. Any other error stops the task until it is run again.
func Define[In, Out any](r *Runner, name string, budget Budget, code func(ctx context.Context, run *Run, in In) (Out, error)) *Task[In, Out] {
	t := newTask(r, budget, code)
	t.register(name)
	return &Task[In, Out]{t}
}

func newTask[In, Out any](r *Runner, budget Budget, code func(context.Context, *Run, In) (Out, error)) *task {
	return &task{runner: r, budget: budget, same: same[In], code: func(ctx context.Context, run *Run, input []byte) ([]byte, error) {
		in, err := decode[In](input)
		if err != nil {
			return nil, fmt.Errorf("the stored input does not fit %T: %w", in, err)
		}
		out, err := code(ctx, run, in)
		if err != nil {
			return nil, err
		}
		result, err := encode(out)
		if err != nil {
			return nil, fmt.Errorf("the result cannot be stored: %w", err)
		}
		return result, nil
	}}
}

func (t *task) register(name string) {
	if err := errors.Join(payload.CheckName("name", name), t.budget.check()); err != nil {
		panic(fmt.Sprintf("runner: task %q: %v", name, err))
	}
	t.lane = t.runner.addLane(&lane{name: name, task: t})
}

// Run runs the task with this owner and id, and returns its result. Called again, it resumes
// the task, waits for a process that is running it, or returns the stored answer. Another
// input gives semel.ErrMismatch.
//
// Its error is a *semel.Rejection for a final no, or an *Error for a task that has stopped. After
// any other, such as the end of ctx, a task that has started is left for a worker.
func (t *Task[In, Out]) Run(ctx context.Context, owner, id string, in In) (out Out, err error) {
	record, err := newRecord(ctx, t.core, owner, id, in)
	if err != nil {
		return out, err
	}
	result, err := t.core.run(ctx, record)
	if err != nil {
		return out, err
	}
	if out, err = decode[Out](result); err != nil {
		return out, fmt.Errorf("%w: it does not fit %T: %w", semel.ErrResultExpired, out, err)
	}
	return out, nil
}

// Start stores the task for a worker, unless the journal has it.
func (t *Task[In, Out]) Start(ctx context.Context, owner, id string, in In) error {
	record, err := newRecord(ctx, t.core, owner, id, in)
	if err != nil {
		return err
	}
	r := t.core.runner
	if err = r.journal.saveTask(ctx, record, nil, Event{Time: r.now(), Type: EventStarted, Until: r.now()}); errors.Is(err, errStale) {
		_, err = t.core.find(ctx, record)
	}
	t.core.kick()
	return err
}

// newRecord returns a task that is not stored yet.
func newRecord[In any](ctx context.Context, t *task, owner, id string, in In) (*TaskRecord, error) {
	input, err := encode(in)
	if err != nil {
		err = fmt.Errorf("the input cannot be stored: %w", err)
	}
	if err = errors.Join(payload.CheckName("owner", owner), payload.CheckName("task's id", id), err); err != nil {
		return nil, fmt.Errorf("%w: %w", semel.ErrInvalid, err)
	}
	record := &TaskRecord{TaskID: TaskID{owner, t.name, id}, Input: input}
	record.Key = record.TaskID.Key()
	record.terms = taskTerms{Budget: t.budget, Deadline: t.budget.endFrom(t.runner.now()), Answers: t.finish != nil, Carried: t.runner.carry(ctx)}
	return record, ctx.Err()
}

// find returns the stored task that wanted names.
func (t *task) find(ctx context.Context, wanted *TaskRecord) (*TaskRecord, error) {
	record, err := t.runner.journal.task(ctx, wanted.Key)
	if err == nil && record.Input != nil && !t.same(record.Input, wanted.Input) {
		return nil, fmt.Errorf("%w: task %q with id %q has another input", semel.ErrMismatch, wanted.Name, wanted.ID)
	}
	return record, err
}

func (t *task) run(ctx context.Context, wanted *TaskRecord) ([]byte, error) {
	r := t.runner
	result, err := t.execute(ctx, wanted, nil)
	for errors.Is(err, errStale) {
		record, findErr := t.find(ctx, wanted)
		switch {
		case findErr != nil:
			return nil, findErr
		case record.Final:
			return t.answerOf(ctx, record)
		case record.Status == Running && record.Due.After(r.now()):
			if err := r.env.Sleep(ctx, r.config.Poll); err != nil {
				return nil, err
			}
		default:
			result, err = t.execute(ctx, record, nil)
		}
	}
	return result, err
}

// answerOf returns the answer of a task that has ended.
func (t *task) answerOf(ctx context.Context, record *TaskRecord) ([]byte, error) {
	switch {
	case record.Input == nil:
		return nil, fmt.Errorf("%w: the task ended as %s, and has been pruned", semel.ErrResultExpired, record.Status)
	case record.Status == Completed:
		return record.Result, nil
	case record.Status != Cancelled:
		return nil, rejectionIn(record.Result)
	}
	run, err := t.runner.load(ctx, record)
	if err != nil {
		return nil, err
	}
	return nil, &Error{Status: Cancelled, Call: run.inDoubt(), cause: errors.New("the task was cancelled")}
}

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

// execute takes a task, calls claimed if that is set, and runs the code once. errStale means
// that the task has to be looked at again.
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
	} else if record.owes() {
		e.Until = e.Time.Add(r.config.Lease)
	}
	if saveErr := r.journal.saveTask(ctx, record, result, e); saveErr != nil {
		return nil, saveErr
	}
	return result, err
}
