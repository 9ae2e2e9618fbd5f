package semelotel

import (
	"context"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"

	"github.com/semel-go/semel/internal/wire"
	"github.com/semel-go/semel/runner"
)

const traceparent = "traceparent"

// Carry implements runner.Observer. It returns ctx's W3C traceparent, or "". Baggage and
// tracestate are a client's free text, and so are kept from the journal and from targets.
func (t *Telemetry) Carry(ctx context.Context) string {
	if !trace.SpanContextFromContext(ctx).IsValid() {
		return ""
	}
	carrier := propagation.MapCarrier{}
	propagation.TraceContext{}.Inject(ctx, carrier)
	return carrier[traceparent]
}

// Resume implements runner.Observer. It ignores text that is no traceparent.
func (t *Telemetry) Resume(ctx context.Context, carried string) context.Context {
	if carried == "" {
		return ctx
	}
	return propagation.TraceContext{}.Extract(ctx, propagation.MapCarrier{traceparent: carried})
}

// Attempt implements runner.Observer.
func (t *Telemetry) Attempt(ctx context.Context, before runner.Call) (context.Context, func(runner.Call)) {
	s, number, start := t.attempts.subject(before.Tool), before.Attempts, time.Now()
	traced, span := t.tracer.Start(ctx, s.spanName, s.start...)
	return wire.WithTraceparent(traced, t.Carry(traced)), func(c runner.Call) {
		outcome := string(c.Outcome)
		s.record(traced, time.Since(start), ending{outcome: outcome})
		if span.IsRecording() {
			span.SetAttributes(outcomeKey.String(outcome), attribute.String("semel.state", string(c.State)),
				attribute.String("semel.kind", string(c.Kind)), attribute.Int("semel.attempt", number))
			t.identify(span, c.Owner, c.Key)
			if c.Outcome != runner.Applied && c.Outcome != runner.Rejected && c.Outcome != runner.Sealed {
				span.SetStatus(codes.Error, outcome) // The call's code and detail are the target's text.
			}
		}
		span.End()
	}
}
