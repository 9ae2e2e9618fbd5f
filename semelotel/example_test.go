package semelotel_test

import (
	"context"
	"database/sql"
	"fmt"
	"log"
	"os"
	"path/filepath"

	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"

	"github.com/semel-go/semel"
	"github.com/semel-go/semel/runner"
	"github.com/semel-go/semel/semelotel"
	"github.com/semel-go/semel/sqlite"
)

func Example() {
	ctx, folder := context.Background(), must(os.MkdirTemp("", "semel"))
	defer os.RemoveAll(folder)
	db := must(sqlite.Open(filepath.Join(folder, "shop.db")))
	defer db.Close()

	// A program that has set the global providers passes an empty Config.
	spans := tracetest.NewSpanRecorder()
	telemetry := semelotel.New(semelotel.Config{TracerProvider: sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(spans))})
	ledger := must(semel.Open(ctx, db, semel.Config{Observer: telemetry}))
	defer ledger.Close()
	calls := must(runner.Open(ctx, db, runner.Config{Observer: telemetry}))
	defer telemetry.Watch(db, calls)()

	mail := runner.Register(calls, runner.Tool[string, string]{
		Name: "mail", Func: func(context.Context, runner.Attempt, string) (string, error) { return "sent", nil },
	})
	order := semel.Define(ledger, "order", func(ctx context.Context, tx *sql.Tx, item string) ([]string, error) {
		return mail.Enqueue(ctx, tx, runner.Message[string]{Params: "Your " + item + " is on its way."})
	})
	if _, _, err := order.Do(ctx, "ada", "order-1", "camera"); err != nil {
		panic(err)
	}
	must(calls.WorkDue(ctx))

	parent, child := spans.Ended()[0], spans.Ended()[1]
	fmt.Printf("%q is a child of %q: %t\n", child.Name(), parent.Name(), child.Parent().SpanID() == parent.SpanContext().SpanID())
	// Output: "attempt mail" is a child of "operation order": true
}

// An empty Config reports to the global providers.
func ExampleNew() {
	ctx := context.Background()
	db := must(sqlite.Open("shop.db"))
	defer db.Close()

	telemetry := semelotel.New(semelotel.Config{})
	ledger, err := semel.Open(ctx, db, semel.Config{Observer: telemetry})
	if err != nil {
		log.Panic(err)
	}
	calls, err := runner.Open(ctx, db, runner.Config{Observer: telemetry})
	if err != nil {
		log.Panic(err)
	}
	defer telemetry.Watch(db, calls)()
	defer ledger.Close()

	calls.Work(ctx)
}
