package main

import (
	"cmp"
	"context"
	"crypto/rand"
	mathrand "math/rand/v2"
	"runtime"
	"slices"
	"sync"
	"time"
)

// load drives a system and keeps what it measured.
type load struct {
	doers []doer
	// hot sends every debit to one account.
	hot bool
	// taken is what was acknowledged, by account.
	taken [accounts]int64
	// rates are in operations a second, and latencies in milliseconds.
	rates, latencies []float64
}

// round has every caller send one debit after another, for the length of a round.
func (l *load) round(ctx context.Context, counts bool) (err error) {
	runtime.GC()
	var (
		mu        sync.Mutex
		callers   sync.WaitGroup
		latencies []float64
	)
	start := time.Now()
	for _, do := range l.doers {
		callers.Go(func() {
			var taken [accounts]int64
			var mine []float64
			var failure error
			for sent := time.Now(); failure == nil && sent.Sub(start) < *duration; {
				d := debit{Account: mathrand.Int64N(accounts), Amount: 1 + mathrand.Int64N(100)}
				if l.hot {
					d.Account = 0
				}
				failure = do(ctx, rand.Text(), d)
				answered := time.Now()
				taken[d.Account] += d.Amount
				mine, sent = append(mine, answered.Sub(sent).Seconds()*1000), answered
			}
			mu.Lock()
			defer mu.Unlock()
			err, latencies = cmp.Or(err, failure), append(latencies, mine...)
			for i, amount := range taken {
				l.taken[i] += amount
			}
		})
	}
	callers.Wait()
	if counts {
		l.rates = append(l.rates, float64(len(latencies))/time.Since(start).Seconds())
		l.latencies = append(l.latencies, latencies...)
	}
	// Work that a contender does in the background must not fall into the next one's round.
	time.Sleep(*duration / 8)
	return err
}

func quantile(values []float64, q float64) float64 {
	slices.Sort(values)
	return values[int(q*float64(len(values)-1))]
}
