package compat

import (
	"context"
	"database/sql"

	"github.com/jackc/pgx/v5"

	"github.com/semel-go/semel"
	"github.com/semel-go/semel/compat/sqlc/pgxdb"
	"github.com/semel-go/semel/compat/sqlc/sqldb"
)

// SQLC places orders through queries that sqlc generated for database/sql. They come from
// sqldb.New or sqldb.Prepare, on the ledger's own handle.
func SQLC(ledger *semel.Ledger, queries *sqldb.Queries) *PlaceOrder {
	return semel.Define(ledger, "place-order", func(ctx context.Context, tx *sql.Tx, in Order) (int64, error) {
		q := queries.WithTx(tx)
		id, err := q.InsertOrder(ctx, sqldb.InsertOrderParams{Item: in.Item, Quantity: in.Quantity})
		if err != nil {
			return 0, err
		}
		rows, err := q.TakeStock(ctx, sqldb.TakeStockParams{Item: in.Item, Quantity: in.Quantity})
		if err == nil && rows == 0 {
			return 0, errOutOfStock
		}
		return id, err
	})
}

// SQLCPgx places orders through queries that sqlc generated for pgx/v5.
func SQLCPgx(ledger *semel.Ledger, queries *pgxdb.Queries) *PlaceOrder {
	return semel.Define(ledger, "place-order", func(ctx context.Context, tx pgx.Tx, in Order) (int64, error) {
		q := queries.WithTx(tx)
		id, err := q.InsertOrder(ctx, pgxdb.InsertOrderParams{Item: in.Item, Quantity: in.Quantity})
		if err != nil {
			return 0, err
		}
		rows, err := q.TakeStock(ctx, pgxdb.TakeStockParams{Item: in.Item, Quantity: in.Quantity})
		if err == nil && rows == 0 {
			return 0, errOutOfStock
		}
		return id, err
	})
}
