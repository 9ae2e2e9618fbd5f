package compat

import (
	"context"

	"github.com/jackc/pgx/v5"
	"github.com/riverqueue/river"

	"github.com/semel-go/semel"
	"github.com/semel-go/semel/compat/sqlc/pgxdb"
)

// ShipOrder is a River job.
type ShipOrder struct {
	OrderID int64 `json:"order_id"`
}

// Kind names the job for River.
func (ShipOrder) Kind() string { return "ship_order" }

// River places orders, each with a job that ships it.
func River(ledger *semel.Ledger, jobs *river.Client[pgx.Tx]) *PlaceOrder {
	return semel.Define(ledger, "place-order", func(ctx context.Context, tx pgx.Tx, in Order) (int64, error) {
		q := pgxdb.New(tx)
		id, err := q.InsertOrder(ctx, pgxdb.InsertOrderParams{Item: in.Item, Quantity: in.Quantity})
		if err != nil {
			return 0, err
		}
		if _, err := jobs.InsertTx(ctx, tx, ShipOrder{OrderID: id}, nil); err != nil {
			return 0, err
		}
		rows, err := q.TakeStock(ctx, pgxdb.TakeStockParams{Item: in.Item, Quantity: in.Quantity})
		if err == nil && rows == 0 {
			return 0, errOutOfStock // The job is undone with the order.
		}
		return id, err
	})
}
