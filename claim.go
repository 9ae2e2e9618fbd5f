package semel

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/semel-go/semel/internal/store"
)

// claim is a transaction that has asked for a scope. If it won, its record is the one to
// store; otherwise it is the one that stands.
type claim struct {
	record
	tx  store.Tx
	won bool
	// inserted is set if the receipt's row is there already, waiting for its result.
	inserted bool
	// values are the statements' arguments: the scope, outcome, fingerprint, result and time.
	values [7]any
}

var errPruned = &store.Error{Class: store.Retry, Reason: "the receipt was pruned while it was being read"}

// claim begins the request's transaction and takes its scope, or learns who has it.
//
// The insert is the claim: it waits for a twin, and it stays if the handler commits. Where
// the store excludes both, finding no receipt is proof enough, and one write is saved.
func (l *Ledger) claim(ctx context.Context, req *request) (_ *claim, err error) {
	c := &claim{inserted: req.joins || !l.store.Exclusive()}
	c.Scope, c.Outcome, c.fingerprint = req.scope, cmp.Or(req.closeAs, Applied), req.fingerprint
	c.values = [...]any{c.Key, c.Purpose, c.Caller, string(c.Outcome), nil, nil, nil}
	if c.fingerprint != nil {
		c.values[4] = c.fingerprint
	}

	first := make([]*store.Statement, 0, 3)
	if c.inserted {
		l.stamp(c)
		text := l.sql.claim
		if req.joins {
			text = l.sql.claimWithin
		}
		first = append(first, &store.Statement{SQL: text, Args: c.values[:], Each: func(store.Row) error { c.won = true; return nil }})
	} else {
		c.won = true
		first = append(first, &store.Statement{SQL: l.sql.probe, Args: c.values[:3], Each: func(store.Row) error { c.won = false; return store.ErrEnough }})
	}
	// A later statement than the claim, which may have waited for the pruner's delete.
	forgotten := false
	first = append(first, l.checkHorizon(l.sql.lockedHorizon, req.scope, &forgotten)...)
	if c.inserted {
		first = append(first, &store.Statement{SQL: store.Mark})
	}

	if req.joins {
		c.tx, err = l.store.Join(ctx, req.within, first...)
	} else {
		c.tx, err = l.store.Begin(ctx, req.options, first...)
	}
	if err != nil {
		if store.Classify(err).Class == store.LockWait {
			err = refusal{ErrInProgress, err}
		}
		return nil, err
	}

	if !c.won {
		c.record = record{Receipt: Receipt{Scope: req.scope}}
		if err = c.tx.Send(ctx, l.find(&c.record)); err == nil && c.Outcome == "" {
			err = errPruned
		}
		if err != nil {
			return nil, errors.Join(err, c.tx.Rollback())
		}
		c.Replayed = true
	} else if forgotten {
		c.won, c.record = false, record{Receipt: Receipt{Scope: req.scope, Outcome: Forgotten}}
	}
	return c, nil
}

func (l *Ledger) stamp(c *claim) {
	c.Time = l.now()
	c.values[6] = c.Time.UnixNano()
}

// finish returns the statements that store a won claim's record.
func (l *Ledger) finish(c *claim) (last []*store.Statement) {
	if c.Outcome == Rejected {
		c.values[3] = string(Rejected)
		last = append(last, &store.Statement{SQL: store.Undo})
	}
	if c.result != nil {
		c.values[5] = c.result
	}
	switch {
	case !c.inserted:
		l.stamp(c) // Under the lock, so that receipts are appended in order.
		return append(last, &store.Statement{SQL: l.sql.insert, Args: c.values[:], MustChange: true})
	case c.result == nil:
		return nil
	}
	return append(last, &store.Statement{SQL: l.sql.complete, Args: c.values[:6], MustChange: true})
}

// read returns a scope's record as of now, without waiting for anybody.
func (l *Ledger) read(ctx context.Context, scope Scope) (record, error) {
	r, forgotten := record{Receipt: Receipt{Scope: scope, Outcome: Absent}}, false
	err := store.Read(ctx, l.store, append([]*store.Statement{l.find(&r)}, l.checkHorizon(l.sql.horizon, scope, &forgotten)...)...)
	if r.Outcome == Absent && forgotten {
		r.Outcome = Forgotten
	}
	return r, err
}

// find returns the statement that fills r, if its scope has a receipt.
func (l *Ledger) find(r *record) *store.Statement {
	return &store.Statement{SQL: l.sql.find, Args: []any{r.Key, r.Purpose, r.Caller}, Each: func(row store.Row) error {
		r.Outcome, r.fingerprint = Outcome(row.Text(0)), row.Bytes(1)
		r.Time = time.UnixMilli(row.Int(2) / int64(time.Millisecond)).UTC()
		if row[3] != nil {
			r.result = append([]byte{}, row.Bytes(3)...) // Some drivers give nil for an empty one.
		}
		return store.ErrEnough
	}}
}

// checkHorizon returns, for a dated key, the statement that tells whether its receipt
// may have been deleted.
func (l *Ledger) checkHorizon(text string, scope Scope, forgotten *bool) []*store.Statement {
	date, dated := keyDate(scope.Key)
	if !dated {
		return nil
	}
	return []*store.Statement{{SQL: text, Each: func(row store.Row) error {
		*forgotten = date <= row.Int(0)
		return store.ErrEnough
	}}}
}

func (l *Ledger) now() time.Time { return l.env.Now().Truncate(time.Millisecond).UTC() }
