package runner

import (
	"context"
	"errors"
)

// drive moves a call on until it is done or has given up. If it has, it gets one probe, and
// further ones are for a worker.
func (run *Run) drive(ctx context.Context, d *driver) (err error) {
	r, c := run.runner, d.call
	err = run.resume(ctx, d)
	for probes := c.Probes; ; {
		if errors.Is(err, errStale) && c.stamp != 0 {
			err = r.journal.reload(ctx, c)
		}
		wait := c.Due.Sub(r.now())
		switch {
		case err != nil:
			return err
		case c.State == Done, c.State == Parked, c.State == Settling && !c.probing() && (c.Probes > probes || wait > 0):
			return nil
		case wait <= 0, c.stamp == 0: // A new call is due, even if the clock has stepped back.
			err = d.advance(ctx)
			continue
		case c.State != Pending: // Another process has it.
			wait = min(wait, r.config.Poll)
		}
		// In pieces, to notice what an operator does meanwhile.
		if err = r.env.Sleep(ctx, min(wait, r.config.Lease/3)); err == nil && (c.State != Pending || c.Due.After(r.now())) {
			err = r.journal.reload(ctx, c)
		}
	}
}

// resume takes up a call that stopped for a refusal. One that still stands adds no event,
// however often the task is run.
func (run *Run) resume(ctx context.Context, d *driver) error {
	c := d.call
	if c.State != Parked || !c.resumable {
		return nil
	}
	e := Event{Time: run.runner.now(), Type: EventResumed}
	// Reads that followed an unknown call have spent some of what it had left. An operator's grant stands.
	if left := run.task.terms.Budget.filled(false).Calls - run.calls; c.granted == 0 {
		if e.Budget.Calls = c.Attempts + left; left <= 0 {
			return nil
		}
	}
	if d.stopAt(e.Time, d.permit(ctx)).Status != "" {
		return nil
	}
	return d.save(ctx, nil, e)
}
