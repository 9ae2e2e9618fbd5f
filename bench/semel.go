package main

import (
	"context"
	"database/sql"
	"encoding/json"
	"net/http"
	"strconv"

	"github.com/semel-go/semel"
	"github.com/semel-go/semel/semelhttp"
	"github.com/semel-go/semel/sqlite"
)

func debitIn(ctx context.Context, tx *sql.Tx, d debit) (b balance, err error) {
	err = tx.QueryRowContext(ctx, debitSQL, d.Amount, d.Account).Scan(&b.Balance)
	return b, err
}

// opener opens a database from its path or URL.
type opener func(string) (*sql.DB, error)

func openLedger(ctx context.Context, s *system, open opener, database string, stored int) (*semel.Ledger, error) {
	db, err := open(database)
	if err != nil {
		return nil, err
	}
	s.onClose(db.Close)
	ledger, err := semel.Open(ctx, db, semel.Config{})
	if err != nil {
		return nil, err
	}
	s.onClose(func() error { ledger.Close(); return nil })
	return ledger, storeReceipts(ctx, db, stored, `INSERT INTO semel_receipts (created_ns, key, purpose, caller, outcome, fingerprint, result)
		SELECT created, key, 'debit', 'local', 'applied', fingerprint, result FROM old`)
}

func startOperation[Tx any](open opener, handler func(context.Context, Tx, debit) (balance, error), options ...func(*semel.Operation[debit, balance])) starter {
	return func(ctx context.Context, s *system, database string, stored int) error {
		ledger, err := openLedger(ctx, s, open, database, stored)
		if err != nil {
			return err
		}
		op := semel.Define(ledger, purpose, handler)
		for _, set := range options {
			set(op)
		}
		s.share(func(ctx context.Context, key string, d debit) error {
			_, _, err := op.Do(ctx, caller, key, d)
			return err
		})
		return nil
	}
}

func inLanes(op *semel.Operation[debit, balance]) {
	op.Lane = func(d debit) string { return strconv.FormatInt(d.Account, 10) }
}

func middlewareHandler(ctx context.Context, s *system, database string, stored int) (http.Handler, error) {
	ledger, err := openLedger(ctx, s, sqlite.Open, database, stored)
	if err != nil {
		return nil, err
	}
	receiver := semelhttp.New(ledger, semelhttp.Config{Caller: func(*http.Request) (string, error) { return caller, nil }})
	return receiver.Middleware(purpose, semelhttp.Options{})(debitHandler(func(r *http.Request, d debit) ([]byte, error) {
		b, err := debitIn(r.Context(), semelhttp.Tx[*sql.Tx](r.Context()), d)
		if err != nil {
			return nil, err
		}
		return json.Marshal(b)
	})), nil
}

// startCeiling is Semel's driver with no receipts: the most that the ledger could reach.
func startCeiling(_ context.Context, s *system, database string, _ int) error {
	db, err := sqlite.Open(database)
	if err != nil {
		return err
	}
	s.onClose(db.Close)
	s.share(func(ctx context.Context, _ string, d debit) error {
		tx, err := db.BeginTx(ctx, nil)
		if err != nil {
			return err
		}
		defer tx.Rollback()
		if _, err := debitIn(ctx, tx, d); err != nil {
			return err
		}
		return tx.Commit()
	})
	return nil
}
