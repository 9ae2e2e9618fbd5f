package semel_test

import (
	"context"
	"database/sql"
	"errors"
	"runtime"
	"testing"

	"github.com/semel-go/semel"
	"github.com/semel-go/semel/internal/fault"
	"github.com/semel-go/semel/internal/store"
	"github.com/semel-go/semel/internal/testdb"
)

// failAt makes the next visit of a point fail, and returns how many faults have yet to fire.
func (b *bank) failAt(point fault.Point, err error) (left func() int) {
	times := 1
	reach := func(p fault.Point) error {
		if p != point || times == 0 {
			return nil
		}
		times--
		return err
	}
	b.reach.Store(&reach)
	return func() int { return times }
}

var errCut = errors.New("the connection was cut")

func TestUnclearCommitIsSettledByClaimingAgain(t *testing.T) {
	eachBank(t, semel.Config{}, func(b *bank) {
		left := b.failAt(fault.Committed, errCut)
		b.want(b.pay, "committed", nil, semel.Applied)
		equal(b.T, "faults that did not fire", left(), 0)
		equal(b.T, "runs of the handler", b.runs.Load(), 1)

		left = b.failAt(fault.Handled, &store.Error{Class: store.Unclear, Cause: errCut})
		b.want(b.pay, "lost", nil, semel.Applied)
		equal(b.T, "faults that did not fire", left(), 0)
		b.wantRows(2, 2)
	})
}

func TestUnclearCommitThatCannotBeSettledIsUnknown(t *testing.T) {
	eachBank(t, semel.Config{}, func(b *bank) {
		// The rerun fails cleanly, which does not prove that the first commit is gone for good.
		b.failAt(fault.Handled, &store.Error{Class: store.Unclear, Cause: errCut})
		b.want(b.then(func(context.Context, *sql.Tx) error {
			if b.runs.Load() > 1 {
				return errors.New("broken")
			}
			return nil
		}), "k", semel.ErrUnknown, "")

		b.failAt(fault.Committed, errCut)
		_, err := b.pay.DoKeyless(b.Context(), "shop", payment{})
		wantError(b.T, err, semel.ErrUnknown)
		b.wantRows(1, 0)

		away := func(p fault.Point) error {
			if p == fault.Committed {
				return errors.Join(errCut, b.db.Close())
			}
			return nil
		}
		b.reach.Store(&away)
		b.want(b.pay, "k", semel.ErrUnknown, "")
		b.wantRows(2, 1)
	})
}

func TestRerunsAreBounded(t *testing.T) {
	testdb.Each(t, func(t *testing.T, d testdb.Database) {
		hurried := fault.With(t.Context(), fault.Env{Random: func() float64 { return 0 }})
		ledger, err := semel.Open(hurried, d.Open(t), semel.Config{ManualPrune: true})
		wantError(t, err, nil)
		runs := 0
		op := semel.Define(ledger, "pay", func(context.Context, *sql.Tx, int) (int, error) {
			runs++
			return 0, &store.Error{Class: store.Retry, Reason: "collided"}
		})
		wantError(t, errorOf(op.Do(t.Context(), "shop", "k", 0)), semel.ErrOverloaded)
		equal(t, "runs", runs, 200)
	})
}

func TestHandlerThatEndsItsTransaction(t *testing.T) {
	statement := func(text string) func(context.Context, *sql.Tx) error {
		return func(ctx context.Context, tx *sql.Tx) error { _, err := tx.ExecContext(ctx, text); return err }
	}
	commits := map[string]func(context.Context, *sql.Tx) error{
		"method":    func(_ context.Context, tx *sql.Tx) error { return tx.Commit() },
		"statement": statement("/* done */ commit"),
		"script":    statement("SELECT 1; END"),
	}
	eachBank(t, semel.Config{}, func(b *bank) {
		scopes := 0
		for name, commit := range commits {
			for then, answer := range map[string]error{"succeeds": nil, "fails": errCut, "rejects": semel.Reject("no", "")} {
				key := name + " " + then
				scopes++
				receipt, err := b.do(b.then(func(ctx context.Context, tx *sql.Tx) error {
					equal(b.T, key+": refused", commit(ctx, tx) != nil, b.Tuned)
					return answer
				}), key)
				if b.Tuned {
					wantError(b.T, err, semel.ErrNotApplied)
					b.wantRows(scopes-1, scopes-1)
				} else {
					equal(b.T, key+": outcome", receipt.Outcome, semel.Applied)
					equal(b.T, key+": a result or none", err == nil || errors.Is(err, semel.ErrResultExpired), true)
				}
				receipt, _ = b.do(b.pay, key)
				equal(b.T, key+": the retry's outcome", receipt.Outcome, semel.Applied)
				b.wantRows(scopes, scopes)
			}
		}
		b.want(b.then(func(_ context.Context, tx *sql.Tx) error { return tx.Rollback() }), "k", semel.ErrNotApplied, "")
		b.wantRows(scopes, scopes)
	})
}

func TestHandlerThatCarriesOnAfterARollback(t *testing.T) {
	eachBank(t, semel.Config{}, func(b *bank) {
		rollback := `INSERT OR ROLLBACK INTO payments VALUES (NULL)`
		if b.Postgres {
			rollback = `ROLLBACK`
		}
		op := b.then(func(ctx context.Context, tx *sql.Tx) error {
			_, _ = tx.ExecContext(ctx, rollback)
			_, _ = tx.ExecContext(ctx, `INSERT INTO payments VALUES (2)`)
			return nil
		})
		for range 2 {
			if b.Tuned {
				b.want(op, "k", semel.ErrNotApplied, "")
				b.wantRows(0, 0)
			} else { // The stray write cannot be stopped, but it is never repeated.
				b.want(op, "k", semel.ErrForgotten, semel.Forgotten)
				b.wantRows(1, 1)
			}
		}
	})
}

func TestHandlerThatDeletesItsClaimHasOneEffectAtMost(t *testing.T) {
	eachBank(t, semel.Config{}, func(b *bank) {
		op := b.then(func(ctx context.Context, tx *sql.Tx) error {
			_, err := tx.ExecContext(ctx, `DELETE FROM semel_receipts`)
			return err
		})
		first, _ := b.do(op, "k")
		_, _ = b.do(op, "k")
		if first.Outcome == "" {
			b.wantRows(0, 0)
		} else {
			b.wantRows(1, 1)
		}
	})
}

func TestHandlerThatEndsItsGoroutine(t *testing.T) {
	eachBank(t, semel.Config{}, func(b *bank) {
		together(1, func(int) {
			_, _ = b.do(b.then(func(context.Context, *sql.Tx) error { runtime.Goexit(); return nil }), "k")
		})
		b.want(b.pay, "k", nil, semel.Applied)
		equal(b.T, "runs", b.runs.Load(), 2)
		b.wantRows(1, 1)
	})
}

func TestOperationInsideAHandler(t *testing.T) {
	eachBank(t, semel.Config{}, func(b *bank) {
		b.want(b.then(func(ctx context.Context, _ *sql.Tx) error {
			return errorOf(b.pay.Do(ctx, "shop", "apart", payment{}))
		}), "outer", semel.ErrNotApplied, "")

		joining := func(answer error) *semel.Operation[payment, payment] {
			return b.then(func(ctx context.Context, tx *sql.Tx) error {
				return errors.Join(errorOf(b.pay.DoTx(ctx, tx, "shop", "inner", payment{})), answer)
			})
		}
		b.want(joining(semel.Reject("no", "")), "rejected", errRejected, semel.Rejected)
		b.wantRows(0, 1)
		b.want(joining(nil), "outer", nil, semel.Applied)
		b.wantRows(2, 3)
	})
}

func TestOperationInACallersTransaction(t *testing.T) {
	eachBank(t, semel.Config{}, func(b *bank) {
		ctx, dated := b.Context(), semel.NewKey()
		for _, commit := range []bool{false, true} {
			tx, err := b.db.BeginTx(ctx, nil)
			wantError(b.T, err, nil)
			_, err = tx.ExecContext(ctx, `INSERT INTO payments VALUES (100)`)
			wantError(b.T, err, nil)
			for _, replayed := range []bool{false, true} {
				_, receipt, err := b.pay.DoTx(ctx, tx, "shop", dated, payment{Cents: 5})
				wantError(b.T, err, nil)
				equal(b.T, "provisional, replayed", [2]bool{receipt.Provisional, receipt.Replayed}, [2]bool{true, replayed})
			}
			wantError(b.T, errorOf(b.pay.DoTx(ctx, tx, "shop", dated, payment{Cents: 6})), semel.ErrMismatch)
			wantError(b.T, errorOf(b.failing(semel.Reject("no", "")).DoTx(ctx, tx, "shop", "no", payment{})), errRejected)
			wantError(b.T, errorOf(b.then(func(ctx context.Context, tx *sql.Tx) error {
				_, err := tx.ExecContext(ctx, `INSERT INTO payments VALUES (NULL)`)
				return err
			}).DoTx(ctx, tx, "shop", "broken", payment{})), semel.ErrNotApplied)
			b.wantRows(0, 0)
			if commit {
				wantError(b.T, tx.Commit(), nil)
			} else {
				wantError(b.T, tx.Rollback(), nil)
			}
		}
		b.wantRows(2, 2)
		equal(b.T, "replayed", b.want(b.pay, dated, nil, semel.Applied).Replayed, true)

		for _, notATransaction := range []any{b.db, nil, (*sql.Tx)(nil)} {
			wantError(b.T, errorOf(b.pay.DoTx(ctx, notATransaction, "shop", "k", payment{})), semel.ErrInvalid)
		}
		b.wantRows(2, 2)
	})
}

func TestForeignSQLiteHandleSyncsItsCommits(t *testing.T) {
	testdb.Where(t, func(d testdb.Database) bool { return !d.Postgres && !d.Tuned }, func(t *testing.T, d testdb.Database) {
		b := newBank(t, d, semel.Config{})
		const normal, full = 1, 2
		equal(t, "the handle's own setting", testdb.Value[int](t, b.audit, `PRAGMA synchronous`), normal)
		var level int
		b.want(b.then(func(ctx context.Context, tx *sql.Tx) error {
			return tx.QueryRowContext(ctx, `PRAGMA synchronous`).Scan(&level)
		}), "k", nil, semel.Applied)
		equal(t, "at least FULL", level >= full, true)
	})
}
