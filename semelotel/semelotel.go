// Package semelotel reports operations and calls to OpenTelemetry.
//
// A Telemetry is the Observer of a ledger and of a runner:
//
//	telemetry := semelotel.New(semelotel.Config{})
//	ledger, err := semel.Open(ctx, db, semel.Config{Observer: telemetry})
//	calls, err := runner.Open(ctx, db, runner.Config{Observer: telemetry})
//	defer telemetry.Watch(db, calls)()
//
// Each operation, seal and attempt gets a span. A trace goes through the journal, so that it
// survives a restart, and on to HTTP targets. Spans hold no payloads or error texts, and
// labels are bounded. docs/telemetry.md lists the spans and the metrics.
package semelotel

import (
	"context"
	"sync/atomic"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"
	"go.opentelemetry.io/otel/trace"
)

const scopeName = "github.com/semel-go/semel/semelotel"

// Config adjusts a Telemetry. The zero value is safe.
type Config struct {
	// TracerProvider and MeterProvider default to the global ones.
	TracerProvider trace.TracerProvider
	MeterProvider  metric.MeterProvider
	// Database labels what Watch reports, in a process that watches several.
	Database string
	// RecordKeys puts callers and keys on spans. Metrics never have them.
	RecordKeys bool
}

// Telemetry implements semel.Observer and runner.Observer. It is safe for concurrent use.
// Its own failures go to OpenTelemetry's error handler, and never fail a request.
type Telemetry struct {
	config Config
	tracer trace.Tracer
	meter  metric.Meter

	operations, seals, attempts *activity
	active                      atomic.Int64
}

// New returns a Telemetry. Make one for each database.
func New(config Config) *Telemetry {
	if config.TracerProvider == nil {
		config.TracerProvider = otel.GetTracerProvider()
	}
	if config.MeterProvider == nil {
		config.MeterProvider = otel.GetMeterProvider()
	}
	t := &Telemetry{config: config, tracer: config.TracerProvider.Tracer(scopeName), meter: config.MeterProvider.Meter(scopeName)}
	t.operations = newActivity(t.meter, "operation", purposeKey, trace.SpanKindInternal, "Operations, with their waits, reruns and commits.")
	t.seals = newActivity(t.meter, "seal", purposeKey, trace.SpanKindInternal, "Seals, with their waits and commits.")
	t.attempts = newActivity(t.meter, "attempt", toolKey, trace.SpanKindClient, "Attempts, by the call's outcome after each.")
	checked(t.meter.Int64ObservableUpDownCounter("semel.requests.active", metric.WithUnit("{request}"),
		metric.WithDescription("Operations and seals that are running or waiting."),
		metric.WithInt64Callback(func(_ context.Context, o metric.Int64Observer) error {
			o.Observe(t.active.Load())
			return nil
		})))
	return t
}

// identify puts a caller and a key on a span, if the program has asked for that.
func (t *Telemetry) identify(span trace.Span, caller, key string) {
	if t.config.RecordKeys {
		span.SetAttributes(attribute.String("semel.caller", wellFormed(caller)), attribute.String("semel.key", wellFormed(key)))
	}
}

// checked reports an instrument's error. The API returns a usable instrument beside it.
func checked[T any](instrument T, err error) T {
	if err != nil {
		otel.Handle(err)
	}
	return instrument
}
