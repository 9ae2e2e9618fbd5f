package main

import (
	"context"
	"database/sql"
	"errors"

	"github.com/semel-go/semel"
	"github.com/semel-go/semel/semelhttp"
)

// Stock is the warehouse's answer.
type Stock struct {
	Available int64 `json:"available"`
}

func warehouse(ctx context.Context, s service) error {
	s.mux.Handle("POST /ops/reserve", semelhttp.Handle(s.receiver, semel.Define(s.ledger, "reserve", reserveStock), nil))
	_, err := s.db.ExecContext(ctx, `
		CREATE TABLE IF NOT EXISTS reservations (order_id TEXT NOT NULL, item TEXT NOT NULL, quantity BIGINT NOT NULL);
		CREATE TABLE IF NOT EXISTS stock (item TEXT PRIMARY KEY, available BIGINT NOT NULL);
		INSERT INTO stock VALUES ('tea', 1000000), ('camera', 3) ON CONFLICT DO NOTHING`)
	return err
}

func reserveStock(ctx context.Context, tx *sql.Tx, o Order) (left Stock, err error) {
	err = tx.QueryRowContext(ctx, `UPDATE stock SET available = available - $1 WHERE item = $2 AND available >= $1 RETURNING available`,
		o.Quantity, o.Item).Scan(&left.Available)
	if errors.Is(err, sql.ErrNoRows) {
		return left, semel.Reject("out_of_stock", "the warehouse does not have that many")
	} else if err != nil {
		return left, err
	}
	_, err = tx.ExecContext(ctx, `INSERT INTO reservations VALUES ($1, $2, $3)`, o.ID, o.Item, o.Quantity)
	return left, err
}
