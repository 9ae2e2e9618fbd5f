package semel

import (
	"context"
	"time"
)

// Observer follows operations and seals for telemetry. It must not block.
type Observer interface {
	// Observe is called as a request starts, with only its Scope and Seal set and before they
	// are checked. It returns the request's context, and the function to call at its end.
	Observe(context.Context, Event) (context.Context, func(Event))
}

// Event describes an operation or a seal.
type Event struct {
	Seal bool
	// Receipt always has its Scope. Its Outcome is empty if the request decided nothing.
	Receipt Receipt
	// Transactions counts the write transactions that the request began.
	Transactions int
	Duration     time.Duration
	Err          error
}
