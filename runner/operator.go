package runner

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/semel-go/semel"
	"github.com/semel-go/semel/internal/payload"
)

// Decision says who acts on a call or a task, and why. Both are required, and stored with the time.
type Decision struct {
	By, Reason string
}

const maxReason = 2000

func (d Decision) event(t EventType) (Event, error) {
	err := payload.CheckName("operator's name", d.By)
	if strings.TrimSpace(d.Reason) == "" || len(d.Reason) > maxReason {
		err = fmt.Errorf("a decision needs a reason, of %d bytes at most", maxReason)
	}
	if err != nil {
		return Event{}, fmt.Errorf("%w: %w", semel.ErrInvalid, err)
	}
	return Event{Type: t, By: d.By, Reason: d.Reason}, nil
}

// errMoot is a check's answer for an action that has been taken already.
var errMoot = errors.New("nothing to do")

// act applies e to a call, if check allows that, and returns the call after it.
func (r *Runner) act(ctx context.Context, key string, result []byte, e Event, check func(*Call, *Event) error) (Call, error) {
	for {
		c, err := r.journal.call(ctx, key)
		if err != nil {
			return Call{}, err
		}
		if e.Time = r.now(); c.State == Sending && reached(e.Time, c.Due) {
			if err = r.journal.saveCall(ctx, c, nil, nil, c.afterSilence(e.Time, r.env.Random())...); err == nil {
				continue
			}
		} else if err = check(c, &e); err == nil {
			err = r.journal.saveCall(ctx, c, nil, result, e)
		}
		switch {
		case errors.Is(err, errStale):
		case err == nil, errors.Is(err, errMoot):
			r.kick(c.Tool)
			r.kick(c.Task)
			return *c, nil
		default:
			return *c, err
		}
	}
}

// Retry makes a call due now, with budget or, if that is zero, with the one that it first had.
// It refuses with ErrState a call that could have a second effect.
func (r *Runner) Retry(ctx context.Context, key string, budget Budget, d Decision) (Call, error) {
	e, err := d.event(EventRetried)
	if err != nil {
		return Call{}, err
	}
	if err := budget.check(); err != nil {
		return Call{}, fmt.Errorf("%w: %w", semel.ErrInvalid, err)
	}
	return r.act(ctx, key, nil, e, func(c *Call, e *Event) error {
		if e.Budget = cmp.Or(budget, c.Budget); budget == (Budget{}) && !c.outbox() {
			e.Budget.Deadline = 0 // That was only what its task had left.
		}
		switch hazard := c.hazard(c.Kind, c.KeyTTL, e.Time); {
		case c.State == Done, c.State == Sending: // The state machine says why not.
		case c.Stop == Cancelled:
			return fmt.Errorf("%w: the call was cancelled", ErrState)
		case hazard != "":
			return fmt.Errorf("%w: %s; find out what became of it, and settle it", ErrState, hazard)
		case c.Attempts >= maxAttempts:
			return fmt.Errorf("%w: the call has made %d attempts, which is the limit", ErrState, c.Attempts)
		}
		return nil
	})
}

// Ask has the target asked what became of an unknown call, by a seal or by its tool's Reconcile.
// A worker that has the tool does so; if this runner has it, the first try is made at once.
func (r *Runner) Ask(ctx context.Context, key string, d Decision) (Call, error) {
	e, err := d.event(EventAsked)
	if err != nil {
		return Call{}, err
	}
	c, err := r.act(ctx, key, nil, e, func(c *Call, _ *Event) error {
		if c.State != Done && (!c.InDoubt() || c.Kind != Sealable && !c.Settles) {
			return fmt.Errorf("%w: the call is %s and %s, so its target cannot be asked; record what you know instead", ErrState, c.Kind, c.Outcome)
		}
		return nil
	})
	if t, _ := r.named(c.Tool); err == nil && t != nil {
		if err = (&driver{tool: t, call: &c}).probe(ctx); errors.Is(err, errStale) {
			err = r.journal.reload(ctx, &c)
		}
	}
	return c, err
}

// Settle records what an operator has found out about a call that has given up. outcome is
// Applied, with the result that its task gets (default null); Rejected; Sealed, for "it did not
// happen, and is not to"; or Unsent, for "it did not happen, and may be retried".
func (r *Runner) Settle(ctx context.Context, key string, outcome Outcome, result []byte, d Decision) (Call, error) {
	e, err := d.event(EventDecided)
	switch e.Outcome = outcome; {
	case err != nil:
		return Call{}, err
	case !slices.Contains([]Outcome{Applied, Rejected, Sealed, Unsent}, outcome):
		return Call{}, fmt.Errorf("%w: a call is settled as applied, rejected, sealed or unsent, and not as %.40q", semel.ErrInvalid, outcome)
	case len(result) > maxSize, result != nil && outcome != Applied:
		return Call{}, fmt.Errorf("%w: only an applied call has a result, of %d bytes at most", semel.ErrInvalid, maxSize)
	case outcome == Applied && result == nil:
		result = []byte("null")
	case outcome == Rejected:
		result, _ = json.Marshal(semel.Rejection{Code: "rejected_by_operator"}) // The reason is not for the task's caller.
	}
	return r.act(ctx, key, result, e, func(c *Call, _ *Event) error {
		if c.State == Pending {
			return fmt.Errorf("%w: the call has not given up; cancel it first", ErrState)
		}
		// The decision is final, so a result that its task cannot read would stop that for good.
		if t, _ := r.named(c.Tool); t != nil && outcome == Applied {
			if err := t.fits(result); err != nil {
				return fmt.Errorf("%w: the result is none that the tool %q gives: %w", semel.ErrInvalid, c.Tool, err)
			}
		}
		return nil
	})
}

// Cancel ends a call's attempts for good, and lets its stream go on without it. It undoes
// nothing: an attempt under way runs to its end, and an unknown call stays unknown.
func (r *Runner) Cancel(ctx context.Context, key string, d Decision) (Call, error) {
	e, err := d.event(EventCancelled)
	if err != nil {
		return Call{}, err
	}
	return r.act(ctx, key, nil, e, func(c *Call, _ *Event) error {
		if c.Stop == Cancelled {
			return errMoot
		}
		return nil
	})
}

// CancelTask ends the task with this key for good, in whichever process it runs, and cancels
// its open calls. It compensates nothing.
func (r *Runner) CancelTask(ctx context.Context, key string, d Decision) error {
	e, err := d.event(EventCancelled)
	for err == nil {
		var record *TaskRecord
		if record, err = r.journal.task(ctx, key); err == nil && (!record.Final || record.Status != Cancelled) {
			// It is due, so that a worker closes it if this process does not get to.
			e.Time, e.Status, e.Until = r.now(), Cancelled, r.now()
			err = r.journal.saveTask(ctx, record, nil, e)
		}
		if err == nil && !record.Due.IsZero() {
			_, t := r.named(record.Name)
			err = r.close(ctx, t, record)
		}
		if !errors.Is(err, errStale) {
			return err
		}
		err = nil
	}
	return err
}

// cancelSteps cancels the open calls of a cancelled task, and returns all its calls.
func (r *Runner) cancelSteps(ctx context.Context, record *TaskRecord) ([]*Call, error) {
	cancelled := record.Events[slices.IndexFunc(record.Events, func(e Event) bool { return e.Type == EventCancelled })]
	calls, err := r.journal.calls(ctx, r.journal.sql.steps, record.Key)
	for _, c := range calls {
		if c.State == Done {
			continue
		}
		if *c, err = r.Cancel(ctx, c.Key, Decision{cancelled.By, cancelled.Reason}); err != nil && !errors.Is(err, ErrState) {
			return nil, err
		}
		err = nil
	}
	return calls, err
}

// ResumeTask hands the stopped task with this key to a worker, as after its code was mended.
func (r *Runner) ResumeTask(ctx context.Context, key string, d Decision) error {
	e, err := d.event(EventReleased)
	if err != nil {
		return err
	}
	record, err := r.journal.task(ctx, key)
	if err != nil || record.Status == Running {
		return err
	}
	if err = r.wakeTask(ctx, record, e); errors.Is(err, errStale) {
		return fmt.Errorf("%w: the task has just changed; look at it again", ErrState)
	}
	return err
}
