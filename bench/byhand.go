package main

import (
	"bytes"
	"context"
	"crypto/sha256"
	"database/sql"
	"encoding/json"
	"errors"
	"time"

	_ "modernc.org/sqlite"
)

// openPlain opens SQLite as a careful program would: one connection, the same sync
// settings as Semel's and at least its cache.
func openPlain(path string) (*sql.DB, error) {
	db, err := sql.Open("sqlite", path+"?_txlock=immediate&_pragma=busy_timeout(10000)&_pragma=journal_mode(WAL)"+
		"&_pragma=synchronous(FULL)&_pragma=fullfsync(1)&_pragma=cache_size(-65536)&_pragma=temp_store(MEMORY)")
	if err == nil {
		db.SetMaxOpenConns(1)
	}
	return db, err
}

// handwritten is an idempotent debit with prepared statements and a transaction each.
type handwritten struct {
	db                 *sql.DB
	find, debit, store *sql.Stmt
}

func openByHand(ctx context.Context, s *system, database string, stored int) (h *handwritten, err error) {
	h = &handwritten{}
	if h.db, err = openPlain(database); err != nil {
		return nil, err
	}
	s.onClose(h.db.Close)
	if _, err := h.db.ExecContext(ctx, `CREATE TABLE IF NOT EXISTS receipts (caller TEXT, purpose TEXT, key TEXT,
		fingerprint BLOB NOT NULL, result BLOB NOT NULL, created INTEGER NOT NULL, PRIMARY KEY (caller, purpose, key)) WITHOUT ROWID`); err != nil {
		return nil, err
	}
	for stmt, text := range map[**sql.Stmt]string{
		&h.find:  `SELECT fingerprint, result FROM receipts WHERE caller = ? AND purpose = ? AND key = ?`,
		&h.debit: debitSQL,
		&h.store: `INSERT INTO receipts VALUES (?, ?, ?, ?, ?, ?)`,
	} {
		if *stmt, err = h.db.PrepareContext(ctx, text); err != nil {
			return nil, err
		}
	}
	return h, storeReceipts(ctx, h.db, stored, `INSERT INTO receipts SELECT 'local', 'debit', key, fingerprint, result, created FROM old`)
}

var errMismatch = errors.New("the key was used for another request")

func fingerprintOf(d debit) []byte {
	request, _ := json.Marshal(d)
	sum := sha256.Sum256(request)
	return sum[:]
}

func (h *handwritten) do(ctx context.Context, key string, d debit) (result []byte, err error) {
	ctx = context.WithoutCancel(ctx) // The driver starts a goroutine for each statement that can be cancelled.
	fingerprint := fingerprintOf(d)
	tx, err := h.db.BeginTx(ctx, nil)
	if err != nil {
		return nil, err
	}
	defer tx.Rollback()
	var stored []byte
	switch err := tx.StmtContext(ctx, h.find).QueryRowContext(ctx, caller, purpose, key).Scan(&stored, &result); {
	case err == nil && bytes.Equal(stored, fingerprint):
		return result, nil
	case err == nil:
		return nil, errMismatch
	case !errors.Is(err, sql.ErrNoRows):
		return nil, err
	}
	var b balance
	if err := tx.StmtContext(ctx, h.debit).QueryRowContext(ctx, d.Amount, d.Account).Scan(&b.Balance); err != nil {
		return nil, err
	}
	result, _ = json.Marshal(b)
	if _, err := tx.StmtContext(ctx, h.store).ExecContext(ctx, caller, purpose, key, fingerprint, result, time.Now().UnixMilli()); err != nil {
		return nil, err
	}
	return result, tx.Commit()
}

func startByHand(ctx context.Context, s *system, database string, stored int) error {
	h, err := openByHand(ctx, s, database, stored)
	s.share(func(ctx context.Context, key string, d debit) error {
		_, err := h.do(ctx, key, d)
		return err
	})
	return err
}
