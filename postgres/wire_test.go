package postgres_test

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/semel-go/semel"
	"github.com/semel-go/semel/internal/testdb"
	"github.com/semel-go/semel/postgres"
)

func TestRoundTrips(t *testing.T) {
	p := newProxy(t, tuned(t))
	a := newApp(t, p.database, semel.Config{}).oneSession()
	tenant := openLedger(t.Context(), t, a.db, semel.Config{Settings: tenantSettings("")})
	native := handling(a.ledger, func(context.Context, pgx.Tx) error { return nil })
	for name, op := range map[string]*semel.Operation[string, int64]{"sql.Tx": recorder(a.ledger), "pgx.Tx": native, "settings": recorder(tenant)} {
		for _, key := range []string{name, semel.NewKey()} {
			check(t, do(t.Context(), op, semel.NewKey()).err) // It fills the statement cache.
			var trips atomic.Int64
			p.watch(func(m message) verdict {
				if m.direction == toClient && m.kind == 'Z' {
					trips.Add(1)
				}
				return forward
			})
			check(t, do(t.Context(), op, key).err)
			equal(t, "round trips with "+name, trips.Load(), 3)
		}
	}
}

// cutter cuts the requests of one node, and resends them through another.
type cutter struct {
	proxy *proxy
	near  *semel.Ledger
	far   app
	// reconnect makes the near node's next connection a new one.
	reconnect func()
}

func newCutter(t *testing.T, d testdb.Database) cutter {
	t.Helper()
	c := cutter{proxy: newProxy(t, d), far: newApp(t, d, semel.Config{})}
	db := c.proxy.database.Audit(t)
	c.reconnect = func() { db.SetMaxIdleConns(0); db.SetMaxIdleConns(1) }
	if d.Tuned {
		pool := newPool(t, with(c.proxy.database, "pool_max_conns", "1"))
		db, c.reconnect = postgres.OpenPool(pool), pool.Reset
		t.Cleanup(func() { db.Close() })
	}
	c.near = openLedger(t.Context(), t, db, semel.Config{})
	return c
}

// send makes the request that ends in the outcome, given a key that starts with keyPrefix.
func send(ctx context.Context, ledger *semel.Ledger, outcome semel.Outcome, key string) (a answer) {
	if outcome != semel.Sealed {
		return do(ctx, recorder(ledger), key)
	}
	a.Receipt, a.err = ledger.Seal(ctx, scopeOf(key))
	return a
}

var keyPrefix = map[semel.Outcome]string{semel.Rejected: "no"}

// sweep cuts at each message in turn, until a request runs out of them.
func (c cutter) sweep(t *testing.T, outcome semel.Outcome, cold bool, v verdict) {
	var cuts, atCommit, unknownCommitted, unknownLost int
	for _, d := range []direction{toServer, toClient} {
		for n := 1; ; n++ {
			key := fmt.Sprint(keyPrefix[outcome], t.Name(), d, n)
			if c.proxy.watch(nil); cold {
				c.reconnect()
			} else {
				equal(t, "warming up", send(t.Context(), c.near, outcome, key+"warm").Outcome, outcome)
			}
			seen := 0
			fired := c.proxy.at(v, func(m message) bool {
				if m.direction == d {
					seen++
				}
				return seen == n
			})
			first := send(t.Context(), c.near, outcome, key)
			if len(fired) == 0 {
				equal(t, "the outcome without a cut", first.Outcome, outcome)
				break
			}
			m := <-fired
			resent := send(t.Context(), c.far.ledger, outcome, key)
			truthful := false
			switch {
			case first.Outcome != "":
				truthful = first.Outcome == outcome && resent.Replayed && first.id == resent.id
			case errors.Is(first.err, semel.ErrNotApplied), errors.Is(first.err, semel.ErrOverloaded):
				truthful = !resent.Replayed
			case errors.Is(first.err, semel.ErrUnknown):
				// With the database at hand, an unclear commit is settled.
				if truthful = v == cutAndLeave; resent.Replayed {
					unknownCommitted++
				} else {
					unknownLost++
				}
			}
			if !truthful || resent.Outcome != outcome {
				t.Errorf("cut at %s %d (%c %.40q): told %+v (%v), then %+v (%v)", d, n, m.kind, m.text, first.Receipt, first.err, resent.Receipt, resent.err)
			}
			c.far.wantStored(t, key, outcome)
			if cuts++; m.commits() {
				atCommit++
			}
		}
	}
	equal(t, "cuts at COMMIT's request and reply", atCommit, 2)
	if v == cutAndLeave && (unknownCommitted == 0 || unknownLost == 0) {
		t.Errorf("of the unknown attempts %d had committed and %d had not, want some of each", unknownCommitted, unknownLost)
	}
	t.Logf("%d cuts", cuts)
}

func TestCutAtEachMessage(t *testing.T) {
	eachDirect(t, func(t *testing.T, d testdb.Database) {
		c := newCutter(t, d)
		for _, outcome := range []semel.Outcome{semel.Applied, semel.Rejected, semel.Sealed} {
			for cache, cold := range map[string]bool{"cold": true, "warm": false} {
				for after, v := range map[string]verdict{"back": cut, "away": cutAndLeave} {
					t.Run(fmt.Sprint(outcome, "-", cache, "-", after), func(t *testing.T) { c.sweep(t, outcome, cold, v) })
				}
			}
		}
	})
}

func TestVanishedNodeHoldsNothingForLong(t *testing.T) {
	const timeout = 2 * time.Second
	eachDirect(t, func(t *testing.T, d testdb.Database) {
		p, far := newProxy(t, d), newApp(t, d, semel.Config{})
		near := newApp(t, p.database, semel.Config{Timeout: timeout, Retention: time.Nanosecond})

		t.Run("pruner", func(t *testing.T) {
			key := semel.NewKey()
			check(t, do(t.Context(), recorder(far.ledger), key).err)
			fired := p.at(vanish, func(m message) bool { return m.direction == toClient && strings.HasPrefix(m.text, "DELETE") })
			eventually(t, "the receipt to be pruned", func() bool { _, err := near.ledger.Prune(t.Context()); return err != nil })
			receive(t, fired)
			// At this level every dated key needs the horizon, which the pruner has locked.
			op := recorder(far.ledger)
			op.Isolation = sql.LevelRepeatableRead
			check(t, do(t.Context(), op, semel.NewKey()).err)
			far.wantStored(t, key, semel.Applied)
		})

		t.Run("statement", func(t *testing.T) {
			// No idle limit ends a session that waits, as all do that queue for one row.
			holder, err := far.audit.Begin()
			check(t, err)
			defer holder.Rollback()
			const lock = `SELECT pg_advisory_xact_lock(1)`
			check(t, exec(t.Context(), holder, lock))
			// The handler never cancels its statement, and nor would a node that is gone.
			stuck := make(chan struct{})
			op := handling(near.ledger, func(ctx context.Context, tx *sql.Tx) error {
				defer close(stuck)
				return exec(context.WithoutCancel(ctx), tx, lock)
			})
			done := start(func() answer { return do(t.Context(), op, "waits") })
			awaitSessions(t, far.audit, 1, `wait_event = 'advisory'`)
			receive(t, stuck)
			wantError(t, receive(t, done).err, semel.ErrNotApplied, "lock timeout")
			check(t, do(t.Context(), recorder(far.ledger), "waits").err)
			far.wantStored(t, "waits", semel.Applied)
		})
	})
}
