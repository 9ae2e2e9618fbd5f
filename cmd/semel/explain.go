package main

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io"
	"net/url"
	"os"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/spf13/cobra"
	_ "modernc.org/sqlite" // The independent connection, which has nothing of Semel in it.

	"github.com/semel-go/semel/internal/check"
	"github.com/semel-go/semel/internal/scenario"
	"github.com/semel-go/semel/sqlite"
)

// explanation is the evidence of semel explain.
type explanation struct {
	Verdict   check.Verdict `json:"verdict"`
	Go        string        `json:"go"`
	Database  string        `json:"database"`
	Scenarios []played      `json:"scenarios"`
	NotShown  []string      `json:"not_shown"`
}

type played struct {
	Name    string        `json:"name"`
	Summary string        `json:"summary"`
	Verdict check.Verdict `json:"verdict"`
	Steps   []playedStep  `json:"steps"`
	Checks  []playedCheck `json:"checks"`
	// Error is why the scenario did not reach its end.
	Error string `json:"error,omitempty"`
}

type playedStep struct {
	Caller   string `json:"caller"`
	Service  string `json:"service"`
	Data     string `json:"data"`
	Receipts string `json:"receipts"`
}

type playedCheck struct {
	Name    string        `json:"name"`
	Verdict check.Verdict `json:"verdict"`
	Got     string        `json:"got"`
	Want    string        `json:"want"`
}

var notExplained = []string{
	"PostgreSQL, several nodes, or your own handlers and schema.",
	"Power loss, or a disk that does not honour a sync.",
	"Load, or orders of events other than the ones played.",
}

func explainCommand() *cobra.Command {
	var asJSON bool
	var chosen []scenario.Scenario
	cmd := &cobra.Command{
		Use:   "explain [SCENARIO]",
		Short: "Play the reference scenarios on a real database, and show each step",
		Long:  "Play one reference scenario, or all, on SQLite in a temporary folder, and show each step.\n\n" + scenarioList(),
		Example: `  semel explain lost-reply
  semel explain --json`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) > 1 {
				return errors.New("explain takes one scenario, or none for all")
			}
			for _, s := range scenario.All() {
				if len(args) == 0 || s.Name == args[0] {
					chosen = append(chosen, s)
				}
			}
			if len(chosen) == 0 {
				return fmt.Errorf("unknown scenario %q\n\n%s", args[0], scenarioList())
			}
			return nil
		},
		RunE: action(func(cmd *cobra.Command, _ []string) error {
			e, err := explain(cmd.Context(), chosen)
			if err != nil {
				return err
			}
			return e.print(cmd.OutOrStdout(), asJSON)
		}),
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print the evidence as JSON")
	return cmd
}

func scenarioList() string {
	lines := []string{"Scenarios:"}
	for _, s := range scenario.All() {
		lines = append(lines, fmt.Sprintf("  %-19s %s", s.Name, s.Summary))
	}
	return strings.Join(lines, "\n")
}

func explain(ctx context.Context, scenarios []scenario.Scenario) (*explanation, error) {
	e := &explanation{Go: runtime.Version(), NotShown: notExplained}
	for _, s := range scenarios {
		if err := cmp.Or(e.play(ctx, s), ctx.Err()); err != nil {
			return nil, fmt.Errorf("%s: %w", s.Name, err)
		}
	}
	return e, nil
}

// play gives a scenario a new database and an empty folder, and removes both.
func (e *explanation) play(ctx context.Context, s scenario.Scenario) (err error) {
	folder, err := os.MkdirTemp("", "semel-explain")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(folder)) }()
	path, stage := filepath.Join(folder, "scenario.db"), scenario.Stage{Dir: filepath.Join(folder, "files")}
	if err := os.Mkdir(stage.Dir, 0o700); err != nil {
		return err
	}
	if stage.DB, err = sqlite.Open(path); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, stage.DB.Close()) }()
	if stage.Audit, err = sql.Open("sqlite", "file:"+url.PathEscape(path)+"?_pragma=busy_timeout(10000)&_pragma=foreign_keys(1)"); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, stage.Audit.Close()) }()
	if err := stage.Audit.QueryRowContext(ctx, "SELECT 'SQLite ' || sqlite_version()").Scan(&e.Database); err != nil {
		return err
	}
	e.add(s, s.Run(ctx, stage))
	return nil
}

func (e *explanation) add(s scenario.Scenario, report scenario.Report) {
	p := played{Name: s.Name, Summary: s.Summary, Verdict: check.Pass, Steps: []playedStep{}, Checks: []playedCheck{}}
	if report.Err != nil {
		p.Verdict, p.Error = check.Inconclusive, report.Err.Error()
	} else if len(report.Checks) == 0 {
		p.Verdict, p.Error = check.Inconclusive, "it checked nothing"
	}
	for _, step := range report.Steps {
		p.Steps = append(p.Steps, playedStep(step))
	}
	for _, c := range report.Checks {
		verdict := check.Fail
		if c.Passed {
			verdict = check.Pass
		}
		p.Checks, p.Verdict = append(p.Checks, playedCheck{c.Name, verdict, c.Got, c.Want}), p.Verdict.And(verdict)
	}
	e.Scenarios, e.Verdict = append(e.Scenarios, p), p.Verdict.And(cmp.Or(e.Verdict, check.Pass))
}

// print ends with the exit code of the verdict.
func (e *explanation) print(out io.Writer, asJSON bool) (err error) {
	if asJSON {
		err = printJSON(out, e)
	} else {
		_, err = io.WriteString(out, e.text(terminalWidth()))
	}
	return cmp.Or(err, verdictExits[e.Verdict])
}
