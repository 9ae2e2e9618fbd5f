package semel

import (
	"context"
	"sync/atomic"
	"time"
)

// Requests that keep colliding most likely want one row, and each commit there fails all the others.
// So from this transaction on they take turns, and wait for theirs no longer than turnWait.
const (
	crowdedFrom = 3
	turnWait    = time.Second
)

// peers is what the requests of one operation share.
type peers struct {
	// noLane is set once the handler has done what a lane does not allow.
	noLane atomic.Bool
	turn   chan struct{}
}

func newPeers() *peers { return &peers{turn: make(chan struct{}, 1)} }

// takeTurn returns the function that ends the turn. It only saves work: nothing rests on it.
func (p *peers) takeTurn(ctx context.Context) (end func()) {
	select {
	case p.turn <- struct{}{}:
		return func() { <-p.turn }
	case <-time.After(turnWait):
	case <-ctx.Done():
	}
	return func() {}
}
