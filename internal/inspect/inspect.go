// Package inspect is the operator's view of a database, for the console and the command line.
// It authorizes nothing, creates no tables, and prunes only when told to.
package inspect

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"time"

	"github.com/semel-go/semel"
	"github.com/semel-go/semel/internal/format"
	"github.com/semel-go/semel/internal/store"
	"github.com/semel-go/semel/runner"
)

// Config adjusts Open.
type Config struct {
	// Schema and Retention are as in semel.Config. Only Prune uses the latter.
	Schema    string
	Retention time.Duration
	// Window is how many rows one search reads where no index serves it. Default 50,000.
	Window int64
}

// Database holds a ledger, a journal or both. The one that is missing is nil.
type Database struct {
	Ledger  *Ledger
	Journal *Journal
}

// Ledger is the operator's view of the receipts. It is safe for concurrent use.
type Ledger struct {
	reader
	ledger    *semel.Ledger
	retention time.Duration
	tallies   tallies
}

// ErrNoTables is Open's refusal of a database that Semel has never used.
var ErrNoTables = errors.New("the database has neither a ledger nor a journal: check its address and the schema")

// Open finds out what db holds. There is nothing to close.
func Open(ctx context.Context, db *sql.DB, config Config) (d Database, err error) {
	if db == nil {
		return d, errors.New("the database is nil")
	}
	r := reader{Window: cmp.Or(config.Window, 50_000)}
	if r.store, err = store.Open(ctx, db); err != nil {
		return d, err
	}
	if r.schema, err = store.FindSchema(ctx, r.store, config.Schema); err != nil {
		return d, err
	}
	if r.has(ctx, format.Ledger(r.schema)) {
		d.Ledger = &Ledger{reader: r, retention: cmp.Or(config.Retention, format.Retention)}
		d.Ledger.ledger, err = semel.Open(ctx, db, semel.Config{Schema: config.Schema, Retention: config.Retention, VerifyOnly: true, ManualPrune: true})
	}
	if err == nil && r.has(ctx, format.Journal(r.schema)) {
		d.Journal = &Journal{reader: r}
		d.Journal.Runner, err = runner.Open(ctx, db, runner.Config{Schema: config.Schema, VerifyOnly: true})
	}
	switch {
	case err != nil:
		return Database{}, err
	case d == Database{}:
		return d, ErrNoTables
	}
	return d, nil
}

// reader runs an operator's queries.
type reader struct {
	// Window is Config.Window, or its default.
	Window int64
	store  store.Store
	schema store.Schema
}

// has says yes in doubt, since the engine's own Open explains a failure better.
func (r reader) has(ctx context.Context, plan store.Plan) bool {
	version, err := plan.Version(ctx, r.store)
	return version > 0 || err != nil
}

const readTimeout = 30 * time.Second

// Each query is bounded by walking one index in order, whatever the statistics say.
const walkIndexes = `SELECT set_config('enable_seqscan', 'off', true), set_config('enable_bitmapscan', 'off', true),
	set_config('enable_sort', 'off', true), set_config('jit', 'off', true), set_config('max_parallel_workers_per_gather', '0', true)`

// read runs queries on one snapshot.
func (r reader) read(ctx context.Context, statements ...*store.Statement) error {
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	if r.schema.Dialect == store.Postgres {
		statements = append([]*store.Statement{{SQL: walkIndexes}}, statements...)
	}
	return store.Read(ctx, r.store, statements...)
}

func (r reader) query(text string, args []any, each func(store.Row)) *store.Statement {
	return &store.Statement{SQL: r.schema.SQL(text), Args: args, Each: func(row store.Row) error { each(row); return nil }}
}

// windowFloor returns a column's least value in the window that ends before a value, or 0 if
// the window holds every row from least on.
func (r reader) windowFloor(ctx context.Context, table, column string, least, before int64) (int64, error) {
	var edge []int64
	err := r.read(ctx, r.query(fmt.Sprintf(`SELECT %[1]s FROM %[2]s WHERE %[1]s >= $1 AND %[1]s < $2 ORDER BY %[1]s DESC LIMIT 2 OFFSET $3`, column, table),
		[]any{least, before, r.Window - 1}, func(row store.Row) { edge = append(edge, row.Int(0)) }))
	if len(edge) < 2 {
		return 0, err
	}
	return edge[0], err
}

func invalid(format string, args ...any) error {
	return fmt.Errorf("%w: %w", semel.ErrInvalid, fmt.Errorf(format, args...))
}
