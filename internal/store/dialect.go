package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/semel-go/semel/internal/sqltext"
)

// Dialect is how one kind of database differs, as data.
type Dialect struct {
	Name string
	// mark starts a numbered parameter.
	mark string
	// durable runs on a connection that Semel did not open, before it writes there.
	durable []string
	// snapshot is the isolation level at which all statements see one state.
	snapshot sql.IsolationLevel
	// hasTable returns a row if the table that its argument names exists.
	hasTable string
}

// The supported dialects.
var (
	SQLite = &Dialect{
		Name: "SQLite",
		mark: "?",
		// Most drivers default to NORMAL, which does not sync a WAL commit. EXTRA is FULL
		// in WAL mode, and also syncs the removal of a rollback journal.
		durable:  []string{"PRAGMA synchronous = EXTRA", "PRAGMA fullfsync = ON"},
		hasTable: "SELECT 1 FROM sqlite_master WHERE name = ?1",
	}
	Postgres = &Dialect{
		Name:     "PostgreSQL",
		mark:     "$",
		snapshot: sql.LevelRepeatableRead,
		hasTable: "SELECT 1 WHERE to_regclass($1::text) IS NOT NULL",
	}
)

// Scan returns a scanner of SQL in this dialect.
func (d *Dialect) Scan(text string) sqltext.Scanner {
	return sqltext.Scanner{SQL: text, Postgres: d == Postgres}
}

// EndsTransaction reports a script with a statement that commits or rolls back.
func (d *Dialect) EndsTransaction(script string) bool {
	for script != "" {
		var statement string
		statement, script = d.Scan(script).Cut()
		s := d.Scan(statement)
		switch verb := s.Next(); {
		case verb.Is("COMMIT"), verb.Is("END"), verb.Is("ABORT"),
			verb.Is("PREPARE") && s.Next().Is("TRANSACTION"),
			verb.Is("ROLLBACK") && !s.Next().Is("TO") && !s.Next().Is("TO"):
			return true
		}
	}
	return false
}

// Parameter returns the placeholder of the nth argument, counted from 1.
func (d *Dialect) Parameter(n int) string { return d.mark + strconv.Itoa(n) }

// detect asks the database what it is, since a wrapped driver hides its type.
func detect(ctx context.Context, db *sql.DB) (*Dialect, error) {
	var version string
	pgErr := db.QueryRowContext(ctx, "SELECT version()").Scan(&version)
	if pgErr == nil {
		if strings.HasPrefix(version, "PostgreSQL") {
			return Postgres, nil
		}
		return nil, fmt.Errorf("the database is %q; Semel needs SQLite or PostgreSQL", version)
	}
	if err := db.QueryRowContext(ctx, "SELECT sqlite_version()").Scan(&version); err != nil {
		return nil, fmt.Errorf("the database answers as neither PostgreSQL nor SQLite: %w", errors.Join(pgErr, err))
	}
	return SQLite, nil
}
