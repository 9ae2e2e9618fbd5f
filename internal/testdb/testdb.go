// Package testdb gives tests real, empty databases of every supported kind.
package testdb

import (
	"database/sql"
	"path/filepath"
	"testing"

	_ "github.com/jackc/pgx/v5/stdlib" // The foreign handle on PostgreSQL.

	"github.com/semel-go/semel/postgres"
	"github.com/semel-go/semel/sqlite"
)

// Database is an empty database, and one way to open it.
type Database struct {
	Postgres bool
	// Tuned is set if Open gives Semel's own connector.
	Tuned bool
	// Bounced is set if Address leads through PgBouncer.
	Bounced bool
	// Address is a SQLite file's path or a PostgreSQL URL.
	Address string
}

var kinds = map[string]Database{
	"sqlite":           {Tuned: true},
	"sqlite-foreign":   {},
	"postgres":         {Postgres: true, Tuned: true},
	"postgres-foreign": {Postgres: true},
	"pgbouncer":        {Postgres: true, Tuned: true, Bounced: true},
}

// Each runs f in parallel on each kind of database and handle.
func Each(t *testing.T, f func(*testing.T, Database)) {
	t.Helper()
	Where(t, func(Database) bool { return true }, f)
}

// EachPostgres is Each without SQLite.
func EachPostgres(t *testing.T, f func(*testing.T, Database)) {
	t.Helper()
	Where(t, func(d Database) bool { return d.Postgres }, f)
}

// Where is Each for the kinds that are wanted.
func Where(t *testing.T, wanted func(Database) bool, f func(*testing.T, Database)) {
	t.Helper()
	for name, d := range kinds {
		if !wanted(d) {
			continue
		}
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			if d.Address = filepath.Join(t.TempDir(), "test.db"); d.Postgres {
				d.Address = PostgresURL(t)
			}
			if d.Bounced {
				d.Address = bounced(t, d.Address)
			}
			f(t, d)
		})
	}
}

// Open returns a new handle, as a new process would have.
func (d Database) Open(t *testing.T) *sql.DB {
	t.Helper()
	if !d.Tuned {
		return d.Audit(t)
	}
	open := sqlite.Open
	if d.Postgres {
		open = postgres.Open
	}
	db, err := open(d.Address)
	return closing(t, db, err)
}

// Audit returns a new handle that has nothing of Semel in it.
func (d Database) Audit(t *testing.T) *sql.DB {
	t.Helper()
	driver, address := "pgx", d.Address
	if !d.Postgres {
		driver, address = "sqlite", d.Address+"?_pragma=busy_timeout(10000)&_pragma=journal_mode(WAL)&_pragma=synchronous(NORMAL)&_pragma=foreign_keys(1)"
	}
	db, err := sql.Open(driver, address)
	if err == nil {
		db.SetMaxOpenConns(12)
		db.SetMaxIdleConns(12)
	}
	return closing(t, db, err)
}

func closing(t *testing.T, db *sql.DB, err error) *sql.DB {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := db.Close(); err != nil {
			t.Errorf("closing the database: %v", err)
		}
	})
	return db
}

// Exec runs statements that must succeed.
func Exec(t *testing.T, db *sql.DB, statements ...string) {
	t.Helper()
	for _, statement := range statements {
		if _, err := db.ExecContext(t.Context(), statement); err != nil {
			t.Fatalf("%s: %v", statement, err)
		}
	}
}

// Value returns the one value of a query that must succeed.
func Value[T any](t *testing.T, db *sql.DB, query string, args ...any) (value T) {
	t.Helper()
	if err := db.QueryRowContext(t.Context(), query, args...).Scan(&value); err != nil {
		t.Fatalf("%s: %v", query, err)
	}
	return value
}
