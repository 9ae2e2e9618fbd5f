package postgres_test

import (
	"context"
	"testing"
	"time"

	"github.com/semel-go/semel"
	"github.com/semel-go/semel/internal/testdb"
)

// A COMMIT whose wait for the standby is cancelled succeeds, on the primary alone.
func TestNothingIsAnsweredWhileTheStandbyIsAway(t *testing.T) {
	t.Parallel()
	primary := ownServer(t)
	standby := standbyOf(t, primary)
	const waiting = `wait_event = 'SyncRep'`
	for name, isTuned := range map[string]bool{"postgres": true, "lane": true, "postgres-foreign": false} {
		recorder := func(ledger *semel.Ledger) *semel.Operation[string, int64] {
			op := recorder(ledger)
			if name == "lane" {
				op.Lane = func(key string) string { return key }
			}
			return op
		}
		// The session's own setting would skip the wait.
		d := with(testdb.Database{Postgres: true, Tuned: isTuned, Address: primary.URL()}, "synchronous_commit", "off")
		p := newProxy(t, d)
		a, twin := newApp(t, p.database, semel.Config{}), newApp(t, d, semel.Config{LockWait: 200 * time.Millisecond})
		away := func(t *testing.T) (back func()) {
			standby.Crash()
			back = func() { standby.Crash(); check(t, standby.Start(noSync)) }
			t.Cleanup(func() {
				if t.Failed() {
					back()
				}
			})
			return back
		}

		t.Run(name+"/cancelled", func(t *testing.T) {
			hasty := openLedger(t.Context(), t, a.db, semel.Config{Timeout: 2 * time.Second})
			key, back := t.Name(), away(t)
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			done := start(func() answer { return do(ctx, recorder(hasty), key) })
			awaitSessions(t, twin.audit, 1, waiting)
			cancel()

			wantError(t, do(t.Context(), recorder(twin.ledger), key).err, semel.ErrInProgress, "")
			_, err := twin.ledger.Seal(t.Context(), scopeOf(key))
			wantError(t, err, semel.ErrInProgress, "")
			twin.wantStored(t, key, semel.Absent)
			// Nor do the limits that Timeout sets on the server end the wait.
			awaitSessions(t, twin.audit, 1, waiting+` AND now() - query_start > '2.2 s'`)
			equal(t, "answers", len(done), 0)
			back()
			twin.applied(t, key, receive(t, done))
		})

		// pgx itself cancels whatever a broken connection was running.
		t.Run(name+"/broken", func(t *testing.T) {
			key, back := t.Name(), away(t)
			done := start(func() answer { return do(t.Context(), recorder(a.ledger), key) })
			awaitSessions(t, twin.audit, 1, waiting)
			p.breakAll()
			eventually(t, "the unreplicated commit", func() bool { return twin.effects(t, key) == 1 })

			replay := start(func() answer { return do(t.Context(), recorder(twin.ledger), key) })
			eventually(t, "both replays to wait", func() bool {
				if len(done)+len(replay) > 0 {
					t.Fatal("a receipt was replayed that a failover would lose")
				}
				return testdb.Value[int](t, twin.audit, `SELECT count(*) FROM pg_stat_activity WHERE `+waiting) == 2
			})
			back()
			twin.applied(t, key, receive(t, done))
			twin.applied(t, key, receive(t, replay))
		})
	}
}
