package httpcall

import (
	"context"
	"errors"

	"github.com/semel-go/semel/runner"
)

// No worker has these calls' tool, so an operator's command does the work itself.

// Retry sends the stored call again, or fails if that is not safe.
func (r *Run) Retry(ctx context.Context) (Report, error) {
	ctx, cancel := r.begin(ctx)
	defer cancel()
	q, c, err := r.take(ctx)
	if err == nil {
		err = r.equip(q, c)
	}
	if err == nil {
		err = r.grant(ctx, c)
	}
	if err != nil {
		return Report{}, err
	}
	return r.report(ctx, r.play(ctx, q))
}

// Ask seals the stored call, and fetches its answer if it has one.
func (r *Run) Ask(ctx context.Context) error {
	ctx, cancel := r.begin(ctx)
	defer cancel()
	q, c, err := r.take(ctx)
	if err != nil {
		return err
	}
	if c.State == runner.Done {
		return r.close(ctx, q)
	}
	if err := r.equip(q, c); err != nil {
		return err
	}
	return r.decide(ctx, q, c.Kind == runner.Sealable, func() (runner.Call, error) { return r.Runner.Ask(ctx, c.Key, r.Decision) })
}

// Settle is Runner.Settle for the stored call.
func (r *Run) Settle(ctx context.Context, outcome runner.Outcome, result []byte) error {
	ctx, cancel := r.begin(ctx)
	defer cancel()
	q, c, err := r.take(ctx)
	if err != nil {
		return err
	}
	return r.decide(ctx, q, outcome != runner.Unsent, func() (runner.Call, error) { return r.Runner.Settle(ctx, c.Key, outcome, result, r.Decision) })
}

// Cancel is Runner.Cancel for a call that this package made. It waits for no other process.
func (r *Run) Cancel(ctx context.Context, c runner.Call) error {
	q, err := RequestOf(c)
	if err != nil {
		return err
	}
	return r.decide(ctx, q, false, func() (runner.Call, error) { return r.Runner.Cancel(ctx, c.Key, r.Decision) })
}

// take returns the stored call once no other process has it.
func (r *Run) take(ctx context.Context) (Request, runner.Call, error) {
	record, err := r.await(ctx)
	if err == nil && len(record.Calls) == 0 {
		err = runner.ErrNotFound
	}
	if err != nil {
		return Request{}, runner.Call{}, err
	}
	q, err := RequestOf(record.Calls[0])
	return q, record.Calls[0], err
}

// decide takes an action, and closes the task if that was the end of its call. A killed run
// leaves a call that has not given up, so an action that is to end it cancels its attempts first.
func (r *Run) decide(ctx context.Context, q Request, ends bool, act func() (runner.Call, error)) error {
	c, err := act()
	if ends && errors.Is(err, runner.ErrState) && c.State == runner.Pending && c.InDoubt() {
		if _, err = r.Runner.Cancel(ctx, c.Key, r.Decision); err == nil {
			c, err = act()
		}
	}
	if err != nil || c.State != runner.Done {
		return err
	}
	return r.close(ctx, q)
}
