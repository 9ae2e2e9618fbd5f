package runner

import (
	"context"
	"errors"
	"sync"
	"time"
)

// leases keeps the rows that this process works on from falling due. Work that ends
// within a third of a lease, as most does, costs no write.
type leases struct {
	journal *journal
	length  time.Duration

	mu      sync.Mutex
	held    map[*lease]struct{}
	ticking bool
}

type lease struct {
	operation
	key   string
	stamp int64
	// ends is when the stored lease runs out, and limit when renewals stop, if ever.
	ends, limit time.Time
	// lost, if set, is called when somebody else has changed the row.
	lost func()
}

// hold renews l until release is called.
func (ls *leases) hold(l *lease) (release func()) {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	if ls.held[l] = struct{}{}; !ls.ticking {
		ls.ticking = true
		time.AfterFunc(ls.length/6, ls.tick)
	}
	return func() { ls.drop(l) }
}

func (ls *leases) drop(l *lease) {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	delete(ls.held, l)
}

func (ls *leases) tick() {
	var renewals sync.WaitGroup
	ls.mu.Lock()
	for l := range ls.held {
		renewals.Go(func() { ls.renew(l) })
	}
	ls.mu.Unlock()
	renewals.Wait()

	ls.mu.Lock()
	defer ls.mu.Unlock()
	if ls.ticking = len(ls.held) > 0; ls.ticking {
		time.AfterFunc(ls.length/6, ls.tick)
	}
}

func (ls *leases) renew(l *lease) {
	now := ls.journal.now()
	if l.ends.Sub(now) > ls.length*2/3 || reached(now, l.limit) {
		return
	}
	ends := now.Add(ls.length)
	switch err := ls.extend(l.operation, l.key, l.stamp, ends); {
	case err == nil:
		l.ends = ends
	case errors.Is(err, errStale):
		if ls.drop(l); l.lost != nil {
			l.lost()
		}
	}
}

// extend moves the end of a row's lease, or returns errStale if the row has changed.
func (ls *leases) extend(renewal operation, key string, stamp int64, ends time.Time) error {
	return ls.journal.commit(context.Background(), &write{operation: renewal, key: key, values: []any{stamp, key, ends.UnixMilli()}})
}
