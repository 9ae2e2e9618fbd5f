package semeltest_test

import (
	"context"
	"database/sql"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"

	"github.com/semel-go/semel"
	"github.com/semel-go/semel/semelhttp"
	"github.com/semel-go/semel/semeltest"
	"github.com/semel-go/semel/sqlite"
)

func Example() {
	t, ctx := &fakeT{}, context.Background() // In a test, use its own.
	defer t.end()
	db, closeDB := openOrders()
	defer closeDB()

	faults := semeltest.New(t)
	ledger := must(semel.Open(faults.Context(ctx), db, semel.Config{}))
	defer ledger.Close()
	order := semel.Define(ledger, "order", func(ctx context.Context, tx *sql.Tx, item string) (id int, err error) {
		err = tx.QueryRowContext(ctx, `INSERT INTO orders (item) VALUES (?) RETURNING id`, item).Scan(&id)
		return id, err
	})
	placeOrder := func() {
		id, receipt, err := order.Do(ctx, "ada", "key-1", "tea")
		fmt.Println("order:", id, "replayed:", receipt.Replayed, "error:", err)
	}

	faults.Arm(semeltest.CrashAfterCommit)
	crashed := semeltest.Crashes(placeOrder)
	placeOrder() // The retry.
	fmt.Println("crashed:", crashed)
	// Output:
	// order: 1 replayed: true error: <nil>
	// crashed: true
}

func ExampleFaults_Handler() {
	t, ctx := &fakeT{}, context.Background() // In a test, use its own.
	defer t.end()
	db, closeDB := openOrders()
	defer closeDB()

	faults := semeltest.New(t)
	ledger, err := semel.Open(faults.Context(ctx), db, semel.Config{})
	if err != nil {
		log.Panic(err)
	}
	defer ledger.Close()
	server := httptest.NewServer(faults.Handler(newMux(ledger)))
	defer server.Close()

	faults.Arm(semeltest.CrashAfterCommit, semeltest.LoseReply)
	// Place one order with your real client, retries and all. Then count the orders.
	for answer := lost; answer == lost; {
		answer = send(server, http.MethodPost, "/orders", "1")
		fmt.Println(strings.Join(strings.Fields(answer), " "))
	}
	var orders int
	err = db.QueryRow(`SELECT count(*) FROM orders`).Scan(&orders)
	fmt.Println("orders:", orders, "error:", err)
	// Output:
	// no answer
	// 200 1
	// orders: 1 error: <nil>
}

func newMux(ledger *semel.Ledger) http.Handler {
	order := semel.Define(ledger, "order", func(ctx context.Context, tx *sql.Tx, item int) (id int, err error) {
		err = tx.QueryRowContext(ctx, `INSERT INTO orders (item) VALUES (?) RETURNING id`, item).Scan(&id)
		return id, err
	})
	receiver := semelhttp.New(ledger, semelhttp.Config{Caller: func(*http.Request) (string, error) { return "ada", nil }})
	return semelhttp.Handle(receiver, order, nil)
}

func openOrders() (*sql.DB, func()) {
	folder := must(os.MkdirTemp("", "example"))
	db := must(sqlite.Open(filepath.Join(folder, "shop.db")))
	must(db.Exec(`CREATE TABLE orders (id INTEGER PRIMARY KEY, item TEXT)`))
	return db, func() {
		_ = db.Close()
		_ = os.RemoveAll(folder)
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		log.Panic(err)
	}
	return value
}
