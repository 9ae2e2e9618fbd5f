package main

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"os"
	"regexp"
	"slices"
	"text/tabwriter"

	"github.com/semel-go/semel/postgres"
	"github.com/semel-go/semel/sqlite"
)

// starter gets a database that holds the accounts, and first stores old receipts in it.
type starter func(ctx context.Context, s *system, database string, stored int) error

// contender is one way to do the work.
type contender struct {
	name  string
	start starter
	// repeats is set if a key that is sent twice is applied twice.
	repeats bool
}

// setting is one row of the results.
type setting struct {
	name       string
	callers    int
	stored     int
	postgres   bool
	hot        bool
	protocol   protocol
	contenders []contender
}

var (
	semelGo    = contender{name: "Semel", start: startOperation(sqlite.Open, debitIn)}
	byHand     = contender{name: "by hand", start: startByHand}
	dbosGo     = contender{name: "DBOS", start: startDBOS(oneTransaction)}
	ceiling    = contender{name: "no receipts", start: startCeiling, repeats: true}
	semelCmd   = contender{name: "semel serve", start: startSemelServe}
	middleware = contender{name: "middleware", start: startServer("middleware")}
	byHandWeb  = contender{name: "by hand", start: startServer("by hand")}
	semelMCP   = contender{name: "semelmcp", start: startServer("semelmcp")}
	byHandMCP  = contender{name: "by hand", start: startServer("MCP by hand")}

	onPostgres = []contender{
		{name: "Semel, *sql.Tx", start: startOperation(postgres.Open, debitIn)},
		{name: "Semel, pgx.Tx", start: startOperation(postgres.Open, debitInPgx)},
		{name: "Semel, lanes, *sql.Tx", start: startOperation(postgres.Open, debitIn, inLanes)},
		{name: "Semel, lanes, pgx.Tx", start: startOperation(postgres.Open, debitInPgx, inLanes)},
		{name: "Semel, foreign *sql.DB", start: startOperation(openForeign, debitIn)},
		{name: "by hand", start: startByHandPgx},
		{name: "DBOS", start: startDBOSPostgres(oneTransaction)},
	}
)

var settings = []setting{
	{name: "SQLite, Go API, 64 callers", callers: 64, contenders: []contender{semelGo, byHand, dbosGo, ceiling}},
	{name: "SQLite, Go API, 256 callers, 1M receipts", callers: 256, stored: 1_000_000, contenders: []contender{semelGo, byHand, ceiling}},
	{name: "SQLite, Go API, 1 caller", callers: 1, contenders: []contender{semelGo, byHand, dbosGo, ceiling}},
	{name: "SQLite, HTTP, 64 connections", callers: 64, protocol: overHTTP, contenders: []contender{semelCmd, middleware, byHandWeb}},
	{name: "SQLite, HTTP, 64 connections, 1M receipts", callers: 64, stored: 1_000_000, protocol: overHTTP, contenders: []contender{semelCmd, byHandWeb}},
	{name: "SQLite, MCP, 64 callers", callers: 64, protocol: overMCP, contenders: []contender{semelCmd, semelMCP, byHandMCP}},
	{name: "PostgreSQL, Go API, 64 callers", callers: 64, postgres: true, contenders: onPostgres},
	{name: "PostgreSQL, Go API, 64 callers, one row", callers: 64, postgres: true, hot: true, contenders: onPostgres},
	{name: "SQLite, tasks of 4 calls, 64 at once", callers: 64, contenders: tasksOnSQLite},
	{name: "PostgreSQL, tasks of 4 calls, 64 at once", callers: 64, postgres: true, contenders: tasksOnPostgres},
}

// entrant is a contender in the course of a setting.
type entrant struct {
	contender
	system
	load
	// audit is an independent connection to its database.
	audit *sql.DB
}

func (s setting) run(ctx context.Context, wanted *regexp.Regexp) error {
	return withDatabases(s.postgres, func(create func() (string, error)) error { return s.compare(ctx, wanted, create) })
}

func (s setting) compare(ctx context.Context, wanted *regexp.Regexp, create func() (string, error)) (err error) {
	var entrants []*entrant
	for _, c := range s.contenders {
		if !wanted.MatchString(c.name) {
			continue
		}
		e := &entrant{contender: c, system: system{protocol: s.protocol}, load: load{hot: s.hot}}
		entrants = append(entrants, e)
		defer func() { err = errors.Join(err, e.close()) }()
		database, err := create()
		if err == nil {
			err = e.prepare(ctx, s, database)
		}
		if err != nil {
			return fmt.Errorf("%s: %w", c.name, err)
		}
	}
	// Round 0 warms up. Taking turns spreads any drift of the machine over everybody.
	for round := range *rounds + 1 {
		for _, e := range entrants {
			if err = e.dial(s.callers); err == nil {
				err = e.round(ctx, round > 0)
			}
			if err != nil {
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
	open := openPlain
	if s.postgres {
		open = openForeign
	}
	if e.audit, err = open(database); err != nil {
		return err
	}
	e.onClose(e.audit.Close)
	if err := createAccounts(ctx, e.audit); err != nil {
		return err
	}
	return e.start(ctx, &e.system, database, s.stored)
}

// dial connects the callers just before their first round, since a server closes a
// connection that stays silent.
func (e *entrant) dial(callers int) error {
	for len(e.doers) < callers {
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
	if e.check != nil {
		return e.check(&e.taken)
	}
	return checkBalances(ctx, e.audit, &e.taken)
}

func (s setting) report(entrants []*entrant) error {
	fmt.Printf("\n%s (effects checked)\n", s.name)
	ratio := func(e *entrant, peer string) string {
		i := slices.IndexFunc(entrants, func(other *entrant) bool { return other.name == peer })
		if i < 0 {
			return ""
		}
		return fmt.Sprintf("%.2f", quantile(e.rates, 0.5)/quantile(entrants[i].rates, 0.5))
	}
	w := tabwriter.NewWriter(os.Stdout, 0, 0, 3, ' ', 0)
	fmt.Fprintln(w, "\tops/s\trange\tp50 ms\tp99 ms\t× by hand\t× DBOS\t")
	for _, e := range entrants {
		note := ""
		if e.note != nil {
			note = e.note()
		}
		fmt.Fprintf(w, "%s\t%.0f\t%.0f-%.0f\t%.2f\t%.2f\t%s\t%s\t%s\n", e.name, quantile(e.rates, 0.5), slices.Min(e.rates), slices.Max(e.rates),
			quantile(e.latencies, 0.5), quantile(e.latencies, 0.99), ratio(e, "by hand"), ratio(e, "DBOS"), note)
	}
	return w.Flush()
}
