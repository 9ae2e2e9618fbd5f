package runner

import (
	"context"
	"errors"
	"time"
)

// inDoubt returns a write that this run knows only as unknown. It does not look again, since
// the code has acted on that knowledge.
func (run *Run) inDoubt() *Call {
	for _, s := range run.open {
		if s.InDoubt() {
			return s.Call
		}
	}
	return nil
}

// admit ends the run at a new step whose resource is held. Nothing records that hold, so the
// code must not act on it: the next run may meet none.
func (run *Run) admit(ctx context.Context, t *tool, name, resource string) error {
	if run.steps[name] == nil && run.broken == nil && run.inDoubt() == nil {
		run.broken = run.checkResource(ctx, t, resource, false)
	}
	return run.broken
}

// checkResource refuses a write on a resource that another task's unknown write holds. While
// that one is still being retried it waits, since most such calls soon have their answer.
//
// A policy's write may be the same one reworded. So it is refused at once, and it also waits for
// first attempts under way, whose process may have died.
func (run *Run) checkResource(ctx context.Context, t *tool, resource string, proposed bool) error {
	if resource == "" || t.kind == ReadOnly {
		return nil
	}
	r, start := run.runner, run.runner.now()
	giveUp, underWay := start.Add(run.task.terms.Budget.filled(false).Timeout+r.config.Lease), time.UnixMilli(0)
	if proposed {
		underWay = start
	}
	for {
		now := r.now()
		holders, err := r.journal.calls(ctx, r.journal.sql.holds, resourceNumber(run.task.Owner, resource), now.UnixMilli(), underWay.UnixMilli())
		if len(holders) == 0 {
			return err
		}
		switch c := holders[0]; {
		case c.State == Pending && !proposed && !reached(now, earliest(giveUp, c.Due.Add(r.config.Lease))):
		case c.State == Sending && (!proposed || !c.doubt) && !reached(now, earliest(giveUp, c.Due)):
		default:
			return heldBy(c)
		}
		if err := r.env.Sleep(ctx, r.config.Poll); err != nil {
			return err
		}
	}
}

// codeHeld marks the stop of a task that another's write has held back. Its Reason is that one's
// key. It has an Until if the task waits for that.
const codeHeld = "held"

// held returns the task's latest event, and whether that is such a stop.
func (t *TaskRecord) held() (Event, bool) {
	last := t.Events[len(t.Events)-1]
	return last, last.Type == EventStopped && last.Code == codeHeld
}

// stillHeld reports a due task that a worker must not run, and puts it off. It has to look,
// since no index leads from a call to the tasks that it holds.
func (r *Runner) stillHeld(ctx context.Context, record *TaskRecord) (bool, error) {
	stop, held := record.held()
	if !held {
		return false, nil
	}
	if stop.Until.IsZero() { // It does not wait, and one of its own calls has woken it.
		stop.Time = r.now()
		return true, r.journal.saveTask(ctx, record, nil, stop)
	}
	switch c, err := r.journal.call(ctx, stop.Reason); {
	case errors.Is(err, ErrNotFound), err == nil && !c.InDoubt(): // Only a call that is done is pruned.
		return false, nil
	case err != nil:
		return true, err
	}
	return true, r.leases.extend(renewTask, record.Key, record.stamp, r.now().Add(r.config.Lease))
}
