package semel

import (
	"cmp"
	"context"
	"errors"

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
	// values are the statements' arguments: the scope, the outcome, the fingerprint, the
	// result, the time or, once the row is inserted, its address, and the request.
	values  [8]any
	session session
}

var errPruned = &store.Error{Class: store.Retry, Reason: "the receipt was pruned while it was being read"}

// claim begins the request's transaction and takes its scope, or learns who has it.
func (l *Ledger) claim(ctx context.Context, req *request) (_ *claim, err error) {
	c := &claim{}
	c.Scope, c.Outcome, c.fingerprint = req.scope, cmp.Or(req.closeAs, Applied), req.fingerprint
	forgotten := false
	first := l.ask(req, c)
	if req.options.Lane == nil {
		// A later statement than the claim, which may have waited for the pruner's delete.
		first = append(first, l.checkHorizon(l.sql.lockedHorizon, req.scope, &forgotten)...)
		if req.joins || req.handle != nil && !l.store.Exclusive() {
			first = append(first, &store.Statement{SQL: store.Mark})
		}
	}
	settings := l.applySettings(ctx, req, &c.session)
	first = append(first, settings...)

	if req.joins {
		c.tx, err = l.store.Join(ctx, req.within, first...)
	} else {
		c.tx, err = l.store.Begin(ctx, req.options, first...)
	}
	switch {
	case err != nil && store.Classify(err).Class == store.LockWait:
		return nil, refusal{ErrInProgress, err}
	case errors.Is(err, store.ErrNotTransaction):
		return nil, refusal{ErrInvalid, err}
	case err != nil:
		return nil, err
	case !c.won:
		c.record = record{Receipt: Receipt{Scope: req.scope, Replayed: true}}
		read := []*store.Statement{find(l.sql.replay, &c.record)}
		if settings != nil { // Their role may have no right to the receipts.
			read = []*store.Statement{{SQL: store.Undo}, read[0]}
		}
		if err = c.tx.Send(ctx, read...); err == nil && c.Outcome == "" {
			err = errPruned
		}
		if err == nil && c.locked && !req.joins {
			err = c.tx.Commit(ctx)
		}
		if err != nil {
			return nil, errors.Join(err, c.tx.Rollback())
		}
	case forgotten:
		c.won, c.record = false, record{Receipt: Receipt{Scope: req.scope, Outcome: Forgotten}}
	}
	return c, nil
}

// ask returns the statement that sets c.won.
//
// The insert is the claim: it waits for a twin, and it stays if the handler commits. Where
// the store excludes both, finding no receipt is proof enough, and one write is saved.
func (l *Ledger) ask(req *request, c *claim) []*store.Statement {
	c.values = [...]any{c.Key, c.Purpose, c.Caller, string(c.Outcome), orNull(c.fingerprint), nil, nil, orNull(req.stored)}
	text := l.sql.claim
	switch {
	case req.keyless:
		c.won = true
		return l.sql.bounded()
	case req.joins:
		text = l.sql.claimWithin
	case req.options.Lane != nil:
		c.won = true
		return nil
	case l.store.Exclusive():
		c.won = true
		return []*store.Statement{{SQL: l.sql.probe, Args: c.values[:3], Each: func(store.Row) error {
			c.won = false
			return store.ErrEnough
		}}}
	}
	l.stamp(c)
	return []*store.Statement{{SQL: text, Args: c.values[:], Each: func(row store.Row) error {
		c.won, c.inserted, c.values[6], c.session.role = true, true, row[0], row.Text(1)
		return nil
	}}}
}

// orNull is for the drivers that store a nil slice as an empty value.
func orNull(data []byte) any {
	if data == nil {
		return nil
	}
	return data
}

func (l *Ledger) stamp(c *claim) {
	c.Time = l.now()
	c.values[6] = c.Time.UnixNano()
}

// finish stores a won claim's record, with the handler's answer if there is one, and commits.
func (l *Ledger) finish(ctx context.Context, req *request, c *claim, a answer) error {
	if a.result != nil {
		c.Outcome, c.result, c.values[5] = a.outcome, a.result, a.result
		if a.outcome != Applied {
			c.values[3] = string(a.outcome)
		}
	}
	last, restored := make([]*store.Statement, 0, 2), a.undo
	if a.undo {
		last = append(last, &store.Statement{SQL: store.Undo})
	} else if restore := l.restoreSettings(req, &c.session); restore != nil && req.options.Lane != nil {
		last, restored = append(last, restore), true // The lane runs the deferred checks before it.
	} else if restore != nil {
		// On its own, since the next statement cannot even be prepared under the wrong role.
		if err := c.tx.Send(ctx, restore); err != nil {
			return err
		}
		restored = true
	}
	if !c.inserted && !req.keyless {
		l.stamp(c) // Under the lock, so that receipts are appended in order.
	}
	switch {
	case req.keyless:
	case req.options.Lane != nil:
		req.options.Lane.Record = c.values[:]
	case !c.inserted:
		last = append(last, &store.Statement{SQL: l.sql.insert, Args: c.values[:], MustChange: true})
	case a.result != nil:
		last = append(last, &store.Statement{SQL: l.sql.complete, Args: c.values[:7], MustChange: true})
	}
	err := c.tx.Commit(ctx, last...)
	if c.inserted && !restored && store.Denied(err) && !errors.Is(err, store.ErrEscaped) {
		// Only ledgers whose handlers change their role pay the round trip to change it back.
		l.rolesChange.Store(true)
		return &store.Error{Class: store.Retry, Reason: "the handler's role may not write the receipt", Cause: err}
	}
	return err
}
