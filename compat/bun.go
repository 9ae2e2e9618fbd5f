package compat

import (
	"context"
	"database/sql"
	"errors"

	"github.com/uptrace/bun"

	"github.com/semel-go/semel"
)

type bunOrder struct {
	bun.BaseModel `bun:"table:orders"`

	ID       int64 `bun:",pk,autoincrement"`
	Item     string
	Quantity int64
}

// Bun places orders through Bun.
func Bun(ledger *semel.Ledger, orm *bun.DB) *PlaceOrder {
	return semel.Define(ledger, "place-order", func(ctx context.Context, tx *sql.Tx, in Order) (int64, error) {
		order := bunOrder{Item: in.Item, Quantity: in.Quantity}
		if _, err := orm.NewInsert().Conn(tx).Model(&order).Exec(ctx); err != nil {
			return 0, err
		}
		return order.ID, taken(orm.NewUpdate().Conn(tx).Table("stock").Set("units = units - ?", in.Quantity).
			Where("item = ? AND units >= ?", in.Item, in.Quantity).Exec(ctx))
	})
}

// BunInTx places an order in a transaction that Bun owns, and then runs rest in it.
func BunInTx(ctx context.Context, orm *bun.DB, op *PlaceOrder, caller, key string, in Order, rest func(context.Context, bun.Tx) error) (id int64, err error) {
	var rejection *semel.Rejection
	err = orm.RunInTx(ctx, nil, func(ctx context.Context, tx bun.Tx) error {
		var receipt semel.Receipt
		id, receipt, err = op.DoTx(ctx, tx.Tx, caller, key, in)
		if errors.As(err, &rejection) {
			return nil // Commit, or the rejection is not saved.
		}
		if err != nil || receipt.Replayed {
			return err
		}
		return rest(ctx, tx)
	})
	switch {
	case err != nil:
		return 0, err
	case rejection != nil:
		return 0, rejection
	}
	return id, nil
}
