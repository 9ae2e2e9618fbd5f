// Package postgres opens PostgreSQL, through pgx, as an ordinary *sql.DB on which an
// operation takes two round trips beside its handler's own.
//
// A handler on it takes a *sql.Tx or a pgx.Tx, as it prefers, and cannot commit either.
package postgres

import (
	"cmp"
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"hash/maphash"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/jackc/pgx/v5/stdlib"
)

const (
	defaultPoolSize       = 16
	defaultConnectTimeout = 5 * time.Second
)

// Open returns a handle with a pool of its own, which closes with it. url is anything that
// pgxpool.ParseConfig reads; pool_max_conns defaults to 16 and connect_timeout to 5 seconds.
// Like sql.Open it makes no connection yet.
func Open(url string) (*sql.DB, error) {
	config, err := pgxpool.ParseConfig(url)
	if err != nil {
		// Not pgx's message, which repeats the URL and can miss a password in a malformed one.
		return nil, errors.New("postgres: the URL or one of its options is not valid; percent-encode special characters in the password")
	}
	// To plain pgx, the pool's options look like settings for the server.
	if plain, err := pgx.ParseConfig(url); err == nil && plain.RuntimeParams["pool_max_conns"] == "" {
		config.MaxConns = defaultPoolSize
	}
	config.ConnConfig.ConnectTimeout = cmp.Or(config.ConnConfig.ConnectTimeout, defaultConnectTimeout)
	pool, err := pgxpool.NewWithConfig(context.Background(), config)
	if err != nil {
		return nil, fmt.Errorf("postgres: %w", err)
	}
	return open(pool, pool.Close), nil
}

// OpenPool returns a handle on the program's own pool. Closing it leaves the pool open.
func OpenPool(pool *pgxpool.Pool) *sql.DB { return open(pool, func() {}) }

func open(pool *pgxpool.Pool, closePool func()) *sql.DB {
	db := sql.OpenDB(&database{
		base: stdlib.GetPoolConnector(pool), closePool: closePool,
		lanes: lanes{count: laneCount(pool.Config().MaxConns), seed: maphash.MakeSeed(), limits: laneLimits},
	})
	db.SetMaxIdleConns(0) // Idle connections belong in pgx's pool.
	return db
}

// database is the connector and the driver behind a *sql.DB.
type database struct {
	base      driver.Connector
	closePool func()
	// waiting counts the transactions that wait for a connection.
	waiting atomic.Int64
	lanes   lanes
}

func (d *database) Connect(ctx context.Context) (driver.Conn, error) {
	base, err := d.base.Connect(ctx)
	if err != nil {
		return nil, err
	}
	return &conn{Conn: base.(*stdlib.Conn)}, nil
}

func (d *database) Driver() driver.Driver { return d }

func (d *database) Open(string) (driver.Conn, error) { return d.Connect(context.Background()) }

// Close is called by sql.DB.Close.
func (d *database) Close() error {
	d.closePool()
	return nil
}
