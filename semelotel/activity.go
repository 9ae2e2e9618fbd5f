package semelotel

import (
	"context"
	"sync"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"
	"go.opentelemetry.io/otel/trace"

	"github.com/semel-go/semel/internal/payload"
)

const (
	purposeKey  attribute.Key = "semel.purpose"
	toolKey     attribute.Key = "semel.tool"
	outcomeKey  attribute.Key = "semel.outcome"
	replayedKey attribute.Key = "semel.replayed"
)

const (
	// maxNames bounds an activity's purposes or tools, which may come from requests.
	maxNames = 100
	// other stands for a value that has no label of its own.
	other = "_other"
)

// bounds are in seconds: from a replay out of the cache to past the default timeouts.
var bounds = []float64{.00025, .0005, .001, .0025, .005, .01, .025, .05, .1, .25, .5, 1, 2.5, 5, 10, 30, 60}

// activity is one kind of span, and the histogram of its durations. It builds each set of
// attributes once. Each activity has names of its own, so that seals of made-up purposes
// cannot crowd out the operations.
type activity struct {
	word     string
	key      attribute.Key
	kind     trace.SpanKind
	duration metric.Float64Histogram

	subjects cache[string, *subject]
	overflow *subject
}

func newActivity(meter metric.Meter, word string, key attribute.Key, kind trace.SpanKind, description string) *activity {
	a := &activity{word: word, key: key, kind: kind, duration: checked(meter.Float64Histogram("semel."+word+".duration",
		metric.WithUnit("s"), metric.WithDescription(description), metric.WithExplicitBucketBoundaries(bounds...)))}
	a.overflow = a.newSubject(other)
	return a
}

// subject is an activity with one purpose or tool.
type subject struct {
	duration metric.Float64Histogram
	label    attribute.KeyValue
	spanName string
	start    []trace.SpanStartOption
	series   cache[ending, []metric.RecordOption]
}

// ending holds the labels that are known only at the end. It has few values.
type ending struct {
	outcome  string
	replayed bool
}

func (a *activity) newSubject(name string) *subject {
	label := a.key.String(name)
	return &subject{
		duration: a.duration, label: label, spanName: a.word + " " + name,
		start: []trace.SpanStartOption{trace.WithSpanKind(a.kind), trace.WithAttributes(label)},
	}
}

func (a *activity) subject(name string) *subject {
	s, size := a.subjects.get(name)
	if s == nil && size < maxNames && wellFormed(name) != other {
		s = a.subjects.add(name, a.newSubject(name), maxNames)
	}
	if s == nil {
		return a.overflow
	}
	return s
}

// wellFormed returns text, unless it is too long or would break an exporter.
func wellFormed(text string) string {
	if payload.CheckName("name", text) == nil {
		return text
	}
	return other
}

func (s *subject) record(ctx context.Context, took time.Duration, end ending) {
	options, size := s.series.get(end)
	if options == nil {
		labels := []attribute.KeyValue{s.label, outcomeKey.String(end.outcome)}
		if s.label.Key == purposeKey {
			labels = append(labels, replayedKey.Bool(end.replayed))
		}
		options = []metric.RecordOption{metric.WithAttributeSet(attribute.NewSet(labels...))}
		s.series.add(end, options, size+1)
	}
	s.duration.Record(ctx, took.Seconds(), options...)
}

// cache is a map that is read often, and only grows. A read of a sync.Map would allocate its key.
type cache[K comparable, V any] struct {
	mu     sync.RWMutex
	values map[K]V
}

func (c *cache[K, V]) get(key K) (value V, size int) {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return c.values[key], len(c.values)
}

// add stores a value if the key has none and the size is below limit. It returns what the key then has.
func (c *cache[K, V]) add(key K, value V, limit int) V {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.values == nil {
		c.values = map[K]V{}
	}
	if _, found := c.values[key]; !found && len(c.values) < limit {
		c.values[key] = value
	}
	return c.values[key]
}
