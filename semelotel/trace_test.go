package semelotel_test

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"go.opentelemetry.io/otel/baggage"
	"go.opentelemetry.io/otel/trace"

	"github.com/semel-go/semel"
	"github.com/semel-go/semel/internal/server/servertest"
	"github.com/semel-go/semel/internal/testdb"
	"github.com/semel-go/semel/runner"
	"github.com/semel-go/semel/semelhttp"
	"github.com/semel-go/semel/semelotel"
)

func TestSpansTellOutcomesAndNothingElse(t *testing.T) {
	dialects(t, func(t *testing.T, d testdb.Database) {
		n := open(t, d, semelotel.Config{})
		pay := n.pay()
		must(n.ledger.Seal(t.Context(), semel.Scope{Caller: caller, Purpose: "pay", Key: "secret-4"}))
		for _, r := range [][3]string{
			{caller, "secret-1", "secret-request"}, {caller, "secret-1", "secret-request"}, {caller, "secret-1", "secret-other"},
			{caller, "secret-2", "no"}, {caller, "secret-3", "fail"}, {caller, "secret-4", ""}, {caller, "secret\n", ""}, {banned, "secret-1", ""},
		} {
			_, _, _ = pay.Do(t.Context(), r[0], r[1], r[2])
		}
		var got []string
		for _, span := range n.ended.Ended() {
			got = append(got, describe(span))
		}
		span := func(word, outcome string, replayed bool, transactions int, status string) string {
			return fmt.Sprintf("%s pay semel.outcome=%s,semel.provisional=false,semel.purpose=pay,semel.replayed=%t,semel.transactions=%d {%s} []",
				word, outcome, replayed, transactions, status)
		}
		equal(t, "spans", got, []string{
			span("seal", "sealed", false, 1, "Unset "),
			span("operation", "applied", false, 1, "Unset "),
			span("operation", "applied", true, 0, "Unset "),
			span("operation", "key_mismatch", false, 0, "Error key_mismatch"),
			span("operation", "rejected", false, 1, "Unset "),
			span("operation", "not_applied", false, 1, "Error not_applied"),
			span("operation", "sealed", true, 0, "Unset "),
			span("operation", "invalid_key", false, 0, "Error invalid_key"),
			span("operation", "forbidden", false, 0, "Error forbidden"),
		})
	})
}

func TestKeysAreRecordedOnRequest(t *testing.T) {
	n := open(t, servertest.SQLite(t), semelotel.Config{RecordKeys: true})
	pay := n.pay()
	for _, key := range []string{"k1", strings.Repeat("k", 256)} {
		_, _, _ = pay.Do(t.Context(), "shop", key, "")
	}
	for i, want := range []string{"semel.caller=shop,semel.key=k1,", "semel.caller=shop,semel.key=_other,"} {
		if got := describe(n.ended.Ended()[i]); !strings.Contains(got, want) {
			t.Errorf("got %s, want %s", got, want)
		}
	}
	equal(t, "labels", strings.Contains(fmt.Sprint(n.metrics("semel.operation.duration")), "shop"), false)
}

// The receiver's first answer is lost, so its replay shows that the two headers gave one fingerprint.
func TestOutboxCallIsInItsOperationsTrace(t *testing.T) {
	dialects(t, func(t *testing.T, d testdb.Database) {
		warehouse, headers := open(t, servertest.SQLite(t), semelotel.Config{}), make(chan http.Header, 10)
		ship := semelhttp.New(warehouse.ledger, semelhttp.Config{Caller: func(*http.Request) (string, error) { return "shop", nil }}).
			Middleware("ship", semelhttp.Options{})(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
		var answered atomic.Bool
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if headers <- r.Header; answered.Swap(true) {
				ship.ServeHTTP(w, r)
				return
			}
			ship.ServeHTTP(httptest.NewRecorder(), r)
			http.Error(w, "secret-answer", http.StatusBadGateway)
		}))
		defer server.Close()

		n := open(t, d, semelotel.Config{})
		tool := runner.Register(n.runner, runner.Tool[string, []byte]{
			Name: "ship", Kind: runner.Keyed, Target: &semelhttp.Target{URL: server.URL}, Delivery: runner.Budget{Backoff: time.Millisecond},
		})
		order := semel.Define(n.ledger, "order", func(ctx context.Context, tx *sql.Tx, in string) ([]string, error) {
			_, query := n.tracer.Start(ctx, "query")
			query.End()
			return tool.Enqueue(ctx, tx, runner.Message[string]{Params: in})
		})
		client := trace.NewSpanContext(trace.SpanContextConfig{
			TraceID: trace.TraceID{1}, SpanID: trace.SpanID{2}, TraceFlags: trace.FlagsSampled, TraceState: must(trace.ParseTraceState("a=secret")),
		})
		ctx := baggage.ContextWithBaggage(trace.ContextWithRemoteSpanContext(t.Context(), client), must(baggage.Parse("user=secret")))
		if _, _, err := order.Do(ctx, caller, "secret-key", "secret-request"); err != nil {
			t.Fatal(err)
		}

		attempts, operation := n.workUntil(2, "attempt ship"), n.spans("operation order")[0]
		childOf(t, operation, client)
		childOf(t, n.spans("query")[0], operation.SpanContext())
		for i, want := range []string{
			"attempt ship semel.attempt=1,semel.kind=keyed,semel.outcome=unknown,semel.state=pending,semel.tool=ship {Error unknown} []",
			"attempt ship semel.attempt=2,semel.kind=keyed,semel.outcome=applied,semel.state=done,semel.tool=ship {Unset } []",
		} {
			childOf(t, attempts[i], operation.SpanContext())
			equal(t, "attempt", describe(attempts[i]), want)
			header := <-headers
			equal(t, "traceparent", header.Get("Traceparent"), fmt.Sprintf("00-%s-%s-01", client.TraceID(), attempts[i].SpanContext().SpanID()))
			equal(t, "a client's text was sent", strings.Contains(fmt.Sprint(header), "secret"), false)
		}
		equal(t, "a client's text was stored", strings.Contains(testdb.Value[string](t, n.db, `SELECT terms FROM semel_calls`), "secret"), false)
		equal(t, "the receiver's requests", warehouse.metrics("semel.operation.duration"), map[string]float64{
			"semel.outcome=applied,semel.purpose=ship,semel.replayed=false": 1,
			"semel.outcome=applied,semel.purpose=ship,semel.replayed=true":  1,
		})
		equal(t, "attempts", n.metrics("semel.attempt.duration"), map[string]float64{
			"semel.outcome=unknown,semel.tool=ship": 1, "semel.outcome=applied,semel.tool=ship": 1,
		})
	})
}

func TestTraceSurvivesARestart(t *testing.T) {
	dialects(t, func(t *testing.T, d testdb.Database) {
		define := func(n *node, answer func() error) *runner.Task[string, string] {
			charge := runner.Register(n.runner, runner.Tool[string, string]{Name: "charge", Kind: runner.Keyed,
				Func: func(ctx context.Context, _ runner.Attempt, in string) (string, error) {
					_, span := n.tracer.Start(ctx, "provider")
					span.End()
					return in, answer()
				}})
			return runner.Define(n.runner, "checkout", runner.Budget{Backoff: time.Millisecond}, func(ctx context.Context, run *runner.Run, in string) (string, error) {
				return charge.Call(ctx, run, "charge", in)
			})
		}
		first := open(t, d, semelotel.Config{})
		ctx, request := first.tracer.Start(t.Context(), "request")
		ctx, stop := context.WithCancel(ctx)
		defer stop()
		if _, err := define(first, func() error { stop(); return errors.New("lost") }).Run(ctx, caller, "1", "in"); err == nil {
			t.Fatal("the task ended before the restart")
		}
		childOf(t, first.spans("attempt charge")[0], request.SpanContext())
		_ = first.db.Close()

		second := open(t, d, semelotel.Config{})
		define(second, func() error { return nil })
		attempt := second.workUntil(1, "attempt charge")[0]
		childOf(t, attempt, request.SpanContext())
		childOf(t, second.spans("provider")[0], attempt.SpanContext())
		equal(t, "attempt", describe(attempt), "attempt charge semel.attempt=2,semel.kind=keyed,semel.outcome=applied,semel.state=done,semel.tool=charge {Unset } []")
	})
}
