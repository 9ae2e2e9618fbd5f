package main

import (
	"cmp"
	"errors"
	"io"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/semel-go/semel/internal/inspect"
)

// age is a flag that says how old a receipt must be to be pruned.
type age time.Duration

var minutesOrMonths = regexp.MustCompile(`^[\d.]+m$`)

func (a *age) Set(text string) error {
	text = strings.ToLower(strings.TrimSpace(text))
	if minutesOrMonths.MatchString(text) {
		return errors.New("m could mean minutes or months; write days, hours or seconds, such as 30d, 12h or 600s")
	}
	parsed, ok := inspect.ParseAge(text)
	if !ok || parsed == 0 {
		return errors.New("it takes an age above zero, such as 30d, 12h or 600s")
	}
	*a = age(parsed)
	return nil
}

func (a *age) String() string {
	if *a == 0 { // Or --help would call that the default.
		return ""
	}
	return time.Duration(*a).String()
}

func (*age) Type() string { return "duration" }

type pruneFlags struct {
	ledgerFlags
	pruning inspect.Pruning
}

// pruneReport is what semel receipts prune --json prints.
type pruneReport struct {
	DryRun bool      `json:"dry_run"`
	Before time.Time `json:"before"`
	inspect.Pruned
}

func pruneReceiptsCommand() *cobra.Command {
	var f pruneFlags
	cmd := &cobra.Command{
		Use:   "prune --retention AGE --db PATH-OR-URL",
		Short: "Apply a retention now",
		Long: `Apply a retention now, in small batches: older receipts lose their results, and those of dated keys are deleted.
That never makes a second effect possible. An application does the same by itself, unless it has set ManualPrune.

--delete-undated is different: a request whose receipt it has deleted runs again if it is sent again.`,
		Example: `  semel receipts prune --retention 30d --db shop.db --dry-run
  semel receipts prune --retention 30d --delete-undated 730d --db shop.db`,
		Args: func(cmd *cobra.Command, args []string) error {
			switch {
			case f.retention == 0: // The database does not hold it, and a guess could destroy results.
				return errors.New("prune needs --retention: the longest that any application on this database is set to, " +
					"which is 30d if none sets one. Try it with --dry-run first")
			case f.pruning.Undated != 0 && f.pruning.Undated < f.retention:
				return errors.New("--delete-undated must be at least --retention")
			}
			return cmp.Or(f.require(cmd), cobra.NoArgs(cmd, args))
		},
		RunE: f.with(f.prune),
	}
	f.addTo(cmd)
	cmd.Flags().Var((*age)(&f.retention), "retention", "how long a receipt keeps its result, as an `AGE` such as 30d (required)")
	cmd.Flags().Var((*age)(&f.pruning.Undated), "delete-undated", "also delete receipts of undated keys past this `AGE`, which lets their requests run again")
	cmd.Flags().BoolVar(&f.pruning.DryRun, "dry-run", false, "count, and change nothing")
	return cmd
}

func (f *pruneFlags) prune(cmd *cobra.Command, ledger *inspect.Ledger) (err error) {
	p := startProgress(cmd.ErrOrStderr())
	f.pruning.Progress = func(sofar inspect.Pruned) {
		p.report("So far %d expired, %d deleted, %d undated", sofar.Expired, sofar.Deleted, sofar.Undated)
	}
	report := pruneReport{DryRun: f.pruning.DryRun, Before: time.Now().Add(-f.retention).UTC().Truncate(time.Second)}
	if report.Pruned, err = ledger.Prune(cmd.Context(), f.pruning); err != nil {
		cmd.PrintErr("Pruning stopped early, after this much:\n", report.text())
		return err
	}
	if f.json {
		return printJSON(cmd.OutOrStdout(), report)
	}
	_, err = io.WriteString(cmd.OutOrStdout(), report.text())
	return err
}

func (r pruneReport) text() string {
	var t table
	t.add("Expired", strconv.FormatInt(r.Expired, 10), "receipts from before "+timeText(r.Before)+" keep only their outcome")
	t.add("Deleted", strconv.FormatInt(r.Deleted, 10), "receipts of dated keys are forgotten, and never run again")
	if r.Undated > 0 {
		t.add("Undated", strconv.FormatInt(r.Undated, 10), "receipts are gone, and their requests can run again")
	}
	if r.DryRun {
		return "Dry run: nothing was changed. After a real one:\n" + t.String()
	}
	return t.String()
}
