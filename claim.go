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
}

var errPruned = &store.Error{Class: store.Retry, Reason: "the receipt was pruned while it was being read"}

// claim begins the request's transaction and takes its scope, or learns who has it.
//
// The insert is the claim: it waits for a twin, and it stays if the handler commits. Where
// the store excludes both, finding no receipt is proof enough, and one write is saved.
func (l *Ledger) claim(ctx context.Context, req *request) (_ *claim, err error) {
	c := &claim{inserted: req.joins || !l.store.Exclusive()}
	c.Scope = req.scope
	mine := record{Receipt: Receipt{Scope: req.scope, Outcome: cmp.Or(req.closeAs, Applied)}, fingerprint: req.fingerprint}

	var first []*store.Statement
	if c.inserted {
		mine.Time = l.now()
		text := l.sql.claim
		if req.joins {
			text = l.sql.claimWithin
		}
		first = append(first, &store.Statement{SQL: text, Args: mine.values(), Each: func(store.Row) error { c.won = true; return nil }})
	} else {
		first = append(first, l.find(&c.record))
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

	switch {
	case !c.inserted:
		c.won, mine.Time = c.Outcome == "", l.now()
	case !c.won:
		if err = c.tx.Send(ctx, l.find(&c.record)); err == nil && c.Outcome == "" {
			err = errPruned
		}
		if err != nil {
			return nil, errors.Join(err, c.tx.Rollback())
		}
	}
	switch {
	case !c.won:
		c.Replayed = true
	case forgotten:
		c.won, c.Outcome = false, Forgotten
	default:
		c.record = mine
	}
	return c, nil
}

// finish returns the statements that store a won claim's record.
func (l *Ledger) finish(c *claim) (last []*store.Statement) {
	if c.Outcome == Rejected {
		last = append(last, &store.Statement{SQL: store.Undo})
	}
	switch {
	case !c.inserted:
		return append(last, &store.Statement{SQL: l.sql.insert, Args: c.values(), MustChange: true})
	case c.result == nil:
		return nil
	}
	args := []any{c.Key, c.Purpose, c.Caller, string(c.Outcome), c.fingerprint, c.result}
	return append(last, &store.Statement{SQL: l.sql.complete, Args: args, MustChange: true})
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

// values returns the arguments of the statements that insert a receipt.
func (r record) values() []any {
	values := []any{r.Key, r.Purpose, r.Caller, string(r.Outcome), nil, nil, r.Time.UnixNano()}
	if r.fingerprint != nil {
		values[4] = r.fingerprint
	}
	if r.result != nil {
		values[5] = r.result
	}
	return values
}
