package postgres_test

import (
	"context"
	"crypto/rand"
	"database/sql"
	"errors"
	"flag"
	"net/url"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/semel-go/semel"
	"github.com/semel-go/semel/internal/testdb"
	"github.com/semel-go/semel/internal/testdb/pgserver"
)

// nodeMain runs a server process in place of the tests, if the environment asks for one.
var nodeMain = func() {}

func TestMain(m *testing.M) {
	nodeMain()
	if _, err := pgserver.Binaries(); err != nil && os.Getenv("CI") == "" {
		_ = flag.Set("test.skip", "^Example") // An example cannot skip itself.
	}
	testdb.Main(m)
}

// patience is how long a test waits for something that must happen.
const patience = 25 * time.Second

const (
	caller  = "alice"
	purpose = "record"

	// No constraint, so that a second effect shows as a second row.
	createEffects = `CREATE TABLE IF NOT EXISTS effects (id BIGINT GENERATED ALWAYS AS IDENTITY, key TEXT NOT NULL)`
	insertEffect  = `INSERT INTO public.effects (key) VALUES ($1) RETURNING id`
)

// app is one process's view of a database that has the table effects.
type app struct {
	db, audit *sql.DB
	ledger    *semel.Ledger
}

func newApp(t *testing.T, d testdb.Database, config semel.Config) app {
	t.Helper()
	a := app{db: d.Open(t), audit: d.Audit(t)}
	testdb.Exec(t, a.audit, createEffects)
	a.ledger = openLedger(t.Context(), t, a.db, config)
	return a
}

func openLedger(ctx context.Context, t *testing.T, db *sql.DB, config semel.Config) *semel.Ledger {
	t.Helper()
	config.ManualPrune = true
	ledger, err := semel.Open(ctx, db, config)
	check(t, err)
	t.Cleanup(ledger.Close)
	return ledger
}

// tuned returns a new database for package postgres, and makes the test parallel.
func tuned(t *testing.T) testdb.Database {
	t.Helper()
	t.Parallel()
	return testdb.Database{Postgres: true, Tuned: true, Address: testdb.PostgresURL(t)}
}

func each(t *testing.T, f func(*testing.T, testdb.Database)) {
	t.Helper()
	t.Parallel()
	testdb.EachPostgres(t, f)
}

// eachDirect leaves PgBouncer out, for tests that choose the session's user, settings or socket.
func eachDirect(t *testing.T, f func(*testing.T, testdb.Database)) {
	t.Helper()
	t.Parallel()
	testdb.Where(t, func(d testdb.Database) bool { return d.Postgres && !d.Bounced }, f)
}

// with adds an option or a server setting to the database's URL.
func with(d testdb.Database, name, value string) testdb.Database {
	return edited(d, func(u *url.URL) {
		u.RawQuery = strings.TrimPrefix(u.RawQuery+"&"+name+"="+url.PathEscape(value), "&")
	})
}

func edited(d testdb.Database, edit func(*url.URL)) testdb.Database {
	u, _ := url.Parse(d.Address)
	edit(u)
	d.Address = u.String()
	return d
}

// oneSession makes every operation on the app use the same connection.
func (a app) oneSession() app {
	a.db.SetMaxOpenConns(1)
	return a
}

func newPool(t *testing.T, d testdb.Database) *pgxpool.Pool {
	t.Helper()
	pool, err := pgxpool.New(context.Background(), d.Address)
	check(t, err)
	t.Cleanup(pool.Close)
	return pool
}

// newRole creates a role with no rights, whose password is its name.
func newRole(t *testing.T, admin *sql.DB) string {
	t.Helper()
	role := "semel_test_" + strings.ToLower(rand.Text())
	testdb.Exec(t, admin, "CREATE ROLE "+role+" LOGIN PASSWORD '"+role+"'")
	t.Cleanup(func() {
		_, err := admin.Exec("DROP OWNED BY " + role + "; DROP ROLE " + role)
		check(t, err)
	})
	return role
}

func as(d testdb.Database, role string) testdb.Database {
	return edited(d, func(u *url.URL) { u.User = url.UserPassword(role, role) })
}

// ownServer starts a server that the test may crash. Its files outlive that without syncs.
func ownServer(t *testing.T) *pgserver.Server {
	t.Helper()
	server, err := pgserver.Start("", noSync)
	if errors.Is(err, pgserver.ErrMissing) {
		testdb.Skip(t, err)
	}
	check(t, err)
	t.Cleanup(server.Remove)
	return server
}

const noSync = "fsync=off"

func standbyOf(t *testing.T, primary *pgserver.Server) *pgserver.Server {
	t.Helper()
	standby, err := primary.Standby(noSync)
	check(t, err)
	t.Cleanup(standby.Remove)
	return standby
}

// recorder defines the usual operation. It writes one effect, which it then rejects if the
// key starts with "no".
func recorder(ledger *semel.Ledger) *semel.Operation[string, int64] {
	return semel.Define(ledger, purpose, func(ctx context.Context, tx *sql.Tx, key string) (id int64, err error) {
		if err = tx.QueryRowContext(ctx, insertEffect, key).Scan(&id); err == nil && strings.HasPrefix(key, "no") {
			err = semel.Reject("no", "")
		}
		return id, err
	})
}

// answer is all that a caller is told.
type answer struct {
	semel.Receipt
	id  int64
	err error
}

func do(ctx context.Context, op *semel.Operation[string, int64], key string) (a answer) {
	a.id, a.Receipt, a.err = op.Do(ctx, caller, key, key)
	return a
}

func scopeOf(key string) semel.Scope { return semel.Scope{Caller: caller, Purpose: purpose, Key: key} }

// handling defines an operation that writes one effect and then calls f.
func handling[Tx any](ledger *semel.Ledger, f func(context.Context, Tx) error) *semel.Operation[string, int64] {
	return semel.Define(ledger, purpose, func(ctx context.Context, tx Tx, key string) (int64, error) {
		if err := exec(ctx, tx, insertEffect, key); err != nil {
			return 0, err
		}
		return 1, f(ctx, tx)
	})
}

// exec runs a statement on a *sql.Tx or a pgx.Tx.
func exec(ctx context.Context, tx any, query string, args ...any) (err error) {
	if native, ok := tx.(pgx.Tx); ok {
		_, err = native.Exec(ctx, query, args...)
	} else {
		_, err = tx.(*sql.Tx).ExecContext(ctx, query, args...)
	}
	return err
}

// wantStored checks the key's outcome, and that it has one effect if that is applied and else none.
func (a app) wantStored(t *testing.T, key string, outcome semel.Outcome) {
	t.Helper()
	receipt, err := a.ledger.Lookup(t.Context(), scopeOf(key))
	check(t, err)
	want := 0
	if outcome == semel.Applied {
		want = 1
	}
	if got := a.effects(t, key); got != want || receipt.Outcome != outcome {
		t.Errorf("%s is %s with %d effects, want %s with %d", key, receipt.Outcome, got, outcome, want)
	}
}

func (a app) effects(t *testing.T, key string) int {
	t.Helper()
	return testdb.Value[int](t, a.audit, `SELECT count(*) FROM effects WHERE key = $1`, key)
}

// awaitSessions waits until n sessions on the database meet a condition on pg_stat_activity.
func awaitSessions(t *testing.T, db *sql.DB, n int, condition string) {
	t.Helper()
	eventually(t, "sessions with "+condition, func() bool {
		return testdb.Value[int](t, db, `SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND `+condition) == n
	})
}

// eventually polls for a state that gives no signal.
func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}

func start[T any](f func() T) <-chan T {
	done := make(chan T, 1)
	go func() { done <- f() }()
	return done
}

func receive[T any](t *testing.T, c <-chan T) (value T) {
	t.Helper()
	select {
	case value = <-c:
	case <-time.After(patience):
		t.Fatal("gave up waiting for a signal")
	}
	return value
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// wantError checks err's verdict, and that its message has the given text.
func wantError(t *testing.T, err, verdict error, text string) {
	t.Helper()
	if !errors.Is(err, verdict) || !strings.Contains(err.Error(), text) {
		t.Errorf("got %v, want %v with %q", err, verdict, text)
	}
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}
