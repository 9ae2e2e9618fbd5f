package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log"
	"regexp"
	"time"

	"github.com/semel-go/semel/postgres"
)

// axis is one table of the survey: each of its variants of the base setting, on each of its routes.
type axis struct {
	name     string
	routes   []route
	variants []variant
	// measure fills the table from one setting. By default the contenders take turns.
	measure func(ctx context.Context, s setting, h *host, t *table, row, column string) error
}

// route is a database and an interface, with the contenders that have them.
type route struct {
	name       string
	postgres   bool
	protocol   protocol
	contenders []contender
}

// variant is how a setting differs from the base, which has 64 callers and no old receipts.
type variant struct {
	name string
	setting
}

func onBoth(routes ...route) (both []route) {
	for _, database := range []string{"SQLite", "PostgreSQL"} {
		for _, r := range routes {
			r.name, r.postgres = database+", "+r.name, database == "PostgreSQL"
			both = append(both, r)
		}
	}
	return both
}

var (
	goAPI      = route{name: "Go API", contenders: []contender{semelGo, byHand}}
	everyRoute = onBoth(goAPI,
		route{name: "HTTP", protocol: overHTTP, contenders: []contender{semelServe, middleware, byHandHTTP}},
		route{name: "MCP", protocol: overMCP, contenders: []contender{semelServe, semelMCP, byHandMCP}})

	laneRoutes = []route{
		{name: "PostgreSQL, Go API", postgres: true, contenders: []contender{semelGo, onLedger("Semel, lanes", startOperation(postgres.Open, debitIn, inLanes)), byHand}},
		{name: "PostgreSQL, HTTP", postgres: true, protocol: overHTTP, contenders: []contender{
			semelServe,
			onLedger("semel serve, lanes", startSemelServe("lane: account")),
			onLedger("semel serve, read committed", startSemelServe("isolation: read committed")),
			onLedger("semel serve, read committed, lanes", startSemelServe("isolation: read committed", "lane: account")),
			middleware,
			onLedger("middleware, lanes", startServer("middleware, lanes")),
			byHandHTTP,
		}},
	}
)

const (
	// longRounds is for settings whose cost comes in bursts, as checkpoints do.
	longRounds = 4
	// envelope is the room that MCP needs around the largest body, within a server's limit.
	envelope = 512
	// mostPruned is more receipts than pruning gets through in a second under load.
	mostPruned = 300_000
)

// survey is a function because the backlog for pruning depends on the flags.
func survey() []axis {
	orders := func(size int) workload { return workload{handler: order, body: size} }
	stored := func(n int) setting { return setting{stored: stock{receipts: n}, longer: longRounds} }
	backlog := func(dated bool) setting {
		s := setting{workload: workload{dated: dated}, longer: longRounds}
		total := time.Duration(*rounds+1) * s.length()
		s.stored = stock{receipts: int(mostPruned * total.Seconds()), expired: true, dated: dated}
		return s
	}
	return []axis{
		{name: "Callers", routes: everyRoute, variants: []variant{
			{"1 caller", setting{callers: 1}}, {"8 callers", setting{callers: 8}}, {"64 callers", setting{}}, {"1,024 callers", setting{callers: 1024}},
		}},
		{name: "Bodies", routes: everyRoute, variants: []variant{
			{"100 B", setting{workload: orders(100)}},
			{"10 KiB", setting{workload: orders(10 << 10)}},
			{"1 MiB, 8 callers", setting{workload: orders(1<<20 - envelope), callers: 8}},
		}},
		{name: "Outcomes", routes: everyRoute, variants: []variant{
			{"replays", setting{workload: workload{kind: replays}}},
			{"rejections", setting{workload: workload{kind: rejections}}},
			{"seals", setting{workload: workload{kind: seals}}},
		}},
		{name: "Work", routes: everyRoute, variants: []variant{
			{"five statements", setting{workload: workload{handler: fiveStatements}}},
			{"with 8 readers", setting{workload: workload{readers: 8}}},
		}},
		{name: "Lanes", routes: laneRoutes, variants: []variant{
			{"1,000 rows", setting{}}, {"one row", setting{workload: workload{hot: true}}}, {"transfers", setting{workload: workload{handler: transfer}}},
			{"1% rejected", setting{workload: workload{kind: fewRejections}}}, {"one row, 1% rejected", setting{workload: workload{hot: true, kind: fewRejections}}},
		}},
		{name: "Distance", routes: laneRoutes[:1], variants: []variant{
			{"1 caller", setting{far: true, callers: 1}}, {"64 callers", setting{far: true}}, {"one row", setting{far: true, workload: workload{hot: true}}},
		}},
		{name: "Processes", routes: onBoth(route{name: "a process for each call", contenders: []contender{semelCall, plainPost, curl}}), variants: []variant{
			{"1 caller", setting{callers: 1}}, {"8 callers", setting{callers: 8}},
		}},
		{name: "Pruning", routes: onBoth(route{name: "Go API", contenders: []contender{semelGo, onLedger("Semel, pruning", startOperation(openSemel, debitIn, pruning))}}), variants: []variant{
			{"undated keys, expired", backlog(false)}, {"dated keys, deleted", backlog(true)},
		}},
		{name: "Overload", measure: measureOverload, routes: onBoth(route{name: "HTTP", protocol: overHTTP, contenders: []contender{semelServe}}), variants: []variant{
			{"debits", setting{}}, {"a slow handler", setting{workload: workload{handler: slowDebit}}},
		}},
		{name: "Receipts", routes: onBoth(goAPI, route{name: "HTTP", protocol: overHTTP, contenders: []contender{semelServe, byHandHTTP}}), variants: []variant{
			{"10k", stored(10_000)}, {"1M", stored(1_000_000)}, {"10M", stored(10_000_000)},
		}},
	}
}

// runSurvey goes on after a setting has failed, whose cells stay empty.
func runSurvey(ctx context.Context, wanted, contenders *regexp.Regexp) (err error) {
	fmt.Println("\nA cell has operations a second (× by hand), p50/p99, and a server's peak memory.")
	for _, a := range survey() {
		err = errors.Join(err, withHost(func(h *host) error { return a.run(ctx, h, wanted, contenders) }))
	}
	return err
}

func (a axis) run(ctx context.Context, h *host, wanted, contenders *regexp.Regexp) (err error) {
	var t table
	measure := a.measure
	if measure == nil {
		measure = measureTurns
	}
	for _, r := range a.routes {
		for _, v := range a.variants {
			s := v.setting
			s.name, s.callers = a.name+", "+r.name+", "+v.name, cmp.Or(s.callers, 64)
			s.postgres, s.protocol, s.contenders = r.postgres, r.protocol, r.contenders
			if s = s.among(contenders); !wanted.MatchString(s.name) || len(s.contenders) == 0 {
				continue
			}
			log.Print(s.name)
			if failure := measure(ctx, s, h, &t, r.name, v.name); failure != nil {
				err = errors.Join(err, fmt.Errorf("%s: %w", s.name, failure))
			}
		}
	}
	t.print(a.name)
	return err
}

func measureTurns(ctx context.Context, s setting, h *host, t *table, row, column string) error {
	results, err := s.compare(ctx, h)
	if err != nil {
		return err
	}
	for _, r := range results {
		t.row(row, r.name)(column, r.cell(results))
	}
	return nil
}
