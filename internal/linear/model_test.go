package linear

import (
	"fmt"
	"math"

	"github.com/anishathalye/porcupine"

	"github.com/semel-go/semel"
)

// A history has one account and a few keys, which all withdraw from it.
const (
	keys    = 6
	opening = 6
)

type verb string

const (
	do     verb = "do"
	seal   verb = "seal"
	lookup verb = "lookup"
	// audit reads the balance past the ledger.
	audit verb = "audit"
)

type input struct {
	verb verb
	key  int
	// amount is the request. attempt is not part of it, and tells whose handler ran.
	amount, attempt int
}

// What a caller can learn beside a scope's outcome.
const (
	mismatch   semel.Outcome = "mismatch"
	notApplied semel.Outcome = "not applied"
	unknown    semel.Outcome = "unknown"
)

// result is what a handler answers, in a rejection too.
type result struct{ Attempt, Balance int }

type output struct {
	outcome  semel.Outcome
	replayed bool
	result   result
}

type receipt struct {
	outcome semel.Outcome
	amount  int
	result  result
}

// state is the sequential ledger.
type state struct {
	balance  int
	receipts [keys]receipt
}

func (s state) step(in input) (state, output) {
	r := &s.receipts[in.key]
	known := r.outcome != ""
	switch {
	case in.verb == audit:
		return s, output{result: result{Balance: s.balance}}
	case in.verb == lookup && !known:
		return s, output{outcome: semel.Absent}
	case in.verb == lookup:
		return s, output{outcome: r.outcome}
	case known:
	case in.verb == seal:
		r.outcome = semel.Sealed
	case in.amount > s.balance:
		*r = receipt{semel.Rejected, in.amount, result{Attempt: in.attempt}}
	default:
		s.balance -= in.amount
		*r = receipt{semel.Applied, in.amount, result{in.attempt, s.balance}}
	}
	switch {
	case in.verb == seal, r.outcome == semel.Sealed:
		return s, output{outcome: r.outcome, replayed: known}
	case r.amount != in.amount:
		return s, output{outcome: mismatch}
	}
	return s, output{r.outcome, known, r.result}
}

var model = porcupine.Model{
	Init: func() any { return state{balance: opening} },
	Step: func(before, in, out any) (bool, any) {
		if out.(output).outcome == notApplied {
			return true, before
		}
		after, want := before.(state).step(in.(input))
		return out == want || out.(output).outcome == unknown, after
	},
}

// event is one call, between two ticks of a clock that all clients share.
type event struct {
	start, end int64
	in         input
	out        output
}

func (e event) String() string { return fmt.Sprintf("%d-%d %+v: %+v\n", e.start, e.end, e.in, e.out) }

func linearizable(history []event) bool {
	operations := make([]porcupine.Operation, len(history))
	for i, e := range history {
		if e.out.outcome == unknown { // It may land at any later time. After all the others, that is never.
			e.end = math.MaxInt64
		}
		operations[i] = porcupine.Operation{Call: e.start, Return: e.end, Input: e.in, Output: e.out}
	}
	return porcupine.CheckOperations(model, operations)
}
