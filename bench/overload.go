package main

import (
	"context"
	"fmt"
	"sync"
	"time"
)

const (
	// overloadFactor is the load that is offered, as a multiple of what the server carries.
	overloadFactor = 10
	// floodRounds is the length of the flood, in rounds.
	floodRounds = 15
	// maxConnections is far more than the server takes, and fewer than loopback has ports.
	maxConnections = 14_000
)

// flood is an open loop: it sends at a fixed rate whether answers come or not, and opens a
// connection when none is idle. What falls due while all are busy is never sent.
type flood struct {
	target      *entrant
	idle        chan doer
	connections int
	requests    sync.WaitGroup

	mu sync.Mutex
	tally
	// inTime counts the answers that came before the flood ended.
	inTime int
}

// measureOverload finds what the server carries in a closed loop, and then floods it.
func measureOverload(ctx context.Context, s setting, h *host, t *table, row, variant string) error {
	var (
		f             *flood
		before, after result
	)
	length := floodRounds * s.length()
	if err := s.withEntrants(ctx, h, func(entrants []*entrant) error {
		e := entrants[0]
		if err := s.takeTurns(ctx, entrants); err != nil {
			return err
		}
		before, f = e.result(), &flood{target: e, idle: make(chan doer, maxConnections)}
		f.run(ctx, overloadFactor*before.rate(), length)
		after = e.result()
		return f.err
	}); err != nil {
		return err
	}
	sent := len(f.answered) + len(f.refused)
	set := t.row(row+", "+variant, before.name)
	set("Carries", grouped(before.rate()))
	set("Sent", fmt.Sprintf("%s (%s×)", grouped(float64(sent)/length.Seconds()), rounded(float64(sent)/length.Seconds()/before.rate())))
	set("Connections", grouped(float64(f.connections)))
	set("Goodput", grouped(float64(f.inTime)/length.Seconds()))
	set("Applied, p50/p99", spread(f.answered))
	set("503s", percent(len(f.refused), sent))
	set("503s, p50/p99", spread(f.refused))
	set("Peak MiB, before", unlessZero(before.peakMiB))
	set("Peak MiB", unlessZero(after.peakMiB))
	return nil
}

// run sends rate requests a second, and returns when each has its answer.
func (f *flood) run(ctx context.Context, rate float64, length time.Duration) {
	start, offered := time.Now(), 0
	for ; time.Since(start) < length; time.Sleep(time.Millisecond) {
		for due := int(rate * time.Since(start).Seconds()); offered < due; offered++ {
			f.offer(ctx, start.Add(length))
		}
	}
	f.requests.Wait()
}

func (f *flood) offer(ctx context.Context, end time.Time) {
	var do doer
	select {
	case do = <-f.idle:
	default:
		if f.connections == maxConnections {
			return
		}
		f.connections++
	}
	sent := time.Now()
	f.requests.Go(func() {
		var err error
		if do.write == nil { // None was idle.
			do, err = f.target.connect()
		}
		if err == nil {
			err = f.target.send(ctx, do)
			f.idle <- do
		}
		answered := time.Now()
		f.mu.Lock()
		defer f.mu.Unlock()
		if f.record(answered.Sub(sent), err); err == nil && answered.Before(end) {
			f.inTime++
		}
	})
}
