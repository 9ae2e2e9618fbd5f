package main

import (
	"cmp"
	"context"
	"errors"
	"math"
	"math/rand/v2"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// load drives a system and keeps what it measured.
type load struct {
	workload
	contents contents
	length   time.Duration
	// doers send the workload, and readDoers read meanwhile.
	doers, readDoers []doer
	// originals are what replays repeat.
	originals []write

	// taken is what was acknowledged, by account.
	taken [accounts]atomic.Int64
	// applied counts the acknowledged writes, and unapplied the rejections and seals.
	applied, unapplied atomic.Int64

	series
	reads series
}

// series is what the rounds that count have measured.
type series struct {
	// rates are in operations a second, and latencies in milliseconds.
	rates, latencies []float64
	// refused counts the requests that were turned away as overloaded, and are in neither.
	refused int
}

func (s *series) add(t *tally) {
	s.rates = append(s.rates, float64(len(t.answered))/t.took.Seconds())
	s.latencies, s.refused = append(s.latencies, t.answered...), s.refused+len(t.refused)
}

// tally is what some requests came to.
type tally struct {
	// answered and refused are latencies in milliseconds.
	answered, refused []float64
	took              time.Duration
	err               error
}

func (t *tally) record(took time.Duration, err error) {
	switch ms := took.Seconds() * 1000; {
	case err == nil:
		t.answered = append(t.answered, ms)
	case errors.Is(err, errOverloaded):
		t.refused = append(t.refused, ms)
	default:
		t.err = cmp.Or(t.err, err)
	}
}

func (l *load) acknowledge(d debit) {
	l.applied.Add(1)
	l.taken[d.Account].Add(d.Amount)
	if d.Payee != nil {
		l.taken[*d.Payee].Add(-d.Amount)
	}
}

// countReceipt counts a rejection or a seal, unless err says that it failed.
func (l *load) countReceipt(err error) error {
	if err == nil {
		l.unapplied.Add(1)
	}
	return err
}

// round has every caller send one request after another, for the length of a round.
func (l *load) round(ctx context.Context, counts bool) error {
	return l.roundWith(ctx, counts, func(context.Context) error { return nil })
}

// roundWith is a round during which meanwhile runs, until its context ends.
func (l *load) roundWith(ctx context.Context, counts bool, meanwhile func(context.Context) error) (err error) {
	runtime.GC()
	during, cancel := context.WithTimeout(ctx, l.length)
	defer cancel()
	var (
		others sync.WaitGroup
		reads  *tally
	)
	others.Go(func() { err = meanwhile(during) })
	others.Go(func() {
		reads = repeat(l.readDoers, l.length, func(do doer) error { return do.read(ctx, rand.Int64N(accounts)) })
	})
	sent := repeat(l.doers, l.length, func(do doer) error { return l.send(ctx, do) })
	others.Wait()
	if counts {
		l.add(sent)
		l.reads.add(reads)
	}
	// Work that a contender does in the background must not fall into the next one's round.
	time.Sleep(l.length / 8)
	return cmp.Or(sent.err, reads.err, err)
}

// repeat is a closed loop: each caller sends when it has the answer to its last request.
func repeat(doers []doer, length time.Duration, send func(doer) error) *tally {
	var callers sync.WaitGroup
	each, start := make([]tally, len(doers)), time.Now()
	for i, do := range doers {
		callers.Go(func() {
			var mine tally
			for sent := time.Now(); mine.err == nil && sent.Sub(start) < length; {
				err := send(do)
				answered := time.Now()
				mine.record(answered.Sub(sent), err)
				sent = answered
			}
			each[i] = mine
		})
	}
	callers.Wait()
	all := &tally{took: time.Since(start)}
	for _, t := range each {
		all.answered, all.refused, all.err = append(all.answered, t.answered...), append(all.refused, t.refused...), cmp.Or(all.err, t.err)
	}
	return all
}

// writeOriginals applies the writes that replays will repeat.
func (l *load) writeOriginals(ctx context.Context) error {
	var callers sync.WaitGroup
	l.originals = make([]write, replayedKeys)
	errs := make([]error, len(l.doers))
	for c, do := range l.doers {
		callers.Go(func() {
			for i := c; i < replayedKeys && errs[c] == nil; i += len(l.doers) {
				l.originals[i] = write{l.newKey(), l.newDebit()}
				errs[c] = l.apply(ctx, do, l.originals[i])
			}
		})
	}
	callers.Wait()
	return cmp.Or(errs...)
}

// quantile is NaN if there are no values.
func quantile(values []float64, q float64) float64 {
	if len(values) == 0 {
		return math.NaN()
	}
	slices.Sort(values)
	return values[int(q*float64(len(values)-1))]
}
