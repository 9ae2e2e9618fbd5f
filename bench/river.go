package main

import (
	"context"
	"log/slog"
	"time"

	"github.com/jackc/pgx/v5/stdlib"
	"github.com/riverqueue/river"
	"github.com/riverqueue/river/riverdriver/riverpgxv5"
	"github.com/riverqueue/river/rivermigrate"
)

type riverJob struct{ I int }

func (riverJob) Kind() string { return "deliver" }

// fillRiver has the settings of River's own benchmark.
func fillRiver(ctx context.Context, s *system, database string, n int, deliver func(int)) (queue, error) {
	pool, err := openPool(ctx, s, database)
	if err != nil {
		return queue{}, err
	}
	s.db = stdlib.OpenDBFromPool(pool)
	s.onClose(s.db.Close)
	quiet, all := slog.New(slog.DiscardHandler), river.NewWorkers()
	migrator, err := rivermigrate.New(riverpgxv5.New(pool), &rivermigrate.Config{Logger: quiet})
	if err == nil {
		_, err = migrator.Migrate(ctx, rivermigrate.DirectionUp, nil)
	}
	if err != nil {
		return queue{}, err
	}
	river.AddWorker(all, river.WorkFunc(func(_ context.Context, job *river.Job[riverJob]) error { deliver(job.Args.I); return nil }))
	client, err := river.NewClient(riverpgxv5.New(pool), &river.Config{
		Logger: quiet, Workers: all, FetchCooldown: 2 * time.Millisecond, FetchPollInterval: 20 * time.Millisecond,
		Queues: map[string]river.QueueConfig{river.QueueDefault: {MaxWorkers: workers}},
	})
	for from := 0; from < n && err == nil; from += 1000 {
		jobs := make([]river.InsertManyParams, min(1000, n-from))
		for i := range jobs {
			jobs[i].Args = riverJob{from + i}
		}
		_, err = client.InsertMany(ctx, jobs)
	}
	return queue{open: `SELECT 1 FROM river_job WHERE state IN ('available', 'running') LIMIT 1`, start: func() error {
		s.onClose(func() error { return client.Stop(ctx) })
		return client.Start(ctx)
	}}, err
}
