package runner

import (
	"context"

	"github.com/semel-go/semel"
	"github.com/semel-go/semel/internal/payload"
)

// Attempt is one try at sending a call.
type Attempt struct {
	// Key is the same for every attempt. Hand it to the target.
	Key   string
	Owner string
	Kind  Kind
	// Number counts from 1.
	Number int
	// Params is the stored form of the call's parameters.
	Params []byte
	// MayHaveRun is set if an earlier attempt may have.
	MayHaveRun bool
	// As is, for a sealable call, what Identify said before any attempt could run.
	As semel.Scope
}

// Target sends calls as bytes. Send is like Tool.Func, with the stored form of the result.
type Target interface {
	Send(context.Context, Attempt) ([]byte, error)
}

// Sealer is the Target of a Sealable tool.
type Sealer interface {
	Target
	// Identify returns the caller and the purpose that a request would have now. Send and Seal
	// must then act in Attempt.As or not at all.
	Identify(context.Context, Attempt) (semel.Scope, error)
	// Seal returns the scope's outcome, and closes it if it has none.
	Seal(context.Context, Attempt) (semel.Outcome, error)
}

type funcTarget[In, Out any] func(context.Context, Attempt, In) (Out, error)

func (f funcTarget[In, Out]) Send(ctx context.Context, a Attempt) ([]byte, error) {
	in, err := decode[In](a.Params)
	if err != nil {
		return nil, &Failure{Verdict: Blocked, Code: "invalid_params", Err: err}
	}
	out, err := f(ctx, a, in)
	if err != nil {
		return nil, err
	}
	result, err := payload.Encode(out)
	if err != nil {
		return nil, &Failure{Verdict: ResultLost, Code: "invalid_result", Err: err}
	}
	return result, nil
}
