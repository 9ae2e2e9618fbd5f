package wire

import (
	"context"
	"log/slog"
	"slices"
	"time"

	"github.com/semel-go/semel"
	"github.com/semel-go/semel/runner"
)

// Delivery sums up the outbox calls of one write.
type Delivery string

// The deliveries. A write without calls has none.
const (
	// Delivered: every call was applied.
	Delivered Delivery = "delivered"
	// Pending: the others are still being sent.
	Pending Delivery = "pending"
	// Stopped: one is not known to be applied, and is no longer being sent.
	Stopped Delivery = "stopped"
	// Unavailable: the journal could not be read.
	Unavailable Delivery = "unavailable"
)

const (
	// maxCalls keeps a receipt far below the size that a sender reads.
	maxCalls = 100
	// callsTimeout bounds how long a known outcome waits for the journal.
	callsTimeout = 5 * time.Second
)

// Calls is how a write's outbox calls stand.
type Calls struct {
	Delivery Delivery `json:"delivery,omitempty"`
	// List is nil if the journal was not read, and empty if it has no calls.
	List    []Call `json:"calls,omitzero"`
	Omitted int    `json:"calls_omitted,omitempty"`
}

// Call is what a write's caller may see of a call: no parameters, result or error.
type Call struct {
	Tool     string         `json:"tool"`
	Key      string         `json:"key"`
	State    runner.State   `json:"state"`
	Outcome  runner.Outcome `json:"outcome"`
	Attempts int            `json:"attempts"`
}

// Outbox reads the calls of receipts. Runner may be nil.
type Outbox struct {
	Runner *runner.Runner
	Log    *slog.Logger
}

// Of returns the calls of a receipt that the ledger has given to its caller. It cannot fail,
// since the receipt's outcome stands whatever the journal does.
func (o Outbox) Of(ctx context.Context, receipt semel.Receipt) Calls {
	// A rejection may keep its writes, and a parked call outlives its receipt.
	if o.Runner == nil || !slices.Contains([]semel.Outcome{semel.Applied, semel.Rejected, semel.Forgotten}, receipt.Outcome) {
		return Calls{}
	}
	bounded, cancel := context.WithTimeout(ctx, callsTimeout)
	defer cancel()
	stored, err := o.Runner.Outbox(bounded, receipt.Scope)
	if err != nil {
		if ctx.Err() == nil {
			o.Log.ErrorContext(ctx, "semel: a receipt's calls could not be read", "purpose", receipt.Purpose, "error", err)
		}
		return Calls{Delivery: Unavailable}
	}
	calls := Calls{List: []Call{}, Omitted: max(0, len(stored)-maxCalls)}
	spare := calls.Omitted // Delivered calls are the first to be left out.
	for _, c := range stored {
		switch applied := c.Outcome == runner.Applied; {
		case applied && calls.Delivery == "":
			calls.Delivery = Delivered
		case applied, calls.Delivery == Stopped:
		case c.State == runner.Pending, c.State == runner.Sending:
			calls.Delivery = Pending
		default:
			calls.Delivery = Stopped
		}
		if c.Outcome == runner.Applied && spare > 0 {
			spare--
		} else if len(calls.List) < maxCalls {
			calls.List = append(calls.List, Call{c.Tool, c.Key, c.State, c.Outcome, c.Attempts})
		}
	}
	return calls
}
