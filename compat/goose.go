package compat

import (
	"context"
	"database/sql"
	"io/fs"

	"github.com/pressly/goose/v3"

	"github.com/semel-go/semel"
)

// Goose runs migrations, among them Semel's own, and opens the ledger without any DDL.
func Goose(ctx context.Context, db *sql.DB, migrations fs.FS) (*semel.Ledger, error) {
	provider, err := goose.NewProvider(goose.DialectPostgres, db, migrations)
	if err != nil {
		return nil, err
	}
	if _, err := provider.Up(ctx); err != nil {
		return nil, err
	}
	return semel.Open(ctx, db, semel.Config{VerifyOnly: true})
}
