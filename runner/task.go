package runner

import (
	"context"
	"errors"
	"fmt"

	"github.com/semel-go/semel"
	"github.com/semel-go/semel/internal/deferred"
	"github.com/semel-go/semel/internal/payload"
)

// Task is code that makes named calls, and takes an In and gives an Out. Both are stored as a
// Tool's are.
type Task[In, Out any] struct{ core *task }

// task is a Task reduced to bytes.
type task struct {
	*queue
	runner *Runner
	budget Budget
	code   func(ctx context.Context, run *Run, input []byte) ([]byte, error)
	same   func(a, b []byte) bool
	// finish is set if an operation waits for the task's end.
	finish deferred.Finish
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
	t.queue = t.runner.addQueue(&queue{name: name, task: t})
}

// Run runs the task with this owner and id, and returns its result. Called again, it resumes
// the task, waits for a process that is running it, or returns the stored answer. Another
// input gives semel.ErrMismatch.
//
// Its error is a *semel.Rejection for a final no, or an *Error for a task that has stopped. After
// any other, such as the end of ctx, a task that has started is left for a worker. One that
// another task's write has held back goes on only when it is run again.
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

// Start stores the task for a worker, unless the journal has it. Another input gives
// semel.ErrMismatch.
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
