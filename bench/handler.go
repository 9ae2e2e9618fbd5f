package main

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"regexp"
	"slices"

	"github.com/jackc/pgx/v5"
)

// handler names the statements of an operation. Go code and the service file run the same ones.
type handler int

const (
	debitOnly handler = iota
	// order stores its memo.
	order
	fiveStatements
	// transfer locks its accounts in order, so that two of them cannot deadlock. It needs PostgreSQL.
	transfer
	// slowDebit first spends about a millisecond in the database.
	slowDebit
)

// debitStep ends every handler.
var debitStep = newStep(`UPDATE accounts SET balance = balance - :amount WHERE id = :account AND balance >= :amount RETURNING balance`)

var stepsBefore = map[handler][]step{
	order: {newStep(`INSERT INTO entries VALUES (:account, :amount, :memo)`)},
	fiveStatements: {
		newStep(`SELECT balance FROM accounts WHERE id = :account`),
		newStep(`INSERT INTO entries VALUES (:account, :amount, 'purchase')`),
		newStep(`INSERT INTO entries VALUES (:account, 0, 'fee')`),
		newStep(`INSERT INTO totals VALUES (:account, :amount) ON CONFLICT (account) DO UPDATE SET spent = totals.spent + excluded.spent`),
	},
	transfer: {
		newStep(`SELECT count(*) FROM (SELECT id FROM accounts WHERE id IN (:account, :payee) ORDER BY id FOR NO KEY UPDATE) AS locked`),
		newStep(`UPDATE accounts SET balance = balance + :amount WHERE id = :payee`),
	},
	slowDebit: {newStep(`SELECT count(*) FROM (WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 4000) SELECT i FROM n) AS work`)},
}

func (h handler) steps() []step { return append(slices.Clone(stepsBefore[h]), debitStep) }

// step is one statement.
type step struct {
	// named is for a service file, and numbered for a driver.
	named, numbered string
	params          []string
	// returns is set if it gives one number.
	returns bool
}

func newStep(named string) step {
	s := step{named: named, returns: regexp.MustCompile(`^SELECT|RETURNING`).MatchString(named)}
	s.numbered = regexp.MustCompile(`:\w+`).ReplaceAllStringFunc(named, func(param string) string {
		if !slices.Contains(s.params, param) {
			s.params = append(s.params, param)
		}
		return fmt.Sprint("$", slices.Index(s.params, param)+1)
	})
	return s
}

func (s step) args(d debit) []any {
	args := make([]any, len(s.params))
	for i, param := range s.params {
		switch param {
		case ":account":
			args[i] = d.Account
		case ":amount":
			args[i] = d.Amount
		case ":payee":
			args[i] = *d.Payee
		case ":memo":
			args[i] = d.Memo
		}
	}
	return args
}

// run passes each step to send, which returns the step's number if it gives one.
func (h handler) run(send func(step) (int64, error)) (b balance, err error) {
	for _, s := range stepsBefore[h] {
		if _, err := send(s); err != nil {
			return b, err
		}
	}
	if b.Balance, err = send(debitStep); errors.Is(err, sql.ErrNoRows) {
		err = errRejected
	}
	return b, err
}

func debitIn(ctx context.Context, tx *sql.Tx, h handler, d debit) (balance, error) {
	return h.run(func(s step) (n int64, err error) {
		if s.returns {
			err = tx.QueryRowContext(ctx, s.numbered, s.args(d)...).Scan(&n)
		} else {
			_, err = tx.ExecContext(ctx, s.numbered, s.args(d)...)
		}
		return n, err
	})
}

func debitInPgx(ctx context.Context, tx pgx.Tx, h handler, d debit) (balance, error) {
	return h.run(func(s step) (n int64, err error) {
		if s.returns {
			err = tx.QueryRow(ctx, s.numbered, s.args(d)...).Scan(&n)
		} else {
			_, err = tx.Exec(ctx, s.numbered, s.args(d)...)
		}
		return n, err
	})
}
