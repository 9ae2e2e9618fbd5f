package compat

import (
	"context"
	"log/slog"
	"testing"
	"time"

	"github.com/riverqueue/river"
	"github.com/riverqueue/river/riverdriver/riverpgxv5"
	"github.com/riverqueue/river/rivermigrate"

	"github.com/semel-go/semel/internal/testdb"
)

func TestRiver(t *testing.T) {
	s, pool := newPoolShop(t)
	s.effects = append(s.effects, "river_job")
	driver := riverpgxv5.New(pool)
	migrator, err := rivermigrate.New(driver, &rivermigrate.Config{Logger: slog.Default()})
	must(t, err)
	_, err = migrator.Migrate(t.Context(), rivermigrate.DirectionUp, nil)
	must(t, err)

	shipped := make(chan int64, units)
	workers := river.NewWorkers()
	river.AddWorker(workers, river.WorkFunc(func(_ context.Context, job *river.Job[ShipOrder]) error {
		shipped <- job.Args.OrderID
		return nil
	}))
	jobs, err := river.NewClient(driver, &river.Config{
		Logger: slog.Default(), Workers: workers, Queues: map[string]river.QueueConfig{river.QueueDefault: {MaxWorkers: 4}},
	})
	must(t, err)

	orders := s.check(t, River(s.ledger, jobs))

	must(t, jobs.Start(t.Context()))
	defer func() { must(t, jobs.Stop(t.Context())) }()
	seen := map[int64]bool{}
	for range orders {
		select {
		case id := <-shipped:
			if seen[id] || testdb.Value[int](t, s.audit, `SELECT count(*) FROM orders WHERE id = $1`, id) != 1 {
				t.Fatalf("order %d was shipped twice, or does not exist", id)
			}
			seen[id] = true
		case <-time.After(time.Minute):
			t.Fatalf("%d of %d orders were shipped", len(seen), orders)
		}
	}
}
