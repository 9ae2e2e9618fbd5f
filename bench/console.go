package main

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/semel-go/semel/console"
	"github.com/semel-go/semel/internal/testdb/pgserver"
	"github.com/semel-go/semel/postgres"
	"github.com/semel-go/semel/sqlite"
)

var consoleSettings = []setting{
	{name: "Console, SQLite, 1M receipts, 100,000 calls", callers: 64},
	{name: "Console, PostgreSQL, 1M receipts, 100,000 calls", callers: 64, postgres: true},
}

func runConsole(ctx context.Context, wanted *regexp.Regexp) error {
	for _, s := range consoleSettings {
		if wanted.MatchString(s.name) {
			if err := s.measureConsole(ctx); err != nil {
				return fmt.Errorf("%s: %w", s.name, err)
			}
		}
	}
	return nil
}

// measureConsole uses one database throughout, since two would differ by more than the console costs.
func (s setting) measureConsole(ctx context.Context) (err error) {
	dir, err := os.MkdirTemp(*folder, "semel-bench")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	open, database := opener(sqlite.Open), filepath.Join(dir, "console.db")
	if s.postgres {
		server, err := pgserver.Start(*folder)
		if err != nil {
			return err
		}
		defer server.Remove()
		open, database = postgres.Open, server.URL()
	}
	e := &entrant{contender: contender{start: startOperation(open, debitIn)}}
	defer func() { err = errors.Join(err, e.close()) }()
	if err := e.prepare(ctx, s, database); err != nil {
		return err
	}
	db, err := open(database) // A handle of its own, as the command has.
	if err != nil {
		return err
	}
	e.onClose(db.Close)
	stopped, err := storeHistory(ctx, e.audit, s.postgres)
	if err != nil {
		return err
	}
	v := viewer{pages: consolePages(stopped.Key, stopped.Calls[0].Key)}
	if v.console, err = console.New(ctx, db, console.Config{Operator: func(*http.Request) string { return "bench" }}); err != nil {
		return err
	}
	fmt.Printf("\n%s\n", s.name)
	if err := printSizes(ctx, e.audit, s.postgres); err != nil {
		return err
	}
	if err := timeEach("page", v.pages, v.view); err != nil {
		return err
	}
	if err := timeCommands(ctx, database, stopped.Key, stopped.Calls[0].Key); err != nil {
		return err
	}
	if err := e.dial(s.callers); err != nil {
		return err
	}
	return v.timeLoad(ctx, e)
}

// consolePages has each page, and each search in its worst case: without a match.
func consolePages(task, call string) []string {
	return []string{
		"", "?period=1h", "?period=30d", "search?q=nothing", "search?q=" + call, "search?q=tenant-7",
		"receipts", "receipts?caller=tenant-7", "receipts?caller=nobody", "receipts?outcome=sealed&until=12h", "receipts?key=sent-twice",
		"receipt?caller=local&purpose=debit&key=nothing", "queue", "queue?outcome=unknown", "calls", "calls?owner=nobody",
		"calls?name=nothing", "calls?state=parked", "tasks", "tasks?id=nothing", "call?key=" + call, "task?key=" + task, "act?do=settle&key=" + call,
	}
}

// viewer is an operator at the console.
type viewer struct {
	console http.Handler
	pages   []string
	next    int
}

// view returns how many milliseconds a page took.
func (v *viewer) view(page string) (float64, error) {
	response, start := httptest.NewRecorder(), time.Now()
	v.console.ServeHTTP(response, httptest.NewRequest(http.MethodGet, "http://localhost/"+page, nil))
	if response.Code != http.StatusOK {
		return 0, fmt.Errorf("/%s answered %d", page, response.Code)
	}
	return time.Since(start).Seconds() * 1000, nil
}

// timeEach prints a table of what run, which returns milliseconds, says of each name.
func timeEach(heading string, names []string, run func(name string) (float64, error)) error {
	w := tabwriter.NewWriter(os.Stdout, 0, 0, 3, ' ', 0)
	fmt.Fprintln(w, heading+"\tfirst ms\tmedian ms\tslowest ms\t")
	for _, name := range names {
		times := make([]float64, *rounds+1)
		for i := range times {
			var err error
			if times[i], err = run(name); err != nil {
				return err
			}
		}
		first := times[0]
		fmt.Fprintf(w, "%.50s\t%.1f\t%.1f\t%.1f\t\n", cmp.Or(name, "(overview)"), first, quantile(times, 0.5), slices.Max(times))
	}
	return w.Flush()
}

// partialSearch is the one command of timeCommands that ends with a code, 5.
const partialSearch = "receipts list --caller nobody"

// timeCommands times each list and show command as a process, from its start to its end.
func timeCommands(ctx context.Context, database, task, call string) error {
	binary, err := built(ctx, semelCommand)
	if err != nil {
		return err
	}
	listed, err := exec.CommandContext(ctx, binary, "receipts", "list", "--until", "12h", "--limit", "1", "--db", database).Output()
	rows := strings.Split(string(listed), "\n")
	if err != nil || len(rows) < 3 {
		return errors.Join(errors.New("no receipt was listed"), err)
	}
	return timeEach("command", []string{
		"receipts list", "receipts list --limit 1000 --json", "receipts list --caller tenant-7", "receipts list --outcome rejected --until 12h",
		"receipts list --key nothing", partialSearch, partialSearch + " --search-all",
		"receipts show " + strings.Fields(rows[1])[0], "receipts show nothing --caller local --purpose debit",
		"calls list", "calls list --limit 1000 --json", "calls list --stuck", "calls list --owner nobody", "calls list --state sending",
		"calls list --tasks", "calls list --tasks --task-id nothing", "calls show " + call, "calls show " + task,
	}, func(line string) (float64, error) {
		args, code := strings.Fields(line), 0
		if line == partialSearch {
			code = 5
		}
		args = append(args, map[string]string{"receipts": "--db", "calls": "--journal"}[args[0]], database)
		cmd, start := exec.CommandContext(ctx, binary, args...), time.Now()
		if out, err := cmd.CombinedOutput(); cmd.ProcessState.ExitCode() != code {
			return 0, errors.Join(fmt.Errorf("semel %s did not end with %d: %s", line, code, out), err)
		}
		return time.Since(start).Seconds() * 1000, nil
	})
}

// printSizes prints what a row of each table takes on disk, with its indexes.
func printSizes(ctx context.Context, db *sql.DB, postgres bool) error {
	size := `(SELECT sum(pgsize) FROM dbstat WHERE name IN (SELECT name FROM sqlite_schema WHERE tbl_name = '%[1]s'))`
	if postgres {
		size = `pg_total_relation_size('%[1]s')`
	}
	for _, table := range []string{"semel_receipts", "semel_calls", "semel_tasks"} {
		var bytes int64
		if err := db.QueryRowContext(ctx, fmt.Sprintf(`SELECT `+size+` / count(*) FROM %[1]s`, table)).Scan(&bytes); err != nil {
			return err
		}
		fmt.Printf("%s: %d bytes a row\n", table, bytes)
	}
	return nil
}

// timeLoad alternates rounds with the console closed and rounds in which a page is loaded every
// second, which is ten times the pace of the overview's own refresh.
func (v *viewer) timeLoad(ctx context.Context, e *entrant) error {
	if err := e.round(ctx, false); err != nil {
		return err
	}
	rates := map[bool][]float64{}
	var views []float64
	for round := range 2 * *rounds {
		// Closed, open, open, closed, and so on, so that drift favours neither.
		open, browsed := round%4 == 1 || round%4 == 2, make(chan error, 1)
		go func() {
			var err error
			for start, n := time.Now(), time.Duration(0); open && err == nil && n*time.Second < *duration; n++ {
				time.Sleep(time.Until(start.Add(n * time.Second)))
				var took float64
				took, err = v.view(v.pages[v.next%len(v.pages)])
				views, v.next = append(views, took), v.next+1
			}
			browsed <- err
		}()
		if err := errors.Join(e.round(ctx, true), <-browsed); err != nil {
			return err
		}
		rates[open] = append(rates[open], e.rates[round])
	}
	if err := e.verify(ctx); err != nil {
		return err
	}
	closed, open := quantile(rates[false], 0.5), quantile(rates[true], 0.5)
	fmt.Printf("%d callers, console closed: %.0f ops/s (%.0f-%.0f)\n", len(e.doers), closed, slices.Min(rates[false]), slices.Max(rates[false]))
	fmt.Printf("a page every second: %.0f ops/s (%.0f-%.0f), a cost of %.1f%%; the slowest page took %.0f ms (balances checked)\n",
		open, slices.Min(rates[true]), slices.Max(rates[true]), 100*(1-open/closed), slices.Max(views))
	return nil
}
