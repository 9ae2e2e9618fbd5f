package compat

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/pressly/goose/v3"

	"github.com/semel-go/semel"
	"github.com/semel-go/semel/internal/format"
	"github.com/semel-go/semel/internal/store"
	"github.com/semel-go/semel/internal/testdb"
)

func TestSemelMigrationIsCurrent(t *testing.T) {
	const path = "migrations/postgres/00002_semel.sql"
	schema := store.Schema{Dialect: store.Postgres}
	if want := "-- +goose Up\n" + store.Script(format.Ledger(schema), format.Journal(schema)); read(t, path) != want {
		t.Fatalf("%s should be:\n%s", path, want)
	}
}

func TestGoose(t *testing.T) {
	testdb.EachPostgres(t, func(t *testing.T, d testdb.Database) {
		db := d.Open(t)
		withoutSemel := fstest.MapFS{"00001_shop.sql": {Data: []byte(read(t, "migrations/postgres/00001_shop.sql"))}}
		if _, err := Goose(t.Context(), db, withoutSemel); err == nil || !strings.Contains(err.Error(), "run semel migrate") {
			t.Fatalf("without Semel's migration: %v", err)
		}
		ledger, err := Goose(t.Context(), db, os.DirFS("migrations/postgres"))
		must(t, err)
		t.Cleanup(ledger.Close)
		stockShop(t, d, db, ledger).check(t, semel.Define(ledger, "place-order", placeOrder))
	})
}

func TestGooseRebuildsSQLiteTable(t *testing.T) {
	d := testdb.Database{Tuned: true, Address: filepath.Join(t.TempDir(), "shop.db")}
	db := d.Open(t)
	provider, err := goose.NewProvider(goose.DialectSQLite3, db, os.DirFS("migrations/sqlite"))
	must(t, err)
	_, err = provider.UpTo(t.Context(), 1)
	must(t, err)
	ledger := openLedger(t, db)
	op := semel.Define(ledger, "place-order", placeOrder)
	testdb.Exec(t, db, `INSERT INTO stock VALUES ('old', 1)`)
	_, _, err = op.Do(t.Context(), caller, "old", Order{"old", 1})
	must(t, err)

	_, err = provider.Up(t.Context())
	must(t, err)

	if _, receipt, err := op.Do(t.Context(), caller, "old", Order{"old", 1}); err != nil || !receipt.Replayed {
		t.Fatalf("the replay after the rebuild: %+v, %v", receipt, err)
	}
	if orders := testdb.Value[int](t, db, `SELECT count(*) FROM orders`); orders != 1 {
		t.Fatalf("the rebuild left %d orders, want 1", orders)
	}
	for statement, want := range map[string]string{
		`UPDATE stock SET units = -1`:        "CHECK constraint failed",
		`UPDATE orders SET item = 'unknown'`: "FOREIGN KEY constraint failed",
	} {
		if _, err := db.ExecContext(t.Context(), statement); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", statement, err, want)
		}
	}
	testdb.Exec(t, db, `DELETE FROM stock`)
	stockShop(t, d, db, ledger).check(t, op)
}
