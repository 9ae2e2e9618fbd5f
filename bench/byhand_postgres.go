package main

import (
	"context"
	"database/sql"
	"strconv"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	_ "github.com/jackc/pgx/v5/stdlib"
)

// poolSize is every contender's, and the default of package postgres.
const poolSize = 16

func openForeign(url string) (*sql.DB, error) {
	db, err := sql.Open("pgx", url)
	if err == nil {
		db.SetMaxOpenConns(poolSize)
		db.SetMaxIdleConns(poolSize)
	}
	return db, err
}

func openPool(ctx context.Context, s *system, url string) (*pgxpool.Pool, error) {
	pool, err := pgxpool.New(ctx, url+"&pool_max_conns="+strconv.Itoa(poolSize))
	if err == nil {
		s.onClose(func() error { pool.Close(); return nil })
	}
	return pool, err
}

// byHandOnPostgres is native pgx, with the claim, the effect and the result in one transaction.
func byHandOnPostgres(ctx context.Context, s *system, database string) (backend, error) {
	pool, err := openPool(ctx, s, database)
	if err != nil {
		return backend{}, err
	}
	_, err = pool.Exec(ctx, `CREATE TABLE IF NOT EXISTS receipts (caller TEXT, purpose TEXT, key TEXT,
		fingerprint BYTEA NOT NULL, result BYTEA, created BIGINT NOT NULL, PRIMARY KEY (caller, purpose, key))`)
	return backend{
		write: func(ctx context.Context, key string, d debit) ([]byte, error) {
			fingerprint := fingerprintOf(d)
			r := receipt{fingerprint: fingerprint}
			if err := pgx.BeginFunc(ctx, pool, func(tx pgx.Tx) error { return r.claimAndRun(ctx, tx, s.handler, key, d) }); err != nil {
				return nil, err
			}
			return r.answer(fingerprint)
		},
		seal: func(ctx context.Context, key string) error {
			var result []byte
			err := pool.QueryRow(ctx, sealSQL, caller, purpose, key, sealedResult, time.Now().UnixMilli()).Scan(&result)
			return checkSealed(result, err)
		},
		read: func(ctx context.Context, account int64) (b balance, err error) {
			err = pool.QueryRow(ctx, balanceSQL, account).Scan(&b.Balance)
			return b, err
		},
	}, err
}

// claimAndRun starts with the request's fingerprint in r, and leaves there what is stored.
func (r *receipt) claimAndRun(ctx context.Context, tx pgx.Tx, h handler, key string, d debit) error {
	const scope = ` WHERE caller = $1 AND purpose = $2 AND key = $3`
	claim, err := tx.Exec(ctx, `INSERT INTO receipts VALUES ($1, $2, $3, $4, NULL, $5) ON CONFLICT DO NOTHING`, caller, purpose, key, r.fingerprint, time.Now().UnixMilli())
	if err != nil {
		return err
	}
	if claim.RowsAffected() == 0 {
		return tx.QueryRow(ctx, `SELECT fingerprint, result FROM receipts`+scope, caller, purpose, key).Scan(&r.fingerprint, &r.result)
	}
	b, err := debitInPgx(ctx, tx, h, d)
	if r.result, err = resultOf(h, b, err); err != nil {
		return err
	}
	_, err = tx.Exec(ctx, `UPDATE receipts SET result = $4`+scope, caller, purpose, key, r.result)
	return err
}
