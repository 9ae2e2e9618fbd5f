package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"regexp"
	"slices"
)

var million = stock{receipts: 1_000_000}

var headlines = []setting{
	{name: "SQLite, Go API, 64 callers", callers: 64, contenders: onSQLite},
	{name: "SQLite, Go API, 256 callers, 1M receipts", callers: 256, stored: million, contenders: []contender{semelGo, byHand, ceiling}},
	{name: "SQLite, Go API, 256 callers, 1M receipts, dated keys", callers: 256, stored: stock{receipts: million.receipts, dated: true}, workload: workload{dated: true}, contenders: []contender{semelGo, byHand}},
	{name: "SQLite, Go API, 1 caller", callers: 1, contenders: onSQLite},
	{name: "SQLite, HTTP, 64 connections", callers: 64, protocol: overHTTP, contenders: []contender{semelServe, middleware, byHandHTTP}},
	{name: "SQLite, HTTP, 64 connections, 1M receipts", callers: 64, stored: million, protocol: overHTTP, contenders: []contender{semelServe, byHandHTTP}},
	{name: "SQLite, MCP, 64 callers", callers: 64, protocol: overMCP, contenders: []contender{semelServe, semelMCP, byHandMCP}},
	{name: "PostgreSQL, Go API, 64 callers", callers: 64, postgres: true, contenders: onPostgres},
	{name: "PostgreSQL, Go API, 64 callers, one row", callers: 64, postgres: true, workload: workload{hot: true}, contenders: onPostgres},
	{name: "SQLite, tasks of 4 calls, 64 at once", callers: 64, contenders: tasksOnSQLite},
	{name: "PostgreSQL, tasks of 4 calls, 64 at once", callers: 64, postgres: true, contenders: tasksOnPostgres},
}

// headline is a setting with its figures.
type headline struct {
	name    string
	results []result
}

// runHeadlines prints one table, and returns the settings that ended well.
func runHeadlines(ctx context.Context, wanted, contenders *regexp.Regexp) (measured []headline, err error) {
	var t table
	for _, s := range headlines {
		if s = s.among(contenders); !wanted.MatchString(s.name) || len(s.contenders) == 0 {
			continue
		}
		log.Print(s.name)
		err = errors.Join(err, withHost(func(h *host) error {
			results, err := s.compare(ctx, h)
			if err != nil {
				return fmt.Errorf("%s: %w", s.name, err)
			}
			measured = append(measured, headline{s.name, results})
			return nil
		}))
	}
	for _, h := range measured {
		for _, r := range h.results {
			row := t.row(h.name, r.name)
			row("Operations a second", grouped(r.rate()))
			row("Range", grouped(slices.Min(r.rates))+"–"+grouped(slices.Max(r.rates)))
			row("p50, ms", rounded(quantile(r.latencies, 0.5)))
			row("p99, ms", rounded(quantile(r.latencies, 0.99)))
			row("× by hand", r.times(byHandName, h.results))
			row("× DBOS", r.times(dbosName, h.results))
			row("Start, ms", unlessZero(int(r.startup.Milliseconds())))
			row("Peak MiB", unlessZero(r.peakMiB))
			if r.refused > 0 {
				row("Refused", r.refusedShare())
			}
		}
	}
	t.print("Headline rows")
	return measured, err
}
