package sqlite_test

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/semel-go/semel"
	"github.com/semel-go/semel/sqlite"
)

func TestCommitIsShared(t *testing.T) {
	f := newFixture(t, sqlite.Config{})
	tx := f.begin(nil)
	f.together(
		f.applies("operation"),
		func() { f.is(errorOf(f.db.Exec(`INSERT INTO effects VALUES ('statement')`)), nil) },
		func() { f.is(errors.Join(errorOf(tx.Exec(`INSERT INTO effects VALUES ('tx')`)), tx.Commit()), nil) },
		func() {
			f.is(f.do("last", func(_ context.Context, tx *sql.Tx) error {
				for _, key := range []string{"operation", "statement", "tx"} {
					f.shares(tx, key)
					f.gives(f.db.QueryRow(`SELECT count(*) FROM effects`), "0")
				}
				return nil
			}), nil)
		})
	f.holds(`SELECT group_concat(key, ' ') FROM effects`, "operation statement tx last")
}

func TestNothingIsAnsweredBeforeTheCommit(t *testing.T) {
	f := newFixture(t, sqlite.Config{}, `CREATE TABLE once (id INTEGER PRIMARY KEY)`)
	rejects := func() {
		f.says(f.do("no", func(context.Context, *sql.Tx) error { return semel.Reject("sold_out", "") }), "sold_out")
	}
	seals := func(key string, want semel.Outcome) func() {
		return func() {
			receipt, err := f.ledger.Seal(f.Context(), semel.Scope{Caller: "caller", Purpose: "test", Key: key})
			if err != nil || receipt.Outcome != want {
				f.Errorf("sealing %s: %+v, %v", key, receipt, err)
			}
		}
	}
	answers := []func(){
		f.applies("a"),
		func() {
			if receipt, err := f.doContext(f.Context(), "a", nil); err != nil || !receipt.Replayed {
				f.Errorf("the twin got %+v, %v", receipt, err)
			}
		},
		func() {
			_, _, err := f.operation("a", nil).Do(f.Context(), "caller", "a", "another request")
			f.is(err, semel.ErrMismatch)
		},
		rejects, rejects,
		seals("a", semel.Applied), seals("free", semel.Sealed),
		func() { f.gives(f.db.QueryRow(`INSERT INTO once VALUES (7) RETURNING id`), "7") },
		func() {
			f.gives(f.db.QueryRow(`WITH n AS (SELECT 8) INSERT INTO once SELECT * FROM n RETURNING id`), "8")
		},
		func() { f.says(errorOf(f.db.Exec(`INSERT INTO once VALUES (7)`)), "UNIQUE") },
	}
	answered := make(chan int, len(answers))
	var members []func()
	for i, answer := range answers {
		members = append(members, func() { answer(); answered <- i })
	}
	f.together(append(members, func() {
		f.is(f.do("last", func(_ context.Context, tx *sql.Tx) error {
			f.shares(tx, "a")
			select {
			case i := <-answered:
				f.Errorf("member %d was answered before the commit", i)
			case <-time.After(200 * time.Millisecond): // Silence gives no signal.
			}
			return nil
		}), nil)
	})...)
	f.stands("a last")
}

func TestAnswersFromALostGroupAreWithdrawn(t *testing.T) {
	f := newFixture(t, sqlite.Config{}, `CREATE TABLE once (id INTEGER PRIMARY KEY)`)
	writer, reader := f.begin(nil), f.begin(nil)
	f.together(
		func() {
			f.is(errorOf(writer.Exec(`INSERT INTO once VALUES (1), (2), (3)`)), nil)
			f.is(writer.Commit(), sqlite.ErrRetry)
		},
		func() {
			f.gives(reader.QueryRow(`SELECT count(*) FROM once`), "3")
			f.is(reader.Rollback(), sqlite.ErrRetry)
		},
		// Each of these fails or succeeds at first only because of the writer's rows.
		func() { f.is(errorOf(f.db.Exec(`INSERT INTO once VALUES (1)`)), nil) },
		func() { f.is(f.do("error", statement(`INSERT INTO once VALUES (2)`)), nil) },
		func() {
			f.is(f.db.QueryRow(`DELETE FROM once WHERE id = 3 RETURNING id`).Scan(new(int)), sql.ErrNoRows)
		},
		func() { f.is(f.do("culprit", statement(loseGroup)), semel.ErrNotApplied) })
	f.holds(`SELECT group_concat(id) FROM once`, "1,2")
	f.stands("error")
}

func TestRejectionFromALostGroupIsWithdrawn(t *testing.T) {
	f := newFixture(t, sqlite.Config{})
	writer, rejections := f.begin(nil), 0
	f.together(
		func() {
			f.is(errorOf(writer.Exec(fill, 1)), nil)
			f.is(writer.Commit(), sqlite.ErrRetry)
		},
		func() {
			f.is(f.do("a", func(_ context.Context, tx *sql.Tx) error {
				var taken bool
				if err := tx.QueryRow(`SELECT count(*) > 0 FROM blobs`).Scan(&taken); err != nil || !taken {
					return err
				}
				rejections++
				return semel.Reject("taken", "")
			}), nil)
		},
		func() { f.is(f.do("culprit", statement(loseGroup)), semel.ErrNotApplied) })
	if rejections != 1 {
		f.Errorf("the handler rejected %d times, want 1", rejections)
	}
	f.stands("a")
}

// Cancels land at every point of a turn, and some members lose their group.
func TestTwinsUnderCancelsAndLostGroups(t *testing.T) {
	f := newFixture(t, sqlite.Config{})
	const callers, keys = 8, 60
	var running sync.WaitGroup
	for caller := range callers {
		running.Go(func() {
			for i := range keys {
				key := fmt.Sprint("key-", i)
				if (caller+i)%16 == 0 {
					f.says(f.do("culprit", statement(loseGroup)), "NOT NULL")
				}
				ctx, cancel := context.WithTimeout(f.Context(), time.Duration((caller*keys+i)*37%4000)*time.Microsecond)
				_, err := f.doContext(ctx, key, nil)
				if cancel(); err != nil {
					err = f.do(key, nil)
				}
				if n := f.committed(key); err != nil || n != 1 {
					f.Errorf("%s has %d effects after the answer %v", key, n, err)
				}
			}
		})
	}
	running.Wait()
	f.holds(`SELECT count(*) FROM effects`, fmt.Sprint(keys))
	f.holds(`SELECT count(*) FROM semel_receipts`, fmt.Sprint(keys))
}
