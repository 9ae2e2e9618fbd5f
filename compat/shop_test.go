package compat

import (
	"database/sql"
	"errors"
	"log/slog"
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/semel-go/semel"
	"github.com/semel-go/semel/internal/testdb"
)

func TestMain(m *testing.M) {
	slog.SetDefault(slog.New(slog.DiscardHandler)) // The tests make handlers fail and panic.
	testdb.Main(m)
}

const (
	caller = "alice"
	// units is how much there is of each item at first.
	units = 10

	tea = "tea"
	// The UPDATE of this item's stock fails until the shop is mended.
	broken = "broken"
	// On PostgreSQL, the first order of these meets a serialization failure: in its UPDATE, or in its COMMIT.
	collides     = "collides"
	collidesLate = "collides-late"
)

// shop is a database with stock, faults and a ledger.
type shop struct {
	testdb.Database
	db     *sql.DB
	ledger *semel.Ledger
	// audit sees only what has been committed.
	audit *sql.DB
	// effects lists the tables in which each order makes one row.
	effects []string
}

func newShop(t *testing.T, d testdb.Database) *shop {
	t.Helper()
	db := d.Open(t)
	createTables(t, d, db)
	return stockShop(t, d, db, openLedger(t, db))
}

func createTables(t *testing.T, d testdb.Database, db *sql.DB) {
	t.Helper()
	path := "migrations/sqlite/00001_shop.sql"
	if d.Postgres {
		path = "migrations/postgres/00001_shop.sql"
	}
	testdb.Exec(t, db, read(t, path))
}

func openLedger(t *testing.T, db *sql.DB) *semel.Ledger {
	t.Helper()
	ledger, err := semel.Open(t.Context(), db, semel.Config{})
	must(t, err)
	t.Cleanup(ledger.Close)
	return ledger
}

// stockShop fills tables that exist already. The injected failure fires only if it can see
// the order, so it also proves that there was a write to undo.
func stockShop(t *testing.T, d testdb.Database, db *sql.DB, ledger *semel.Ledger) *shop {
	t.Helper()
	for _, item := range []string{tea, broken, collides, collidesLate} {
		_, err := db.ExecContext(t.Context(), `INSERT INTO stock (item, units) VALUES ($1, $2)`, item, units)
		must(t, err)
	}
	testdb.Exec(t, db, `CREATE TABLE faults (item TEXT)`, `INSERT INTO faults VALUES ('broken')`)
	const armed = `EXISTS (SELECT 1 FROM faults JOIN orders USING (item) WHERE item = NEW.item)`
	if d.Postgres {
		testdb.Exec(t, db,
			`CREATE SEQUENCE collides`, `CREATE SEQUENCE "collides-late"`,
			`CREATE FUNCTION fail() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
				IF `+armed+` THEN RAISE 'injected failure'; END IF; RETURN NULL; END $$`,
			`CREATE FUNCTION collide() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
				IF nextval(quote_ident(NEW.item)) = 1 THEN RAISE serialization_failure; END IF; RETURN NULL; END $$`,
			`CREATE TRIGGER fail AFTER UPDATE ON stock FOR EACH ROW EXECUTE FUNCTION fail()`,
			`CREATE TRIGGER collide AFTER UPDATE ON stock FOR EACH ROW WHEN (NEW.item = 'collides') EXECUTE FUNCTION collide()`,
			`CREATE CONSTRAINT TRIGGER collide_late AFTER UPDATE ON stock INITIALLY DEFERRED
				FOR EACH ROW WHEN (NEW.item = 'collides-late') EXECUTE FUNCTION collide()`)
	} else {
		testdb.Exec(t, db, `CREATE TRIGGER fail AFTER UPDATE ON stock WHEN `+armed+` BEGIN SELECT RAISE(ABORT, 'injected failure'); END`)
	}
	return &shop{Database: d, db: db, ledger: ledger, audit: d.Audit(t), effects: []string{"orders"}}
}

func (s *shop) mend(t *testing.T) {
	t.Helper()
	testdb.Exec(t, s.db, `DELETE FROM faults`)
}

// wantOrders checks that n orders of one unit each, and nothing else, have been committed.
func (s *shop) wantOrders(t *testing.T, n int) {
	t.Helper()
	for _, table := range s.effects {
		if got := testdb.Value[int](t, s.audit, `SELECT count(*) FROM `+table); got != n {
			t.Fatalf("%s has %d rows, want %d", table, got, n)
		}
	}
	if got := testdb.Value[int](t, s.audit, `SELECT count(*) * $1 - sum(units) FROM stock`, units); got != n {
		t.Fatalf("%d units were taken, want %d", got, n)
	}
}

func (s *shop) wantOutcome(t *testing.T, purpose, key string, want semel.Outcome) {
	t.Helper()
	receipt, err := s.ledger.Lookup(t.Context(), semel.Scope{Caller: caller, Purpose: purpose, Key: key})
	if err != nil || receipt.Outcome != want {
		t.Fatalf("key %q is %q (%v), want %q", key, receipt.Outcome, err, want)
	}
}

// check puts an operation through what every recipe must stand, and returns the number of
// orders that it has placed.
func (s *shop) check(t *testing.T, op *PlaceOrder) (orders int) {
	t.Helper()
	ctx := t.Context()

	for _, replayed := range []bool{false, true} {
		_, receipt, err := op.Do(ctx, caller, "rejected", Order{tea, units + 1})
		if !isOutOfStock(err) || receipt.Replayed != replayed {
			t.Fatalf("too large an order: %+v, %v", receipt, err)
		}
		s.wantOrders(t, 0)
	}

	_, _, err := op.Do(ctx, caller, "failed", Order{broken, 1})
	if !errors.Is(err, semel.ErrNotApplied) || !isInjected(err) {
		t.Fatalf("a failure after the write: %v", err)
	}
	s.wantOrders(t, 0)
	s.wantOutcome(t, op.Purpose(), "failed", semel.Absent)

	s.mend(t)
	first, receipt, err := op.Do(ctx, caller, "failed", Order{broken, 1})
	if err != nil || receipt.Replayed || first != testdb.Value[int64](t, s.audit, `SELECT id FROM orders`) {
		t.Fatalf("the retry of a failure: %d, %+v, %v", first, receipt, err)
	}
	again, receipt, err := op.Do(ctx, caller, "failed", Order{broken, 1})
	if err != nil || !receipt.Replayed || again != first {
		t.Fatalf("the replay of order %d: %d, %+v, %v", first, again, receipt, err)
	}
	s.wantOrders(t, 1)

	var twins sync.WaitGroup
	for range 4 {
		twins.Go(func() {
			if _, _, err := op.Do(ctx, caller, "twins", Order{tea, 1}); err != nil {
				t.Errorf("a twin: %v", err)
			}
		})
	}
	twins.Wait()
	orders = 2
	s.wantOrders(t, orders)

	for _, item := range s.collisions() {
		_, _, err := op.Do(ctx, caller, item, Order{item, 1})
		must(t, err)
		if runs := testdb.Value[int](t, s.audit, `SELECT last_value FROM "`+item+`"`); runs != 2 {
			t.Fatalf("%s: %d runs, want 2", item, runs)
		}
		orders++
		s.wantOrders(t, orders)
	}
	return orders
}

// collisions returns the items whose first order has to run twice.
func (s *shop) collisions() []string {
	if !s.Postgres {
		return nil
	}
	return []string{collides, collidesLate}
}

// canPrepare is false behind PgBouncer, which before 1.21 does not track named statements.
func canPrepare(d testdb.Database) bool { return !d.Bounced }

func isOutOfStock(err error) bool {
	rejection, ok := errors.AsType[*semel.Rejection](err)
	return ok && rejection.Code == "out_of_stock"
}

func isInjected(err error) bool {
	return err != nil && strings.Contains(err.Error(), "injected failure")
}

func read(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	must(t, err)
	return string(data)
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
