package main

import (
	"bytes"
	"context"
	"database/sql"
	"encoding/json"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	_ "github.com/jackc/pgx/v5/stdlib"

	"github.com/semel-go/semel/internal/testdb/pgserver"
)

// poolSize is every contender's, and the default of package postgres.
const poolSize = 16

func createDatabase(server *pgserver.Server, name string) (string, error) {
	err := server.Run("createdb", "-h", "127.0.0.1", "-p", strconv.Itoa(server.Port), "-U", "postgres", name)
	return strings.Replace(server.URL(), "/postgres?", "/"+name+"?", 1), err
}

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

func debitInPgx(ctx context.Context, tx pgx.Tx, d debit) (b balance, err error) {
	err = tx.QueryRow(ctx, debitSQL, d.Amount, d.Account).Scan(&b.Balance)
	return b, err
}

// startByHandPgx is native pgx, with the claim, the effect and the result in one transaction.
func startByHandPgx(ctx context.Context, s *system, database string, _ int) error {
	pool, err := openPool(ctx, s, database)
	if err != nil {
		return err
	}
	const scope = ` WHERE caller = $1 AND purpose = $2 AND key = $3`
	s.share(func(ctx context.Context, key string, d debit) error {
		fingerprint := fingerprintOf(d)
		return pgx.BeginFunc(ctx, pool, func(tx pgx.Tx) error {
			claim, err := tx.Exec(ctx, `INSERT INTO receipts VALUES ($1, $2, $3, $4, NULL, $5) ON CONFLICT DO NOTHING`, caller, purpose, key, fingerprint, time.Now())
			if err != nil {
				return err
			}
			var stored, result []byte
			if claim.RowsAffected() == 0 {
				err := tx.QueryRow(ctx, `SELECT fingerprint, result FROM receipts`+scope, caller, purpose, key).Scan(&stored, &result)
				if err == nil && !bytes.Equal(stored, fingerprint) {
					return errMismatch
				}
				return err
			}
			b, err := debitInPgx(ctx, tx, d)
			if err != nil {
				return err
			}
			result, _ = json.Marshal(b)
			_, err = tx.Exec(ctx, `UPDATE receipts SET result = $4`+scope, caller, purpose, key, result)
			return err
		})
	})
	_, err = pool.Exec(ctx, `CREATE TABLE receipts (caller TEXT, purpose TEXT, key TEXT,
		fingerprint BYTEA NOT NULL, result BYTEA, created TIMESTAMPTZ NOT NULL, PRIMARY KEY (caller, purpose, key))`)
	return err
}
