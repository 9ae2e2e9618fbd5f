package main

import (
	"context"
	"fmt"
	"log/slog"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/dbos-inc/dbos-transact-golang/dbos"

	"github.com/semel-go/semel/postgres"
	"github.com/semel-go/semel/runner"
	"github.com/semel-go/semel/sqlite"
)

const stepsPerTask = 4

var (
	tasksOnSQLite   = []contender{{name: "Semel", start: startTasks(sqlite.Open)}, {name: "DBOS", start: startDBOS(fourSteps)}}
	tasksOnPostgres = []contender{{name: "Semel", start: startTasks(postgres.Open)}, {name: "DBOS", start: startDBOSPostgres(fourSteps)}}
)

// countSteps returns a step that does nothing but count, and has the system check the counts.
func countSteps(s *system) func(debit) balance {
	var seen [accounts]atomic.Int64
	s.check = func(taken *[accounts]int64) error {
		for id, amount := range taken {
			if got := seen[id].Load(); got != stepsPerTask*amount {
				return fmt.Errorf("the steps of account %d add up to %d and should to %d", id, got, stepsPerTask*amount)
			}
		}
		return nil
	}
	return func(d debit) balance { return balance{seen[d.Account].Add(d.Amount)} }
}

func openRunner(ctx context.Context, s *system, open opener, database string, config runner.Config) (*runner.Runner, error) {
	db, err := open(database)
	if err != nil {
		return nil, err
	}
	s.onClose(db.Close)
	s.db, config.Logger = db, slog.New(slog.DiscardHandler)
	return runner.Open(ctx, db, config)
}

// work runs a worker until the system is closed.
func work(ctx context.Context, s *system, r *runner.Runner) {
	ctx, cancel := context.WithCancel(ctx)
	ended := make(chan struct{})
	go func() { r.Work(ctx); close(ended) }()
	s.onClose(func() error { cancel(); <-ended; return nil })
}

func startTasks(open opener) starter {
	return func(ctx context.Context, s *system, database string) error {
		r, err := openRunner(ctx, s, open, database, runner.Config{})
		if err != nil {
			return err
		}
		step := countSteps(s)
		tool := runner.Register(r, runner.Tool[debit, balance]{Name: "step", Func: func(_ context.Context, _ runner.Attempt, d debit) (balance, error) { return step(d), nil }})
		task := runner.Define(r, "task", runner.Budget{}, func(ctx context.Context, run *runner.Run, d debit) (b balance, err error) {
			for i := 0; i < stepsPerTask && err == nil; i++ {
				b, err = tool.Call(ctx, run, strconv.Itoa(i), d)
			}
			return b, err
		})
		s.share(doer{write: func(ctx context.Context, key string, d debit) error {
			_, err := task.Run(ctx, caller, key, d)
			return err
		}})
		work(ctx, s, r)
		return nil
	}
}

func fourSteps(s *system, _ *dbos.DataSource) dbos.Workflow[debit, balance] {
	step := countSteps(s)
	return func(ctx dbos.Context, d debit) (b balance, err error) {
		for i := 0; i < stepsPerTask && err == nil; i++ {
			b, err = dbos.RunAsStep(ctx, func(context.Context) (balance, error) { return step(d), nil })
		}
		return b, err
	}
}

// longTask times the first and the last thousand calls of one task.
func longTask(ctx context.Context, s *system, open opener, database string) (string, error) {
	const steps, window = 10_000, 1000
	r, err := openRunner(ctx, s, open, database, runner.Config{})
	if err != nil {
		return "", err
	}
	tool := runner.Register(r, runner.Tool[int, int]{Name: "step", Func: func(_ context.Context, _ runner.Attempt, n int) (int, error) { return n + 1, nil }})
	var costs []float64
	n, err := runner.Define(r, "long", runner.Budget{}, func(ctx context.Context, run *runner.Run, n int) (_ int, err error) {
		for i := 0; i < steps && err == nil; i++ {
			start := time.Now()
			n, err = tool.Call(ctx, run, strconv.Itoa(i), n)
			costs = append(costs, time.Since(start).Seconds()*1000)
		}
		return n, err
	}).Run(ctx, caller, "1", 0)
	if err != nil || n != steps {
		return "", fmt.Errorf("the task counted to %d: %w", n, err)
	}
	return fmt.Sprintf("a call takes %.2f ms among the first %d, and %.2f ms among the last", quantile(costs[:window], 0.5), window, quantile(costs[steps-window:], 0.5)), nil
}
