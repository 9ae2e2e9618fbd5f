package main

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
)

// The work of every contender: take an amount from one of 1,000 accounts, once per key.
const (
	accounts     = 1000
	startBalance = 1_000_000_000
	debitSQL     = `UPDATE accounts SET balance = balance - $1 WHERE id = $2 AND balance >= $1 RETURNING balance`
	caller       = "local"
	purpose      = "debit"
)

type debit struct {
	Account int64 `json:"account"`
	Amount  int64 `json:"amount"`
}

type balance struct {
	Balance int64 `json:"balance"`
}

// doer runs one debit. Each caller has its own.
type doer func(ctx context.Context, key string, d debit) error

// system is a contender that is ready to run.
type system struct {
	connect func() (doer, error)
	// protocol is what its server speaks, if it has one.
	protocol protocol
	// db is its own handle, where a trial needs that.
	db *sql.DB
	// check, if set, takes the place of checking the balances.
	check func(taken *[accounts]int64) error
	// note returns what else there is to report, at the end.
	note    func() string
	closers []func() error
}

func (s *system) onClose(f func() error) { s.closers = append(s.closers, f) }

func (s *system) close() (err error) {
	for i := len(s.closers) - 1; i >= 0; i-- {
		err = errors.Join(err, s.closers[i]())
	}
	s.closers = nil
	return err
}

// share gives every caller the same doer.
func (s *system) share(do doer) { s.connect = func() (doer, error) { return do, nil } }

func createAccounts(ctx context.Context, db *sql.DB) error {
	_, err := db.ExecContext(ctx, fmt.Sprintf(`CREATE TABLE accounts (id INTEGER PRIMARY KEY, balance BIGINT NOT NULL);
		WITH RECURSIVE n(i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM n WHERE i + 1 < %d) INSERT INTO accounts SELECT i, %d FROM n`, accounts, startBalance))
	return err
}

// checkBalances compares each account with the debits that were acknowledged.
func checkBalances(ctx context.Context, db *sql.DB, taken *[accounts]int64) error {
	for id, amount := range taken {
		var got int64
		if err := db.QueryRowContext(ctx, `SELECT balance FROM accounts WHERE id = $1`, id).Scan(&got); err != nil {
			return err
		}
		if want := startBalance - amount; got != want {
			return fmt.Errorf("account %d holds %d and should hold %d", id, got, want)
		}
	}
	return nil
}

// storeReceipts fills a receipts table with n rows that have random keys.
func storeReceipts(ctx context.Context, db *sql.DB, n int, insert string) error {
	if n == 0 {
		return nil
	}
	_, err := db.ExecContext(ctx, `WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < $1),
		old AS (SELECT (unixepoch() - 86400) * 1000000000 + i * 1000 AS created,
			substr(replace(replace(replace(replace(hex(randomblob(13)), '0', 'Z'), '1', 'Q'), '8', 'M'), '9', 'T'), 1, 26) AS key,
			randomblob(33) AS fingerprint, CAST('{"balance":999999999}' AS BLOB) AS result FROM n) `+insert, n)
	return err
}
