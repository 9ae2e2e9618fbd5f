package main

import (
	"context"
	"database/sql"

	"github.com/semel-go/semel"
	"github.com/semel-go/semel/sqlite"
)

func debitIn(ctx context.Context, tx *sql.Tx, d debit) (b balance, err error) {
	err = tx.QueryRowContext(ctx, debitSQL, d.Amount, d.Account).Scan(&b.Balance)
	return b, err
}

func openLedger(ctx context.Context, s *system, database string, stored int) (*semel.Ledger, error) {
	db, err := sqlite.Open(database)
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

func startSemel(ctx context.Context, s *system, database string, stored int) error {
	ledger, err := openLedger(ctx, s, database, stored)
	if err != nil {
		return err
	}
	op := semel.Define(ledger, purpose, debitIn)
	s.share(func(ctx context.Context, key string, d debit) error {
		_, _, err := op.Do(ctx, caller, key, d)
		return err
	})
	return nil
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
