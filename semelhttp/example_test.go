package semelhttp_test

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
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

// An ordinary handler behind the middleware.
func Example() {
	_, ledger, closeShop := openShop()
	defer closeShop()
	createOrder := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		tx := semelhttp.Tx[*sql.Tx](r.Context()) // or Tx[pgx.Tx] on package postgres
		var number int
		if err := tx.QueryRowContext(r.Context(), `INSERT INTO orders VALUES ('a') RETURNING rowid`).Scan(&number); err != nil {
			semelhttp.Error(w, r, err)
			return
		}
		w.WriteHeader(http.StatusCreated)
		fmt.Fprint(w, "order ", number)
	})

	mux := http.NewServeMux()
	receiver := semelhttp.New(ledger, semelhttp.Config{Caller: userOf})
	mux.Handle("POST /orders", receiver.Middleware("create-order", semelhttp.Options{})(createOrder))
	mux.Handle("/receipts/", receiver.Receipts())

	postTwice(mux, "/orders", "")
	// Output:
	// 201 order 1 replayed: false
	// 201 order 1 replayed: true
}

func ExampleHandle() {
	_, ledger, closeShop := openShop()
	defer closeShop()
	reserve := semel.Define(ledger, "reserve", func(ctx context.Context, tx *sql.Tx, o Order) (number int, err error) {
		err = tx.QueryRowContext(ctx, `INSERT INTO orders VALUES ($1) RETURNING rowid`, o.ID).Scan(&number)
		return number, err
	})

	receiver, mux := semelhttp.New(ledger, semelhttp.Config{Caller: userOf}), http.NewServeMux()
	mux.Handle("POST /reserve", semelhttp.Handle(receiver, reserve, nil))

	postTwice(mux, "/reserve", `{"id":"a"}`)
	// Output:
	// 200 1 replayed: false
	// 200 1 replayed: true
}

// A shop tells a warehouse of each order by a signed webhook. Here they share one database.
func Example_outbox() {
	const secret = "whsec_c2hhcmVkLXNlY3JldA=="
	ctx, stop := context.WithCancel(context.Background())
	db, ledger, closeShop := openShop()
	defer closeShop()
	mux := http.NewServeMux()
	server := httptest.NewServer(mux)
	defer server.Close()
	warehouseURL := server.URL + "/webhooks/shop"

	pack := semel.Define(ledger, "pack", func(ctx context.Context, tx *sql.Tx, o Order) (struct{}, error) {
		_, err := tx.ExecContext(ctx, `INSERT INTO parcels VALUES ($1)`, o.ID)
		return struct{}{}, err
	})
	inbox, err := semelhttp.Inbox(nil, pack, "shop", secret)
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

func userOf(r *http.Request) (string, error) {
	if r.Header.Get("Authorization") != "Bearer secret" {
		return "", errors.New("no such token")
	}
	return "acme/ada", nil
}

// postTwice sends one request twice, and prints the answers.
func postTwice(handler http.Handler, path, body string) {
	for range 2 {
		request, response := httptest.NewRequest(http.MethodPost, path, strings.NewReader(body)), httptest.NewRecorder()
		request.Header.Set("Authorization", "Bearer secret")
		request.Header.Set("Idempotency-Key", "order-1")
		handler.ServeHTTP(response, request)
		fmt.Println(response.Code, strings.TrimSpace(response.Body.String()), "replayed:", response.Header().Get("Idempotent-Replayed") == "true")
	}
}

func openShop() (db *sql.DB, ledger *semel.Ledger, closeShop func()) {
	folder := must(os.MkdirTemp("", "example"))
	db = must(sqlite.Open(filepath.Join(folder, "shop.db")))
	must(db.Exec(`CREATE TABLE orders (id TEXT); CREATE TABLE parcels (id TEXT)`))
	ledger = must(semel.Open(context.Background(), db, semel.Config{}))
	return db, ledger, func() {
		ledger.Close()
		_ = db.Close()
		_ = os.RemoveAll(folder)
	}
}
