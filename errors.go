package semel

import (
	"errors"
	"slices"
)

// An error from a Ledger or an Operation is a *Rejection or matches exactly one of these.
// Errors that a handler returned can be matched through it too.
var (
	// ErrNotApplied: this attempt failed and rolled back. That says nothing of other
	// attempts. Retry with the same key.
	ErrNotApplied = errors.New("semel: not applied")
	// ErrUnknown: this attempt may have committed. Retry with the same key, or seal.
	ErrUnknown = errors.New("semel: outcome unknown")
	// ErrInProgress: the wait for another attempt ran out. Retry with the same key.
	ErrInProgress = errors.New("semel: another attempt is in progress")
	// ErrOverloaded: the database is too busy or away, and this attempt did nothing.
	// Retry with the same key, later.
	ErrOverloaded = errors.New("semel: overloaded")

	// ErrMismatch: the scope was used for a different request.
	ErrMismatch = errors.New("semel: the key was used for a different request")
	// ErrSealed: the scope was sealed, and had no effect. A new try needs a new key.
	ErrSealed = errors.New("semel: the key was sealed")
	// ErrForgotten: the scope never runs again, and whether it once did is not known.
	ErrForgotten = errors.New("semel: the key's outcome is no longer known")
	// ErrResultExpired: the Receipt has the outcome, but the result is gone or unreadable.
	ErrResultExpired = errors.New("semel: the result is no longer available")

	// ErrForbidden: Config.Authorize refused. Nothing is saved.
	ErrForbidden = errors.New("semel: forbidden")
	// ErrInvalidKey: the key is malformed. Nothing is saved.
	ErrInvalidKey = errors.New("semel: invalid key")
	// ErrInvalid: the caller, the purpose or the request is malformed. Nothing is saved.
	ErrInvalid = errors.New("semel: invalid request")
)

var verdicts = []error{
	ErrNotApplied, ErrUnknown, ErrInProgress, ErrOverloaded, ErrMismatch, ErrSealed,
	ErrForgotten, ErrResultExpired, ErrForbidden, ErrInvalidKey, ErrInvalid,
}

// failure is a verdict with its cause. It has no Unwrap, because the cause may hold the
// verdict on another scope or a rejection that was never saved, and either would read as
// a final answer.
type failure struct{ verdict, cause error }

func fail(verdict, cause error) error { return &failure{verdict, cause} }

func (f *failure) Error() string { return f.verdict.Error() + ": " + f.cause.Error() }

func (f *failure) Is(target error) bool {
	if _, rejection := target.(*Rejection); rejection || slices.Contains(verdicts, target) {
		return target == f.verdict
	}
	return errors.Is(f.cause, target)
}

func (f *failure) As(target any) bool {
	_, rejection := target.(**Rejection)
	return !rejection && errors.As(f.cause, target)
}
