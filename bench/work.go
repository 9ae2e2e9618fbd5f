package main

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"sync"
)

// The work of every contender: take an amount from one of 1,000 accounts, once per key.
const (
	accounts     = 1000
	startBalance = 1_000_000_000
	caller       = "local"
	purpose      = "debit"
	// noFunds is the code of the only rejection.
	noFunds    = "insufficient_funds"
	balanceSQL = `SELECT balance FROM accounts WHERE id = $1`
)

// debit is a request. Only a transfer has a payee, and only an order a memo and lines.
type debit struct {
	Account int64  `json:"account"`
	Amount  int64  `json:"amount"`
	Payee   *int64 `json:"payee,omitempty"`
	Memo    string `json:"memo,omitempty"`
	Lines   []line `json:"lines,omitempty"`
}

type balance struct {
	Balance int64 `json:"balance"`
}

// What a write may end with, through any interface, without the benchmark having failed.
var (
	errRejected   = errors.New(noFunds)
	errSealed     = errors.New("sealed")
	errOverloaded = errors.New("overloaded")
)

// doer sends requests, one at a time. Each caller has its own. Tasks and DBOS have only write.
type doer struct {
	write func(ctx context.Context, key string, d debit) error
	// seal fails unless the outcome is sealed.
	seal func(ctx context.Context, key string) error
	read func(ctx context.Context, account int64) error
}

// system is a contender that is ready to run.
type system struct {
	handler handler
	// protocol is what its server speaks, if it has one.
	protocol protocol
	// encode returns the fields of a request as JSON.
	encode  func(debit) string
	connect func() (doer, error)
	// server is nil if it runs in this process.
	server *process
	// db is its own handle, where a trial needs that.
	db *sql.DB
	// check, if set, takes the place of checking the balances.
	check func(taken *[accounts]int64) error
	// prune, if set, runs throughout each round, and returns how many receipts it changed.
	prune func(context.Context) (int64, error)

	closing sync.Mutex
	closers []func() error
}

func (s *system) onClose(f func() error) {
	s.closing.Lock()
	defer s.closing.Unlock()
	s.closers = append(s.closers, f)
}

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
		WITH RECURSIVE n(i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM n WHERE i + 1 < %d) INSERT INTO accounts SELECT i, %d FROM n;
		CREATE TABLE totals (account INTEGER PRIMARY KEY, spent BIGINT NOT NULL);
		CREATE TABLE entries (account INTEGER NOT NULL, amount BIGINT NOT NULL, memo TEXT NOT NULL)`, accounts, startBalance))
	return err
}

// checkBalances compares each account with the debits that were acknowledged.
func checkBalances(ctx context.Context, db *sql.DB, taken *[accounts]int64) error {
	for id, amount := range taken {
		if err := expect(ctx, db, startBalance-amount, balanceSQL, id); err != nil {
			return fmt.Errorf("account %d: %w", id, err)
		}
	}
	return nil
}

// expect checks the number that a query gives.
func expect(ctx context.Context, db *sql.DB, want int64, query string, args ...any) error {
	var got int64
	if err := db.QueryRowContext(ctx, query, args...).Scan(&got); err != nil || got == want {
		return err
	}
	return fmt.Errorf("%s gives %d and should give %d", query, got, want)
}

// readerOf returns the read of a balance from db.
func readerOf(db *sql.DB) func(context.Context, int64) (balance, error) {
	return func(ctx context.Context, account int64) (b balance, err error) {
		err = db.QueryRowContext(ctx, balanceSQL, account).Scan(&b.Balance)
		return b, err
	}
}

// backend is a contender's logic without an interface. Its write returns the result as JSON.
type backend struct {
	write func(ctx context.Context, key string, d debit) ([]byte, error)
	seal  func(ctx context.Context, key string) error
	read  func(ctx context.Context, account int64) (balance, error)
}

// doer is the backend as a Go API.
func (b backend) doer() doer {
	return doer{
		write: func(ctx context.Context, key string, d debit) error { _, err := b.write(ctx, key, d); return err },
		seal:  b.seal,
		read:  func(ctx context.Context, account int64) error { _, err := b.read(ctx, account); return err },
	}
}
