package store

import (
	"context"
	"errors"
	"fmt"
	"strings"
)

// Schema is where Semel's tables are. On PostgreSQL every statement names it, so that a
// handler's search_path cannot send a receipt elsewhere.
type Schema struct {
	*Dialect
	// Name is empty on SQLite, and in SQL that is printed for the search path to place.
	Name string
}

// NewSchema checks the name of a schema.
func NewSchema(d *Dialect, name string) (Schema, error) {
	switch {
	case name != "" && d != Postgres:
		return Schema{}, errors.New("only PostgreSQL has schemas")
	case len(name) > 63 || strings.ContainsRune(name, 0):
		return Schema{}, fmt.Errorf("%q cannot name a schema: the limit is 63 bytes, without NUL", name)
	}
	return Schema{d, name}, nil
}

// FindSchema returns the named schema or, with no name, the one that the search path gives.
func FindSchema(ctx context.Context, s Store, name string) (Schema, error) {
	if name == "" && s.Dialect() == Postgres {
		if err := Read(ctx, s, &Statement{
			SQL: `SELECT coalesce((SELECT nspname FROM pg_namespace n JOIN pg_class c ON c.relnamespace = n.oid
				WHERE c.oid = to_regclass('semel_migrations')), current_schema())::text`,
			Each: func(r Row) error { name = r.Text(0); return nil },
		}); err != nil {
			return Schema{}, err
		}
		if name == "" {
			return Schema{}, errors.New("the search path has no schema that this role may use: name one")
		}
	}
	return NewSchema(s.Dialect(), name)
}

// SQL adapts an engine's statement, written with $1, $2 and SCHEMA.table.
func (s Schema) SQL(text string) string {
	prefix := ""
	if s.Name != "" {
		prefix = s.quoted() + "."
	}
	return strings.ReplaceAll(strings.ReplaceAll(text, "$", s.mark), "SCHEMA.", prefix)
}

func (s Schema) quoted() string { return `"` + strings.ReplaceAll(s.Name, `"`, `""`) + `"` }
