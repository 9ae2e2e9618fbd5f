package semelotel

import (
	"context"
	"database/sql"
	"fmt"
	"time"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"

	"github.com/semel-go/semel/internal/store"
	"github.com/semel-go/semel/runner"
)

// journalTimeout is half of the time that Prometheus gives a scrape by default.
const journalTimeout = 5 * time.Second

// Watch reports, at each collection, the counts of r's journal and, if db is from package
// sqlite, those of its writer. Either may be nil. Call stop before db is closed.
func (t *Telemetry) Watch(db *sql.DB, r *runner.Runner) (stop func()) {
	var labels []metric.ObserveOption
	if t.config.Database != "" {
		labels = append(labels, metric.WithAttributes(attribute.String("semel.database", t.config.Database)))
	}
	var watches []metric.Registration
	if db != nil {
		if driver, ok := db.Driver().(store.Measured); ok {
			watches = append(watches, t.watchWriter(driver, labels))
		}
	}
	if r != nil {
		watches = append(watches, t.watchJournal(r, labels))
	}
	return func() {
		for _, w := range watches {
			if err := w.Unregister(); err != nil {
				otel.Handle(err)
			}
		}
	}
}

func (t *Telemetry) gauge(name, unit, description string) metric.Int64ObservableGauge {
	return checked(t.meter.Int64ObservableGauge(name, metric.WithUnit(unit), metric.WithDescription(description)))
}

func (t *Telemetry) counter(name, unit, description string) metric.Int64ObservableCounter {
	return checked(t.meter.Int64ObservableCounter(name, metric.WithUnit(unit), metric.WithDescription(description)))
}

// register keeps read's error from the SDK, which would drop every other metric with it.
func (t *Telemetry) register(what string, read metric.Callback, instruments ...metric.Observable) metric.Registration {
	return checked(t.meter.RegisterCallback(func(ctx context.Context, o metric.Observer) error {
		if err := read(ctx, o); err != nil {
			otel.Handle(fmt.Errorf("semelotel: reading %s: %w", what, err))
		}
		return nil
	}, instruments...))
}

func (t *Telemetry) watchWriter(driver store.Measured, labels []metric.ObserveOption) metric.Registration {
	transactions := t.counter("semel.sqlite.transactions", "{transaction}", "Transactions that have committed.")
	commits := t.counter("semel.sqlite.commits", "{commit}", "The commits that those transactions shared.")
	depth := t.gauge("semel.sqlite.queue.depth", "{transaction}", "Transactions in line for the writer.")
	wal := t.gauge("semel.sqlite.wal.size", "By", "The size of the write-ahead log's file.")
	return t.register("the size of the write-ahead log", func(_ context.Context, o metric.Observer) error {
		s, err := driver.Stats()
		o.ObserveInt64(transactions, s.Transactions, labels...)
		o.ObserveInt64(commits, s.Commits, labels...)
		o.ObserveInt64(depth, s.Waiting, labels...)
		if err == nil {
			o.ObserveInt64(wal, s.WALSize, labels...)
		}
		return err
	}, transactions, commits, depth, wal)
}

func (t *Telemetry) watchJournal(r *runner.Runner, labels []metric.ObserveOption) metric.Registration {
	up := t.gauge("semel.journal.up", "", "1 if the journal could be read, and otherwise 0.")
	backlog := t.gauge("semel.calls.backlog", "{call}", "Calls that are due, under way, or waiting for a retry or their turn.")
	parked := t.gauge("semel.calls.parked", "{call}", "Calls that wait for an operator.")
	unknown := t.gauge("semel.calls.unknown", "{call}", "Writes that an attempt has left unknown.")
	age := checked(t.meter.Float64ObservableGauge("semel.calls.unknown.age", metric.WithUnit("s"),
		metric.WithDescription("The time since the oldest unknown write was prepared, or 0.")))
	return t.register("the journal", func(ctx context.Context, o metric.Observer) error {
		ctx, cancel := context.WithTimeout(ctx, journalTimeout)
		defer cancel()
		s, err := r.Stats(ctx)
		if err != nil { // A zero would say that nothing is unknown.
			o.ObserveInt64(up, 0, labels...)
			return err
		}
		var oldest time.Duration
		if !s.OldestUnknown.IsZero() {
			oldest = max(0, time.Since(s.OldestUnknown))
		}
		o.ObserveInt64(up, 1, labels...)
		o.ObserveInt64(backlog, s.Backlog, labels...)
		o.ObserveInt64(parked, s.Parked, labels...)
		o.ObserveInt64(unknown, s.Unknown, labels...)
		o.ObserveFloat64(age, oldest.Seconds(), labels...)
		return nil
	}, up, backlog, parked, unknown, age)
}
