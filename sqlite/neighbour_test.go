package sqlite_test

import (
	"context"
	"database/sql"
	"errors"
	"runtime"
	"sync"
	"testing"

	"github.com/semel-go/semel"
	"github.com/semel-go/semel/internal/store"
	"github.com/semel-go/semel/sqlite"
)

const traps = `
	CREATE TABLE strict (id INTEGER NOT NULL ON CONFLICT ROLLBACK);
	CREATE TABLE guarded (id INTEGER);
	CREATE TRIGGER guard BEFORE INSERT ON guarded BEGIN SELECT RAISE(ROLLBACK, 'raised'); END;
	CREATE TABLE parents (id INTEGER PRIMARY KEY);
	CREATE TABLE children (parent REFERENCES parents);
	CREATE TABLE late_children (parent REFERENCES parents DEFERRABLE INITIALLY DEFERRED)`

// between runs an operation in one group between two others, which must succeed. It
// returns the operation's error, and how often the first neighbour had to run.
func (f *fixture) between(ctx context.Context, then handler) (neighbourRuns int, err error) {
	runs := 0
	f.together(
		func() {
			f.is(f.do("before", func(context.Context, *sql.Tx) error { neighbourRuns++; return nil }), nil)
		},
		func() {
			_, err = f.doContext(ctx, "middle", func(ctx context.Context, tx *sql.Tx) error {
				runs++
				f.shares(tx, "before")
				return then(ctx, tx)
			})
		},
		f.applies("after"))
	if runs != 1 {
		f.Errorf("the handler ran %d times, want 1", runs)
	}
	return neighbourRuns, err
}

// carryOn ignores a statement's error, writes again and reports success.
func carryOn(sqlText string, args ...any) handler {
	return func(_ context.Context, tx *sql.Tx) error {
		_, _ = tx.Exec(sqlText, args...)
		_, _ = tx.Exec(`INSERT INTO effects VALUES ('escaped')`)
		return nil
	}
}

func TestFailureSparesNeighbours(t *testing.T) {
	const stalled, notYours, whole = "held the writer for over", "not commit or roll back", "rolled back the whole transaction"
	for name, c := range map[string]struct {
		then handler
		says string
		// losesGroup is set if SQLite rolls back the neighbour too, which must then run again.
		losesGroup bool
	}{
		"error":      {then: func(context.Context, *sql.Tx) error { return errHandler }, says: errHandler.Error()},
		"panic":      {then: func(context.Context, *sql.Tx) error { panic("on purpose") }, says: "on purpose"},
		"constraint": {then: statement(`INSERT OR FAIL INTO effects VALUES ('half'), (NULL)`), says: "NOT NULL"},
		"schema":     {then: statement(`DROP TABLE effects; SELECT * FROM effects`), says: "no such table"},
		"savepoint":  {then: statement(`SAVEPOINT mine; INSERT INTO effects VALUES (NULL)`), says: "NOT NULL"},
		"same savepoint": {
			then: statement(store.Mark + `; INSERT INTO effects VALUES (NULL)`), says: "NOT NULL"},
		"release": {then: statement(`RELEASE "SEMEL_handler"`), says: "no such savepoint"},

		"runaway read":  {then: statement(runaway), says: stalled},
		"runaway write": {then: carryOn(forever + `INSERT INTO blobs SELECT i FROM n WHERE i = 1`), says: stalled, losesGroup: true},
		"runaway second row": {says: stalled, then: func(_ context.Context, tx *sql.Tx) error {
			rows, err := tx.Query(runaway)
			if err != nil || !rows.Next() {
				return errHandler
			}
			rows.Next()
			return rows.Err()
		}},

		"OR ROLLBACK":          {then: carryOn(loseGroup), says: whole, losesGroup: true},
		"ON CONFLICT ROLLBACK": {then: carryOn(`INSERT INTO strict VALUES (NULL)`), says: whole, losesGroup: true},
		"RAISE(ROLLBACK)":      {then: carryOn(`INSERT INTO guarded VALUES (1)`), says: "raised", losesGroup: true},

		"Commit":       {then: func(_ context.Context, tx *sql.Tx) error { _ = tx.Commit(); return nil }, says: notYours},
		"Rollback":     {then: func(_ context.Context, tx *sql.Tx) error { return tx.Rollback() }, says: notYours},
		"COMMIT":       {then: carryOn(`SELECT 1; /* hidden */ commit`), says: notYours},
		"END":          {then: carryOn(`END TRANSACTION`), says: notYours},
		"ROLLBACK":     {then: carryOn(`ROLLBACK`), says: notYours},
		"BEGIN":        {then: statement(`BEGIN`), says: "within a transaction"},
		"VACUUM":       {then: statement(`VACUUM`), says: "inside a transaction"},
		"PRAGMA":       {then: statement(`PRAGMA ignore_check_constraints = ON`), says: "inside a transaction"},
		"foreign keys": {then: statement(`PRAGMA foreign_keys = OFF`), says: "must come before"},

		"deferred key":       {then: statement(`INSERT INTO late_children VALUES (1)`), says: "FOREIGN KEY"},
		"defer_foreign_keys": {then: statement(`PRAGMA defer_foreign_keys = ON; INSERT INTO children VALUES (1)`), says: "FOREIGN KEY"},
	} {
		t.Run(name, func(t *testing.T) {
			var config sqlite.Config
			if c.says == stalled {
				config.MaxHold = shortHold
			}
			f := newFixture(t, config, traps)
			neighbourRuns, err := f.between(f.Context(), c.then)
			f.is(err, semel.ErrNotApplied)
			f.says(err, c.says)
			if (neighbourRuns > 1) != c.losesGroup {
				f.Errorf("the neighbour ran %d times", neighbourRuns)
			}
			f.stands("after before")
			f.applies("middle")()
		})
	}
}

func TestPageLimitSparesNeighbours(t *testing.T) {
	f := newFixture(t, sqlite.Config{}, `PRAGMA max_page_count = 100`)
	neighbourRuns, err := f.between(f.Context(), carryOn(fill, 1<<20))
	f.is(err, semel.ErrOverloaded)
	f.says(err, "disk is full")
	if neighbourRuns != 2 {
		f.Errorf("the neighbour ran %d times, so the group was not lost", neighbourRuns)
	}
	f.stands("after before")
}

func TestCancelSparesNeighbours(t *testing.T) {
	f := newFixture(t, sqlite.Config{})
	ctx, cancel := context.WithCancel(f.Context())
	defer cancel()
	neighbourRuns, err := f.between(ctx, func(ctx context.Context, tx *sql.Tx) error {
		// An interrupt of this write would roll back the group.
		go cancel()
		_, _ = tx.ExecContext(ctx, forever+`INSERT INTO blobs SELECT i FROM n LIMIT 5000`)
		<-ctx.Done()
		return nil
	})
	f.is(err, semel.ErrNotApplied)
	f.is(err, context.Canceled)
	if neighbourRuns != 1 {
		f.Errorf("the neighbour ran %d times", neighbourRuns)
	}
	f.stands("after before")
	f.holds(`SELECT count(*) FROM blobs`, "0")
}

func TestStallSparesNeighbours(t *testing.T) {
	f := newFixture(t, sqlite.Config{MaxHold: shortHold})
	_, err := f.between(f.Context(), func(ctx context.Context, tx *sql.Tx) error {
		f.eventually("the neighbours commit", func() bool { return f.committed("after") == 1 })
		return carryOn(`SELECT 1`)(ctx, tx)
	})
	f.is(err, semel.ErrNotApplied)
	f.says(err, "held the writer")
	f.stands("after before")
}

func TestGoexitSparesNeighbours(t *testing.T) {
	f := newFixture(t, sqlite.Config{})
	_, _ = f.between(f.Context(), func(context.Context, *sql.Tx) error { runtime.Goexit(); return nil })
	f.stands("after before")
}

func TestLeakedRowsSpareNeighbours(t *testing.T) {
	f := newFixture(t, sqlite.Config{})
	var kept *sql.Tx
	neighbourRuns, err := f.between(f.Context(), func(_ context.Context, tx *sql.Tx) error {
		kept = tx
		f.leak(tx.Query, `SELECT key FROM effects`)
		f.leak(tx.Query, `INSERT INTO blobs VALUES (1), (2), (3) RETURNING data`)
		return nil
	})
	if err != nil || neighbourRuns != 1 {
		f.Errorf("got %v, and the neighbour ran %d times", err, neighbourRuns)
	}
	f.is(errorOf(kept.Exec(fill, 1)), sql.ErrTxDone)
	f.stands("after before middle")
	f.holds(`SELECT count(*) FROM blobs`, "3")
	f.exec(`DROP TABLE effects`) // It fails while a cursor is open.
}

func TestDeferredKeysAreEachMembersOwn(t *testing.T) {
	f := newFixture(t, sqlite.Config{}, traps)
	f.together(
		f.applies("a"),
		func() { f.says(f.do("orphan", statement(`INSERT INTO late_children VALUES (1)`)), "FOREIGN KEY") },
		// At COMMIT this parent would hide the orphan.
		func() { f.is(f.do("b", statement(`INSERT INTO parents VALUES (1)`)), nil) },
		func() {
			f.is(f.do("c", statement(`INSERT INTO late_children VALUES (2); INSERT INTO parents VALUES (2)`)), nil)
		},
		func() { f.says(f.do("undone", statement(`PRAGMA defer_foreign_keys = ON; SELECT missing`)), "missing") },
		func() {
			f.is(f.do("d", func(_ context.Context, tx *sql.Tx) error {
				f.shares(tx, "a")
				f.says(errorOf(tx.Exec(`INSERT INTO children VALUES (3)`)), "FOREIGN KEY")
				return nil
			}), nil)
		})
	f.stands("a b c d")
	f.holds(`SELECT group_concat(parent) FROM late_children`, "2")
}

// The second member waits for a mutex that the first keeps until the commit.
func TestMembersThatShareAMutex(t *testing.T) {
	f := newFixture(t, sqlite.Config{MaxHold: shortHold})
	var mu sync.Mutex
	locking := func(key string) error {
		tx := f.begin(nil)
		f.is(errorOf(tx.Exec(`INSERT INTO effects VALUES (?)`, key)), nil)
		mu.Lock()
		defer mu.Unlock()
		return tx.Commit()
	}
	f.together(
		func() { f.is(locking("first"), nil) },
		func() { f.says(locking("second"), "held the writer") })
	f.holds(`SELECT group_concat(key) FROM effects`, "first")
}

func TestNestedWriteIsRefused(t *testing.T) {
	f := newFixture(t, sqlite.Config{})
	var kept context.Context
	f.is(f.do("outer", func(ctx context.Context, _ *sql.Tx) error {
		kept = ctx
		f.is(errorOf(f.db.ExecContext(ctx, fill, 1)), store.ErrNested)
		f.is(errorOf(f.db.BeginTx(ctx, nil)), store.ErrNested)
		f.is(errorOf(f.doContext(ctx, "inner", nil)), store.ErrNested)
		f.gives(f.db.QueryRowContext(ctx, `SELECT count(*) FROM effects`), "0")
		return nil
	}), nil)
	f.is(errorOf(f.doContext(context.WithoutCancel(kept), "later", nil)), nil)
	f.stands("later outer")
}

func TestNestedWriteWithoutContextMeetsTheStallLimit(t *testing.T) {
	f := newFixture(t, sqlite.Config{MaxHold: shortHold})
	f.says(f.do("outer", func(context.Context, *sql.Tx) error { return errorOf(f.db.Exec(fill, 1)) }), "held the writer")
	f.stands("")
	f.holds(`SELECT count(*) FROM blobs`, "1")
}

// The rollback comes while the inner operation's savepoint is open.
func TestRollbackDuringDoTxUndoesEverything(t *testing.T) {
	abandon := func(ctx context.Context, f *fixture, tx *sql.Tx) error {
		inner := f.operation("inner", func(context.Context, *sql.Tx) error { return errors.Join(tx.Rollback(), errHandler) })
		_, _, err := inner.DoTx(ctx, tx, "caller", "inner", "request")
		return err
	}
	t.Run("in a transaction", func(t *testing.T) {
		f := newFixture(t, sqlite.Config{})
		tx := f.begin(nil)
		f.must(errorOf(tx.Exec(`INSERT INTO effects VALUES ('outer')`)))
		f.is(abandon(f.Context(), f, tx), errHandler)
		f.stands("")
	})
	t.Run("in a handler", func(t *testing.T) {
		f := newFixture(t, sqlite.Config{})
		_, err := f.between(f.Context(), func(ctx context.Context, tx *sql.Tx) error { return abandon(ctx, f, tx) })
		f.is(err, errHandler)
		f.stands("after before")
	})
}

func TestDoTxRejectionUndoesOnlyItself(t *testing.T) {
	f := newFixture(t, sqlite.Config{})
	_, err := f.between(f.Context(), func(ctx context.Context, tx *sql.Tx) error {
		inner := f.operation("inner", func(context.Context, *sql.Tx) error { return semel.Reject("sold_out", "") })
		_, _, err := inner.DoTx(ctx, tx, "caller", "inner", "request")
		f.says(err, "sold_out")
		return nil
	})
	f.is(err, nil)
	f.stands("after before middle")
	f.says(f.do("inner", nil), "sold_out")
}
