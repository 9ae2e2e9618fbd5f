package main

import (
	"cmp"
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/semel-go/semel/internal/store"
	"github.com/semel-go/semel/postgres"
	"github.com/semel-go/semel/sqlite"
)

// databaseFlags name a database, and where in it Semel's tables are.
type databaseFlags struct {
	db, schema string
	// flag is the name under which db was given, if that is not --db.
	flag string
}

func (f *databaseFlags) addTo(cmd *cobra.Command, fallback string) {
	cmd.Flags().StringVar(&f.db, "db", fallback, "SQLite file, created if it is missing, or postgres:// URL")
	f.addSchemaTo(cmd)
}

// addExistingTo is addTo for a command that uses openExisting.
func (f *databaseFlags) addExistingTo(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.db, "db", "", "SQLite file or postgres:// URL (required)")
	f.addSchemaTo(cmd)
}

func (f *databaseFlags) require(cmd *cobra.Command) error {
	if f.db == "" {
		return fmt.Errorf("%s needs --db", cmd.Name())
	}
	return nil
}

func (f *databaseFlags) addSchemaTo(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.schema, "schema", "", "PostgreSQL schema of Semel's own tables (default: by the search path)")
}

func (f *databaseFlags) dialect() (*store.Dialect, error) {
	switch scheme, _, isURL := strings.Cut(f.db, "://"); {
	case isURL && (scheme == "postgres" || scheme == "postgresql"):
		return store.Postgres, nil
	// Taken for a file's name, either would quietly start an empty ledger. Neither is repeated,
	// since it may hold a password.
	case isURL, strings.Contains(f.db, "host="), strings.Contains(f.db, "dbname="):
		return nil, fmt.Errorf("%s takes the path of a SQLite file or a postgres:// URL", cmp.Or(f.flag, "--db"))
	}
	return store.SQLite, nil
}

// open creates a SQLite file that is missing.
func (f *databaseFlags) open() (*sql.DB, error) {
	return f.openAfter(func(string) error { return nil })
}

// openPrivate is open for a file that only its user may read. SQLite gives its log the same mode.
func (f *databaseFlags) openPrivate() (*sql.DB, error) {
	return f.openAfter(func(path string) error {
		if path == ":memory:" || strings.HasPrefix(path, "file:") || strings.Contains(path, "?") {
			return nil // Package sqlite refuses it, and no file is to be left.
		}
		file, err := os.OpenFile(filepath.Clean(path), os.O_RDONLY|os.O_CREATE, 0o600)
		if err != nil {
			return err
		}
		return file.Close()
	})
}

// openExisting takes a missing or empty file for a mistyped path.
func (f *databaseFlags) openExisting() (*sql.DB, error) {
	return f.openAfter(func(path string) error {
		info, err := os.Stat(path)
		if errors.Is(err, fs.ErrNotExist) || err == nil && info.Size() == 0 {
			return fmt.Errorf("there is no database at %q; check %s", path, cmp.Or(f.flag, "--db"))
		}
		return err
	})
}

// openAfter calls prepare before it opens a SQLite file.
func (f *databaseFlags) openAfter(prepare func(path string) error) (*sql.DB, error) {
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
	if err := prepare(f.db); err != nil {
		return nil, err
	}
	return sqlite.Open(f.db)
}
