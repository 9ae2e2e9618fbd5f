package semel

import "time"

// Outcome is what became of a scope.
type Outcome string

// The outcomes.
const (
	// Applied: the effect happened, once. Final.
	Applied Outcome = "applied"
	// Rejected: the handler said no, and its answer is saved. Final.
	Rejected Outcome = "rejected"
	// Sealed: the scope was closed before any attempt landed. Final.
	Sealed Outcome = "sealed"
	// Forgotten: nobody knows any more whether the effect happened. It never runs again.
	Forgotten Outcome = "forgotten"
	// Absent: no effect so far, but a delayed attempt may still land.
	Absent Outcome = "absent"

	// unfinished is stored for a deferred operation. Callers get ErrInProgress instead.
	unfinished Outcome = "in_progress"
)

// Receipt says what became of a scope.
type Receipt struct {
	Scope
	// Outcome is empty beside an error that decides nothing, and beside ErrMismatch.
	Outcome Outcome
	// Time is when the receipt was written, or zero if there is none.
	Time time.Time
	// Replayed is set if the answer came from a receipt that was there already.
	Replayed bool
	// Provisional is set inside a caller's transaction: nothing stands until that commits.
	Provisional bool
}

// record is a receipt with what the ledger stores beside it.
type record struct {
	Receipt
	fingerprint []byte
	// result is nil once it has expired, or if a handler committed before there was one.
	result []byte
	// locked is set if only a commit proves that a synchronous standby has the receipt.
	locked bool
}
