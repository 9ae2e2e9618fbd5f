package main

import (
	"context"
	"database/sql"
	"errors"
	"net/http"

	"github.com/semel-go/semel"
	"github.com/semel-go/semel/runner"
	"github.com/semel-go/semel/semelhttp"
)

// Cart is the body of POST /orders.
type Cart struct {
	Item     string `json:"item"`
	Quantity int64  `json:"quantity"`
}

// Validate refuses a request before it has any effect.
func (c Cart) Validate() error {
	if c.Item == "" || c.Quantity <= 0 {
		return errors.New("an order needs an item and a positive quantity")
	}
	return nil
}

// Order is the shop's answer, and what it sends to the other two.
type Order struct {
	ID string `json:"id"`
	Cart
}

// shop reserves in a task, since the reply needs that answer, and notifies through the outbox.
func shop(ctx context.Context, s service) error {
	// No table in this example has a unique order id, so a second effect would show as a second row.
	if _, err := s.db.ExecContext(ctx, `CREATE TABLE IF NOT EXISTS orders (order_id TEXT NOT NULL, item TEXT NOT NULL, quantity BIGINT NOT NULL)`); err != nil {
		return err
	}
	r, err := runner.Open(ctx, s.db, runner.Config{Lease: *lease})
	if err != nil {
		return err
	}
	reserve := runner.Register(r, runner.Tool[Order, Stock]{Name: "reserve", Kind: runner.Sealable, Target: &semelhttp.Target{
		URL: *warehouseURL + "/ops/reserve", Header: http.Header{"Authorization": {"Bearer " + token}}, Caller: "demo",
	}})
	notify := runner.Register(r, runner.Tool[Order, []byte]{
		Name: "notify", Target: &semelhttp.Target{URL: *mailerURL + "/webhooks", WebhookSecret: webhookSecret},
		Kind: runner.Keyed, KeyTTL: inboxMemory,
	})
	save := runner.Register(r, runner.Tool[Order, Order]{
		Name: "save", NoSeal: true, // Once the stock is reserved, this write must stay possible.
		Target: runner.Local(semel.Define(s.ledger, "save-order", func(ctx context.Context, tx *sql.Tx, o Order) (Order, error) {
			_, err := tx.ExecContext(ctx, `INSERT INTO orders VALUES ($1, $2, $3)`, o.ID, o.Item, o.Quantity)
			if err == nil {
				_, err = notify.Enqueue(ctx, tx, runner.Message[Order]{Params: o})
			}
			return o, err
		})),
	})

	// A customer is waiting, so after five attempts the runner seals the reservation.
	endpoint := runner.Endpoint{Purpose: "order", Budget: runner.Budget{Attempts: 5}}
	place := runner.DefineOperation(r, s.ledger, endpoint, func(ctx context.Context, run *runner.Run, cart Cart) (Order, error) {
		order := Order{run.ID().Key(), cart}
		if _, err := reserve.Call(ctx, run, "reserve", order); errors.Is(err, runner.ErrNoEffect) {
			return Order{}, semel.Reject("warehouse_away", "nothing was reserved; order again later")
		} else if err != nil {
			return Order{}, err // The warehouse's rejection is final. An unknown call is settled, and the task goes on.
		}
		return save.Call(ctx, run, "save", order)
	})
	s.mux.Handle("POST /orders", semelhttp.Handle(s.receiver, place, nil))
	go r.Work(ctx)
	return nil
}
