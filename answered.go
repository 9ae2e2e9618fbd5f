package semel

import (
	"context"
	"hash/fnv"
	"sync/atomic"

	"github.com/semel-go/semel/internal/store"
)

// answered remembers which scopes this process has lately answered, as a hash in each slot. It
// only saves their repeats a write transaction: the answer still comes from the database.
type answered [1 << 17]atomic.Uint64

// slot uses a hash without a seed, so that a simulation repeats.
func (a *answered) slot(scope Scope) (*atomic.Uint64, uint64) {
	h := fnv.New64a()
	for _, part := range [...]string{scope.Caller, "\x00", scope.Purpose, "\x00", scope.Key} {
		h.Write([]byte(part))
	}
	return &a[h.Sum64()%uint64(len(a))], h.Sum64()
}

// recallOrSettle is settle, with a look-up ahead of it where that is likely to succeed. A receipt
// that has been answered is durable, on a standby too, so nothing need be waited for.
func (l *Ledger) recallOrSettle(ctx context.Context, req *request) (record, error) {
	if req.joins || req.keyless {
		return l.settle(ctx, req)
	}
	slot, hash := l.answered.slot(req.scope)
	if slot.Load() == hash {
		r := record{Receipt: Receipt{Scope: req.scope, Replayed: true}}
		if store.Read(ctx, l.store, find(l.sql.find, &r)) == nil && r.Outcome != "" {
			return r, nil
		}
	}
	req.options.Lane = l.ticket(req)
	r, err := l.settle(ctx, req)
	if err == nil && r.Outcome != unfinished && r.Outcome != Forgotten {
		slot.Store(hash)
	}
	return r, err
}
