package runner

import (
	"context"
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
