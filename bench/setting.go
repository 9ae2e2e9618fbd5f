package main

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"text/tabwriter"
)

// contender is one way to do the work.
type contender struct {
	name string
	// start gets a database that holds the accounts, and first stores old receipts in it.
	start func(ctx context.Context, s *system, database string, stored int) error
	// repeats is set if a key that is sent twice is applied twice.
	repeats bool
}

// setting is one row of the results. Its first contender is compared with the others.
type setting struct {
	name       string
	callers    int
	stored     int
	contenders []contender
}

var (
	semelGo   = contender{name: "Semel", start: startSemel}
	byHand    = contender{name: "by hand", start: startByHand}
	dbosGo    = contender{name: "DBOS", start: startDBOS}
	ceiling   = contender{name: "no receipts", start: startCeiling, repeats: true}
	semelCmd  = contender{name: "semel serve", start: startSemelServe}
	byHandWeb = contender{name: "by hand", start: startServer("by hand")}
)

var settings = []setting{
	{"SQLite, Go API, 64 callers", 64, 0, []contender{semelGo, byHand, dbosGo, ceiling}},
	{"SQLite, Go API, 256 callers, 1M receipts", 256, 1_000_000, []contender{semelGo, byHand, ceiling}},
	{"SQLite, Go API, 1 caller", 1, 0, []contender{semelGo, byHand, dbosGo, ceiling}},
	{"SQLite, HTTP, 64 connections", 64, 0, []contender{semelCmd, byHandWeb}},
	{"SQLite, HTTP, 64 connections, 1M receipts", 64, 1_000_000, []contender{semelCmd, byHandWeb}},
}

// entrant is a contender in the course of a setting.
type entrant struct {
	contender
	system
	load
	// audit is an independent connection to its database.
	audit *sql.DB
}

func (s setting) run(ctx context.Context, wanted *regexp.Regexp) (err error) {
	dir, err := os.MkdirTemp(*folder, "semel-bench")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	var entrants []*entrant
	for i, c := range s.contenders {
		if !wanted.MatchString(c.name) {
			continue
		}
		e := &entrant{contender: c}
		entrants = append(entrants, e)
		defer func() { err = errors.Join(err, e.close()) }()
		if err := e.prepare(ctx, s, filepath.Join(dir, fmt.Sprint(i, ".db"))); err != nil {
			return fmt.Errorf("%s: %w", c.name, err)
		}
	}
	// Round 0 warms up. Taking turns spreads any drift of the machine over everybody.
	for round := range *rounds + 1 {
		for _, e := range entrants {
			if err := e.round(ctx, round > 0); err != nil {
				return fmt.Errorf("%s: %w", e.name, err)
			}
		}
	}
	for _, e := range entrants {
		if err := e.verify(ctx); err != nil {
			return fmt.Errorf("%s: %w", e.name, err)
		}
	}
	return s.report(entrants)
}

func (e *entrant) prepare(ctx context.Context, s setting, database string) (err error) {
	if e.audit, err = openPlain(database); err != nil {
		return err
	}
	e.onClose(e.audit.Close)
	if err := createAccounts(ctx, e.audit); err != nil {
		return err
	}
	if err := e.start(ctx, &e.system, database, s.stored); err != nil {
		return err
	}
	for range s.callers {
		do, err := e.connect()
		if err != nil {
			return err
		}
		e.doers = append(e.doers, do)
	}
	return nil
}

// verify sends one key twice, and then checks every balance.
func (e *entrant) verify(ctx context.Context) error {
	for i := range 2 {
		if err := e.doers[0](ctx, "sent-twice", debit{Account: 0, Amount: 7}); err != nil {
			return err
		}
		if i == 0 || e.repeats {
			e.taken[0] += 7
		}
	}
	return checkBalances(ctx, e.audit, &e.taken)
}

func (s setting) report(entrants []*entrant) error {
	fmt.Printf("\n%s (balances checked)\n", s.name)
	w := tabwriter.NewWriter(os.Stdout, 0, 0, 3, ' ', 0)
	fmt.Fprintln(w, "\tops/s\trange\tp50 ms\tp99 ms\tratio\t")
	for _, e := range entrants {
		note := ""
		if e.note != nil {
			note = e.note()
		}
		fmt.Fprintf(w, "%s\t%.0f\t%.0f-%.0f\t%.2f\t%.2f\t%.2f\t%s\n", e.name, quantile(e.rates, 0.5), slices.Min(e.rates), slices.Max(e.rates),
			quantile(e.latencies, 0.5), quantile(e.latencies, 0.99), quantile(entrants[0].rates, 0.5)/quantile(e.rates, 0.5), note)
	}
	return w.Flush()
}
