package semeltest_test

import (
	"context"
	"database/sql"
	"fmt"
	"log"
	"os"
	"path/filepath"

	"github.com/semel-go/semel"
	"github.com/semel-go/semel/semeltest"
	"github.com/semel-go/semel/sqlite"
)

func Example() {
	t, ctx := &fakeT{}, context.Background() // In a test, use its own.
	defer t.end()
	folder := must(os.MkdirTemp("", "example"))
	defer os.RemoveAll(folder)
	db := must(sqlite.Open(filepath.Join(folder, "shop.db")))
	defer db.Close()
	must(db.Exec(`CREATE TABLE orders (id INTEGER PRIMARY KEY, item TEXT)`))

	faults := semeltest.New(t)
	ledger := must(semel.Open(faults.Context(ctx), db, semel.Config{}))
	defer ledger.Close()
	order := semel.Define(ledger, "order", func(ctx context.Context, tx *sql.Tx, item string) (id int, err error) {
		err = tx.QueryRowContext(ctx, `INSERT INTO orders (item) VALUES (?) RETURNING id`, item).Scan(&id)
		return id, err
	})
	send := func() {
		id, receipt, err := order.Do(ctx, "ada", "key-1", "tea")
		fmt.Println("order:", id, "replayed:", receipt.Replayed, "error:", err)
	}

	faults.Arm(semeltest.CrashAfterCommit)
	fmt.Println("crashed:", semeltest.Crashes(send))
	send()
	// Output:
	// crashed: true
	// order: 1 replayed: true error: <nil>
}

func must[T any](value T, err error) T {
	if err != nil {
		log.Panic(err)
	}
	return value
}
