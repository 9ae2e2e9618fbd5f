package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/semel-go/semel"
	"github.com/semel-go/semel/internal/dated"
	"github.com/semel-go/semel/internal/payload"
	"github.com/semel-go/semel/internal/store"
)

// Message is a call for the outbox.
type Message[In any] struct {
	Params In
	// Stream may name an order: a tool's calls with the same stream are delivered one at a
	// time, in the order of their commits.
	Stream string
}

const (
	// maxMessages is how many calls one Enqueue takes.
	maxMessages = 10_000
	// noOwner owns the calls that no operation enqueued.
	noOwner = "outbox"
)

// Enqueue stores calls in tx, a *sql.Tx or pgx.Tx on the runner's database, and returns their
// keys. Once tx has committed, Work delivers them. If it rolls back, nothing is sent.
//
// With a handler's ctx, the calls belong to its caller and show in its receipt's look-up.
// On PostgreSQL, transactions that enqueue on one stream wait for each other.
func (t *Tool[In, Out]) Enqueue(ctx context.Context, tx any, messages ...Message[In]) (keys []string, err error) {
	if t.core == nil {
		return nil, fmt.Errorf("runner: enqueue: %w", errUnregistered)
	}
	if len(messages) > maxMessages {
		return nil, fmt.Errorf("runner: enqueue: %d calls at once; the limit is %d", len(messages), maxMessages)
	}
	r := t.core.runner
	handler, inHandler := store.HandlerOf(ctx)
	model := Call{Owner: cmp.Or(handler.Caller, noOwner), Tool: t.Name, OriginKey: handler.Key, Terms: t.core.terms(true)}
	model.OriginPurpose, model.Budget, model.Carried = handler.Purpose, t.Delivery, r.carry(ctx)
	calls, now := make([]*Call, len(messages)), r.now()
	for i, m := range messages {
		model.Key, model.Stream, model.Resource = dated.Key(now, r.env.Random), m.Stream, t.resource(m.Params)
		if model.Params, err = encode(m.Params); err == nil && m.Stream != "" {
			err = payload.CheckName("stream", m.Stream)
		}
		if err != nil {
			return nil, fmt.Errorf("runner: enqueue: call %d: %w", i+1, err)
		}
		calls[i], keys = prepare(model, now), append(keys, model.Key)
	}
	if err := r.journal.enqueue(ctx, tx, calls); err != nil {
		return nil, fmt.Errorf("runner: enqueue: %w", err)
	}
	if inHandler {
		handler.Tx.AfterCommit(t.core.kick)
	}
	return keys, nil
}

func (j *journal) enqueue(ctx context.Context, tx any, calls []*Call) (err error) {
	session, isOwn := tx.(store.Session)
	if !isOwn {
		if session, err = j.store.Borrow(tx); err != nil {
			return err
		}
	}
	var rows, locks [][]any
	var streams []int64
	for _, c := range calls {
		c.stamp = j.newStamp()
		if rows = append(rows, c.newValues()); c.Stream != "" && j.schema.Dialect == store.Postgres {
			streams = append(streams, c.streamNumber())
		}
	}
	slices.Sort(streams)
	for _, stream := range slices.Compact(streams) {
		locks = append(locks, []any{stream})
	}
	return session.Send(ctx, append(j.sql.lockStreams.For(locks...), j.sql.enqueue.For(rows...)...)...)
}

// Outbox returns the calls that an operation enqueued, oldest first and without their Params
// and Result, until they are pruned. It authorizes nothing: ask the ledger first.
func (r *Runner) Outbox(ctx context.Context, scope semel.Scope) ([]Call, error) {
	if errors.Join(payload.CheckName("caller", scope.Caller), payload.CheckName("key", scope.Key)) != nil {
		return nil, nil
	}
	calls, err := r.journal.calls(ctx, r.journal.sql.outbox, scope.Key, scope.Caller)
	return values(slices.DeleteFunc(calls, func(c *Call) bool { return c.OriginPurpose != scope.Purpose })), err
}

func values[T any](pointers []*T) []T {
	all := make([]T, len(pointers))
	for i, p := range pointers {
		all[i] = *p
	}
	return all
}
