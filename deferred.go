package semel

import (
	"bytes"
	"context"
	"errors"
	"fmt"

	"github.com/semel-go/semel/internal/deferred"
	"github.com/semel-go/semel/internal/store"
)

func init() {
	deferred.Answer = func(operation any, await deferred.Await) deferred.Finish {
		return operation.(interface {
			deferAnswer(deferred.Await) deferred.Finish
		}).deferAnswer(await)
	}
}

// deferAnswer is deferred.Answer.
func (op *Operation[In, Out]) deferAnswer(await deferred.Await) deferred.Finish {
	ledger, purpose := op.ledger, op.purpose
	op.await = func(ctx context.Context, scope Scope) { await(ctx, scope.Caller, scope.Key) }
	return func(ctx context.Context, caller, key string, result []byte, no error) error {
		a, err := answerOf(result, no)
		if errors.Is(err, ErrForgotten) {
			a.outcome, err = Forgotten, nil
		}
		if err == nil {
			err = ledger.commit(ctx, store.Options{}, &store.Statement{
				// Retention counts from the answer, or a slow one would be pruned before it was read.
				// On SQLite the time is the row's id, so it must be a free one.
				SQL: ledger.schema.SQL(`UPDATE SCHEMA.semel_receipts SET outcome = $4, result = $5, created_ns = coalesce(
					(SELECT max(created_ns) + 1 FROM SCHEMA.semel_receipts WHERE created_ns BETWEEN $6 AND $6 + 999999), $6)
					WHERE key = $1 AND purpose = $2 AND caller = $3 AND outcome = 'in_progress'`),
				Args: []any{key, purpose, caller, string(a.outcome), a.result, ledger.now().UnixNano()},
			})
		}
		if err != nil {
			return fmt.Errorf("semel: finish: %w", err)
		}
		return nil
	}
}

// awaitFinish returns the record that takes the place of an unfinished one.
func (l *Ledger) awaitFinish(ctx context.Context, req *request, first record) (record, error) {
	if req.handle != nil && !bytes.Equal(first.fingerprint, req.fingerprint) {
		return first, nil // Its reply is a mismatch.
	}
	if req.await == nil || req.joins {
		return first, ErrInProgress
	}
	req.await(ctx, req.scope)
	ctx, cancel := context.WithTimeout(ctx, l.config.Timeout)
	defer cancel()
	r, err := l.settle(ctx, req)
	if err != nil || r.Outcome == unfinished { // The work has begun, so no failure here means "not applied".
		return r, ErrInProgress
	}
	r.Replayed = first.Replayed
	return r, nil
}
