package postgres_test

import (
	"context"
	"database/sql"
	"errors"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/semel-go/semel"
	"github.com/semel-go/semel/internal/store"
	"github.com/semel-go/semel/internal/testdb"
)

// cases are handlers' bodies, by name.
type cases[Tx any] map[string]func(context.Context, Tx) error

// run gives each case an operation of its own, with its name as the key.
func (c cases[Tx]) run(t *testing.T, a app, prefix string, verify func(t *testing.T, key string, got answer)) {
	t.Helper()
	for name, f := range c {
		key := prefix + " " + name
		t.Run(key, func(t *testing.T) { verify(t, key, do(t.Context(), handling(a.ledger, f), key)) })
	}
}

func (a app) applied(t *testing.T, key string, got answer) {
	t.Helper()
	check(t, got.err)
	a.wantStored(t, key, semel.Applied)
}

// failsWith verifies that an attempt saved nothing, and left the scope free.
func (a app) failsWith(text string) func(*testing.T, string, answer) {
	return func(t *testing.T, key string, got answer) {
		t.Helper()
		wantError(t, got.err, semel.ErrNotApplied, text)
		a.wantStored(t, key, semel.Absent)
		a.applied(t, key, do(t.Context(), recorder(a.ledger), key))
	}
}

// swallowing makes each case report success whatever happened.
func swallowing[Tx any](c cases[Tx]) cases[Tx] {
	for name, f := range c {
		c[name] = func(ctx context.Context, tx Tx) error { _ = f(ctx, tx); return nil }
	}
	return c
}

func batchOf(statements ...string) *pgx.Batch {
	batch := &pgx.Batch{}
	for _, statement := range statements {
		batch.Queue(statement)
	}
	return batch
}

func TestHandlerCannotEndItsTransaction(t *testing.T) {
	a := newApp(t, tuned(t), semel.Config{})
	standard := cases[*sql.Tx]{
		"Commit":   func(_ context.Context, tx *sql.Tx) error { return tx.Commit() },
		"Rollback": func(_ context.Context, tx *sql.Tx) error { return tx.Rollback() },
		"QueryRow": func(_ context.Context, tx *sql.Tx) error { return tx.QueryRow("COMMIT").Scan() },
		"Prepare": func(_ context.Context, tx *sql.Tx) error {
			stmt, err := tx.Prepare("COMMIT")
			if err == nil {
				_, err = stmt.Exec()
			}
			return err
		},
	}
	native := cases[pgx.Tx]{
		"Commit":   func(ctx context.Context, tx pgx.Tx) error { return tx.Commit(ctx) },
		"Rollback": func(ctx context.Context, tx pgx.Tx) error { return tx.Rollback(ctx) },
		"QueryRow": func(ctx context.Context, tx pgx.Tx) error { return tx.QueryRow(ctx, "COMMIT").Scan() },
		"Query":    func(ctx context.Context, tx pgx.Tx) error { rows, _ := tx.Query(ctx, "COMMIT"); return rows.Err() },
		"Prepare":  func(ctx context.Context, tx pgx.Tx) error { _, err := tx.Prepare(ctx, "end", "COMMIT"); return err },
		"SendBatch": func(ctx context.Context, tx pgx.Tx) error {
			return tx.SendBatch(ctx, batchOf("SELECT 1", "COMMIT")).Close()
		},
		"nested": func(ctx context.Context, tx pgx.Tx) error {
			return pgx.BeginFunc(ctx, tx, func(inner pgx.Tx) error { return exec(ctx, inner, "COMMIT") })
		},
	}
	for _, text := range []string{
		"COMMIT", "commit and chain", "END", "ABORT", "ROLLBACK", "ROLLBACK WORK", "ROLLBACK AND CHAIN",
		"PREPARE TRANSACTION 'x'", "SELECT ';'; COMMIT", ";; /* a /* b */ c */ COMMIT;", "ROLLBACK; SELECT 1",
	} {
		standard[text] = func(ctx context.Context, tx *sql.Tx) error { return exec(ctx, tx, text) }
		native[text] = func(ctx context.Context, tx pgx.Tx) error { return exec(ctx, tx, text) }
	}
	swallowing(standard).run(t, a, "sql", a.failsWith("a handler must return"))
	swallowing(native).run(t, a, "pgx", a.failsWith("a handler must return"))
}

func TestStatementsThatEndNothing(t *testing.T) {
	a := newApp(t, tuned(t), semel.Config{})
	c := cases[*sql.Tx]{}
	for _, text := range []string{
		"SAVEPOINT a; ROLLBACK TO a; ROLLBACK WORK TO SAVEPOINT a; RELEASE a", `SELECT '; COMMIT', E'\'; COMMIT', 1 AS "; END"`,
		"DO $x$ BEGIN PERFORM 1; END $x$", "SELECT 1 -- ; COMMIT", "SELECT CASE WHEN true THEN 1 END",
	} {
		c[text] = func(ctx context.Context, tx *sql.Tx) error { return exec(ctx, tx, text) }
	}
	c.run(t, a, "sql", a.applied)
}

// Programs set this by habit. An idle connection would be lost to pgx's pool, and keep
// prepared statements that no guard sees.
func TestIdleLimitIsIgnored(t *testing.T) {
	a := newApp(t, tuned(t), semel.Config{})
	a.db.SetMaxIdleConns(5)
	commit, err := a.db.Prepare("COMMIT")
	check(t, err)
	defer commit.Close()
	equal(t, "idle connections", a.db.Stats().Idle, 0)
	cases[*sql.Tx]{
		"Stmt": func(_ context.Context, tx *sql.Tx) error { _, err := tx.Stmt(commit).Exec(); return err },
	}.run(t, a, "sql", a.failsWith("a handler must return"))
}

func TestPreparedStatementInHandler(t *testing.T) {
	eachDirect(t, func(t *testing.T, d testdb.Database) {
		a := newApp(t, d, semel.Config{})
		stmt, err := a.db.Prepare(insertEffect)
		check(t, err)
		defer stmt.Close()
		op := semel.Define(a.ledger, purpose, func(_ context.Context, tx *sql.Tx, key string) (id int64, err error) {
			if err = tx.Stmt(stmt).QueryRow(key).Scan(&id); err == nil && key == "no" {
				err = semel.Reject("no", "")
			}
			return id, err
		})
		a.applied(t, "yes", do(t.Context(), op, "yes"))
		do(t.Context(), op, "no")
		a.wantStored(t, "no", semel.Rejected)
		_, err = stmt.Exec("outside")
		check(t, err)
		equal(t, "effects outside", a.effects(t, "outside"), 1)
	})
}

func TestGoingRoundTheGuard(t *testing.T) {
	a := newApp(t, tuned(t), semel.Config{})
	ways := map[string]func(context.Context, pgx.Tx) *pgx.Conn{
		"tx": func(_ context.Context, tx pgx.Tx) *pgx.Conn { return tx.Conn() },
		"rows": func(ctx context.Context, tx pgx.Tx) *pgx.Conn {
			rows, _ := tx.Query(ctx, "SELECT 1")
			defer rows.Close()
			return rows.Conn()
		},
	}
	for way, conn := range ways {
		for name, c := range map[string]struct {
			sql     string
			returns error
			outcome semel.Outcome
			effects int
		}{
			"no harm":          {"SELECT 1", nil, semel.Applied, 1},
			"commit":           {"COMMIT", nil, semel.Applied, 1},
			"commit, fail":     {"COMMIT", errors.New("late"), semel.Applied, 1},
			"commit, reject":   {"COMMIT", semel.Reject("late", ""), semel.Applied, 1},
			"chain, fail":      {"COMMIT AND CHAIN", errors.New("late"), semel.Applied, 1},
			"rollback":         {"ROLLBACK", nil, semel.Forgotten, 0},
			"rollback, chain":  {"ROLLBACK AND CHAIN", nil, semel.Forgotten, 0},
			"rollback, reject": {"ROLLBACK", semel.Reject("late", ""), semel.Forgotten, 0},
		} {
			key, runs := way+" "+name, 0
			op := handling(a.ledger, func(ctx context.Context, tx pgx.Tx) error {
				runs++
				_, err := conn(ctx, tx).Exec(ctx, c.sql)
				return errors.Join(err, c.returns)
			})
			for range 2 {
				equal(t, key, do(t.Context(), op, key).Outcome, c.outcome)
			}
			equal(t, key+": runs", runs, 1)
			equal(t, key+": effects", a.effects(t, key), c.effects)
		}
	}
}

const manyRows = `SELECT generate_series(1, 10000)`

func TestResultsLeftOpen(t *testing.T) {
	a := newApp(t, tuned(t), semel.Config{}).oneSession()
	cases[*sql.Tx]{
		"rows": func(_ context.Context, tx *sql.Tx) error { _, err := tx.Query(manyRows); return err }, //nolint:rowserrcheck // The leak is the test.
		"row":  func(_ context.Context, tx *sql.Tx) error { return tx.QueryRow(manyRows).Err() },
	}.run(t, a, "sql", a.applied)
	cases[pgx.Tx]{
		"rows": func(ctx context.Context, tx pgx.Tx) error { _, err := tx.Query(ctx, manyRows); return err },
	}.run(t, a, "pgx", a.applied)
	cases[pgx.Tx]{
		"row":   func(ctx context.Context, tx pgx.Tx) error { tx.QueryRow(ctx, manyRows); return nil },
		"batch": func(ctx context.Context, tx pgx.Tx) error { tx.SendBatch(ctx, batchOf(manyRows)); return nil },
	}.run(t, a, "pgx", a.failsWith("unread"))
}

func TestLostConnectionIsSwallowed(t *testing.T) {
	a := newApp(t, tuned(t), semel.Config{})
	got := do(t.Context(), handling(a.ledger, func(ctx context.Context, tx pgx.Tx) error {
		_ = exec(ctx, tx, `SELECT pg_terminate_backend(pg_backend_pid())`)
		return nil
	}), "k")
	wantError(t, got.err, semel.ErrOverloaded, "") // No COMMIT was sent, so nothing is unknown.
	a.wantStored(t, "k", semel.Absent)
}

// By then the connection serves another operation, whose transaction a late write would join.
func TestUseAfterReturn(t *testing.T) {
	a := newApp(t, tuned(t), semel.Config{}).oneSession()
	var standard *sql.Tx
	var native, nested pgx.Tx
	var objects pgx.LargeObjects
	check(t, do(t.Context(), handling(a.ledger, func(_ context.Context, tx *sql.Tx) error { standard = tx; return nil }), "sql").err)
	check(t, do(t.Context(), handling(a.ledger, func(ctx context.Context, tx pgx.Tx) (err error) {
		native, objects = tx, tx.LargeObjects()
		nested, err = tx.Begin(ctx)
		return err
	}), "pgx").err)

	a.applied(t, "next", do(t.Context(), handling(a.ledger, func(ctx context.Context, _ pgx.Tx) error {
		wantError(t, exec(ctx, standard, insertEffect, "late"), sql.ErrTxDone, "")
		wantError(t, standard.Commit(), sql.ErrTxDone, "")
		for _, tx := range []pgx.Tx{native, nested} {
			_, begin := tx.Begin(ctx)
			_, query := tx.Query(ctx, manyRows)
			_, prepare := tx.Prepare(ctx, "late", manyRows)
			_, copyFrom := tx.CopyFrom(ctx, pgx.Identifier{"effects"}, []string{"key"}, pgx.CopyFromRows([][]any{{"late"}}))
			late := tx.LargeObjects()
			for _, err := range []error{
				begin, query, prepare, copyFrom, exec(ctx, tx, insertEffect, "late"), tx.QueryRow(ctx, manyRows).Scan(),
				tx.SendBatch(ctx, batchOf(manyRows)).Close(), tx.Commit(ctx), tx.Rollback(ctx), objects.Unlink(ctx, 1), late.Unlink(ctx, 1),
			} {
				wantError(t, err, pgx.ErrTxClosed, "")
			}
		}
		return nil
	}), "next"))
	equal(t, "late effects", a.effects(t, "late"), 0)
}

// Behind the middleware, each of a handler's goroutines may ask for the transaction.
func TestLendingToGoroutines(t *testing.T) {
	a := newApp(t, tuned(t), semel.Config{})
	var kept store.Tx
	op := semel.Define(a.ledger, purpose, func(ctx context.Context, own store.Tx, key string) (int64, error) {
		kept = own
		var group sync.WaitGroup
		for range 4 {
			group.Go(func() {
				var tx *sql.Tx
				if !own.Lend(&tx) || exec(ctx, tx, insertEffect, key) != nil {
					t.Error("a goroutine could not write")
				}
			})
		}
		group.Wait()
		return 0, nil
	})
	check(t, receive(t, start(func() answer { return do(t.Context(), op, "k") })).err)
	equal(t, "effects", a.effects(t, "k"), 4)
	var late *sql.Tx
	if kept.Lend(&late) {
		wantError(t, exec(t.Context(), late, insertEffect, "late"), sql.ErrTxDone, "")
	}
}

func TestPgxWritesShareTheOutcome(t *testing.T) {
	a := newApp(t, tuned(t), semel.Config{})
	errInner := errors.New("inner")
	op := semel.Define(a.ledger, purpose, func(ctx context.Context, tx pgx.Tx, key string) (int64, error) {
		batch := &pgx.Batch{}
		batch.Queue(insertEffect, key)
		_, copyErr := tx.CopyFrom(ctx, pgx.Identifier{"effects"}, []string{"key"}, pgx.CopyFromRows([][]any{{key}, {key}}))
		objects := tx.LargeObjects()
		_, objectErr := objects.Create(ctx, 0)
		err := errors.Join(copyErr, objectErr, tx.SendBatch(ctx, batch).Close(), pgx.BeginFunc(ctx, tx, func(kept pgx.Tx) error {
			wantError(t, pgx.BeginFunc(ctx, kept, func(undone pgx.Tx) error {
				return errors.Join(errInner, exec(ctx, undone, insertEffect, key), exec(ctx, undone, "SELECT 1/0"))
			}), errInner, "division")
			return exec(ctx, kept, insertEffect, key)
		}))
		if err == nil && key == "no" {
			err = semel.Reject("no", "")
		}
		return 0, err
	})
	check(t, do(t.Context(), op, "yes").err)
	do(t.Context(), op, "no")
	equal(t, "effects", a.effects(t, "yes"), 4)
	equal(t, "large objects", testdb.Value[int](t, a.audit, `SELECT count(*) FROM pg_largeobject_metadata`), 1)
	a.wantStored(t, "no", semel.Rejected)
}

func TestSwallowedCollisionRunsAgain(t *testing.T) {
	a := newApp(t, tuned(t), semel.Config{})
	testdb.Exec(t, a.audit, `CREATE TABLE counters (id INT PRIMARY KEY, n INT)`, `INSERT INTO counters VALUES (1, 0), (2, 0)`)
	// The first row arrives, and the second collides.
	const lock = `SELECT id FROM counters ORDER BY id FOR UPDATE`
	collide(t, a, "sql", cases[*sql.Tx]{
		"Exec":     func(ctx context.Context, tx *sql.Tx) error { return exec(ctx, tx, lock) },
		"QueryRow": func(_ context.Context, tx *sql.Tx) error { return tx.QueryRow(lock).Scan(new(int)) },
		"Query": func(_ context.Context, tx *sql.Tx) error {
			rows, err := tx.Query(lock)
			if err != nil {
				return err
			}
			for rows.Next() {
				continue
			}
			return rows.Err()
		},
	})
	collide(t, a, "pgx", cases[pgx.Tx]{
		"Exec":      func(ctx context.Context, tx pgx.Tx) error { return exec(ctx, tx, lock) },
		"QueryRow":  func(ctx context.Context, tx pgx.Tx) error { return tx.QueryRow(ctx, lock).Scan(new(int)) },
		"SendBatch": func(ctx context.Context, tx pgx.Tx) error { return tx.SendBatch(ctx, batchOf(lock)).Close() },
		"nested Query": func(ctx context.Context, tx pgx.Tx) error {
			return pgx.BeginFunc(ctx, tx, func(inner pgx.Tx) error {
				rows, _ := inner.Query(ctx, lock)
				_, err := pgx.CollectRows(rows, pgx.RowTo[int])
				return err
			})
		},
	})
}

// collide changes a row under each case's first run, and hides the error in three ways.
func collide[Tx any](t *testing.T, a app, prefix string, c cases[Tx]) {
	t.Helper()
	for name, f := range c {
		for disguise, instead := range map[string]error{"success": nil, "rejection": semel.Reject("busy", ""), "error": errors.New("opaque")} {
			key, runs := prefix+" "+name+" as "+disguise, 0
			op := handling(a.ledger, func(ctx context.Context, tx Tx) error {
				if runs++; runs == 1 {
					testdb.Exec(t, a.audit, `UPDATE counters SET n = n + 1 WHERE id = 2`)
				}
				if f(ctx, tx) != nil {
					return instead
				}
				return nil
			})
			op.Isolation = sql.LevelRepeatableRead
			t.Run(key, func(t *testing.T) {
				a.applied(t, key, do(t.Context(), op, key))
				equal(t, "runs", runs, 2)
			})
		}
	}
}

// PostgreSQL answers the COMMIT of an aborted transaction without an error.
func TestRequestsThatKeepCollidingTakeTurns(t *testing.T) {
	a := newApp(t, tuned(t), semel.Config{})
	var inside, overlaps atomic.Int32
	var answers []<-chan answer
	runs := map[string]*atomic.Int32{"a": {}, "b": {}, "c": {}, "d": {}}
	op := semel.Define(a.ledger, purpose, func(ctx context.Context, tx *sql.Tx, key string) (int64, error) {
		if runs[key].Add(1) <= 2 {
			return 0, exec(ctx, tx, `DO $$ BEGIN RAISE serialization_failure; END $$`)
		}
		defer inside.Add(-1)
		if inside.Add(1) > 1 {
			overlaps.Add(1)
		}
		return 1, errors.Join(exec(ctx, tx, insertEffect, key), exec(ctx, tx, `SELECT pg_sleep(0.02)`))
	})
	for key := range runs {
		answers = append(answers, start(func() answer { return do(t.Context(), op, key) }))
	}
	for _, done := range answers {
		got := receive(t, done)
		check(t, got.err)
		a.wantStored(t, got.Key, semel.Applied)
		equal(t, "runs of "+got.Key, runs[got.Key].Load(), 3)
	}
	equal(t, "third runs beside another", overlaps.Load(), 0)
}

func TestAbortedTransaction(t *testing.T) {
	each(t, func(t *testing.T, d testdb.Database) {
		a := newApp(t, d, semel.Config{})
		after := func(err error) func(context.Context, *sql.Tx) error {
			return func(ctx context.Context, tx *sql.Tx) error { _ = exec(ctx, tx, "SELECT 1/0"); return err }
		}
		cases[*sql.Tx]{
			"success":     after(nil),
			"kept writes": after(&semel.Rejection{Code: "declined", KeepWrites: true}),
		}.run(t, a, "sql", a.failsWith("aborted"))

		do(t.Context(), handling(a.ledger, after(semel.Reject("no", ""))), "rejection")
		a.wantStored(t, "rejection", semel.Rejected)

		if _, err := handling(a.ledger, after(nil)).DoKeyless(t.Context(), caller, "keyless"); err == nil {
			t.Error("a keyless write that rolled back was acknowledged")
		}
		equal(t, "keyless effects", a.effects(t, "keyless"), 0)
	})
}

func TestCommitThatIsRefused(t *testing.T) {
	each(t, func(t *testing.T, d testdb.Database) {
		a := newApp(t, d, semel.Config{})
		testdb.Exec(t, a.audit, `CREATE TABLE seats (n INT UNIQUE DEFERRABLE INITIALLY DEFERRED)`)
		cases[*sql.Tx]{
			"deferred": func(ctx context.Context, tx *sql.Tx) error { return exec(ctx, tx, `INSERT INTO seats VALUES (1), (1)`) },
		}.run(t, a, "sql", a.failsWith("23505"))
	})
}

func TestDoTxWithPgx(t *testing.T) {
	d := tuned(t)
	a, pool, ctx := newApp(t, d, semel.Config{}), newPool(t, d), t.Context()
	errFailed := errors.New("failed")
	returning := func(err error) *semel.Operation[string, int64] {
		return handling(a.ledger, func(context.Context, pgx.Tx) error { return err })
	}
	within := func(tx any, op *semel.Operation[string, int64], key string) (got answer) {
		got.id, got.Receipt, got.err = op.DoTx(ctx, tx, caller, key, key)
		return got
	}

	check(t, pgx.BeginFunc(ctx, pool, func(tx pgx.Tx) error {
		equal(t, "provisional", within(tx, returning(nil), "kept").Provisional, true)
		equal(t, "replayed", within(tx, returning(nil), "kept").Replayed, true)
		equal(t, "outcome", within(tx, returning(semel.Reject("no", "")), "rejected").Outcome, semel.Rejected)
		wantError(t, within(tx, returning(errFailed), "failed").err, semel.ErrNotApplied, "failed")
		wantError(t, within(tx, recorder(a.ledger), "other type").err, semel.ErrNotApplied, "*sql.Tx")
		a.wantStored(t, "kept", semel.Absent)
		return nil
	}))
	wantError(t, pgx.BeginFunc(ctx, pool, func(tx pgx.Tx) error {
		return errors.Join(within(tx, returning(nil), "undone").err, errFailed)
	}), errFailed, "")
	check(t, do(ctx, handling(a.ledger, func(_ context.Context, tx pgx.Tx) error {
		within(tx, returning(semel.Reject("no", "")), "inner rejected")
		return within(tx, returning(nil), "inner").err
	}), "outer").err)

	conn, err := pool.Acquire(ctx)
	check(t, err)
	defer conn.Release()
	for _, handle := range []any{pool, conn, conn.Conn(), a.db, nil} {
		wantError(t, within(handle, returning(nil), "no transaction").err, semel.ErrInvalid, "is not a transaction")
	}
	for outcome, keys := range map[semel.Outcome][]string{
		semel.Applied:  {"kept", "inner", "outer"},
		semel.Rejected: {"rejected", "inner rejected"},
		semel.Absent:   {"failed", "other type", "undone", "no transaction"},
	} {
		for _, key := range keys {
			a.wantStored(t, key, outcome)
		}
	}
}
