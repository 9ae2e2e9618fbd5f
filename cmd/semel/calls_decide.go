package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/semel-go/semel/internal/httpcall"
	"github.com/semel-go/semel/internal/printable"
	"github.com/semel-go/semel/runner"
)

// decisionFlags are those of settle, retry and cancel.
type decisionFlags struct {
	subjectFlags
	send     sendFlags
	decision runner.Decision
	run      *httpcall.Run
}

func (f *decisionFlags) addTo(cmd *cobra.Command) {
	f.send = defaultSend
	f.subjectFlags.addTo(cmd)
	addDecision(cmd, &f.decision)
}

func (f *decisionFlags) check(cmd *cobra.Command, args []string) (err error) {
	if err := cmp.Or(f.subjectFlags.check(cmd, args), checkDecision(cmd, &f.decision)); err != nil {
		return err
	}
	f.run, err = f.send.run()
	return err
}

// runOf returns the run that does the work for a call of semel call.
func (f *decisionFlags) runOf(r *runner.Runner, s subject) *httpcall.Run {
	f.run.Runner, f.run.ID, f.run.Decision = r, s.call.TaskID, f.decision
	return f.run
}

type settleFlags struct {
	decisionFlags
	as     runner.Outcome
	result string
}

func settleCallCommand() *cobra.Command {
	var f settleFlags
	cmd := &cobra.Command{
		Use:   "settle KEY | --id ID",
		Short: "Ask a call's target what became of it, or record what you have found out",
		Long: `Ask a call's target what became of it or, with --as, record what you have found out:

  applied   it happened
  rejected  the target said no
  sealed    it did not happen, and is not to
  unsent    it did not happen and cannot still arrive, so it may be sent again

The exit code is 5 while the outcome is still unknown.`,
		Example: `  semel calls settle --id order-17
  semel calls settle --id payout-2027-01 --journal payouts.db --as applied --reason "it is on the bank statement"`,
		Args: func(cmd *cobra.Command, args []string) error {
			if f.result != "" && f.as != runner.Applied {
				return errors.New("--result is for --as applied")
			} else if f.as == "" {
				f.decision.Reason = cmp.Or(f.decision.Reason, "to find out what became of it")
			}
			return f.check(cmd, args)
		},
		RunE: f.with(f.settle),
	}
	f.addTo(cmd)
	f.send.addHeadersTo(cmd)
	addChoice(cmd, &f.as, "as", "the outcome to record",
		runner.Applied, runner.Rejected, runner.Sealed, runner.Unsent)
	cmd.Flags().StringVar(&f.result, "result", "", "what an applied call returned, as `TEXT`, @FILE or @-")
	return cmd
}

func (f *settleFlags) settle(cmd *cobra.Command, r *runner.Runner, s subject) error {
	if s.call == nil {
		return errors.New("that is a task; settle one of its calls, which semel calls show lists")
	}
	decide := f.record
	if f.as == "" {
		decide = f.ask
	}
	err := decide(cmd.Context(), r, s)
	if err == nil {
		s, err = f.showAgain(cmd, r)
	}
	switch {
	case err != nil || s.call == nil || s.call.Outcome != runner.Unknown:
		return err
	case s.own():
		cmd.PrintErrln("semel: the outcome is still unknown; ask again later, or", howToDecide("KEY"))
	default:
		cmd.PrintErrln("semel: a worker that has the call's tool will ask the target; follow it with semel calls show")
	}
	return exitUnknown
}

func (f *settleFlags) ask(ctx context.Context, r *runner.Runner, s subject) (err error) {
	switch c := s.call; {
	case c.State == runner.Done:
		return nil
	case !c.InDoubt():
		return fmt.Errorf("the call is %s and has had no effect, so there is nothing to ask; use semel calls retry or semel calls cancel", c.Outcome)
	case c.Kind != runner.Sealable && !c.Settles:
		return fmt.Errorf("the call is %s, so its target cannot be asked; %s", c.Kind, howToDecide(c.Key))
	case s.own():
		return f.runOf(r, s).Ask(ctx)
	}
	c, err := r.Ask(ctx, s.call.Key, f.decision)
	if errors.Is(err, runner.ErrState) && (c.State == runner.Pending || c.State == runner.Sending) {
		return errors.New("the call is still being tried; wait for that, or end its attempts with semel calls cancel")
	}
	return err
}

func (f *settleFlags) record(ctx context.Context, r *runner.Runner, s subject) (err error) {
	var result []byte
	if f.result != "" {
		if result, err = readData(ctx, "--result", f.result); err != nil {
			return err
		}
	}
	if s.own() {
		return f.runOf(r, s).Settle(ctx, f.as, result)
	}
	// A decision is final, and a result that its task cannot read would stop that for good.
	if result != nil && !json.Valid(result) {
		return errors.New("--result must be JSON, in the form that the call's tool returns")
	}
	_, err = r.Settle(ctx, s.call.Key, f.as, result, f.decision)
	return err
}

func retryCallCommand() *cobra.Command {
	var f decisionFlags
	cmd := &cobra.Command{
		Use:   "retry KEY | --id ID",
		Short: "Send a call again, if that is safe, or resume a task",
		Long: `Send a call again, if that is safe, or resume a task.

A call of semel call is sent at once, and the exit code is that of semel call. Anything else is left
to a worker, with the budget that it first had unless you give --retries, --timeout or --deadline.`,
		Example: `  semel calls retry --id payout-2027-01 --journal payouts.db --reason "the token was renewed"`,
		Args:    f.check,
		RunE:    f.with(f.retry),
	}
	f.addTo(cmd)
	f.send.addHeadersTo(cmd)
	f.send.addBudgetTo(cmd)
	return cmd
}

func (f *decisionFlags) retry(cmd *cobra.Command, r *runner.Runner, s subject) error {
	if !s.own() {
		err := f.handToWorker(cmd, r, s)
		if err == nil {
			_, err = f.showAgain(cmd, r)
		}
		return err
	}
	report, err := f.runOf(r, s).Retry(cmd.Context())
	if err != nil {
		return err
	}
	if report.Obstacle != nil {
		cmd.PrintErrln("semel: stopped:", printable.Text(plainError(report.Obstacle)))
	}
	_, err = f.showAgain(cmd, r)
	return cmp.Or(outcomeExits[report.Outcome], err)
}

// handToWorker retries a call, or a task with the calls that stopped it.
func (f *decisionFlags) handToWorker(cmd *cobra.Command, r *runner.Runner, s subject) error {
	retry := func(c runner.Call) error {
		budget, given := c.Budget, cmd.Flags().Changed
		if given("retries") {
			budget.Attempts, budget.Calls = f.run.Budget.Attempts, f.run.Budget.Attempts
		}
		if given("timeout") {
			budget.Timeout = f.run.Budget.Timeout
		}
		if given("deadline") {
			budget.Deadline = f.run.Budget.Deadline
		}
		_, err := r.Retry(cmd.Context(), c.Key, budget, f.decision)
		return err
	}
	if s.call != nil {
		return retry(*s.call)
	}
	if s.task.Key == httpcall.TaskKey(s.task.ID) {
		return errors.New("the journal has no call to retry for this id; run its semel call again, which says how it stands")
	}
	// A running task may have gone past a parked call, which it is about to abandon.
	for _, c := range s.task.Calls {
		if c.State == runner.Parked && s.task.Status != runner.Running {
			if err := retry(c); err != nil {
				return fmt.Errorf("its call %s cannot be retried: %s", c.Key, plainError(err))
			}
		}
	}
	return r.ResumeTask(cmd.Context(), s.task.Key, f.decision)
}

func cancelCallCommand() *cobra.Command {
	var f decisionFlags
	cmd := &cobra.Command{
		Use:   "cancel KEY | --id ID",
		Short: "End the attempts of a call or a task for good",
		Long: `End the attempts of a call or a task for good. An outbox call is skipped, and its stream goes on.

It undoes nothing, and an unknown call stays unknown until it is settled.`,
		Example: `  semel calls cancel --id payout-2027-01 --journal payouts.db --reason "paid by hand"`,
		Args:    f.check,
		RunE: f.with(func(cmd *cobra.Command, r *runner.Runner, s subject) (err error) {
			switch ctx := cmd.Context(); {
			case s.task != nil:
				err = r.CancelTask(ctx, s.task.Key, f.decision)
			case s.own():
				err = f.runOf(r, s).Cancel(ctx, *s.call)
			default:
				_, err = r.Cancel(ctx, s.call.Key, f.decision)
			}
			if err == nil {
				_, err = f.showAgain(cmd, r)
			}
			return err
		}),
	}
	f.addTo(cmd)
	return cmd
}
