package main

import (
	"database/sql"
	"errors"
	"strings"

	"github.com/spf13/cobra"

	"github.com/semel-go/semel/internal/store"
	"github.com/semel-go/semel/postgres"
	"github.com/semel-go/semel/sqlite"
)

// databaseFlags name a database, and where in it Semel's tables are.
type databaseFlags struct{ db, schema string }

func (f *databaseFlags) addTo(cmd *cobra.Command, fallback string) {
	cmd.Flags().StringVar(&f.db, "db", fallback, "SQLite file, created if it is missing, or postgres:// URL")
	cmd.Flags().StringVar(&f.schema, "schema", "", "PostgreSQL schema of Semel's own tables (default: by the search path)")
}

func (f *databaseFlags) dialect() (*store.Dialect, error) {
	switch scheme, _, isURL := strings.Cut(f.db, "://"); {
	case isURL && (scheme == "postgres" || scheme == "postgresql"):
		return store.Postgres, nil
	// Taken for a file's name, either would quietly start an empty ledger. Neither is repeated,
	// since it may hold a password.
	case isURL, strings.Contains(f.db, "host="), strings.Contains(f.db, "dbname="):
		return nil, errors.New("--db takes the path of a SQLite file or a postgres:// URL")
	}
	return store.SQLite, nil
}

func (f *databaseFlags) open() (*sql.DB, error) {
	dialect, err := f.dialect()
	if err == nil {
		_, err = store.NewSchema(dialect, f.schema)
	}
	switch {
	case err != nil:
		return nil, err
	case dialect == store.Postgres:
		return postgres.Open(f.db)
	}
	return sqlite.Open(f.db)
}
