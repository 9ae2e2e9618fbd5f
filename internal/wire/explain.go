package wire

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"net/http"
	"strings"

	"github.com/semel-go/semel"
	"github.com/semel-go/semel/internal/store"
)

// verdicts lists the errors whose own text a caller may see, or that have a fixed detail.
var verdicts = []struct {
	err    error
	kind   Kind
	detail string
}{
	{semel.ErrInvalidKey, InvalidKey, ""},
	{semel.ErrInvalid, InvalidRequest, ""},
	{semel.ErrForbidden, Forbidden, "this caller may not use this operation"},
	{semel.ErrMismatch, KeyMismatch, "this key was used for a different request"},
	{semel.ErrSealed, Sealed, "this key was sealed, and the request had no effect"},
	{semel.ErrForgotten, Forgotten, "this key will not run again, and whether it once did is no longer known"},
	{semel.ErrResultExpired, ResultExpired, "the outcome stands, but the result is no longer stored"},
	{semel.ErrInProgress, InProgress, "the operation with this key has not ended yet"},
}

// Explain returns the problem for an error. What a caller must not see goes to the log.
func Explain(ctx context.Context, log *slog.Logger, purpose string, err error) *Problem {
	if r, ok := errors.AsType[*semel.Rejection](err); ok {
		return Rejected(http.StatusConflict, r)
	}
	if p, ok := err.(*Problem); ok { //nolint:errorlint // One that a verdict wraps is a handler's, and not ours to send.
		return p
	}
	for _, v := range verdicts {
		switch {
		case !errors.Is(err, v.err):
		case v.detail == "":
			return v.kind.New("%s", strings.TrimPrefix(err.Error(), v.err.Error()+": "))
		default:
			return v.kind.New("%s", v.detail)
		}
	}
	failure := store.Classify(err)
	reason := failure.Reason
	if failure.Class == store.Unavailable && failure.Cause != nil { // A full disk may lie beneath a lost transaction.
		reason = cmp.Or(store.Classify(failure.Cause).Reason, reason)
	}
	if reason == "" && errors.Is(err, context.DeadlineExceeded) {
		reason = "the request ran out of time"
	} else if reason == "" {
		reason = "the server's log has the cause"
	}
	kind, summary := NotApplied, "this attempt failed and changed nothing"
	switch {
	case errors.Is(err, semel.ErrUnknown):
		kind, summary = Unknown, "this attempt may have been applied"
	case failure.Class == store.BadValue:
		return InvalidRequest.New("%s", reason)
	case errors.Is(err, semel.ErrOverloaded), failure.Class == store.Unavailable:
		kind, summary = Overloaded, "this attempt changed nothing"
	}
	// Neither a hang-up nor shed load is worth a line each.
	if ctx.Err() == nil && (kind != Overloaded || failure.Cause != nil) {
		log.ErrorContext(ctx, "semel: a request failed", "purpose", purpose, "code", kind.Code, "error", err)
	}
	return kind.New("%s: %s", summary, reason)
}
