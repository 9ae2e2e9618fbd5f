package main

import (
	"context"
	"errors"
	"fmt"
	"runtime/metrics"
	"strings"

	"github.com/semel-go/semel/postgres"
	"github.com/semel-go/semel/sqlite"
)

// trial is a measurement that is no steady load.
type trial struct {
	name     string
	postgres bool
	measure  trialFunc
}

type (
	trialFunc func(context.Context, freshFunc) (report string, err error)
	// freshFunc calls use with an empty database, and then closes the system.
	freshFunc func(use func(s *system, database string) error) error
)

var trials = []trial{
	{"SQLite, a task of 10,000 steps", false, once(longTask, sqlite.Open)},
	{"PostgreSQL, a task of 10,000 steps", true, once(longTask, postgres.Open)},
	{"SQLite, outbox, draining 60,000 calls", false, race(drainer{"Semel", fillOutbox(sqlite.Open, 0)}, drainer{"Semel, 1,000 streams", fillOutbox(sqlite.Open, 1000)})},
	{"PostgreSQL, outbox, draining 60,000 calls", true, race(drainer{"Semel", fillOutbox(postgres.Open, 0)}, drainer{"Semel, 1,000 streams", fillOutbox(postgres.Open, 1000)}, drainer{"River", fillRiver})},
	{"SQLite, outbox, from commit to delivery", false, once(idleDelivery, sqlite.Open)},
	{"PostgreSQL, outbox, from commit to delivery", true, once(idleDelivery, postgres.Open)},
	{"SQLite, outbox, memory", false, backlogMemory(sqlite.Open)},
	{"PostgreSQL, outbox, memory", true, backlogMemory(postgres.Open)},
}

func once(measure func(context.Context, *system, opener, string) (string, error), open opener) trialFunc {
	return func(ctx context.Context, fresh freshFunc) (report string, err error) {
		err = fresh(func(s *system, database string) (err error) {
			report, err = measure(ctx, s, open, database)
			return err
		})
		return report, err
	}
}

func (t trial) run(ctx context.Context) error {
	return withHost(func(h *host) error {
		report, err := t.measure(ctx, func(use func(*system, string) error) error {
			database, err := h.create(ctx, t.postgres)
			if err != nil {
				return err
			}
			var s system
			return errors.Join(use(&s, database), s.close())
		})
		if err == nil {
			fmt.Printf("\n%s\n%s\n", t.name, strings.TrimSpace(report))
		}
		return err
	})
}

// liveMemory returns the bytes of the live heap and of the stacks.
func liveMemory() uint64 {
	samples := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/memory/classes/heap/stacks:bytes"}}
	metrics.Read(samples)
	return samples[0].Value.Uint64() + samples[1].Value.Uint64()
}
