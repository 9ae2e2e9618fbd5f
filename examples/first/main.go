// A deposit that is sent twice and counted once.
package main

import (
	"context"
	"database/sql"
	"fmt"
	"log"

	"github.com/semel-go/semel"
	"github.com/semel-go/semel/sqlite"
)

func main() {
	ctx := context.Background()
	db := must(sqlite.Open("first.db"))
	defer db.Close()
	must(db.ExecContext(ctx, `CREATE TABLE IF NOT EXISTS deposits (cents INTEGER NOT NULL)`))
	ledger := must(semel.Open(ctx, db, semel.Config{}))
	defer ledger.Close()

	deposit := semel.Define(ledger, "deposit", func(ctx context.Context, tx *sql.Tx, cents int64) (total int64, err error) {
		if _, err := tx.ExecContext(ctx, `INSERT INTO deposits VALUES (?)`, cents); err != nil {
			return 0, err
		}
		err = tx.QueryRowContext(ctx, `SELECT sum(cents) FROM deposits`).Scan(&total)
		return total, err
	})

	for range 2 {
		total, receipt, err := deposit.Do(ctx, "shop", "order-1", 500)
		fmt.Println("total:", must(total, err), "replayed:", receipt.Replayed)
	}
}

func must[T any](v T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return v
}
