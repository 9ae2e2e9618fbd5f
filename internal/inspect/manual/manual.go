// Package manual carries an operator's orders from package inspect to the ledger's Seal and
// Prune. They travel in the context, so that the ledger's public API has no way to give them.
package manual

import (
	"context"
	"time"
)

type (
	decisionKey struct{}
	pruningKey  struct{}
)

// WithDecision makes a Seal that closes its scope store the record of who asked, and why.
func WithDecision(ctx context.Context, record []byte) context.Context {
	return context.WithValue(ctx, decisionKey{}, record)
}

// DecisionOf returns what WithDecision was given, or nil.
func DecisionOf(ctx context.Context) []byte {
	record, _ := ctx.Value(decisionKey{}).([]byte)
	return record
}

// Pruning adjusts one pass of retention.
type Pruning struct {
	// DryRun counts and changes nothing.
	DryRun bool
	// Undated, if set, also deletes the receipts of undated keys that are older than this.
	// A request with such a key then runs again.
	Undated time.Duration
	// Progress may be nil. It gets the totals after each batch.
	Progress func(Pruned)
}

// Pruned counts receipts.
type Pruned struct {
	// Deleted ones had dated keys, and are forgotten.
	Deleted int64 `json:"deleted"`
	// Undated ones were deleted without a trace.
	Undated int64 `json:"undated"`
	// Expired ones lost their result and their request.
	Expired int64 `json:"expired"`
}

// WithPruning makes a Prune follow p.
func WithPruning(ctx context.Context, p Pruning) context.Context {
	return context.WithValue(ctx, pruningKey{}, p)
}

// PruningOf returns what WithPruning was given, or the zero value.
func PruningOf(ctx context.Context) Pruning {
	p, _ := ctx.Value(pruningKey{}).(Pruning)
	return p
}
