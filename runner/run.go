package runner

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/semel-go/semel"
	"github.com/semel-go/semel/internal/payload"
)

// Run is one run of a task's code. Its calls are made one at a time.
type Run struct {
	runner *Runner
	task   *TaskRecord

	mu    sync.Mutex
	steps map[string]*step
	// open holds the steps that are not done.
	open []*step
	// calls counts the attempts of all steps.
	calls int
	// broken ends the run whatever its code does next, which may not rest on such an error.
	broken error
	// waits is set if the task goes on by itself after a hold. One whose caller hears of the hold
	// must not, since that caller may ask again under another id.
	waits bool
}

type step struct {
	*Call
	// reached is set once this run's code has had its answer.
	reached bool
}

// ID returns the identity of the task.
func (run *Run) ID() TaskID { return run.task.TaskID }

// Call makes a task's named call, with retries, or returns what the journal has for that step.
//
// Its error is a *semel.Rejection for a final no, or an *Error for a call that gave up or
// whose result is lost. The task may go on after either, but while a write is unknown it can
// make no other write and cannot end. Any other error ends the run.
func (t *Tool[In, Out]) Call(ctx context.Context, run *Run, name string, in In) (out Out, err error) {
	run.mu.Lock()
	defer run.mu.Unlock()
	params, err := encode(in)
	if t.core == nil || t.core.runner != run.runner {
		err = errUnregistered
	}
	if err = cmp.Or(err, payload.CheckName("step's name", name)); err != nil {
		return out, run.fail(mistake("step %.80q: %w", name, err))
	}
	resource := t.resource(in)
	if err := run.admit(ctx, t.core, name, resource); err != nil {
		return out, err
	}
	c, err := run.call(ctx, t.core, name, params, resource)
	if err != nil {
		return out, err
	}
	result, err := c.answer()
	if err != nil {
		return out, err
	}
	if out, err = decode[Out](result); err != nil {
		return out, run.fail(mistake("step %q was applied, and its result does not fit %T: %w", name, out, err))
	}
	return out, nil
}

// answer returns what a call that has come to rest means for its task.
func (c *Call) answer() ([]byte, error) {
	switch {
	case c.Outcome == Applied && c.Result != nil:
		return c.Result, nil
	case c.Outcome == Applied:
		lost := stopOf(c)
		lost.Status, lost.cause = ToolError, semel.ErrResultExpired
		return nil, lost
	case c.Outcome == Rejected:
		return nil, rejectionIn(c.Result)
	}
	return nil, stopOf(c)
}

func rejectionIn(stored []byte) error {
	rejection := &semel.Rejection{Code: "rejected"}
	_ = json.Unmarshal(stored, rejection) // It was stored from one.
	return rejection
}

func (run *Run) fail(err error) error {
	run.broken = cmp.Or(run.broken, err)
	return run.broken
}

// timedOut reports a run that a context's end has broken.
func (run *Run) timedOut() bool {
	_, stopped := errors.AsType[*Error](run.broken)
	return !stopped && !errors.Is(run.broken, ErrJournal) && (errors.Is(run.broken, context.Canceled) || errors.Is(run.broken, context.DeadlineExceeded))
}

func (run *Run) add(c *Call) *step {
	s := &step{Call: c}
	if run.steps[c.Step], run.calls = s, run.calls+c.Attempts; c.State != Done {
		run.open = append(run.open, s)
	}
	return s
}

// call returns a step's call once that has come to rest.
func (run *Run) call(ctx context.Context, t *tool, name string, params []byte, resource string) (_ *Call, err error) {
	s := run.steps[name]
	switch {
	case run.broken != nil:
		return nil, run.broken
	case s == nil:
		if s, err = run.newStep(ctx, t, name, params, resource); err != nil {
			return nil, err
		}
	case s.reached:
		return nil, run.fail(mistake("step %q is used twice in one run", name))
	case s.Tool != t.name || !t.same(s.Params, params):
		return nil, run.fail(mistake("step %q was first made with another tool or other parameters: %w", name, semel.ErrMismatch))
	}
	before := s.Attempts
	err = run.drive(ctx, &driver{tool: t, call: s.Call, holder: run.task})
	s.reached, run.calls = true, run.calls+s.Attempts-before
	run.open = slices.DeleteFunc(run.open, func(s *step) bool { return s.State == Done })
	if err != nil {
		return nil, run.fail(err)
	}
	return s.Call, nil
}

func (run *Run) newStep(ctx context.Context, t *tool, name string, params []byte, resource string) (*step, error) {
	if unknown := run.inDoubt(); unknown != nil && t.kind != ReadOnly {
		return nil, heldBy(unknown)
	}
	task, now := run.task, run.runner.now()
	budget := task.terms.Budget
	budget.Calls, budget.Deadline = budget.filled(false).Calls-run.calls, 0
	if budget.Calls <= 0 {
		return nil, &Error{Status: BudgetExhausted, cause: fmt.Errorf("step %q was not sent: the task has made its %d calls", name, run.calls)}
	}
	// Past the deadline it is stored all the same, as a call that has stopped and can be retried.
	if !task.terms.Deadline.IsZero() {
		budget.Deadline = cmp.Or(task.terms.Deadline.Sub(now), -1)
	}
	if err := run.moveOn(ctx, false); err != nil {
		return nil, run.fail(err)
	}
	terms := t.terms(false)
	terms.Step, terms.Resource, terms.Budget = name, resource, budget
	return run.add(run.prepare(t.name, terms, params, now)), nil
}

func (run *Run) prepare(tool string, terms Terms, params []byte, now time.Time) *Call {
	task := run.task
	terms.Task, terms.TaskID, terms.Carried = task.Name, task.ID, task.terms.Carried
	return prepare(Call{Key: stepKey(task.Key, terms.Step), Owner: task.Owner, Tool: tool, Terms: terms, Params: params}, now)
}

// moveOn closes the calls that the code has seen fail and has gone past, perhaps to
// compensate, so that no later retry sends them. At the end, so are those it never reached.
func (run *Run) moveOn(ctx context.Context, ending bool) error {
	for _, s := range run.open {
		if s.InDoubt() || !s.reached && !ending {
			continue
		}
		e := Event{Time: run.runner.now(), Type: EventAbandoned}
		if s.State != Parked {
			e.Type, e.Reason = EventCancelled, "its task ended without it"
		}
		if err := run.runner.journal.saveCall(ctx, s.Call, run.task, nil, e); err != nil {
			return err
		}
	}
	run.open = slices.DeleteFunc(run.open, func(s *step) bool { return s.State == Done })
	return nil
}
