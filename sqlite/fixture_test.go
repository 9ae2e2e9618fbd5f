package sqlite_test

import (
	"context"
	"database/sql"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/semel-go/semel"
	"github.com/semel-go/semel/internal/testdb"
	"github.com/semel-go/semel/sqlite"
)

const (
	// patience bounds a wait that only a bug makes long.
	patience = time.Minute
	// shortHold is a MaxHold to wait out, which an innocent member still meets on a busy machine.
	shortHold = 1500 * time.Millisecond

	forever = `WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) `
	// runaway gives one row, and then searches for a second without end.
	runaway = forever + `SELECT i FROM n WHERE i = 1`
	// loseGroup rolls back the whole transaction.
	loseGroup = `INSERT OR ROLLBACK INTO effects VALUES (NULL)`
	// fill takes the size of a blob to store.
	fill = `INSERT INTO blobs VALUES (zeroblob(?))`
)

var errHandler = errors.New("the handler failed")

// fixture is a database with a ledger. Each operation adds its key to the table effects,
// which has no constraint that would hide a second effect.
type fixture struct {
	*testing.T
	path   string
	db     *sql.DB
	ledger *semel.Ledger
	// audit is independent of db, and so sees only what is committed.
	audit *sql.DB
}

// newFixture makes t parallel.
func newFixture(t *testing.T, config sqlite.Config, schema ...string) *fixture {
	t.Helper()
	t.Parallel()
	f := openFixture(t, config, tempFile(t))
	f.exec(schema...)
	return f
}

func tempFile(t *testing.T) string { return filepath.Join(t.TempDir(), "test.db") }

func openFixture(t *testing.T, config sqlite.Config, path string) *fixture {
	t.Helper()
	f := &fixture{T: t, path: path}
	var err error
	if config.MaxHold == 0 {
		config.MaxHold = patience
	}
	f.db, err = config.Open(path)
	f.must(err)
	t.Cleanup(func() { f.is(f.db.Close(), nil) })
	f.ledger, err = semel.Open(t.Context(), f.db, semel.Config{ManualPrune: true, Timeout: 2 * patience, Logger: slog.New(slog.DiscardHandler)})
	f.must(err)
	t.Cleanup(f.ledger.Close)
	f.exec(`CREATE TABLE IF NOT EXISTS effects (key TEXT NOT NULL); CREATE TABLE IF NOT EXISTS blobs (data BLOB)`)
	f.audit = testdb.Database{Address: path}.Audit(t)
	return f
}

type handler = func(context.Context, *sql.Tx) error

// operation has its effect and then runs then, which may be nil.
func (f *fixture) operation(key string, then handler) *semel.Operation[string, string] {
	return semel.Define(f.ledger, "test", func(ctx context.Context, tx *sql.Tx, in string) (string, error) {
		_, err := tx.ExecContext(ctx, `INSERT INTO effects VALUES (?)`, key)
		if err == nil && then != nil {
			err = then(ctx, tx)
		}
		return in, err
	})
}

func (f *fixture) doContext(ctx context.Context, key string, then handler) (semel.Receipt, error) {
	_, receipt, err := f.operation(key, then).Do(ctx, "caller", key, "request")
	return receipt, err
}

func (f *fixture) do(key string, then handler) error {
	_, err := f.doContext(f.Context(), key, then)
	return err
}

// applies returns a function that runs an operation, which must succeed.
func (f *fixture) applies(key string) func() { return func() { f.is(f.do(key, nil), nil) } }

func statement(text string, args ...any) handler {
	return func(ctx context.Context, tx *sql.Tx) error { return errorOf(tx.ExecContext(ctx, text, args...)) }
}

func errorOf[T any](_ T, err error) error { return err }

// together lines the members up in order, lets them share a group and waits for them.
func (f *fixture) together(members ...func()) {
	var running sync.WaitGroup
	defer running.Wait()
	defer sqlite.HoldWriter(f.db)()
	for i, member := range members {
		running.Go(member)
		f.eventually("a member is in line", func() bool { return sqlite.Waiting(f.db) > i })
	}
}

// shares proves that tx is in one group with the operation that has this key.
func (f *fixture) shares(tx *sql.Tx, key string) {
	f.Helper()
	var inside int
	f.is(tx.QueryRow(`SELECT count(*) FROM effects WHERE key = ?`, key).Scan(&inside), nil)
	if outside := f.committed(key); inside != 1 || outside != 0 {
		f.Errorf("not in the group of %q, which has %d effects there and %d committed", key, inside, outside)
	}
}

func (f *fixture) committed(key string) (effects int) {
	f.Helper()
	f.is(f.audit.QueryRow(`SELECT count(*) FROM effects WHERE key = ?`, key).Scan(&effects), nil)
	return effects
}

// stands checks that just these keys, in sorted order, have an effect and an applied receipt.
func (f *fixture) stands(keys string) {
	f.Helper()
	f.holds(`SELECT coalesce(group_concat(key, ' ' ORDER BY key), '') FROM effects`, keys)
	f.holds(`SELECT coalesce(group_concat(key, ' ' ORDER BY key), '') FROM semel_receipts WHERE outcome = 'applied'`, keys)
	f.holds(`PRAGMA integrity_check`, "ok")
}

// holds checks a query's value as the independent connection sees it.
func (f *fixture) holds(query, want string) {
	f.Helper()
	f.gives(f.audit.QueryRow(query), want)
}

func (f *fixture) gives(row *sql.Row, want string) {
	f.Helper()
	var got string
	if err := row.Scan(&got); err != nil || got != want {
		f.Errorf("got %q, %v; want %q", got, err, want)
	}
}

func (f *fixture) exec(statements ...string) {
	f.Helper()
	testdb.Exec(f.T, f.db, statements...)
}

func (f *fixture) begin(opts *sql.TxOptions) *sql.Tx {
	f.Helper()
	tx, err := f.db.BeginTx(context.Background(), opts)
	f.must(err)
	f.Cleanup(func() { _ = tx.Rollback() })
	return tx
}

// leak leaves a query open after its first row, and returns a function that reads the
// rest. Its context never ends, so database/sql does not close it.
func (f *fixture) leak(query func(string, ...any) (*sql.Rows, error), text string) (finish func() error) {
	f.Helper()
	rows, err := query(text) //nolint:rowserrcheck // finish returns it.
	if err != nil || !rows.Next() {
		f.Errorf("%s gave no row: %v", text, err)
		return func() error { return err }
	}
	f.Cleanup(func() { _ = rows.Close() })
	return func() error {
		for rows.Next() {
			continue
		}
		return rows.Err()
	}
}

func (f *fixture) must(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

func (f *fixture) is(err, want error) {
	f.Helper()
	if !errors.Is(err, want) {
		f.Errorf("got %v, want %v", err, want)
	}
}

func (f *fixture) says(err error, want string) {
	f.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		f.Errorf("got %v, want an error with %q", err, want)
	}
}

// eventually polls for a state that gives no signal.
func (f *fixture) eventually(what string, reached func() bool) {
	f.Helper()
	for deadline := time.Now().Add(patience); !reached(); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			f.Fatalf("it never happened that %s", what)
		}
	}
}

func (f *fixture) walSize() int64 {
	f.Helper()
	info, err := os.Stat(f.path + "-wal")
	f.must(err)
	return info.Size()
}
