package semel

import (
	"bytes"
	"context"
	"errors"
	"time"

	"github.com/semel-go/semel/internal/payload"
	"github.com/semel-go/semel/internal/store"
)

// request is an operation or a seal, reduced to bytes. Every adapter comes through here.
type request struct {
	scope       Scope
	fingerprint []byte
	// stored is kept beside the receipt, unless it is nil.
	stored []byte
	// invalid is the verdict of validation. It counts only if the scope has no receipt.
	invalid error
	handle  func(context.Context, store.Tx) ([]byte, error)
	// closeAs is set, in place of handle, to the outcome that a free scope is closed with.
	closeAs Outcome
	// await is set if the handler only starts the work. It waits a while for its end.
	await   func(context.Context, Scope)
	options store.Options
	// lane is nil unless its operation names one.
	lane func() string
	// peers is nil for a seal.
	peers *peers
	// joins is set if the request runs within a caller's transaction.
	joins  bool
	within any
	// keyless is set if it gets a transaction and no receipt.
	keyless bool

	transactions int
}

// Bounds on running a transaction again.
const (
	maxTransactions = 200
	maxUnclear      = 3
	firstBackoff    = 200 * time.Microsecond
	maxBackoff      = 100 * time.Millisecond
)

func (l *Ledger) run(ctx context.Context, req *request) (receipt Receipt, result []byte, err error) {
	if l.config.Observer != nil {
		var ended func(Event)
		seal := req.closeAs == Sealed
		ctx, ended = l.config.Observer.Observe(ctx, Event{Seal: seal, Receipt: Receipt{Scope: req.scope}})
		defer func(start time.Time) {
			ended(Event{Seal: seal, Receipt: receipt, Transactions: req.transactions, Duration: l.env.Now().Sub(start), Err: err})
		}(l.env.Now())
	}
	whole := ctx
	ctx, cancel := context.WithTimeout(ctx, l.config.Timeout)
	defer cancel()
	if err := l.admit(ctx, req.scope, req.keyless); err != nil {
		return Receipt{Scope: req.scope}, nil, err
	}
	if !req.joins && store.InHandler(ctx, l.db) {
		return Receipt{Scope: req.scope}, nil, fail(ErrNotApplied, store.ErrNested)
	}
	r, err := l.recallOrSettle(ctx, req)
	if err == nil && r.Outcome == unfinished {
		r, err = l.awaitFinish(whole, req, r)
	}
	if err != nil {
		return Receipt{Scope: req.scope}, nil, err
	}
	r.Provisional = req.joins
	if req.handle == nil {
		return r.Receipt, nil, nil
	}
	return r.reply(req)
}

// settle runs transactions until the scope has a record, or none may be run again.
// After an unclear commit, the next claim either finds its receipt or proves it lost.
func (l *Ledger) settle(ctx context.Context, req *request) (record, error) {
	unclearCommits, backoff := 0, firstBackoff
	for {
		if req.transactions++; req.transactions == crowdedFrom && req.peers != nil {
			defer req.peers.takeTurn(ctx)()
		}
		r, err := l.transact(ctx, req)
		if err == nil {
			return r, nil
		}
		if req.options.Lane != nil && errors.Is(err, store.ErrNoLane) && req.peers.noLane.CompareAndSwap(false, true) {
			l.config.Logger.WarnContext(ctx, "semel: an operation has left its lanes for good", "purpose", req.scope.Purpose, "reason", store.ErrNoLane)
		}
		class := store.Classify(err).Class
		if class == store.Unclear {
			unclearCommits++
		}
		repeatable := (class == store.Retry || class == store.Unclear && !req.keyless) && !req.joins
		if repeatable && req.transactions < maxTransactions && unclearCommits < maxUnclear && l.env.Sleep(ctx, time.Duration(l.env.Random()*float64(backoff))) == nil {
			// On its own, it cannot be failed by a neighbour a second time.
			req.options.Solo, req.options.Lane, backoff = true, nil, min(2*backoff, maxBackoff)
			continue
		}
		refused, isRefusal := errors.AsType[refusal](err)
		switch {
		case unclearCommits > 0: // Only a later commit rules it out: SQLite's can reappear after a restart.
			return r, fail(ErrUnknown, err)
		case isRefusal:
			return r, fail(refused.verdict, refused.error)
		case repeatable && errors.Is(ctx.Err(), context.Canceled): // Its caller gave up, which says nothing of the load.
			return r, fail(ErrNotApplied, errors.Join(ctx.Err(), err))
		case repeatable, class == store.Unavailable:
			return r, fail(ErrOverloaded, err)
		}
		return r, fail(ErrNotApplied, err)
	}
}

// refusal is an error whose verdict the ledger knows where it arises.
type refusal struct {
	verdict error
	error
}

// reply is the one path from a record to its caller, whether it is fresh or replayed.
func (r record) reply(req *request) (Receipt, []byte, error) {
	switch {
	case r.Outcome == Sealed:
		return r.Receipt, nil, ErrSealed
	case r.Outcome == Forgotten:
		return r.Receipt, nil, ErrForgotten
	case r.Outcome != Applied && r.Outcome != Rejected && r.Outcome != unfinished:
		return Receipt{Scope: req.scope}, nil, fail(ErrUnknown, errors.New("the receipt has an outcome that this version of Semel does not know"))
	case !bytes.Equal(r.fingerprint, req.fingerprint):
		return Receipt{Scope: req.scope}, nil, ErrMismatch
	case r.result == nil:
		return r.Receipt, nil, ErrResultExpired
	case r.Outcome == Applied:
		return r.Receipt, r.result, nil
	}
	rejection, err := payload.Decode[Rejection](r.result, true)
	if err != nil {
		return r.Receipt, nil, fail(ErrResultExpired, err)
	}
	return r.Receipt, nil, &rejection
}
