package semel_test

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	"github.com/semel-go/semel"
	"github.com/semel-go/semel/internal/testdb"
)

var isolations = []sql.IsolationLevel{sql.LevelReadCommitted, sql.LevelRepeatableRead, sql.LevelSerializable}

func TestTwinsHaveOneEffect(t *testing.T) {
	eachBank(t, semel.Config{}, func(b *bank) {
		nodes := []*bank{b, newBank(b.T, b.Database, semel.Config{})}
		for round, level := range isolations {
			nodes[0].pay.Isolation, nodes[1].pay.Isolation = level, level
			var fresh atomic.Int64
			together(200, func(i int) {
				result, receipt, err := nodes[i%2].pay.Do(b.Context(), "shop", level.String(), payment{Cents: 5})
				if err != nil || result.Cents != 5 {
					b.Errorf("%v: twin %d got %v, %v", level, i, result, err)
				}
				if !receipt.Replayed {
					fresh.Add(1)
				}
			})
			equal(b.T, "answers that are no replay", fresh.Load(), 1)
			b.wantRows(round+1, round+1)
		}
		equal(b.T, "runs of the handler", nodes[0].runs.Load()+nodes[1].runs.Load(), 3)
	})
}

func TestOneVersionHasOneWinner(t *testing.T) {
	eachBank(t, semel.Config{}, func(b *bank) {
		testdb.Exec(b.T, b.audit, `CREATE TABLE note (version BIGINT)`, `INSERT INTO note VALUES (0)`)
		for version, level := range isolations {
			edit := semel.Define(b.ledger, level.String(), func(ctx context.Context, tx *sql.Tx, expected int64) (next int64, err error) {
				err = tx.QueryRowContext(ctx, `UPDATE note SET version = version + 1 WHERE version = $1 RETURNING version`, expected).Scan(&next)
				return next, semel.Guard(nil, err, expected, nil)
			})
			edit.Isolation = level
			var winners atomic.Int64
			together(50, func(i int) {
				_, _, err := edit.Do(b.Context(), fmt.Sprint("editor-", i), "k", int64(version))
				if rejection, _ := errors.AsType[*semel.Rejection](err); err == nil {
					winners.Add(1)
				} else if rejection == nil || *rejection.Conflict != (semel.Conflict{Expected: int64(version)}) {
					b.Errorf("%v: editor %d got %v", level, i, err)
				}
			})
			equal(b.T, "winners", winners.Load(), 1)
			equal(b.T, "version", testdb.Value[int](b.T, b.audit, `SELECT version FROM note`), version+1)
		}
	})
}

func TestReadThenWriteLosesNoUpdate(t *testing.T) {
	eachBank(t, semel.Config{}, func(b *bank) {
		testdb.Exec(b.T, b.audit, `CREATE TABLE counter (n BIGINT)`, `INSERT INTO counter VALUES (0)`)
		count := semel.Define(b.ledger, "count", func(ctx context.Context, tx *sql.Tx, _ int) (n int64, err error) {
			if err = tx.QueryRowContext(ctx, `SELECT n FROM counter`).Scan(&n); err == nil {
				_, err = tx.ExecContext(ctx, `UPDATE counter SET n = $1`, n+1)
			}
			return n, err
		})
		count.Isolation = sql.LevelSerializable
		together(64, func(i int) {
			if _, _, err := count.Do(b.Context(), "shop", fmt.Sprint(i), 0); err != nil {
				b.Error(err)
			}
		})
		equal(b.T, "count", testdb.Value[int](b.T, b.audit, `SELECT n FROM counter`), 64)
	})
}

func TestSeal(t *testing.T) {
	eachBank(t, semel.Config{}, func(b *bank) {
		b.want(b.pay, "applied", nil, semel.Applied)
		b.want(b.failing(semel.Reject("no", "")), "rejected", errRejected, semel.Rejected)
		b.wantLookup("sealed", semel.Absent)
		for range 2 {
			for _, outcome := range []semel.Outcome{semel.Applied, semel.Rejected, semel.Sealed} {
				receipt, err := b.ledger.Seal(b.Context(), scope(string(outcome)))
				wantError(b.T, err, nil)
				equal(b.T, "seal", receipt.Outcome, outcome)
				b.wantLookup(string(outcome), outcome)
			}
		}
		b.want(b.pay, "sealed", semel.ErrSealed, semel.Sealed)
		b.want(b.pay, "applied", nil, semel.Applied)
		b.wantRows(1, 3)
	})
}

func TestRequestRacingItsSealIsNeverBoth(t *testing.T) {
	eachBank(t, semel.Config{}, func(b *bank) {
		other := newBank(b.T, b.Database, semel.Config{})
		const keys = 100
		applied := 0
		for i := range keys {
			var answers [2]semel.Receipt
			together(2, func(side int) {
				if key := fmt.Sprint(i); side == i%2 {
					answers[side], _ = b.do(b.pay, key)
				} else {
					answers[side], _ = other.ledger.Seal(b.Context(), scope(key))
				}
			})
			equal(b.T, "both hear one outcome", answers[0].Outcome == answers[1].Outcome && answers[0].Outcome != "", true)
			if answers[0].Outcome == semel.Applied {
				applied++
			}
		}
		b.wantRows(applied, keys)
	})
}

func TestSealWaitsForTheAttemptInFlight(t *testing.T) {
	eachBank(t, semel.Config{}, func(b *bank) {
		for outcome, end := range map[semel.Outcome]error{semel.Applied: nil, semel.Sealed: errors.New("broken")} {
			key := string(outcome)
			finish := b.held(key)
			b.wantLookup(key, semel.Absent)
			sealed := make(chan semel.Receipt)
			go func() {
				receipt, _ := b.ledger.Seal(b.Context(), scope(key))
				sealed <- receipt
			}()
			select {
			case early := <-sealed:
				b.Fatalf("the seal said %q while the attempt was running", early.Outcome)
			case <-time.After(100 * time.Millisecond):
			}
			equal(b.T, "the attempt failed", finish(end) != nil, end != nil)
			equal(b.T, "seal", (<-sealed).Outcome, outcome)
		}
		b.wantRows(1, 2)
	})
}

func TestWaitForATwinRunsOut(t *testing.T) {
	testdb.EachPostgres(t, func(t *testing.T, d testdb.Database) {
		b := newBank(t, d, semel.Config{LockWait: 100 * time.Millisecond})
		finish := b.held("k")
		b.want(b.pay, "k", semel.ErrInProgress, "")
		_, err := b.ledger.Seal(t.Context(), scope("k"))
		wantError(t, err, semel.ErrInProgress)
		wantError(t, finish(nil), nil)

		var inherited string
		b.want(b.then(func(ctx context.Context, tx *sql.Tx) error {
			return tx.QueryRowContext(ctx, `SHOW lock_timeout`).Scan(&inherited)
		}), "other", nil, semel.Applied)
		equal(t, "the handler's lock_timeout", inherited, "100ms")
	})
}
