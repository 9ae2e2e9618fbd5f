package semel_test

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"

	"github.com/semel-go/semel"
	"github.com/semel-go/semel/sqlite"
)

type Order struct {
	Item     string `json:"item"`
	Quantity int    `json:"quantity"`
}

type Stock struct {
	Available int `json:"available"`
}

const tables = `
	CREATE TABLE stock (item TEXT PRIMARY KEY, available INTEGER);
	CREATE TABLE notes (id TEXT PRIMARY KEY, title TEXT, version INTEGER);
	INSERT INTO stock VALUES ('camera', 3);
	INSERT INTO notes VALUES ('tea', 'Tea note', 1)`

// One reservation is sent twice and made once.
func Example() {
	ctx, caller, key, order := context.Background(), "ada", "order-1", Order{"camera", 1}
	folder := must(os.MkdirTemp("", "example"))
	defer os.RemoveAll(folder)
	path := filepath.Join(folder, "shop.db")

	db, err := sqlite.Open(path) // or postgres.Open(url), or the *sql.DB that you have
	if err != nil {
		log.Panic(err)
	}
	defer db.Close()
	must(db.ExecContext(ctx, tables))
	ledger, err := semel.Open(ctx, db, semel.Config{})
	if err != nil {
		log.Panic(err)
	}
	defer ledger.Close() // It leaves db open.

	reserve := semel.Define(ledger, "reserve", func(ctx context.Context, tx *sql.Tx, in Order) (out Stock, err error) {
		// Ordinary SQL, sqlc or GORM. Return semel.Reject for a final no.
		err = tx.QueryRowContext(ctx, `UPDATE stock SET available = available - $1
			WHERE item = $2 AND available >= $1 RETURNING available`, in.Quantity, in.Item).Scan(&out.Available)
		if errors.Is(err, sql.ErrNoRows) {
			return out, semel.Reject("out_of_stock", "not enough of "+in.Item)
		}
		return out, err
	})

	stock, receipt, err := reserve.Do(ctx, caller, key, order)
	fmt.Println(stock.Available, receipt.Replayed, err)
	stock, receipt, err = reserve.Do(ctx, caller, key, order)
	fmt.Println(stock.Available, receipt.Replayed, err)
	// Output:
	// 2 false <nil>
	// 2 true <nil>
}

// A caller that got no answer makes sure that its request never runs.
func ExampleLedger_Seal() {
	ctx, caller, key := context.Background(), "ada", "order-1"
	_, ledger, closeShop := openShop(ctx)
	defer closeShop()
	reserve := semel.Define(ledger, "reserve", take)

	receipt, err := ledger.Seal(ctx, semel.Scope{Caller: caller, Purpose: "reserve", Key: key})
	fmt.Println(receipt.Outcome, err)

	_, _, err = reserve.Do(ctx, caller, key, Order{"camera", 1}) // The request arrives late.
	fmt.Println(errors.Is(err, semel.ErrSealed))
	// Output:
	// sealed <nil>
	// true
}

func ExampleOperation_DoTx() {
	ctx, caller, key, order := context.Background(), "ada", "order-1", Order{"camera", 1}
	db, ledger, closeShop := openShop(ctx)
	defer closeShop()
	reserve := semel.Define(ledger, "reserve", take)
	reserve.StoreRequest = true // Before the first request.

	tx := must(db.BeginTx(ctx, nil))
	stock, receipt, err := reserve.DoTx(ctx, tx, caller, key, order)
	fmt.Println(stock.Available, receipt.Outcome, err)

	fmt.Println(tx.Rollback(), must(ledger.Lookup(ctx, receipt.Scope)).Outcome) // That answer was provisional.
	// Output:
	// 2 applied <nil>
	// <nil> absent
}

func ExampleGuard() {
	ctx := context.Background()
	_, ledger, closeShop := openShop(ctx)
	defer closeShop()
	type Rename struct {
		ID, Title string
		Version   int64
	}
	rename := semel.Define(ledger, "rename", func(ctx context.Context, tx *sql.Tx, in Rename) (int64, error) {
		result, err := tx.ExecContext(ctx, `UPDATE notes SET title = $1, version = version + 1
			WHERE id = $2 AND version = $3`, in.Title, in.ID, in.Version)
		err = semel.Guard(result, err, in.Version, nil)
		return in.Version + 1, err
	})

	for _, title := range []string{"Green tea", "Black tea"} {
		_, _, err := rename.Do(ctx, "ada", semel.NewKey(), Rename{"tea", title, 1})
		fmt.Println(err)
	}
	// Output:
	// <nil>
	// semel: rejected: version_conflict: expected version 1
}

func take(ctx context.Context, tx *sql.Tx, in Order) (out Stock, err error) {
	const query = `UPDATE stock SET available = available - $1 WHERE item = $2 RETURNING available`
	err = tx.QueryRowContext(ctx, query, in.Quantity, in.Item).Scan(&out.Available)
	return out, err
}

func openShop(ctx context.Context) (db *sql.DB, ledger *semel.Ledger, closeShop func()) {
	folder := must(os.MkdirTemp("", "example"))
	db = must(sqlite.Open(filepath.Join(folder, "shop.db")))
	must(db.ExecContext(ctx, tables))
	ledger = must(semel.Open(ctx, db, semel.Config{}))
	return db, ledger, func() {
		ledger.Close()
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
