package compat

import (
	"database/sql"
	"testing"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/semel-go/semel/compat/sqlc/pgxdb"
	"github.com/semel-go/semel/compat/sqlc/sqldb"
	"github.com/semel-go/semel/internal/testdb"
	"github.com/semel-go/semel/postgres"
)

func TestSQLC(t *testing.T) {
	testdb.Each(t, func(t *testing.T, d testdb.Database) {
		s := newShop(t, d)
		s.check(t, SQLC(s.ledger, sqldb.New(s.db)))
	})
}

// Prepared queries reach the transaction through tx.StmtContext.
func TestSQLCPrepared(t *testing.T) {
	testdb.Where(t, canPrepare, func(t *testing.T, d testdb.Database) {
		s := newShop(t, d)
		queries, err := sqldb.Prepare(t.Context(), s.db)
		must(t, err)
		s.check(t, SQLC(s.ledger, queries))
		must(t, queries.Close())
	})
}

func TestSQLCPgx(t *testing.T) {
	s, pool := newPoolShop(t)
	s.check(t, SQLCPgx(s.ledger, pgxdb.New(pool)))
}

// newPoolShop returns a shop on a pool that the application owns.
func newPoolShop(t *testing.T) (*shop, *pgxpool.Pool) {
	t.Helper()
	d := testdb.Database{Postgres: true, Tuned: true, Address: testdb.PostgresURL(t)}
	pool, err := pgxpool.New(t.Context(), d.Address)
	must(t, err)
	t.Cleanup(pool.Close)
	db := postgres.OpenPool(pool)
	closeLater(t, db)
	createTables(t, d, db)
	return stockShop(t, d, db, openLedger(t, db)), pool
}

func closeLater(t *testing.T, db *sql.DB) {
	t.Cleanup(func() { must(t, db.Close()) })
}
