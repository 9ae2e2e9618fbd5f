package main

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net/http"
	"strconv"

	"github.com/semel-go/semel"
	"github.com/semel-go/semel/postgres"
	"github.com/semel-go/semel/semelhttp"
	"github.com/semel-go/semel/sqlite"
)

// opener opens a database from its path or URL.
type opener func(string) (*sql.DB, error)

func openSemel(database string) (*sql.DB, error) {
	if isPostgres(database) {
		return postgres.Open(database)
	}
	return sqlite.Open(database)
}

func openLedger(ctx context.Context, s *system, open opener, database string, config semel.Config) (_ *semel.Ledger, err error) {
	if s.db, err = open(database); err != nil {
		return nil, err
	}
	s.onClose(s.db.Close)
	ledger, err := semel.Open(ctx, s.db, config)
	if err == nil {
		s.onClose(func() error { ledger.Close(); return nil })
	}
	return ledger, err
}

type operation = semel.Operation[debit, balance]

func define[Tx any](ledger *semel.Ledger, h handler, run func(context.Context, Tx, handler, debit) (balance, error)) *operation {
	return semel.Define(ledger, purpose, func(ctx context.Context, tx Tx, d debit) (balance, error) {
		b, err := run(ctx, tx, h, d)
		if errors.Is(err, errRejected) {
			err = semel.Reject(noFunds, "")
		}
		return b, err
	})
}

// startOperation is the Go API. Only an option makes it prune.
func startOperation[Tx any](open opener, run func(context.Context, Tx, handler, debit) (balance, error), options ...func(*system, *operation)) starter {
	return func(ctx context.Context, s *system, database string) error {
		ledger, err := openLedger(ctx, s, open, database, semel.Config{ManualPrune: true})
		if err != nil {
			return err
		}
		op := define(ledger, s.handler, run)
		for _, set := range options {
			set(s, op)
		}
		s.share(doer{
			write: func(ctx context.Context, key string, d debit) error {
				_, _, err := op.Do(ctx, caller, key, d)
				return neutral(err)
			},
			seal: func(ctx context.Context, key string) error {
				receipt, err := ledger.Seal(ctx, semel.Scope{Caller: caller, Purpose: purpose, Key: key})
				if err == nil && receipt.Outcome != semel.Sealed {
					return fmt.Errorf("the seal says %s", receipt.Outcome)
				}
				return neutral(err)
			},
			read: backend{read: readerOf(s.db)}.doer().read,
		})
		return nil
	}
}

// neutral turns Semel's answers into those that all contenders share.
func neutral(err error) error {
	rejection, rejected := errors.AsType[*semel.Rejection](err)
	switch {
	case rejected && rejection.Code == noFunds:
		return errRejected
	case errors.Is(err, semel.ErrSealed):
		return errSealed
	case errors.Is(err, semel.ErrOverloaded):
		return errOverloaded
	}
	return err
}

func inLanes(_ *system, op *operation) {
	op.Lane = func(d debit) string { return strconv.FormatInt(d.Account, 10) }
}

func pruning(s *system, op *operation) {
	s.prune = func(ctx context.Context) (int64, error) {
		pruned, err := op.Ledger().Prune(ctx)
		return pruned.Deleted + pruned.Expired, err
	}
}

func middlewareServer(options semelhttp.Options) serverFunc {
	return func(ctx context.Context, s *system, database string) (http.Handler, error) {
		ledger, err := openLedger(ctx, s, openSemel, database, semel.Config{})
		if err != nil {
			return nil, err
		}
		receiver := semelhttp.New(ledger, semelhttp.Config{Caller: func(*http.Request) (string, error) { return caller, nil }})
		write := receiver.Middleware(purpose, options)(writeRoute(func(r *http.Request, d debit) ([]byte, error) {
			b, err := debitIn(r.Context(), semelhttp.Tx[*sql.Tx](r.Context()), s.handler, d)
			return toJSON(b), err
		}))
		return routes(write, receiver.Receipts(), readerOf(s.db)), nil
	}
}

// startCeiling is Semel's driver with no receipts: the most that the ledger could reach.
func startCeiling(_ context.Context, s *system, database string) error {
	db, err := sqlite.Open(database)
	if err != nil {
		return err
	}
	s.onClose(db.Close)
	s.share(doer{write: func(ctx context.Context, _ string, d debit) error {
		tx, err := db.BeginTx(ctx, nil)
		if err != nil {
			return err
		}
		defer tx.Rollback()
		if _, err := debitIn(ctx, tx, s.handler, d); err != nil {
			return err
		}
		return tx.Commit()
	}})
	return nil
}
