package main

import (
	"context"
	"database/sql"
	"fmt"
	"runtime"
	"slices"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/semel-go/semel"
	"github.com/semel-go/semel/runner"
)

const (
	backlog = 60_000
	// workers is each contender's number of deliveries at once.
	workers = 2000
)

// queue is a backlog that is stored, and whose delivery has not begun.
type queue struct {
	start func() error
	// open returns a row while a delivery is not recorded.
	open string
}

// filler stores n calls, each of which is to be passed to deliver.
type filler func(ctx context.Context, s *system, database string, n int, deliver func(i int)) (queue, error)

func fillOutbox(open opener, streams int) filler {
	return func(ctx context.Context, s *system, database string, n int, deliver func(int)) (queue, error) {
		r, err := openRunner(ctx, s, open, database, runner.Config{Concurrency: workers})
		if err != nil {
			return queue{}, err
		}
		next := make([]atomic.Int64, streams)
		tool := runner.Register(r, runner.Tool[int, struct{}]{Name: "deliver", Kind: runner.Keyed, Func: func(_ context.Context, _ runner.Attempt, i int) (struct{}, error) {
			if streams == 0 || next[i%streams].Add(1) == int64(i/streams)+1 { // One out of order fails the count.
				deliver(i)
			}
			return struct{}{}, nil
		}})
		for from := 0; from < n && err == nil; from += 1000 {
			messages := make([]runner.Message[int], min(1000, n-from))
			for i := range messages {
				if messages[i].Params = from + i; streams > 0 {
					messages[i].Stream = strconv.Itoa((from + i) % streams)
				}
			}
			var tx *sql.Tx
			if tx, err = s.db.BeginTx(ctx, nil); err == nil {
				if _, err = tool.Enqueue(ctx, tx, messages...); err == nil {
					err = tx.Commit()
				}
			}
		}
		return queue{func() error { work(ctx, s, r); return nil }, `SELECT 1 FROM semel_calls WHERE tool = 'deliver' AND due IS NOT NULL LIMIT 1`}, err
	}
}

// drain returns the deliveries a second, from the start until the last is recorded. meanwhile is
// called every few milliseconds.
func drain(ctx context.Context, s *system, database string, fill filler, n int, meanwhile func()) (rate float64, err error) {
	seen := make([]atomic.Bool, n)
	var first, repeated atomic.Int64
	q, err := fill(ctx, s, database, n, func(i int) {
		if seen[i].Swap(true) {
			repeated.Add(1)
		} else {
			first.Add(1)
		}
	})
	if err == nil {
		_, err = s.db.ExecContext(ctx, "ANALYZE")
	}
	if err != nil {
		return 0, err
	}
	runtime.GC()
	start := time.Now()
	for err = q.start(); err == nil; time.Sleep(5 * time.Millisecond) {
		if meanwhile(); repeated.Load() > 0 || time.Since(start) > 10*time.Minute {
			return 0, fmt.Errorf("%d of %d were delivered, and %d again", first.Load(), n, repeated.Load())
		}
		var open bool
		if first.Load() < int64(n) {
			continue
		} else if err = s.db.QueryRowContext(ctx, "SELECT EXISTS ("+q.open+")").Scan(&open); err == nil && !open {
			return float64(n) / time.Since(start).Seconds(), nil
		}
	}
	return 0, err
}

// drainer is one contender in a race to drain the backlog.
type drainer struct {
	name string
	fill filler
}

func race(drainers ...drainer) trialFunc {
	return func(ctx context.Context, fresh freshFunc) (report string, err error) {
		rates := make([][]float64, len(drainers))
		for range *rounds {
			for i, d := range drainers {
				if err := fresh(func(s *system, database string) error {
					rate, err := drain(ctx, s, database, d.fill, backlog, func() {})
					rates[i] = append(rates[i], rate)
					return err
				}); err != nil {
					return "", fmt.Errorf("%s: %w", d.name, err)
				}
			}
		}
		for i, d := range drainers {
			report += fmt.Sprintf("%-24s %6.0f a second (%.0f-%.0f)\n", d.name, quantile(rates[i], 0.5), slices.Min(rates[i]), slices.Max(rates[i]))
		}
		return report, nil
	}
}

// backlogMemory compares the peak of live memory while a small and a large backlog drain.
func backlogMemory(open opener) trialFunc {
	return func(ctx context.Context, fresh freshFunc) (report string, err error) {
		for _, n := range []int{backlog, 1_000_000} {
			if err := fresh(func(s *system, database string) error {
				var peak uint64
				rate, err := drain(ctx, s, database, fillOutbox(open, 0), n, func() { peak = max(peak, liveMemory()) })
				report += fmt.Sprintf("%7d calls: %6.0f a second, with %d MiB live at most\n", n, rate, peak>>20)
				return err
			}); err != nil {
				return "", err
			}
		}
		return report, nil
	}
}

// idleDelivery times the way from an operation's commit to its call's delivery.
func idleDelivery(ctx context.Context, s *system, open opener, database string) (string, error) {
	r, err := openRunner(ctx, s, open, database, runner.Config{})
	if err != nil {
		return "", err
	}
	ledger, err := semel.Open(ctx, s.db, semel.Config{ManualPrune: true})
	if err != nil {
		return "", err
	}
	arrived := make(chan time.Time, 1)
	tool := runner.Register(r, runner.Tool[int, bool]{Name: "deliver", Func: func(context.Context, runner.Attempt, int) (bool, error) {
		arrived <- time.Now()
		return true, nil
	}})
	var handled time.Time // The commit itself counts too.
	op := semel.Define(ledger, purpose, func(ctx context.Context, tx *sql.Tx, i int) (keys []string, err error) {
		keys, err = tool.Enqueue(ctx, tx, runner.Message[int]{Params: i})
		handled = time.Now()
		return keys, err
	})
	work(ctx, s, r)
	var delays []float64
	for i := range 200 {
		time.Sleep(13 * time.Millisecond)
		if _, _, err := op.Do(ctx, caller, strconv.Itoa(i), i); err != nil {
			return "", err
		}
		delays = append(delays, (<-arrived).Sub(handled).Seconds()*1000)
	}
	return fmt.Sprintf("p50 %.2f ms, p99 %.2f ms", quantile(delays, 0.5), quantile(delays, 0.99)), nil
}
