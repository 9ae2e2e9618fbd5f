package semelotel

import (
	"context"
	"errors"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"

	"github.com/semel-go/semel"
	"github.com/semel-go/semel/internal/wire"
)

// Observe implements semel.Observer.
func (t *Telemetry) Observe(ctx context.Context, start semel.Event) (context.Context, func(semel.Event)) {
	activity := t.operations
	if start.Seal {
		activity = t.seals
	}
	s := activity.subject(start.Receipt.Purpose)
	traced, span := t.tracer.Start(ctx, s.spanName, s.start...)
	t.active.Add(1)
	return traced, func(e semel.Event) {
		t.active.Add(-1)
		outcome := outcomeOf(e)
		s.record(traced, e.Duration, ending{outcome, e.Receipt.Replayed})
		if span.IsRecording() {
			span.SetAttributes(outcomeKey.String(outcome), replayedKey.Bool(e.Receipt.Replayed),
				attribute.Int("semel.transactions", e.Transactions), attribute.Bool("semel.provisional", e.Receipt.Provisional))
			t.identify(span, e.Receipt.Caller, e.Receipt.Key)
			if e.Receipt.Outcome == "" {
				span.SetStatus(codes.Error, outcome) // An error's text may quote the request.
			}
		}
		span.End()
	}
}

// undecided gives the protocol's codes to the errors that come without an outcome.
var undecided = []struct {
	err  error
	kind wire.Kind
}{
	{semel.ErrNotApplied, wire.NotApplied},
	{semel.ErrUnknown, wire.Unknown},
	{semel.ErrInProgress, wire.InProgress},
	{semel.ErrOverloaded, wire.Overloaded},
	{semel.ErrMismatch, wire.KeyMismatch},
	{semel.ErrForbidden, wire.Forbidden},
	{semel.ErrInvalidKey, wire.InvalidKey},
	{semel.ErrInvalid, wire.InvalidRequest},
}

func outcomeOf(e semel.Event) string {
	if e.Receipt.Outcome != "" {
		return string(e.Receipt.Outcome)
	}
	for _, u := range undecided {
		if errors.Is(e.Err, u.err) {
			return u.kind.Code
		}
	}
	return other // Config.Authorize or Config.Settings has panicked.
}
