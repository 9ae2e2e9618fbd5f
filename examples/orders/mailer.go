package main

import (
	"context"
	"database/sql"
	"time"

	"github.com/semel-go/semel"
	"github.com/semel-go/semel/semelhttp"
)

// inboxMemory is how long the mailer knows a webhook's id: its ledger's default retention.
const inboxMemory = 30 * 24 * time.Hour

// mailer keeps a notice of each order that a signed webhook tells it of.
func mailer(ctx context.Context, s service) error {
	note := semel.Define(s.ledger, "note-order", func(ctx context.Context, tx *sql.Tx, o Order) (struct{}, error) {
		_, err := tx.ExecContext(ctx, `INSERT INTO notices VALUES ($1, $2, $3)`, o.ID, o.Item, o.Quantity)
		return struct{}{}, err
	})
	inbox, err := semelhttp.Inbox(s.receiver, note, "shop", webhookSecret)
	if err != nil {
		return err
	}
	s.mux.Handle("POST /webhooks", inbox)
	_, err = s.db.ExecContext(ctx, `CREATE TABLE IF NOT EXISTS notices (order_id TEXT NOT NULL, item TEXT NOT NULL, quantity BIGINT NOT NULL)`)
	return err
}
