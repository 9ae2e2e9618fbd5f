// Package deferred lets the runner give an operation its answer after the operation's
// transaction. The ledger's public API has no way to do that.
package deferred

import "context"

// Await waits, for a limited time, for the work that a request has started.
type Await func(ctx context.Context, caller, key string)

// Finish gives a scope its answer: the encoded result, a *semel.Rejection or semel.ErrForgotten.
// It changes nothing if the scope has one.
type Finish func(ctx context.Context, caller, key string, result []byte, no error) error

// Answer takes a new *semel.Operation, whose handler from then on only records the work to be
// done. Until Finish is called, the scope's requests, look-ups and seals end in
// semel.ErrInProgress. Package semel sets it, since this package cannot import that one.
var Answer func(operation any, await Await) Finish
