// Package servertest holds what the tests of semel serve share: a database, service
// files and an HTTP client.
package servertest

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/semel-go/semel/internal/testdb"
)

// onPostgres is set for the second run of a package's tests.
var onPostgres bool

// Twice runs a package's tests on SQLite and then on PostgreSQL. Pass it to testdb.Main.
type Twice struct {
	M *testing.M
	// After runs at the end, if it is set.
	After func()
}

// Run returns the exit code.
func (t Twice) Run() int {
	if t.After != nil {
		defer t.After()
	}
	code := t.M.Run()
	onPostgres = true
	return max(code, t.M.Run())
}

// Database returns an empty database, for a test that must pass on every kind.
func Database(t *testing.T) testdb.Database {
	t.Helper()
	if onPostgres {
		t.Log("on PostgreSQL")
		return Postgres(t)
	}
	return SQLite(t)
}

// Postgres returns an empty database, for a test of what is particular to PostgreSQL.
func Postgres(t *testing.T) testdb.Database {
	t.Helper()
	return testdb.Database{Tuned: true, Postgres: true, Address: testdb.PostgresURL(t)}
}

// SQLite returns an empty database, for a test of what is particular to SQLite.
func SQLite(t *testing.T) testdb.Database {
	return testdb.Database{Tuned: true, Address: filepath.Join(t.TempDir(), "test.db")}
}

// File saves a service file and returns its path.
func File(t *testing.T, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "service.yaml")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

// Bank is a portable service in which every effect leaves a row in entries.
const Bank = `
migrations:
  - CREATE TABLE accounts (name TEXT PRIMARY KEY, balance BIGINT NOT NULL CHECK (balance >= 0))
  - CREATE TABLE entries (caller TEXT NOT NULL, note TEXT NOT NULL, amount BIGINT NOT NULL)
  - INSERT INTO accounts VALUES ('main', 0)
writes:
  deposit:
    params:
      account: {type: string, default: main}
      amount: {type: integer, minimum: 1}
      note: {type: string, default: ""}
    steps:
      - sql: INSERT INTO entries VALUES (:caller, :note, :amount)
      - sql: UPDATE accounts SET balance = balance + :amount WHERE name = :account RETURNING balance
        else: unknown_account
  open:
    params:
      account: {type: string}
    steps:
      - sql: INSERT INTO accounts VALUES (:account, 0)
reads:
  balance:
    params:
      account: {type: string, default: main}
    steps:
      - sql: SELECT balance FROM accounts WHERE name = :account
        else: unknown_account
`
