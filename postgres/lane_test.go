package postgres_test

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/semel-go/semel"
	"github.com/semel-go/semel/internal/testdb"
	"github.com/semel-go/semel/postgres"
)

// laneRig runs chosen keys as one group. Each handler writes an effect and then calls the test's.
type laneRig struct {
	app
	t  *testing.T
	op *semel.Operation[string, int64]

	mu sync.Mutex
	// runs has the transaction of each run of a key's handler.
	runs map[string][]int64
	// The member ahead of a group signals entered, and waits for gate.
	entered, gate chan struct{}
}

func newLaneRig(t *testing.T, d testdb.Database, config semel.Config, f func(ctx context.Context, tx pgx.Tx, key string) error) *laneRig {
	t.Helper()
	config.Logger = slog.New(slog.DiscardHandler)
	r := &laneRig{app: newApp(t, d, config), t: t, runs: map[string][]int64{}}
	r.op = semel.Define(r.ledger, purpose, func(ctx context.Context, tx pgx.Tx, key string) (id int64, err error) {
		if strings.HasPrefix(key, "gate") {
			select {
			case r.entered <- struct{}{}:
			default: // It is being run again.
			}
			<-r.gate
			return 0, nil
		}
		var xid int64
		if err = tx.QueryRow(ctx, insertEffect+", txid_current()", key).Scan(&id, &xid); err != nil {
			return 0, err
		}
		r.mu.Lock()
		r.runs[key] = append(r.runs[key], xid)
		r.mu.Unlock()
		return id, f(ctx, tx, key)
	})
	r.op.Lane = func(string) string { return "one" }
	postgres.StretchLanes(r.db, patience)
	return r
}

// group lines the keys up in order behind a member that waits, and returns their answers.
func (r *laneRig) group(keys ...string) []answer {
	r.t.Helper()
	r.entered, r.gate = make(chan struct{}, 1), make(chan struct{})
	open := sync.OnceFunc(func() { close(r.gate) })
	defer open()
	gate := start(func() answer { return do(r.t.Context(), r.op, "gate"+keys[0]) })
	receive(r.t, r.entered)
	var done []<-chan answer
	for i, key := range keys {
		done = append(done, start(func() answer { return do(r.t.Context(), r.op, key) }))
		eventually(r.t, "a place in line", func() bool { return postgres.InLine(r.db) == i+1 })
	}
	open()
	check(r.t, receive(r.t, gate).err)
	answers := make([]answer, len(keys))
	for i := range keys {
		answers[i] = receive(r.t, done[i])
	}
	return answers
}

// wantRuns checks how often each key's handler ran, and that the first runs shared a transaction.
func (r *laneRig) wantRuns(want map[string]int) {
	r.t.Helper()
	r.mu.Lock()
	defer r.mu.Unlock()
	shared := map[int64]bool{}
	for key, n := range want {
		if equal(r.t, "runs of "+key, len(r.runs[key]), n); n > 0 && len(r.runs[key]) > 0 {
			shared[r.runs[key][0]] = true
		}
	}
	equal(r.t, "transactions of the first runs", len(shared), 1)
}

func (r *laneRig) wantApplied(answers ...answer) {
	r.t.Helper()
	for _, a := range answers {
		check(r.t, a.err)
		r.wantStored(r.t, a.Key, semel.Applied)
		equal(r.t, "the id that "+a.Key+" was told", a.id, testdb.Value[int64](r.t, r.audit, `SELECT id FROM effects WHERE key = $1`, a.Key))
	}
}

func eachTuned(t *testing.T, f func(*testing.T, testdb.Database)) {
	t.Helper()
	t.Parallel()
	testdb.Where(t, func(d testdb.Database) bool { return d.Postgres && d.Tuned }, f)
}

func TestLaneMemberFailsAlone(t *testing.T) {
	eachTuned(t, func(t *testing.T, d testdb.Database) {
		r := newLaneRig(t, d, semel.Config{}, func(ctx context.Context, tx pgx.Tx, key string) error {
			switch key {
			case "error":
				return errors.New("no luck")
			case "panic":
				panic("no luck")
			case "commit":
				_ = tx.Commit(ctx)
			case "bad-sql":
				return exec(ctx, tx, "SELECT 1/0")
			case "swallowed":
				_ = exec(ctx, tx, "SELECT 1/0")
			case "rejected-after-error":
				_ = exec(ctx, tx, "SELECT 1/0")
				fallthrough
			case "rejected":
				return semel.Reject("no", "")
			}
			return nil
		})
		failing := []string{"error", "panic", "commit", "bad-sql", "swallowed"}
		got := r.group(append([]string{"a", "rejected", "rejected-after-error", "b", "a"}, append(failing, "c")...)...)
		r.wantApplied(got[0], got[3], got[4], got[10])
		equal(t, "the twin is a replay", got[4].Replayed, true)
		runs := map[string]int{"a": 1, "b": 1, "c": 1}
		for _, a := range got[1:3] {
			r.wantStored(t, a.Key, semel.Rejected)
			runs[a.Key] = 1
		}
		for _, a := range got[5:10] {
			wantError(t, a.err, semel.ErrNotApplied, "")
			r.wantStored(t, a.Key, semel.Absent)
			runs[a.Key] = 2
		}
		for _, key := range []string{"rejected-after-error", "bad-sql", "swallowed"} {
			runs[key] = 2 // The database's refusal may have been the lane's doing.
		}
		r.wantRuns(runs)
	})
}

func TestLostLaneGroupRunsAgain(t *testing.T) {
	for name, spoil := range map[string]func(context.Context, pgx.Tx) error{
		"connection lost": func(ctx context.Context, tx pgx.Tx) error {
			return exec(ctx, tx, "SELECT pg_terminate_backend(pg_backend_pid())")
		},
		"result unread": func(ctx context.Context, tx pgx.Tx) error { tx.QueryRow(ctx, "SELECT 1"); return nil },
		"commit through Conn": func(ctx context.Context, tx pgx.Tx) error {
			_, err := tx.Conn().Exec(ctx, "COMMIT")
			return err
		},
	} {
		t.Run(name, func(t *testing.T) {
			var once sync.Once
			r := newLaneRig(t, tuned(t), semel.Config{}, func(ctx context.Context, tx pgx.Tx, key string) (err error) {
				if key == "culprit" {
					once.Do(func() { err = spoil(ctx, tx) })
				}
				return err
			})
			got := r.group("a", "a", "culprit", "b")
			r.wantApplied(got...)
			r.wantRuns(map[string]int{"a": 2, "culprit": 2})
			equal(t, "one twin is a replay", got[0].Replayed != got[1].Replayed, true)
		})
	}
}

func TestStalledLaneMemberLosesItsTurn(t *testing.T) {
	for _, stall := range []string{"in Go", "in SQL"} {
		t.Run(stall, func(t *testing.T) {
			a := newApp(t, tuned(t), semel.Config{})
			var runs atomic.Int64
			stalled, resume := make(chan struct{}), make(chan struct{})
			op := handling(a.ledger, func(ctx context.Context, tx *sql.Tx) error {
				if runs.Add(1) > 1 {
					return nil
				}
				if close(stalled); stall == "in SQL" {
					_ = exec(ctx, tx, "SELECT pg_sleep(600)")
				}
				<-resume
				return nil
			})
			op.Lane = func(string) string { return "one" }
			slow := start(func() answer { return do(t.Context(), op, "slow") })
			receive(t, stalled)
			check(t, do(t.Context(), op, "next").err)
			check(t, do(t.Context(), op, "slow").err) // Its twin does not wait for it.
			close(resume)
			check(t, receive(t, slow).err)
			a.wantStored(t, "slow", semel.Applied)
			a.wantStored(t, "next", semel.Applied)
			equal(t, "connections in use", a.db.Stats().InUse, 0)
		})
	}
}

func TestLostLaneGroupStopsItsStatement(t *testing.T) {
	eachTuned(t, func(t *testing.T, d testdb.Database) {
		var stalled atomic.Bool
		r := newLaneRig(t, d, semel.Config{}, func(ctx context.Context, tx pgx.Tx, _ string) error {
			if stalled.Swap(true) {
				return nil
			}
			return exec(ctx, tx, "SELECT pg_sleep(20)")
		})
		postgres.StretchLanes(r.db, time.Second)
		r.wantApplied(do(t.Context(), r.op, "slow"))
	})
}

func TestNeighbourCannotSatisfyDeferredConstraint(t *testing.T) {
	r := newLaneRig(t, tuned(t), semel.Config{}, func(ctx context.Context, tx pgx.Tx, key string) error {
		const child, parent = `INSERT INTO children VALUES ($1)`, `INSERT INTO parents VALUES ($1)`
		switch key {
		case "orphan":
			return exec(ctx, tx, child, "x")
		case "parent":
			return exec(ctx, tx, parent, "y")
		}
		return errors.Join(exec(ctx, tx, child, key), exec(ctx, tx, parent, key))
	})
	testdb.Exec(t, r.audit, `CREATE TABLE parents (id TEXT PRIMARY KEY);
		CREATE TABLE children (parent TEXT REFERENCES parents DEFERRABLE INITIALLY DEFERRED)`)
	r.wantApplied(r.group("a", "b")...)
	r.wantRuns(map[string]int{"a": 1, "b": 1})

	got := r.group("c", "orphan", "parent")
	r.wantApplied(got[0], got[2])
	wantError(t, got[1].err, semel.ErrNotApplied, "foreign key")
	r.wantStored(t, "orphan", semel.Absent)
	r.wantRuns(map[string]int{"c": 2, "orphan": 2})
	// It failed at its own end, before the next member's handler could run.
	equal(t, "the next member shared its transaction", r.runs["parent"][0] == r.runs["orphan"][0], false)
}

func TestLaneMemberHasOnlyItsOwnSettings(t *testing.T) {
	d := tuned(t)
	role := newRole(t, d.Audit(t))
	var seen sync.Map
	settings := map[string]map[string]string{"a": {"app.tenant": "a", "role": role}, "no": {"app.tenant": "no", "role": role}, "b": {"app.tenant": "b"}}
	config := semel.Config{Settings: func(_ context.Context, scope semel.Scope) map[string]string { return settings[scope.Key] }}
	r := newLaneRig(t, d, config, func(ctx context.Context, tx pgx.Tx, key string) (err error) {
		if key == "own" {
			err = exec(ctx, tx, `SELECT 1; set local app.tenant = 'own'`)
		}
		var mine string
		err = errors.Join(err, tx.QueryRow(ctx, `SELECT concat(current_setting('app.tenant', true), '/', current_setting('role'))`).Scan(&mine))
		if seen.Store(key, mine); key == "no" {
			return semel.Reject("no", "")
		}
		return err
	})
	testdb.Exec(t, r.audit, "GRANT ALL ON effects TO "+role)
	got := r.group("a", "plain-1", "a", "no", "plain-2", "b", "plain-3", "own", "plain-4")
	r.wantApplied(append(got[:3:3], got[4:]...)...)
	r.wantRuns(map[string]int{"a": 1, "no": 1, "b": 1, "own": 2, "plain-4": 1})
	for key, want := range map[string]string{
		"a": "a/" + role, "no": "no/" + role, "b": "b/none", "own": "own/none",
		"plain-1": "/none", "plain-2": "/none", "plain-3": "/none", "plain-4": "/none",
	} {
		mine, _ := seen.Load(key)
		equal(t, "the settings of "+key, mine, any(want))
	}
	// The operation has left its lanes, so it does not run twice again.
	r.runs["own"] = nil
	_, _, err := r.op.Do(t.Context(), caller, "own-again", "own")
	check(t, err)
	r.wantRuns(map[string]int{"own": 1})
}

func TestTwinOnAnotherNodeHoldsUpNoLane(t *testing.T) {
	d := tuned(t)
	r := newLaneRig(t, d, semel.Config{}, func(context.Context, pgx.Tx, string) error { return nil })
	running, resume := make(chan struct{}), make(chan struct{})
	other := handling(newApp(t, d, semel.Config{}).ledger, func(context.Context, pgx.Tx) error {
		close(running)
		<-resume
		return nil
	})
	first := start(func() answer { return do(t.Context(), other, "twin") })
	receive(t, running)
	twin := start(func() answer { return do(t.Context(), r.op, "twin") })
	awaitSessions(t, r.audit, 1, "wait_event_type = 'Lock'")
	r.wantApplied(do(t.Context(), r.op, "next"))
	close(resume)
	check(t, receive(t, first).err)
	a := receive(t, twin)
	check(t, a.err)
	equal(t, "replayed", a.Replayed, true)
	r.wantStored(t, "twin", semel.Applied)
}

func TestLaneMemberSeesWhatWasCommittedBeforeItCame(t *testing.T) {
	running, resume := make(chan struct{}), make(chan struct{})
	r := newLaneRig(t, tuned(t), semel.Config{}, func(ctx context.Context, tx pgx.Tx, key string) error {
		if key == "early" {
			close(running)
			<-resume
			return nil
		}
		return tx.QueryRow(ctx, `SELECT key FROM effects WHERE key = 'meanwhile'`).Scan(new(string))
	})
	r.op.Isolation = sql.LevelRepeatableRead
	early := start(func() answer { return do(t.Context(), r.op, "early") })
	receive(t, running)
	testdb.Exec(t, r.audit, `INSERT INTO effects (key) VALUES ('meanwhile')`)
	late := start(func() answer { return do(t.Context(), r.op, "late") })
	eventually(t, "a place in line", func() bool { return postgres.InLine(r.db) == 1 })
	close(resume)
	r.wantApplied(receive(t, early), receive(t, late))
}

// Transfers lock their rows in order, so only lanes, which keep earlier members' locks, can deadlock.
func TestLanesThatLockEachOthersRows(t *testing.T) {
	type transfer struct{ From, To int }
	for _, level := range []sql.IsolationLevel{sql.LevelReadCommitted, sql.LevelSerializable} {
		t.Run(level.String(), func(t *testing.T) {
			const accounts, callers, each = 8, 16, 15
			d := tuned(t)
			var runs atomic.Int64
			var nodes []*semel.Operation[transfer, int]
			var a app
			for range 2 {
				a = newApp(t, d, semel.Config{})
				op := semel.Define(a.ledger, purpose, func(ctx context.Context, tx *sql.Tx, in transfer) (int, error) {
					runs.Add(1)
					return 0, errors.Join(exec(ctx, tx, `SELECT 1 FROM accounts WHERE id IN ($1, $2) ORDER BY id FOR UPDATE`, in.From, in.To),
						exec(ctx, tx, `UPDATE accounts SET moves = moves + 1 WHERE id IN ($1, $2)`, in.From, in.To))
				})
				op.Isolation, op.Lane = level, func(in transfer) string { return fmt.Sprint(in.From) }
				nodes = append(nodes, op)
			}
			testdb.Exec(t, a.audit, fmt.Sprintf(`CREATE TABLE accounts AS SELECT id, 0 AS moves FROM generate_series(0, %d) AS id`, accounts-1))
			var all sync.WaitGroup
			for c := range callers {
				all.Go(func() {
					random := rand.New(rand.NewPCG(1, uint64(c/2))) // Each request has a twin on the other node.
					for i := range each {
						from := random.IntN(accounts)
						if _, _, err := nodes[c%2].Do(t.Context(), caller, fmt.Sprint(c/2, "-", i), transfer{from, (from + 1 + random.IntN(accounts-1)) % accounts}); err != nil {
							t.Error(err)
						}
					}
				})
			}
			all.Wait()
			equal(t, "moves", testdb.Value[int](t, a.audit, `SELECT sum(moves) FROM accounts`), callers*each)
			equal(t, "some member left its lane", runs.Load() > callers*each/2, true)
		})
	}
}

func TestCancelledLaneMemberSaysSo(t *testing.T) {
	a := newApp(t, tuned(t), semel.Config{})
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	op := handling(a.ledger, func(ctx context.Context, tx pgx.Tx) error { return exec(ctx, tx, "SELECT pg_sleep(600)") })
	op.Lane = func(string) string { return "one" }
	done := start(func() answer { return do(ctx, op, "a") })
	awaitSessions(t, a.audit, 1, "wait_event = 'PgSleep'")
	cancel()
	err := receive(t, done).err
	wantError(t, err, semel.ErrNotApplied, "")
	wantError(t, err, context.Canceled, "")
	a.wantStored(t, "a", semel.Absent)
}
