// Package compat holds the recipes of docs/recipes.md, and tests them against the real
// libraries. It is not published: copy from it.
//
// Most recipes place an order in the same small shop. They write the order before they look
// at the stock, so that a rejection has something to undo.
package compat

import (
	"context"
	"database/sql"

	"github.com/semel-go/semel"
)

// Order asks for some of an item.
type Order struct {
	Item     string `json:"item"`
	Quantity int64  `json:"quantity"`
}

// PlaceOrder is an operation whose result is the order's id.
type PlaceOrder = semel.Operation[Order, int64]

var errOutOfStock = semel.Reject("out_of_stock", "there is not enough of this item")

// placeOrder is the handler in plain SQL.
func placeOrder(ctx context.Context, tx *sql.Tx, in Order) (id int64, err error) {
	err = tx.QueryRowContext(ctx, `INSERT INTO orders (item, quantity) VALUES ($1, $2) RETURNING id`, in.Item, in.Quantity).Scan(&id)
	if err != nil {
		return 0, err
	}
	return id, taken(tx.ExecContext(ctx, `UPDATE stock SET units = units - $1 WHERE item = $2 AND units >= $1`, in.Quantity, in.Item))
}

// taken rejects an order whose UPDATE of the stock changed no row.
func taken(result sql.Result, err error) error {
	if err != nil {
		return err
	}
	rows, err := result.RowsAffected()
	if err == nil && rows == 0 {
		return errOutOfStock
	}
	return err
}
