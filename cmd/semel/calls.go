package main

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/semel-go/semel/internal/httpcall"
	"github.com/semel-go/semel/runner"
)

func callsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "calls",
		Short: "See and decide the calls and tasks of a journal",
		Example: `  semel calls list --stuck --journal payouts.db
  semel calls show --id payout-2027-01 --journal payouts.db`,
		Args: cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			return errors.New("calls needs one of list, show, settle, retry and cancel")
		},
	}
	cmd.AddCommand(listCallsCommand(), showCallCommand(), settleCallCommand(), retryCallCommand(), cancelCallCommand())
	return cmd
}

// subject is the call or the task that a command is about. The other is nil.
type subject struct {
	call *runner.Call
	task *runner.TaskRecord
}

// own reports a call of semel call, which no worker takes up.
func (s subject) own() bool { return s.call != nil && httpcall.Made(*s.call) }

// subjectFlags are those of every command that is about one call or task.
type subjectFlags struct {
	journal journalFlags
	id, key string
	json    bool
}

func (f *subjectFlags) addTo(cmd *cobra.Command) {
	f.journal.addTo(cmd)
	cmd.Flags().StringVar(&f.id, "id", "", "the id that semel call was given, in place of KEY")
	cmd.Flags().BoolVar(&f.json, "json", false, "print the call or the task as JSON")
}

func (f *subjectFlags) check(cmd *cobra.Command, args []string) error {
	switch f.id = strings.TrimSpace(f.id); {
	case len(args) == 1 && f.id == "":
		f.key = strings.TrimSpace(args[0])
	case len(args) == 0 && f.id != "":
		f.key = httpcall.TaskKey(f.id)
	default:
		return fmt.Errorf("%s takes either one KEY or --id; semel calls list shows both", cmd.Name())
	}
	return nil
}

// find takes the task of a semel call for its one call.
func (f *subjectFlags) find(ctx context.Context, r *runner.Runner) (subject, error) {
	c, err := r.Call(ctx, f.key)
	if !errors.Is(err, runner.ErrNotFound) {
		return subject{call: &c}, err
	}
	switch task, err := r.Task(ctx, f.key); {
	case errors.Is(err, runner.ErrNotFound) && f.id != "":
		return subject{}, fmt.Errorf("this journal has no semel call with the id %.255q", f.id)
	case errors.Is(err, runner.ErrNotFound):
		return subject{}, fmt.Errorf("this journal has no call or task with the key %.255q; for the id of a semel call, use --id, and for a task's, semel calls list --tasks --task-id", f.key)
	case len(task.Calls) == 1 && httpcall.Made(task.Calls[0]):
		return subject{call: &task.Calls[0]}, err
	default:
		return subject{task: &task}, err
	}
}

// with returns the work of a command about one call or task.
func (f *subjectFlags) with(work func(*cobra.Command, *runner.Runner, subject) error) func(*cobra.Command, []string) error {
	return action(func(cmd *cobra.Command, _ []string) error {
		return f.journal.use(cmd.Context(), false, func(r *runner.Runner) error {
			s, err := f.find(cmd.Context(), r)
			if err == nil {
				err = work(cmd, r, s)
			}
			if errors.Is(err, runner.ErrState) {
				return errors.New(plainError(err))
			}
			return err
		})
	})
}

// showAgain prints the subject as a decision has left it, also after an interrupt.
func (f *subjectFlags) showAgain(cmd *cobra.Command, r *runner.Runner) (subject, error) {
	s, err := f.find(context.WithoutCancel(cmd.Context()), r)
	if err != nil {
		return s, err
	}
	return s, s.print(cmd.OutOrStdout(), f.json)
}
