package runner

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"
)

// Work delivers the outbox, settles unknown calls, resumes tasks and applies the retention,
// for the tools and tasks that this runner has. Call it in every process that may do such work.
//
// When ctx ends it goes on with what is due, for half of Config.Drain at most, and gives
// attempts under way the other half. Then it returns.
func (r *Runner) Work(ctx context.Context) {
	own, cancel := context.WithCancelCause(context.WithoutCancel(ctx))
	w := &worker{runner: r, serving: map[*queue]bool{}}
	w.all.Go(func() { r.keepPruning(ctx) })
	for w.scout(own); r.env.Sleep(ctx, r.config.Poll) == nil; {
		w.scout(own)
	}
	drain, stop := context.WithTimeout(own, r.config.Drain/2)
	defer stop()
	for (w.busy.Load() > 0 || w.scout(drain) || w.busy.Load() > 0) && r.env.Sleep(drain, min(r.config.Poll, 10*time.Millisecond)) == nil {
		w.scout(drain)
	}
	cancel(gentle(r.config.Drain / 2))

	ended := make(chan struct{})
	go func() { w.all.Wait(); close(ended) }()
	select {
	case <-ended:
	case <-time.After(r.config.Drain/2 + time.Second): // A tool ignores its context. Its lease runs out.
	}
}

// WorkDue does, one at a time, what Work would do now but for the retention, and returns how
// many calls and tasks it took up. It is for programs that do not stay running.
func (r *Runner) WorkDue(ctx context.Context) (n int, err error) {
	queues, err := r.dueQueues(ctx)
	for _, q := range queues {
		jobs, fetchErr := r.fetch(ctx, q, r.config.Concurrency)
		err, n = errors.Join(err, fetchErr), n+len(jobs)
		for _, run := range jobs {
			if _, jobErr := run(ctx, func() {}); !errors.Is(jobErr, errStale) {
				err = errors.Join(err, jobErr)
			}
		}
	}
	return n, err
}

type worker struct {
	runner  *Runner
	serving map[*queue]bool
	// ctx is that of the first scout, which outlives the drain.
	ctx  context.Context //nolint:containedctx // It is the worker's own life.
	all  sync.WaitGroup
	busy atomic.Int64
	// warned is when a failure was last logged, in Unix seconds.
	warned atomic.Int64
}

// scout kicks the queues that have work, and reports whether any has.
func (w *worker) scout(ctx context.Context) bool {
	if w.ctx == nil {
		w.ctx = ctx
	}
	for _, q := range w.runner.allQueues() {
		if !w.serving[q] {
			w.serving[q] = true
			w.all.Go(func() { w.serve(w.ctx, q) })
		}
	}
	due, err := w.runner.dueQueues(ctx)
	w.warn(ctx, err)
	for _, q := range due {
		q.kick()
	}
	return len(due) > 0
}

// serve runs a queue's jobs, as many at once as it may.
func (w *worker) serve(ctx context.Context, q *queue) {
	var busy atomic.Int64
	// full is set while jobs may be waiting for room.
	var full atomic.Bool
	for {
		select {
		case <-q.kicked:
		case <-ctx.Done():
			return
		}
		full.Store(true)
		room := w.runner.config.Concurrency - int(busy.Load())
		if room == 0 {
			continue
		}
		jobs, err := w.runner.fetch(ctx, q, room)
		w.warn(ctx, err)
		full.Store(len(jobs) == room)
		// Until each has made its first write, the next fetch would return it again.
		var claims sync.WaitGroup
		claims.Add(len(jobs))
		busy.Add(int64(len(jobs)))
		w.busy.Add(int64(len(jobs)))
		for _, run := range jobs {
			w.all.Go(func() {
				claimed := sync.OnceFunc(claims.Done)
				more, err := run(ctx, claimed)
				claimed()
				busy.Add(-1)
				if w.warn(ctx, err); (more || full.Load()) && (err == nil || errors.Is(err, errStale)) {
					q.kick()
				}
				w.busy.Add(-1)
			})
		}
		claims.Wait()
	}
}

// warn logs a failure, once a second at most. What failed is due again.
func (w *worker) warn(ctx context.Context, err error) {
	if err == nil || errors.Is(err, errStale) || ctx.Err() != nil {
		return
	}
	if now := time.Now().Unix(); w.warned.Swap(now) != now {
		w.runner.config.Logger.WarnContext(ctx, "runner: work failed and will be tried again", "error", err)
	}
}
