package compat

import (
	"context"
	"database/sql"

	_ "github.com/mattn/go-sqlite3" // Registers "sqlite3".

	"github.com/semel-go/semel"
)

// Mattn opens a ledger on a handle of mattn/go-sqlite3. The caller closes both.
func Mattn(ctx context.Context, dsn string) (*sql.DB, *semel.Ledger, error) {
	db, err := sql.Open("sqlite3", dsn)
	if err != nil {
		return nil, nil, err
	}
	ledger, err := semel.Open(ctx, db, semel.Config{})
	if err != nil {
		_ = db.Close() // The first error is the one that matters.
		return nil, nil, err
	}
	return db, ledger, nil
}
