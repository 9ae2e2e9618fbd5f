package compat

import (
	"context"
	"database/sql"
	"path/filepath"
	"testing"

	"github.com/semel-go/semel"
	"github.com/semel-go/semel/internal/testdb"
)

func openMattn(t *testing.T, dsn string) (*sql.DB, *semel.Ledger) {
	t.Helper()
	db, ledger, err := Mattn(t.Context(), dsn)
	must(t, err)
	closeLater(t, db)
	t.Cleanup(ledger.Close)
	return db, ledger
}

func TestMattn(t *testing.T) {
	for name, options := range map[string]string{"default": "", "wal": "?_journal_mode=WAL"} {
		t.Run(name, func(t *testing.T) {
			d := testdb.Database{Address: filepath.Join(t.TempDir(), "shop.db")}
			db, ledger := openMattn(t, d.Address+options)
			createTables(t, d, db)
			s := stockShop(t, d, db, ledger)
			// Two copies of SQLite in one process must not open one file: they would drop each other's locks.
			s.audit = db
			s.check(t, semel.Define(ledger, "place-order", placeOrder))
		})
	}
}

func TestMattnCommitsWithFullSync(t *testing.T) {
	const normal, full = 1, 2
	db, ledger := openMattn(t, filepath.Join(t.TempDir(), "shop.db"))
	db.SetMaxIdleConns(0) // Every use gets a new connection, with the driver's defaults.
	if level := testdb.Value[int](t, db, `PRAGMA synchronous`); level != normal {
		t.Fatalf("the driver's default is %d, so this test shows nothing", level)
	}
	// SQLite refuses to change the level inside a transaction, so this is the commit's.
	op := semel.Define(ledger, "sync", func(ctx context.Context, tx *sql.Tx, _ struct{}) (level int, err error) {
		err = tx.QueryRowContext(ctx, `PRAGMA synchronous`).Scan(&level)
		return level, err
	})
	if level, _, err := op.Do(t.Context(), caller, "key", struct{}{}); err != nil || level < full {
		t.Fatalf("an operation ran with synchronous = %d (%v)", level, err)
	}
}
