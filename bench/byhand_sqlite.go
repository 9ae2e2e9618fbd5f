package main

import (
	"context"
	"database/sql"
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

// handwritten has prepared statements and a transaction for each operation. Reads have a pool of
// their own. Its contexts are never cancelled, since the driver starts a goroutine for each
// statement that can be.
type handwritten struct {
	db                         *sql.DB
	handler                    handler
	find, store, seal, balance *sql.Stmt
	steps                      map[string]*sql.Stmt
}

// createReceipts returns the writer, once its table is there.
func createReceipts(ctx context.Context, s *system, database string) (*sql.DB, error) {
	db, err := openPlain(database)
	if err != nil {
		return nil, err
	}
	s.onClose(db.Close)
	_, err = db.ExecContext(ctx, `CREATE TABLE IF NOT EXISTS receipts (caller TEXT, purpose TEXT, key TEXT,
		fingerprint BLOB NOT NULL, result BLOB NOT NULL, created INTEGER NOT NULL, PRIMARY KEY (caller, purpose, key)) WITHOUT ROWID`)
	return db, err
}

func byHandOnSQLite(ctx context.Context, s *system, database string) (_ backend, err error) {
	h := &handwritten{handler: s.handler, steps: map[string]*sql.Stmt{}}
	if h.db, err = createReceipts(ctx, s, database); err != nil {
		return backend{}, err
	}
	readers, err := openPlain(database)
	if err != nil {
		return backend{}, err
	}
	s.onClose(readers.Close)
	readers.SetMaxOpenConns(poolSize)
	readers.SetMaxIdleConns(poolSize)
	prepare := func(db *sql.DB, text string) (stmt *sql.Stmt) {
		if err == nil {
			stmt, err = db.PrepareContext(ctx, text)
		}
		return stmt
	}
	h.find = prepare(h.db, `SELECT fingerprint, result FROM receipts WHERE caller = ? AND purpose = ? AND key = ?`)
	h.store = prepare(h.db, `INSERT INTO receipts VALUES (?, ?, ?, ?, ?, ?)`)
	h.seal, h.balance = prepare(h.db, sealSQL), prepare(readers, balanceSQL)
	for _, step := range h.handler.steps() {
		h.steps[step.numbered] = prepare(h.db, step.numbered)
	}
	return backend{write: h.write, seal: h.sealKey, read: h.read}, err
}

func (h *handwritten) write(ctx context.Context, key string, d debit) ([]byte, error) {
	ctx = context.WithoutCancel(ctx)
	fingerprint := fingerprintOf(d)
	tx, err := h.db.BeginTx(ctx, nil)
	if err != nil {
		return nil, err
	}
	defer tx.Rollback()
	var r receipt
	if err := tx.StmtContext(ctx, h.find).QueryRowContext(ctx, caller, purpose, key).Scan(&r.fingerprint, &r.result); err == nil {
		return r.answer(fingerprint)
	} else if !errors.Is(err, sql.ErrNoRows) {
		return nil, err
	}
	b, err := h.handler.run(func(s step) (n int64, err error) {
		if stmt := tx.StmtContext(ctx, h.steps[s.numbered]); s.returns {
			err = stmt.QueryRowContext(ctx, s.args(d)...).Scan(&n)
		} else {
			_, err = stmt.ExecContext(ctx, s.args(d)...)
		}
		return n, err
	})
	r.fingerprint = fingerprint
	if r.result, err = resultOf(h.handler, b, err); err != nil {
		return nil, err
	}
	if _, err := tx.StmtContext(ctx, h.store).ExecContext(ctx, caller, purpose, key, r.fingerprint, r.result, time.Now().UnixMilli()); err != nil {
		return nil, err
	}
	if err := tx.Commit(); err != nil {
		return nil, err
	}
	return r.answer(fingerprint)
}

func (h *handwritten) sealKey(ctx context.Context, key string) error {
	var result []byte
	err := h.seal.QueryRowContext(context.WithoutCancel(ctx), caller, purpose, key, sealedResult, time.Now().UnixMilli()).Scan(&result)
	return checkSealed(result, err)
}

func (h *handwritten) read(ctx context.Context, account int64) (b balance, err error) {
	err = h.balance.QueryRowContext(context.WithoutCancel(ctx), account).Scan(&b.Balance)
	return b, err
}
