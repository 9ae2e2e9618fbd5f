package semelotel_test

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"log/slog"
	"reflect"
	"testing"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"
	"go.opentelemetry.io/otel/trace"

	"github.com/semel-go/semel"
	"github.com/semel-go/semel/internal/server/servertest"
	"github.com/semel-go/semel/internal/testdb"
	"github.com/semel-go/semel/runner"
	"github.com/semel-go/semel/semelotel"
)

func TestMain(m *testing.M) { testdb.Main(m) }

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

func dialects(t *testing.T, f func(*testing.T, testdb.Database)) {
	testdb.Where(t, func(d testdb.Database) bool { return d.Tuned && !d.Bounced }, f)
}

// node is one process: a ledger and a runner, with an SDK of their own.
type node struct {
	*testing.T
	db     *sql.DB
	ledger *semel.Ledger
	runner *runner.Runner
	tracer trace.Tracer
	ended  *tracetest.SpanRecorder
	reader *metric.ManualReader
	stop   func()
}

// Whatever starts with "secret" must stay out of spans and metrics.
const (
	caller = "secret-caller"
	banned = "secret-intruder"
)

func open(t *testing.T, d testdb.Database, config semelotel.Config) *node {
	n := &node{T: t, db: d.Open(t), ended: tracetest.NewSpanRecorder(), reader: metric.NewManualReader()}
	config.TracerProvider = sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(n.ended))
	config.MeterProvider = metric.NewMeterProvider(metric.WithReader(n.reader))
	telemetry, log := semelotel.New(config), slog.New(slog.DiscardHandler)
	n.tracer = config.TracerProvider.Tracer("test")
	n.ledger = must(semel.Open(t.Context(), n.db, semel.Config{Observer: telemetry, ManualPrune: true, Logger: log, Authorize: func(_ context.Context, s semel.Scope) error {
		if s.Caller == banned {
			return errors.New("secret-reason")
		}
		return nil
	}}))
	n.runner = must(runner.Open(t.Context(), n.db, runner.Config{Observer: telemetry, Logger: log}))
	n.stop = telemetry.Watch(n.db, n.runner)
	return n
}

// pay rejects the request "no", and fails on "fail".
func (n *node) pay() *semel.Operation[string, string] {
	return semel.Define(n.ledger, "pay", func(_ context.Context, _ *sql.Tx, in string) (string, error) {
		switch in {
		case "no":
			return "", semel.Reject("secret_code", "secret-detail")
		case "fail":
			return "", errors.New("secret-failure")
		}
		return "secret-result", nil
	})
}

// spans returns those with this name that have ended, in that order.
func (n *node) spans(name string) (found []sdktrace.ReadOnlySpan) {
	for _, span := range n.ended.Ended() {
		if span.Name() == name {
			found = append(found, span)
		}
	}
	return found
}

// workUntil runs what is due until that many spans have the name, and returns them.
func (n *node) workUntil(count int, name string) []sdktrace.ReadOnlySpan {
	servertest.Eventually(n.T, func() bool {
		must(n.runner.WorkDue(n.Context()))
		return len(n.spans(name)) >= count
	})
	return n.spans(name)
}

func childOf(t *testing.T, span sdktrace.ReadOnlySpan, parent trace.SpanContext) {
	t.Helper()
	if !parent.IsValid() || span.Parent().SpanID() != parent.SpanID() || span.SpanContext().TraceID() != parent.TraceID() {
		t.Errorf("%q has the parent %s, want %s", span.Name(), span.Parent().SpanID(), parent.SpanID())
	}
}

func text(set attribute.Set) string { return set.Encoded(attribute.DefaultEncoder()) }

// describe returns all that a span tells.
func describe(span sdktrace.ReadOnlySpan) string {
	return fmt.Sprint(span.Name(), " ", text(attribute.NewSet(span.Attributes()...)), " ", span.Status(), " ", span.Events())
}

// metrics returns each series of a metric by its labels. A histogram gives its count.
func (n *node) metrics(name string) map[string]float64 {
	var all metricdata.ResourceMetrics
	if err := n.reader.Collect(n.Context(), &all); err != nil {
		n.Fatal(err)
	}
	series := map[string]float64{}
	for _, m := range all.ScopeMetrics[0].Metrics {
		if m.Name != name {
			continue
		}
		switch data := m.Data.(type) {
		case metricdata.Histogram[float64]:
			for _, p := range data.DataPoints {
				series[text(p.Attributes)] = float64(p.Count)
			}
		case metricdata.Sum[int64]:
			addPoints(series, data.DataPoints)
		case metricdata.Gauge[int64]:
			addPoints(series, data.DataPoints)
		case metricdata.Gauge[float64]:
			addPoints(series, data.DataPoints)
		}
	}
	return series
}

func addPoints[N int64 | float64](series map[string]float64, points []metricdata.DataPoint[N]) {
	for _, p := range points {
		series[text(p.Attributes)] = float64(p.Value)
	}
}

// value returns a metric that has no labels.
func (n *node) value(name string) float64 {
	n.Helper()
	value, found := n.metrics(name)[""]
	if !found {
		n.Fatalf("%s is missing", name)
	}
	return value
}
