package simulation

import (
	"context"
	"errors"
	"fmt"
	"hash"
	"iter"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/semel-go/semel/internal/fault"
	"github.com/semel-go/semel/internal/store"
)

// The simulated times are long, so that no real timer of the engines fires during a run.
const (
	lease     = time.Hour
	timeout   = 2 * time.Hour
	keyTTL    = 20 * time.Hour
	retention = 40 * time.Hour
	maxSkew   = 20 * time.Minute
)

// world is a clock and the actors on it. Only one of them runs at a time, and the seed
// alone decides which.
type world struct {
	rand *rand.Rand
	now  time.Time
	// asleep is in the order of waking.
	asleep  []*actor
	current *actor
	// harshness scales every fault's chance. It is 0 once the faults have stopped.
	harshness float64
	counts    map[string]int
	trace     hash.Hash64
	// violation is the first thing that must not have happened.
	violation error
}

// actor is a process, or a request on its way.
type actor struct {
	resume func() (struct{}, bool)
	stop   func()
	yield  func(struct{}) bool
	wakes  time.Time
	skew   time.Duration
	// dead is set from a crash to the restart. Whatever the actor then tries fails.
	dead bool
	// hangUp, if set, ends the actor's context at patience.
	hangUp   context.CancelFunc
	patience time.Time
}

var errCrashed = errors.New("the process has crashed")

func (w *world) spawn(delay time.Duration, life func()) {
	a := &actor{wakes: w.now.Add(delay), skew: w.upTo(2*maxSkew) - maxSkew}
	a.resume, a.stop = iter.Pull(func(yield func(struct{}) bool) { a.yield = yield; life() })
	w.schedule(a)
}

func (w *world) schedule(a *actor) {
	i, _ := slices.BinarySearchFunc(w.asleep, a.wakes.Add(1), func(b *actor, t time.Time) int { return b.wakes.Compare(t) })
	w.asleep = slices.Insert(w.asleep, i, a)
}

// run plays until every actor has ended, or one has found a violation.
func (w *world) run() {
	for len(w.asleep) > 0 {
		a := w.asleep[0]
		w.asleep, w.current, w.now = w.asleep[1:], a, a.wakes
		if w.violation != nil {
			a.dead = true
			a.stop()
		} else if _, alive := a.resume(); alive {
			w.schedule(a)
		}
	}
	w.current = &actor{}
}

// sleep lets the others run for d.
func (w *world) sleep(d time.Duration) {
	a := w.current
	if a.wakes = w.now.Add(d.Truncate(time.Microsecond)); a.yield != nil && !a.dead {
		a.yield(struct{}{})
	}
	if a.hangUp != nil && w.now.After(a.patience) {
		a.hangUp()
	}
}

func (w *world) upTo(d time.Duration) time.Duration {
	return time.Duration(w.rand.Int64N(int64(d/time.Millisecond))) * time.Millisecond
}

// strikes decides on a fault, and counts it.
func (w *world) strikes(name string, chance float64) bool {
	hit := w.rand.Float64() < chance*w.harshness
	if hit {
		w.count("fault: " + name)
	}
	return hit
}

func (w *world) count(name string) {
	w.counts[name]++
	_, _ = fmt.Fprint(w.trace, w.now.UnixMicro(), name)
}

func (w *world) require(holds bool, format string, args ...any) {
	if !holds && w.violation == nil {
		w.violation = fmt.Errorf(format, args...)
	}
}

func (w *world) clock() time.Time { return w.now.Add(w.current.skew) }

// env gives the engines this world in place of the real one.
func (w *world) env(ctx context.Context) context.Context {
	return fault.With(ctx, fault.Env{Now: w.clock, Random: w.rand.Float64, Reach: w.reach, Sleep: func(ctx context.Context, d time.Duration) error {
		if w.sleep(d); w.current.dead {
			return errCrashed
		}
		return ctx.Err()
	}})
}

func (w *world) reach(p fault.Point) error {
	a := w.current
	// The ledger's points lie inside a transaction, where a pause would stop everybody.
	switch inTransaction := p == fault.Claimed || p == fault.Handled || p == fault.Committed; {
	case inTransaction:
	case w.strikes("stall past a lease", 0.01):
		w.sleep(lease + w.upTo(3*lease))
	default:
		w.sleep(w.upTo(time.Minute))
	}
	if a.dead = a.dead || w.strikes("crash when "+string(p), 0.015); a.dead {
		return errCrashed
	}
	unclear := &store.Error{Class: store.Unclear, Reason: store.ReasonUnclear}
	switch {
	case (p == fault.Committed || p == fault.Recorded) && w.strikes("unclear commit that happened", 0.04):
		return unclear
	case (p == fault.Handled || p == fault.Recording) && w.strikes("unclear commit that was lost", 0.03):
		return unclear
	}
	return nil
}
