package main

import (
	"context"
	"database/sql"
	"errors"
	"time"

	"github.com/semel-go/semel"
	"github.com/semel-go/semel/runner"
)

const schema = `CREATE TABLE IF NOT EXISTS charges (
	id TEXT PRIMARY KEY, cents BIGINT NOT NULL, status TEXT NOT NULL, reference TEXT NOT NULL)`

// Payment is the body of POST /charges.
type Payment struct {
	Cents int64 `json:"cents"`
	// Card is the provider's token for it. A card's number must never reach the journal.
	Card string `json:"card"`
}

// Validate refuses a request before its task starts.
func (p Payment) Validate() error {
	if p.Cents <= 0 || p.Card == "" {
		return errors.New("a payment needs a card and a positive number of cents")
	}
	return nil
}

// Charge is a row of charges, and the answer.
type Charge struct {
	ID     string `json:"id"`
	Cents  int64  `json:"cents"`
	Status string `json:"status"`
	// Reference is the provider's id for it.
	Reference string `json:"reference"`
}

func defineCharge(r *runner.Runner, ledger *semel.Ledger, p provider, wait time.Duration) *semel.Operation[Payment, Charge] {
	pay := runner.Register(r, runner.Tool[Payment, string]{
		Name: "pay", Func: p.pay, Kind: runner.Keyed, KeyTTL: 24 * time.Hour,
	})
	save := runner.Register(r, runner.Tool[Charge, Charge]{
		Name: "save", Target: runner.Local(semel.Define(ledger, "save-charge", saveCharge)),
		NoSeal: true, // Once the card is charged, this write must stay possible.
	})

	endpoint := runner.Endpoint{Purpose: "charge", Wait: wait}
	return runner.DefineOperation(r, ledger, endpoint, func(ctx context.Context, run *runner.Run, in Payment) (Charge, error) {
		charge, err := save.Call(ctx, run, "open", Charge{ID: run.ID().Key(), Cents: in.Cents, Status: "pending"})
		if err != nil {
			return Charge{}, err
		}
		charge.Reference, err = pay.Call(ctx, run, "pay", in)
		if declined, ok := errors.AsType[*semel.Rejection](err); ok {
			charge.Status = "declined"
			if _, err := save.Call(ctx, run, "close", charge); err != nil {
				return Charge{}, err
			}
			return Charge{}, declined
		} else if err != nil {
			return Charge{}, err // Not a no: the client goes on hearing in_progress.
		}
		charge.Status = "paid"
		return save.Call(ctx, run, "close", charge)
	})
}

func saveCharge(ctx context.Context, tx *sql.Tx, c Charge) (Charge, error) {
	_, err := tx.ExecContext(ctx, `INSERT INTO charges VALUES ($1, $2, $3, $4)
		ON CONFLICT (id) DO UPDATE SET status = excluded.status, reference = excluded.reference`,
		c.ID, c.Cents, c.Status, c.Reference)
	return c, err
}
