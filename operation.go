package semel

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"reflect"
	"runtime/debug"

	"github.com/semel-go/semel/internal/fingerprint"
	"github.com/semel-go/semel/internal/payload"
	"github.com/semel-go/semel/internal/store"
	"github.com/semel-go/semel/internal/strictjson"
)

// Operation is a named write that takes an In and gives an Out.
//
// If In has a method "Validate() error", its error refuses a request with ErrInvalid,
// unless the scope has a receipt: a retried success never meets a newer rule.
// Out is stored as JSON, or as it is if it is []byte.
type Operation[In, Out any] struct {
	// Isolation is the transaction's level on PostgreSQL; zero is the database's default.
	// SQLite is always serializable. Set it before the first request.
	Isolation sql.IsolationLevel
	// Lane may name what a request changes, such as its account. On package postgres, requests
	// with a lane share transactions and commits, and those of one lane never wait for each
	// other's locks. See docs/postgres.md for what they share. Elsewhere it has no effect.
	Lane func(In) string
	// StoreRequest keeps each request beside its receipt, for operators to read, until the
	// result expires. It is stored as Out is, so tag a secret field `json:"-"`.
	StoreRequest bool

	ledger  *Ledger
	purpose string
	lend    any
	plain   bool
	handle  func(context.Context, store.Tx, In) (Out, error)
	await   func(context.Context, Scope)
	peers   *peers
}

// Define returns the operation that runs handler for a purpose. Tx is *sql.Tx or, on
// package postgres, pgx.Tx.
//
// The handler must touch nothing but its transaction, and leave its request as it is,
// because it runs again after a transaction that is known to have rolled back. It must
// not commit or roll back. It returns a result, a *Rejection, or any other error for a
// failure that saves nothing. A panic is such a failure.
func Define[Tx, In, Out any](ledger *Ledger, purpose string, handler func(ctx context.Context, tx Tx, in In) (Out, error)) *Operation[In, Out] {
	return &Operation[In, Out]{
		ledger: ledger, purpose: purpose, lend: (*Tx)(nil), plain: payload.IsPlain(reflect.TypeFor[Out]()), peers: newPeers(),
		handle: func(ctx context.Context, own store.Tx, in In) (out Out, err error) {
			var tx Tx
			switch seam := any(&tx).(type) { // Semel's own adapters take the seam itself.
			case *store.Tx:
				*seam = own
			case *store.Lending:
				*seam = store.Lending{Tx: own, MaxResult: ledger.config.MaxResult}
			default:
				if !own.Lend(&tx) {
					return out, fmt.Errorf("the handler takes a %s, which this transaction is not", reflect.TypeFor[Tx]())
				}
			}
			return handler(ctx, tx, in)
		},
	}
}

// Do runs the operation once at most for this caller and key. A repeat of the same
// request gets the first answer, and a Receipt with Replayed set. Whatever Do returns as
// final is durable.
func (op *Operation[In, Out]) Do(ctx context.Context, caller, key string, in In) (Out, Receipt, error) {
	return op.do(ctx, &request{scope: Scope{caller, op.purpose, key}}, in)
}

// DoTx is Do inside tx, a *sql.Tx or pgx.Tx on the ledger's database that the caller owns. The
// answer is provisional: tell nobody until tx has committed, and commit after a rejection
// too, or it is not saved. After any other error tx is as it was before or, if the operation
// cannot be undone alone, rolled back. Isolation has no say here, and nothing is run again:
// after a serialization failure, the caller reruns its whole transaction.
func (op *Operation[In, Out]) DoTx(ctx context.Context, tx any, caller, key string, in In) (Out, Receipt, error) {
	return op.do(ctx, &request{scope: Scope{caller, op.purpose, key}, joins: true, within: tx}, in)
}

// DoKeyless gives a request that has no key a transaction, and no receipt. It is for the
// time in which callers start to send keys: a repeat is applied again. An operation from
// runner.DefineOperation needs a receipt for its answer, and gets one under a new key.
func (op *Operation[In, Out]) DoKeyless(ctx context.Context, caller string, in In) (Out, error) {
	req := &request{scope: Scope{Caller: caller, Purpose: op.purpose}, keyless: true}
	if op.await != nil { // Only a receipt can bring its answer.
		req.scope.Key, req.keyless = NewKey(), false
	}
	out, _, err := op.do(ctx, req, in)
	return out, err
}

// Purpose returns the operation's name.
func (op *Operation[In, Out]) Purpose() string { return op.purpose }

// Ledger returns the ledger that keeps the operation's receipts.
func (op *Operation[In, Out]) Ledger() *Ledger { return op.ledger }

func (op *Operation[In, Out]) do(ctx context.Context, req *request, in In) (out Out, _ Receipt, err error) {
	if req.fingerprint, err = fingerprint.Value(in); err != nil {
		return out, Receipt{Scope: req.scope}, fail(ErrInvalid, err)
	}
	req.invalid, req.await = op.validate(&in), op.await
	if op.StoreRequest && req.invalid == nil && !req.keyless {
		req.stored, req.invalid = op.encode(in)
	}
	req.options = store.Options{Isolation: op.Isolation, Lend: op.lend}
	if req.peers = op.peers; op.Lane != nil {
		req.lane = func() string { return op.Lane(in) }
	}
	req.handle = func(ctx context.Context, tx store.Tx) ([]byte, error) {
		result, err := op.handle(ctx, tx, in)
		if err != nil {
			return nil, err
		}
		data, err := payload.Encode(result)
		if err == nil && !op.plain { // A result that could never be replayed must not commit.
			_, err = payload.Decode[Out](data, op.plain)
		}
		if err != nil {
			return nil, fmt.Errorf("the result cannot be stored as JSON: %w", err)
		}
		return data, nil
	}
	receipt, data, err := op.ledger.run(ctx, req)
	if err != nil {
		return out, receipt, err
	}
	// The first caller too gets the stored form, and so just what a replay gets.
	stored, err := payload.Decode[Out](data, op.plain)
	if err != nil {
		return out, receipt, fail(ErrResultExpired, fmt.Errorf("the stored result does not fit %T: %w", out, err))
	}
	return stored, receipt, nil
}

func (op *Operation[In, Out]) encode(in In) ([]byte, error) {
	data, err := payload.EncodeWith(strictjson.Marshal, in)
	if err != nil {
		return nil, fmt.Errorf("the request cannot be stored as JSON: %w", err)
	}
	if limit := op.ledger.config.MaxResult; len(data) > limit {
		return nil, fmt.Errorf("the request is %d bytes long; the limit for storing it is %d", len(data), limit)
	}
	return data, nil
}

func (op *Operation[In, Out]) validate(in *In) (err error) {
	type validator interface{ Validate() error }
	v, ok := any(in).(validator)
	if !ok {
		if v, ok = any(*in).(validator); !ok {
			return nil
		}
	}
	defer func() { // It runs ahead of the claim, so a panic would also stop a replay.
		if recover() != nil {
			op.ledger.config.Logger.Error("semel: Validate panicked", "purpose", op.purpose, "stack", string(debug.Stack()))
			err = errors.New("the request made Validate panic")
		}
	}()
	return v.Validate()
}
