package runner

import (
	"errors"
	"fmt"
	"slices"
)

var (
	// ErrUnknown matches an *Error whose write may or may not have happened.
	ErrUnknown = errors.New("runner: outcome unknown")
	// ErrNoEffect matches an *Error whose call is known to have done nothing. It never matches that
	// of a task, whose other steps may have done something, or may yet.
	ErrNoEffect = errors.New("runner: no effect")
	// ErrHeld matches an *Error for a write that was not sent, because another is unknown.
	ErrHeld = errors.New("runner: held back")
	// ErrJournal means that the journal could not be read or written, and says nothing of any call.
	// Run the task again, or leave it to a worker.
	ErrJournal = errors.New("runner: the journal failed")
	// ErrNotFound means that the journal has no such call or task.
	ErrNotFound = errors.New("runner: not in the journal")
	// ErrState refuses an operator's action that the call's state does not allow.
	ErrState = errors.New("runner: not possible now")

	// errStale is a compare-and-set that somebody else won.
	errStale = errors.New("runner: another process has taken over")
)

// Error says why a call or a task stopped without a result. A final no is a *semel.Rejection
// instead. It has no Unwrap for that, so a task's unsaved no never reads as one.
type Error struct {
	Status Status
	// Call is the call that stopped or, with ErrHeld, the one to settle. It may be nil.
	Call         *Call
	held, ofTask bool
	// cause is set if no call says it all.
	cause error
}

func (e *Error) Error() string {
	c := e.Call
	switch {
	case e.held:
		return fmt.Sprintf("%v: the earlier call of %s, with key %s, may have happened. Do not repeat it in any wording. "+
			"An operator finds out, and records it with: semel calls settle %[3]s", ErrHeld, c.Tool, c.Key)
	case c == nil:
		return fmt.Sprintf("runner: %s: %v", e.Status, e.cause)
	}
	text := fmt.Sprintf("runner: %s: step %q is %s after %d attempts, with key %s", e.Status, c.Step, c.Outcome, c.Attempts, c.Key)
	if c.Code != "" {
		text += ": " + c.Code + ": " + c.Detail
	}
	if last := c.Events[len(c.Events)-1]; last.Type == EventStopped && last.Reason != "" {
		text += " (" + last.Reason + ")"
	}
	return text
}

// Is matches ErrUnknown, ErrNoEffect, ErrHeld and the errors of a task's own code.
func (e *Error) Is(target error) bool {
	switch target {
	case ErrHeld:
		return e.held || errors.Is(e.cause, ErrHeld)
	case ErrNoEffect:
		return !e.held && !e.ofTask && e.Call != nil && slices.Contains([]Outcome{Unsent, Refused, Sealed}, e.Call.Outcome)
	case ErrUnknown:
		return !e.held && e.Call != nil && e.Call.InDoubt()
	}
	return errors.Is(e.cause, target)
}

func stopOf(c *Call) *Error {
	snapshot := *c
	e := &Error{Status: c.Stop, Call: &snapshot}
	if e.Status == "" || e.Status == Cancelled { // Only the call was.
		e.Status = ToolError
	}
	return e
}

func heldBy(c *Call) *Error {
	snapshot := *c
	return &Error{Status: ToolError, Call: &snapshot, held: true}
}

func mistake(format string, args ...any) *Error {
	return &Error{Status: PolicyError, cause: fmt.Errorf(format, args...)}
}
