package runner

import (
	"context"
	"errors"

	"github.com/semel-go/semel"
)

// Local returns a sealable Target that runs op, with the call's owner as its caller.
func Local[In, Out any](op *semel.Operation[In, Out]) Sealer {
	return local{ledger: op.Ledger(), purpose: op.Purpose(), Target: funcTarget[In, Out](func(ctx context.Context, a Attempt, in In) (Out, error) {
		out, receipt, err := op.Do(ctx, a.Owner, a.Key, in)
		return out, judge(receipt, err)
	})}
}

type local struct {
	Target
	ledger  *semel.Ledger
	purpose string
}

func (local) Kind() Kind { return Sealable }

func (l local) Identify(_ context.Context, a Attempt) (semel.Scope, error) {
	return semel.Scope{Caller: a.Owner, Purpose: l.purpose}, nil
}

func (l local) Send(ctx context.Context, a Attempt) ([]byte, error) {
	if a.As.Purpose != "" && a.As.Purpose != l.purpose {
		return nil, &Failure{Verdict: Blocked, Code: "wrong_scope", Err: errors.New("the tool runs another operation than when the call began")}
	}
	return l.Target.Send(ctx, a)
}

func (l local) Seal(ctx context.Context, a Attempt) (semel.Outcome, error) {
	receipt, err := l.ledger.Seal(ctx, a.As)
	return receipt.Outcome, err
}

var ledgerVerdicts = []struct {
	err     error
	verdict Verdict
	code    string
}{
	{semel.ErrNotApplied, Busy, "not_applied"},
	{semel.ErrOverloaded, Busy, "overloaded"},
	{semel.ErrForbidden, Denied, "forbidden"},
	{semel.ErrInvalid, Denied, "invalid_request"},
	{semel.ErrSealed, KeySealed, "sealed"},
	{semel.ErrMismatch, Unanswerable, "key_mismatch"},
	{semel.ErrForgotten, Unanswerable, "forgotten"},
	{semel.ErrResultExpired, ResultLost, "result_expired"},
	{semel.ErrInProgress, Inconclusive, "in_progress"},
	{semel.ErrUnknown, Inconclusive, "unknown"},
}

// judge gives the ledger's errors their verdicts.
func judge(receipt semel.Receipt, err error) error {
	if receipt.Outcome == semel.Rejected && errors.Is(err, semel.ErrResultExpired) {
		return semel.Reject("result_expired", "it was rejected, and the reason is no longer stored")
	}
	for _, v := range ledgerVerdicts {
		if errors.Is(err, v.err) {
			return &Failure{Verdict: v.verdict, Code: v.code, Err: err}
		}
	}
	return err
}
