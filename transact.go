package semel

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"time"

	"github.com/semel-go/semel/internal/fault"
	"github.com/semel-go/semel/internal/store"
)

// transact is one transaction of a request: claim, then replay or run, then commit.
func (l *Ledger) transact(ctx context.Context, req *request) (record, error) {
	c, err := l.claim(ctx, req)
	if err != nil {
		return record{}, err
	}
	defer c.tx.Rollback()
	if !c.won {
		// The receipt may be a neighbour's in the same commit. Rollback waits for that.
		return c.record, c.tx.Rollback()
	}
	if err := l.env.Reach(fault.Claimed); err != nil {
		return record{}, err
	}
	if req.invalid != nil {
		return record{}, refusal{ErrInvalid, req.invalid}
	}
	var a answer
	if req.handle != nil {
		a, err = l.handle(ctx, req, c.tx)
	}
	if err == nil {
		err = l.finish(ctx, req, c, a)
	}
	if err != nil {
		if undoErr := c.tx.Rollback(); errors.Is(undoErr, store.Retry) {
			err = undoErr // It may have failed on work that was lost, or hidden a collision.
		} else {
			err = errors.Join(err, undoErr)
		}
	}
	switch {
	case errors.Is(err, store.ErrEscaped) && req.keyless:
		return record{}, unclear(err)
	case errors.Is(err, store.ErrEscaped):
		return l.inquire(ctx, req.scope, err)
	case err != nil:
		return record{}, err
	}
	if err := l.env.Reach(fault.Committed); err != nil {
		return record{}, unclear(err)
	}
	return c.record, nil
}

func unclear(cause error) error {
	return &store.Error{Class: store.Unclear, Reason: store.ReasonUnclear, Cause: cause}
}

// handle runs the handler and returns what to store.
func (l *Ledger) handle(ctx context.Context, req *request, tx store.Tx) (a answer, err error) {
	handlerCtx, leave := store.EnterHandler(ctx, l.db, store.Handler{Caller: req.scope.Caller, Purpose: req.scope.Purpose, Key: req.scope.Key, Tx: tx})
	defer leave()
	defer func() {
		if p := recover(); p != nil {
			l.config.Logger.ErrorContext(ctx, "semel: a handler panicked", "purpose", req.scope.Purpose, "stack", string(debug.Stack()))
			err = fmt.Errorf("the handler panicked: %v", p)
		}
	}()
	if a, err = answerOf(req.handle(handlerCtx, tx)); a.outcome == Applied && req.await != nil {
		a.outcome = unfinished
	}
	switch {
	case ctx.Err() != nil: // Its reads may have been cut short, so even its no is not final.
		err = errors.Join(ctx.Err(), err)
	case err != nil:
	case len(a.result) > l.config.MaxResult:
		err = &store.Error{Class: store.Failed, Reason: fmt.Sprintf("the result is %d bytes long; the limit is %d", len(a.result), l.config.MaxResult)}
	default:
		err = l.env.Reach(fault.Handled)
	}
	return a, err
}

// inquiryTime bounds an inquiry, which goes on although the request may have ended.
const inquiryTime = 5 * time.Second

// inquire finds out what became of a transaction that ended under its handler, as it can
// on a handle that Semel did not open. If the handler committed, so did the claim.
func (l *Ledger) inquire(ctx context.Context, scope Scope, cause error) (record, error) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), inquiryTime)
	defer cancel()
	if errors.Is(cause, store.ErrUnchanged) {
		// The claim was rolled back and the handler carried on to its end, so each later
		// statement may have committed by itself. It must never run again.
		r, err := l.settle(ctx, &request{scope: scope, closeAs: Forgotten})
		if err != nil {
			return r, unclear(cause)
		}
		return r, nil
	}
	r, err := l.read(ctx, scope)
	switch {
	case err != nil:
		return r, unclear(cause)
	case r.Outcome == Absent:
		return r, cause
	}
	r.Replayed = true
	return r, nil
}
