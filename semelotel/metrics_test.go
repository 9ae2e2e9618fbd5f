package semelotel_test

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/metric/exemplar"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"
	"go.opentelemetry.io/otel/trace/noop"

	"github.com/semel-go/semel"
	"github.com/semel-go/semel/internal/server/servertest"
	"github.com/semel-go/semel/internal/testdb"
	"github.com/semel-go/semel/runner"
	"github.com/semel-go/semel/semelotel"
)

func TestLabelsAreBounded(t *testing.T) {
	n := open(t, servertest.SQLite(t), semelotel.Config{})
	for _, malformed := range []string{"", "\xff", "a\nb", strings.Repeat("p", 256)} {
		_, _ = n.ledger.Seal(t.Context(), semel.Scope{Caller: caller, Purpose: malformed, Key: "k"})
	}
	var seals sync.WaitGroup
	for i := range 150 {
		seals.Go(func() {
			must(n.ledger.Seal(t.Context(), semel.Scope{Caller: fmt.Sprint(caller, i), Purpose: fmt.Sprint("p", i), Key: fmt.Sprint("secret-", i)}))
		})
	}
	seals.Wait()
	series := n.metrics("semel.seal.duration")
	equal(t, "series", len(series), 102)
	equal(t, "malformed", series["semel.outcome=invalid_request,semel.purpose=_other,semel.replayed=false"], 4)
	equal(t, "past the limit", series["semel.outcome=sealed,semel.purpose=_other,semel.replayed=false"], 50)
	equal(t, "spans without a name of their own", len(n.spans("seal _other")), 54)
	equal(t, "a caller or a key is a label", strings.Contains(fmt.Sprint(series), "secret"), false)

	_, _, _ = n.pay().Do(t.Context(), caller, "k", "no")
	equal(t, "operations", n.metrics("semel.operation.duration"), map[string]float64{"semel.outcome=rejected,semel.purpose=pay,semel.replayed=false": 1})
}

func TestJournalGauges(t *testing.T) {
	dialects(t, func(t *testing.T, d testdb.Database) {
		n := open(t, d, semelotel.Config{})
		gauges := func() string {
			return fmt.Sprint(n.value("semel.journal.up"), n.value("semel.calls.backlog"), n.value("semel.calls.parked"), n.value("semel.calls.unknown"))
		}
		mail := runner.Register(n.runner, runner.Tool[int, int]{Name: "mail", Func: func(_ context.Context, _ runner.Attempt, in int) (int, error) {
			return 0, []error{nil, errors.New("lost"), &runner.Failure{Verdict: runner.Declined}}[in]
		}})
		tx := must(n.db.BeginTx(t.Context(), nil))
		must(mail.Enqueue(t.Context(), tx, []runner.Message[int]{{Params: 0}, {Params: 1}, {Params: 2}}...))
		equal(t, "commit", tx.Commit(), nil)
		equal(t, "up, backlog, parked, unknown", gauges(), "1 3 0 0")
		equal(t, "age", n.value("semel.calls.unknown.age"), 0)

		n.workUntil(3, "attempt mail")
		equal(t, "up, backlog, parked, unknown", gauges(), "1 0 2 1")
		testdb.Exec(t, n.db, `UPDATE semel_calls SET created = created - 3600000`)
		if age := n.value("semel.calls.unknown.age"); age < 3600 || age > 7200 {
			t.Errorf("an hour-old call has the age %v", age)
		}

		testdb.Exec(t, n.db, `ALTER TABLE semel_calls RENAME TO away`)
		equal(t, "up", n.value("semel.journal.up"), 0)
		equal(t, "series of unknown calls", len(n.metrics("semel.calls.unknown")), 0)
		equal(t, "has SQLite's metrics", len(n.metrics("semel.sqlite.commits")) == 1, !d.Postgres)
		n.stop()
		equal(t, "series after stop", len(n.metrics("semel.journal.up"))+len(n.metrics("semel.sqlite.queue.depth")), 0)
	})
}

func TestWriterGauges(t *testing.T) {
	d, file := servertest.SQLite(t), filepath.Join(t.TempDir(), "linked.db")
	equal(t, "link", os.Symlink(file, d.Address), nil)
	n := open(t, d, semelotel.Config{})
	transactions, commits := n.value("semel.sqlite.transactions"), n.value("semel.sqlite.commits")
	holding, release := make(chan struct{}), make(chan struct{})
	hold := semel.Define(n.ledger, "hold", func(context.Context, *sql.Tx, int) (int, error) { close(holding); <-release; return 0, nil })
	var requests sync.WaitGroup
	requests.Go(func() { _, _, _ = hold.Do(t.Context(), caller, "k", 0) })
	servertest.Await(t, holding)
	for i := range 20 {
		requests.Go(func() { _, _, _ = n.pay().Do(t.Context(), caller, fmt.Sprint(i), []string{"", "fail"}[i%2]) })
	}
	servertest.Eventually(t, func() bool { return n.value("semel.sqlite.queue.depth") == 20 })
	equal(t, "active", n.value("semel.requests.active"), 21)
	close(release)
	requests.Wait()

	equal(t, "active", n.value("semel.requests.active"), 0)
	equal(t, "transactions", n.value("semel.sqlite.transactions")-transactions, 11)
	if commits = n.value("semel.sqlite.commits") - commits; commits < 1 || commits >= 11 {
		t.Errorf("11 transactions in line took %v commits", commits)
	}
	equal(t, "log", n.value("semel.sqlite.wal.size"), float64(must(os.Stat(file+"-wal")).Size()))
}

func TestDatabaseLabel(t *testing.T) {
	n := open(t, servertest.SQLite(t), semelotel.Config{Database: "shop"})
	equal(t, "up", n.metrics("semel.journal.up"), map[string]float64{"semel.database=shop": 1})
	equal(t, "depth", n.metrics("semel.sqlite.queue.depth"), map[string]float64{"semel.database=shop": 0})
}

// BenchmarkObserve measures all that an observer adds to an operation, the ledger's clock included.
func BenchmarkObserve(b *testing.B) {
	for name, tracers := range map[string]trace.TracerProvider{
		"metrics": noop.NewTracerProvider(),
		"spans":   sdktrace.NewTracerProvider(),
	} {
		b.Run(name, func(b *testing.B) {
			meters := metric.NewMeterProvider(metric.WithReader(metric.NewManualReader()), metric.WithExemplarFilter(exemplar.AlwaysOffFilter))
			var observer semel.Observer = semelotel.New(semelotel.Config{TracerProvider: tracers, MeterProvider: meters})
			receipt := semel.Receipt{Scope: semel.Scope{Caller: "shop", Purpose: "reserve", Key: "k"}, Outcome: semel.Applied}
			b.ReportAllocs()
			for b.Loop() {
				_, ended := observer.Observe(b.Context(), semel.Event{Receipt: receipt})
				start := time.Now()
				ended(semel.Event{Receipt: receipt, Transactions: 1, Duration: time.Since(start)})
			}
		})
	}
}
