package postgres_test

import (
	"context"
	"database/sql"
	"errors"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/semel-go/semel"
	"github.com/semel-go/semel/internal/fault"
	"github.com/semel-go/semel/internal/testdb"
)

var levels = []sql.IsolationLevel{sql.LevelReadCommitted, sql.LevelRepeatableRead, sql.LevelSerializable}

// newPruner returns a node to which every receipt is past its retention.
func newPruner(t *testing.T, d testdb.Database) *semel.Ledger {
	t.Helper()
	ctx := fault.With(t.Context(), fault.Env{Now: func() time.Time { return time.Now().Add(2 * time.Hour) }})
	return openLedger(ctx, t, d.Open(t), semel.Config{Retention: time.Hour})
}

// freshKey returns a dated key that is after the horizon.
func freshKey(t *testing.T, a app) (key string) {
	t.Helper()
	eventually(t, "the next millisecond", func() bool {
		key = semel.NewKey()
		return do(t.Context(), recorder(a.ledger), key).err == nil
	})
	return key
}

func TestClaimThatWaitsForThePruner(t *testing.T) {
	each(t, func(t *testing.T, d testdb.Database) {
		a, pruner := newApp(t, d, semel.Config{LockWait: patience}), newPruner(t, d)
		// The trigger holds the pruner between its delete and its commit.
		testdb.Exec(t, a.audit,
			`CREATE FUNCTION pause() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN PERFORM pg_advisory_xact_lock(1); RETURN NULL; END $$`,
			`CREATE TRIGGER pause AFTER DELETE ON semel_receipts EXECUTE FUNCTION pause()`)
		for _, level := range levels {
			// On another ledger, since the one that answered would only read.
			key, op := freshKey(t, a), recorder(openLedger(t.Context(), t, a.db, semel.Config{LockWait: patience}))
			op.Isolation = level
			gate, err := a.audit.Begin()
			check(t, err)
			defer gate.Rollback()
			check(t, exec(t.Context(), gate, `SELECT pg_advisory_xact_lock(1)`))
			pruned := start(func() error { _, err := pruner.Prune(t.Context()); return err })
			awaitSessions(t, a.audit, 1, `wait_event = 'advisory'`)
			late := start(func() answer { return do(t.Context(), op, key) })
			awaitSessions(t, a.audit, 1, `wait_event = 'transactionid'`)
			check(t, gate.Rollback())

			check(t, receive(t, pruned))
			wantError(t, receive(t, late).err, semel.ErrForgotten, "")
			equal(t, "effects at "+level.String(), a.effects(t, key), 1)
		}
	})
}

func TestCallersSnapshotIsOlderThanThePruner(t *testing.T) {
	each(t, func(t *testing.T, d testdb.Database) {
		a, pruner := newApp(t, d, semel.Config{}), newPruner(t, d)
		for _, level := range levels {
			tx, err := a.db.BeginTx(t.Context(), &sql.TxOptions{Isolation: level})
			check(t, err)
			defer tx.Rollback()
			// This snapshot has neither the receipt nor the horizon that replaces it.
			check(t, exec(t.Context(), tx, `SELECT 1`))
			key := freshKey(t, a)
			_, err = pruner.Prune(t.Context())
			check(t, err)
			if _, _, err = recorder(a.ledger).DoTx(t.Context(), tx, caller, key, key); level == sql.LevelReadCommitted {
				wantError(t, err, semel.ErrForgotten, "")
			} else {
				wantError(t, err, semel.ErrNotApplied, "40001")
			}
			check(t, tx.Commit())
			equal(t, "effects at "+level.String(), a.effects(t, key), 1)
		}
	})
}

func TestPruningRacesLateRequests(t *testing.T) {
	each(t, func(t *testing.T, d testdb.Database) {
		const keysEach = 12
		a, pruner := newApp(t, d, semel.Config{}), newPruner(t, d)
		ctx, stop := context.WithTimeout(t.Context(), patience)
		defer stop()
		var deleted atomic.Int64
		pruning := start(func() error {
			for ctx.Err() == nil {
				pruned, err := pruner.Prune(t.Context())
				if deleted.Add(pruned.Deleted); err != nil {
					return err
				}
			}
			return nil
		})
		var senders sync.WaitGroup
		for _, level := range levels {
			op := recorder(a.ledger)
			op.Isolation = level
			senders.Go(func() {
				// Each key is resent from its first attempt until it is forgotten.
				for applied := 0; applied < keysEach; {
					for key := semel.NewKey(); ; {
						got := do(ctx, op, key)
						if errors.Is(got.err, semel.ErrForgotten) {
							break
						} else if got.Outcome != semel.Applied {
							t.Errorf("%v: %v", level, got.err)
							return
						}
						if !got.Replayed {
							applied++
						}
					}
				}
			})
		}
		senders.Wait()
		stop()
		check(t, receive(t, pruning))
		want := keysEach * len(levels)
		equal(t, "receipts deleted", int(deleted.Load()), want)
		equal(t, "keys with an effect", testdb.Value[int](t, a.audit, `SELECT count(DISTINCT key) FROM effects`), want)
		equal(t, "effects", testdb.Value[int](t, a.audit, `SELECT count(*) FROM effects`), want)
	})
}
