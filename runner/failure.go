package runner

import (
	"encoding/json"
	"time"
)

// Verdict is what a failed attempt proves.
type Verdict int

// The verdicts. A final no to the key is none of these, but a *semel.Rejection.
const (
	// Inconclusive: it may have run. So may an attempt whose error has no verdict.
	Inconclusive Verdict = iota
	// NotSent: it never left. It is tried again.
	NotSent
	// Busy: it was turned away before it ran. It is tried again.
	Busy
	// Blocked: it never left, and cannot until somebody acts, as without a credential.
	Blocked
	// Denied: it was turned away before it ran, and will be until somebody acts. Like Blocked,
	// it stops a task's call, and the outbox tries again.
	Denied
	// Declined: a no to this one attempt. It rejects a task's call, unless that is a write and
	// an earlier attempt may have run. An outbox call gives up instead.
	Declined
	// Unanswerable: the target will never say what these bytes did, as after a mismatch.
	Unanswerable
	// KeySealed: the target has closed the key without an effect.
	KeySealed
	// ResultLost: it was applied, and its result cannot be had.
	ResultLost
)

// Failure is a tool's error with a verdict.
type Failure struct {
	Verdict Verdict
	// Code is for programs. It and Err's text are stored, so they must hold no secret.
	Code string
	Err  error
	// RetryAfter is the shortest wait before the next attempt.
	RetryAfter time.Duration
	// Data is what else the target said, as JSON.
	Data json.RawMessage
}

func (f *Failure) Error() string {
	if f.Err == nil {
		return f.Code
	}
	return f.Err.Error()
}

func (f *Failure) Unwrap() error { return f.Err }

// Transient marks an error of an attempt that is known not to have run.
func Transient(err error) error { return &Failure{Verdict: Busy, Code: "transient", Err: err} }
