// Package fault holds what a test or a simulation replaces: the clock, randomness and
// the named points at which an engine can crash.
package fault

import (
	"context"
	"crypto/rand"
	"encoding/binary"
	"time"
)

// Point names a moment in an engine's work.
type Point string

// The points of an operation, in order.
const (
	// Claimed: the scope is claimed and the handler has not run.
	Claimed Point = "claimed"
	// Handled: the handler has returned and nothing is committed.
	Handled Point = "handled"
	// Committed: the commit is durable and nobody has been told. An error here
	// makes the commit unclear.
	Committed Point = "committed"
)

// The points of a call, in order.
const (
	// Recording: a write of the journal is about to start. An error here fails it.
	Recording Point = "recording"
	// Recorded: that write is durable. An error here makes it unclear.
	Recorded Point = "recorded"
	// Sending: an attempt is recorded and has not left.
	Sending Point = "sending"
	// Answered: an attempt has ended and its answer is not recorded.
	Answered Point = "answered"
)

// Env is an engine's outside world. A nil field means the real thing.
type Env struct {
	Now   func() time.Time
	Sleep func(context.Context, time.Duration) error
	// Random returns a number in [0, 1).
	Random func() float64
	// Reach is called at each point. It may block, end the process or return an
	// error for the engine to meet there.
	Reach func(Point) error
}

type envKey struct{}

// With returns a context that makes an engine opened with it use env.
func With(ctx context.Context, env Env) context.Context {
	return context.WithValue(ctx, envKey{}, env)
}

// From returns the context's Env with every field set.
func From(ctx context.Context) Env {
	env, _ := ctx.Value(envKey{}).(Env)
	if env.Now == nil {
		env.Now = time.Now
	}
	if env.Sleep == nil {
		env.Sleep = Sleep
	}
	if env.Random == nil {
		env.Random = Random
	}
	if env.Reach == nil {
		env.Reach = func(Point) error { return nil }
	}
	return env
}

// Random returns a number in [0, 1). Keys are made of these, so it asks the system each time:
// copies of a virtual machine would share a generator's state.
func Random() float64 {
	var bits [8]byte
	rand.Read(bits[:])
	return float64(binary.LittleEndian.Uint64(bits[:])>>11) / (1 << 53)
}

// Sleep waits for d on the real clock, or until ctx ends.
func Sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
