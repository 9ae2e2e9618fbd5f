package main

import (
	"cmp"
	"errors"
	"io"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/semel-go/semel/runner"
)

type listFlags struct {
	journal     journalFlags
	filter      runner.CallFilter
	taskID      string
	status      runner.Status
	tasks, json bool
}

func listCallsCommand() *cobra.Command {
	var f listFlags
	cmd := &cobra.Command{
		Use:   "list",
		Short: "List calls or tasks, newest first",
		Example: `  semel calls list --stuck --journal payouts.db
  semel calls list --tasks --status tool_error --journal postgres://localhost/shop --json`,
		Args: func(cmd *cobra.Command, args []string) error {
			switch q := f.filter; {
			case f.tasks && (q.Stuck || q.State != "" || q.Outcome != ""):
				return errors.New("--stuck, --state and --outcome are for calls; with --tasks, use --status")
			case !f.tasks && (f.status != "" || f.taskID != ""):
				return errors.New("--status and --task-id need --tasks")
			case q.Limit < 1 || q.Limit > 1000 || q.Before < 0:
				return errors.New("--limit takes 1 to 1000, and --before what the page before gave")
			}
			return cobra.NoArgs(cmd, args)
		},
		RunE: action(func(cmd *cobra.Command, _ []string) error {
			return f.journal.use(cmd.Context(), false, func(r *runner.Runner) error {
				if f.tasks {
					q := f.filter
					tasks, err := r.Tasks(cmd.Context(), runner.TaskFilter{Owner: q.Owner, Name: q.Tool, ID: f.taskID, Status: f.status, Before: q.Before, Limit: q.Limit})
					if err != nil {
						return err
					}
					return printPage(cmd, f, "tasks", tasks, taskTable, func(t runner.TaskRecord) int64 { return t.Position })
				}
				calls, err := r.Calls(cmd.Context(), f.filter)
				if err != nil {
					return err
				}
				return printPage(cmd, f, "calls", calls, callTable, func(c runner.Call) int64 { return c.Position })
			})
		}),
	}
	f.journal.addTo(cmd)
	flags, q := cmd.Flags(), &f.filter
	flags.BoolVar(&q.Stuck, "stuck", false, "only calls that need an operator: parked ones, and writes whose outcome is unknown")
	addChoice(cmd, &q.State, "state", "only calls in this state",
		runner.Pending, runner.Sending, runner.Settling, runner.Parked, runner.Done)
	addChoice(cmd, &q.Outcome, "outcome", "only calls with this outcome",
		runner.Unsent, runner.Refused, runner.Unknown, runner.Applied, runner.Rejected, runner.Sealed)
	flags.StringVar(&q.Owner, "owner", "", "only this owner's")
	flags.StringVar(&q.Tool, "name", "", "only this tool's calls, or the tasks of this name")
	flags.BoolVar(&f.tasks, "tasks", false, "list tasks")
	flags.StringVar(&f.taskID, "task-id", "", "only tasks with this id")
	addChoice(cmd, &f.status, "status", "only tasks with this status",
		runner.Running, runner.Completed, runner.RetryExhausted, runner.BudgetExhausted, runner.ToolError, runner.PolicyError, runner.Cancelled)
	flags.IntVar(&q.Limit, "limit", 50, "rows on a page, 1000 at most")
	flags.Int64Var(&q.Before, "before", 0, "where the page starts, as the page before gave it")
	flags.BoolVar(&f.json, "json", false, "print the page as JSON")
	return cmd
}

func printPage[T any](cmd *cobra.Command, f listFlags, name string, rows []T, tabulate func([]T) table, position func(T) int64) error {
	var next *int64
	if len(rows) == f.filter.Limit {
		next = new(position(rows[len(rows)-1]))
	}
	if f.json {
		return printJSON(cmd.OutOrStdout(), map[string]any{name: append([]T{}, rows...), "next": next})
	}
	if len(rows) == 0 {
		if cmd.PrintErrf("No %s match.\n", name); f.journal.named() == "" {
			cmd.PrintErrln("This is the default journal of semel call. Give --journal for a service's database.")
		}
		return nil
	}
	_, err := io.WriteString(cmd.OutOrStdout(), tabulate(rows).String())
	if next != nil {
		cmd.PrintErrf("For older ones, add --before %d\n", *next)
	}
	return err
}

func callTable(calls []runner.Call) table {
	t := table{{"KEY", "CREATED", "TOOL", "FOR", "STATE", "OUTCOME", "ATTEMPTS", "CODE"}}
	for _, c := range calls {
		t.add(c.Key, timeText(c.Events[0].Time), c.Tool, cmp.Or(c.TaskID, c.OriginKey), string(c.State), string(c.Outcome), strconv.Itoa(c.Attempts), c.Code)
	}
	return t
}

func taskTable(tasks []runner.TaskRecord) table {
	t := table{{"KEY", "CHANGED", "OWNER", "NAME", "ID", "STATUS"}}
	for _, task := range tasks {
		t.add(task.Key, timeText(task.Events[len(task.Events)-1].Time), task.Owner, task.Name, task.ID, string(task.Status))
	}
	return t
}
