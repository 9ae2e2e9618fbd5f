package httpcall

import (
	"context"
	"errors"
	"fmt"

	"github.com/semel-go/semel"
	"github.com/semel-go/semel/runner"
)

// play runs the task, and returns an error only if the call does not say it all.
func (r *Run) play(ctx context.Context, q Request) error {
	_, err := r.task.Run(ctx, owner, r.ID, q)
	_, rejected := errors.AsType[*semel.Rejection](err)
	if stop, stopped := errors.AsType[*runner.Error](err); rejected || stopped && stop.Call != nil {
		return nil
	}
	return err
}

// report takes the outcome from the journal, and never from the way in which the run ended.
func (r *Run) report(ctx context.Context, obstacle error) (Report, error) {
	switch {
	case errors.Is(obstacle, semel.ErrMismatch): // Two first runs met.
		return Report{}, fmt.Errorf("the id %q has just been used for another request; nothing was sent", r.ID)
	case errors.Is(obstacle, context.Canceled):
		obstacle = errInterrupted
	case errors.Is(obstacle, context.DeadlineExceeded) && ctx.Err() != nil:
		obstacle = errDeadline
	}
	record, err := r.Runner.Task(context.WithoutCancel(ctx), TaskKey(r.ID))
	report := Report{Call: runner.Call{Outcome: runner.Unsent}, Obstacle: obstacle}
	switch {
	case err != nil && r.target != nil && r.target.sent.Load():
		report.Outcome, report.Obstacle = runner.Unknown, err
	case errors.Is(err, runner.ErrNotFound) && obstacle != nil:
		return Report{}, fmt.Errorf("%w; nothing was sent", obstacle)
	case err != nil:
		return Report{}, err
	case len(record.Calls) > 0:
		report.Call = record.Calls[0]
	case record.Final: // It was cancelled before it stored its call.
		report.State = runner.Done
	}
	if held(record) { // What is unsent now may be applied in a moment.
		report.Outcome, report.State = runner.Unknown, runner.Sending
		if report.Obstacle == nil {
			report.Obstacle = errBusy
		}
	} else if report.State == runner.Done && report.Key != "" {
		report.Obstacle = nil
	}
	return report, nil
}
