package semelhttp_test

import (
	"context"
	"database/sql"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/semel-go/semel"
	"github.com/semel-go/semel/runner"
	"github.com/semel-go/semel/semelhttp"
	"github.com/semel-go/semel/sqlite"
)

type Order struct {
	ID       string `json:"id"`
	Customer string `json:"customer"`
}

// A shop tells a warehouse of each order by a signed webhook. Here they share one database.
func Example_outbox() {
	const secret = "whsec_c2hhcmVkLXNlY3JldA=="
	ctx, stop := context.WithCancel(context.Background())
	folder := must(os.MkdirTemp("", "outbox"))
	defer os.RemoveAll(folder)
	db := must(sqlite.Open(filepath.Join(folder, "shop.db")))
	defer db.Close()
	must(db.ExecContext(ctx, `CREATE TABLE orders (id TEXT); CREATE TABLE parcels (id TEXT)`))
	ledger := must(semel.Open(ctx, db, semel.Config{}))
	defer ledger.Close()
	receiver, mux := semelhttp.New(ledger, semelhttp.Config{}), http.NewServeMux()
	server := httptest.NewServer(mux)
	defer server.Close()
	warehouseURL := server.URL + "/webhooks/shop"

	pack := semel.Define(ledger, "pack", func(ctx context.Context, tx *sql.Tx, o Order) (struct{}, error) {
		_, err := tx.ExecContext(ctx, `INSERT INTO parcels VALUES ($1)`, o.ID)
		return struct{}{}, err
	})
	inbox, err := semelhttp.Inbox(receiver, pack, "shop", secret)
	if err != nil {
		log.Panic(err)
	}
	mux.Handle("/webhooks/shop", inbox)

	r, err := runner.Open(ctx, db, runner.Config{})
	if err != nil {
		log.Panic(err)
	}
	warehouse := runner.Register(r, runner.Tool[Order, []byte]{
		Name: "warehouse", Kind: runner.Keyed, KeyTTL: 72 * time.Hour,
		Target: &semelhttp.Target{URL: warehouseURL, WebhookSecret: secret},
	})
	order := semel.Define(ledger, "order", func(ctx context.Context, tx *sql.Tx, o Order) (string, error) {
		if _, err := tx.ExecContext(ctx, `INSERT INTO orders VALUES ($1)`, o.ID); err != nil {
			return "", err
		}
		_, err := warehouse.Enqueue(ctx, tx, runner.Message[Order]{Params: o, Stream: o.Customer})
		return o.ID, err
	})

	drained := make(chan struct{})
	go func() { r.Work(ctx); close(drained) }()

	for range 2 {
		_, receipt, err := order.Do(ctx, "web", "order-1", Order{ID: "a", Customer: "ada"})
		fmt.Println(receipt.Outcome, receipt.Replayed, err)
	}

	stop()
	<-drained

	calls, err := r.Outbox(context.Background(), semel.Scope{Caller: "web", Purpose: "order", Key: "order-1"})
	fmt.Println(len(calls), calls[0].Outcome, err)
	// Output:
	// applied false <nil>
	// applied true <nil>
	// 1 applied <nil>
}

func TestOutboxPageQuotesTheExample(t *testing.T) {
	lines := func(text string) string { return "\n" + regexp.MustCompile(`(?m)^\t+`).ReplaceAllString(text, "") }
	example := lines(string(must(os.ReadFile("example_test.go"))))
	snippets := regexp.MustCompile("(?s)```go\n(.*?)```").FindAllStringSubmatch(string(must(os.ReadFile("../docs/outbox.md"))), -1)
	for _, snippet := range snippets {
		if !strings.Contains(example, lines(snippet[1])) {
			t.Errorf("this is not in the example:\n%s", snippet[1])
		}
	}
	if len(snippets) == 0 {
		t.Error("the page has no snippet")
	}
}
