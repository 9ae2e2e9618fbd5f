package postgres_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/semel-go/semel"
	"github.com/semel-go/semel/internal/testdb"
	"github.com/semel-go/semel/postgres"
)

// Members share now(), so the second breaks a constraint that it would keep alone.
func TestSharedTimeRejectsNobody(t *testing.T) {
	r := newLaneRig(t, tuned(t), semel.Config{}, func(ctx context.Context, tx pgx.Tx, _ string) error {
		if err := exec(ctx, tx, `INSERT INTO history VALUES (now())`); err != nil {
			return semel.Reject("duplicate", "")
		}
		return nil
	})
	testdb.Exec(t, r.audit, `CREATE TABLE history (at TIMESTAMPTZ PRIMARY KEY)`)
	r.wantApplied(r.group("a", "b")...)
	r.wantRuns(map[string]int{"a": 1, "b": 2})
}

// With settings, a member's deferred checks are sent at once and not with the next member.
func TestConstraintThatALaneDefersStillRejects(t *testing.T) {
	r := newLaneRig(t, tuned(t), semel.Config{Settings: tenantSettings("")}, func(ctx context.Context, tx pgx.Tx, _ string) error {
		if err := exec(ctx, tx, `INSERT INTO seats VALUES (1)`); err != nil {
			return semel.Reject("taken", "")
		}
		return nil
	})
	testdb.Exec(t, r.audit, `CREATE TABLE seats (n INT UNIQUE DEFERRABLE INITIALLY IMMEDIATE)`)
	r.wantApplied(r.group("a", "b")[0])
	r.wantStored(t, "b", semel.Rejected)
}

func TestShortLockWaitRejectsNobody(t *testing.T) {
	var unlock func() error
	r := newLaneRig(t, tuned(t), semel.Config{}, func(ctx context.Context, tx pgx.Tx, _ string) error {
		if _, err := tx.Prepare(ctx, "", `SELECT * FROM migrating`); err != nil {
			return errors.Join(semel.Reject("busy", ""), unlock())
		}
		return nil
	})
	testdb.Exec(t, r.audit, `CREATE TABLE migrating ()`)
	holder, err := r.audit.Begin()
	check(t, err)
	defer holder.Rollback()
	check(t, exec(t.Context(), holder, `LOCK migrating`))
	unlock = holder.Rollback
	r.wantApplied(do(t.Context(), r.op, "a"))
	r.wantRuns(map[string]int{"a": 2})
}

func TestRowsLeadToNoLanesConnection(t *testing.T) {
	for name, query := range map[string]func(context.Context, pgx.Tx) *pgx.Conn{
		"Query": func(ctx context.Context, tx pgx.Tx) *pgx.Conn {
			rows, _ := tx.Query(ctx, "SELECT 1")
			defer rows.Close()
			return rows.Conn()
		},
		"SendBatch": func(ctx context.Context, tx pgx.Tx) *pgx.Conn {
			results := tx.SendBatch(ctx, batchOf("SELECT 1"))
			defer results.Close()
			rows, _ := results.Query()
			defer rows.Close()
			return rows.Conn()
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := newLaneRig(t, tuned(t), semel.Config{}, func(ctx context.Context, tx pgx.Tx, key string) error {
				if key == "tenant" {
					_, err := query(ctx, tx).Exec(ctx, `SET LOCAL app.tenant = 'mine'`)
					return err
				}
				return tx.QueryRow(ctx, `SELECT WHERE current_setting('app.tenant', true) IS DISTINCT FROM 'mine'`).Scan()
			})
			r.wantApplied(r.group("tenant", "next")...)
		})
	}
}

func TestOperationWithinALaneMember(t *testing.T) {
	var inner *semel.Operation[string, int64]
	returned := 0
	r := newLaneRig(t, tuned(t), semel.Config{}, func(ctx context.Context, tx pgx.Tx, _ string) error {
		_, _, err := inner.DoTx(ctx, tx, caller, "inner", "inner")
		returned++
		return err
	})
	inner = handling(r.ledger, func(context.Context, pgx.Tx) error { return nil })
	r.wantApplied(do(t.Context(), r.op, "outer"))
	r.wantStored(t, "inner", semel.Applied)
	equal(t, "calls of DoTx that did not panic", returned, 2)
}

// A lane claims its scopes last. Whatever takes one meanwhile must undo that member's work.
func TestScopeTakenWhileItsMemberRuns(t *testing.T) {
	for want, take := range map[semel.Outcome]func(t *testing.T, d testdb.Database, other app, key string){
		semel.Applied: func(t *testing.T, _ testdb.Database, other app, key string) {
			check(t, do(t.Context(), recorder(other.ledger), key).err)
		},
		semel.Sealed: func(t *testing.T, _ testdb.Database, other app, key string) {
			_, err := other.ledger.Seal(t.Context(), scopeOf(key))
			check(t, err)
		},
		semel.Forgotten: func(t *testing.T, d testdb.Database, other app, key string) {
			check(t, do(t.Context(), recorder(other.ledger), key).err)
			_, err := newPruner(t, d).Prune(t.Context())
			check(t, err)
		},
	} {
		for _, level := range levels {
			t.Run(fmt.Sprint(want, " at ", level), func(t *testing.T) {
				d, taken := tuned(t), semel.NewKey()
				running, resume := make(chan struct{}), make(chan struct{})
				r := newLaneRig(t, d, semel.Config{}, func(ctx context.Context, _ pgx.Tx, key string) error {
					if key == taken {
						close(running)
						select {
						case <-resume:
						case <-ctx.Done():
						}
					}
					return nil
				})
				r.op.Isolation = level
				done := start(func() []answer { return r.group("a", taken, "b") })
				receive(t, running)
				take(t, d, newApp(t, d, semel.Config{}), taken)
				close(resume)
				got := receive(t, done)
				r.wantApplied(got[0], got[2])
				r.wantRuns(map[string]int{taken: 1})
				equal(t, "outcome", got[1].Outcome, want)
				equal(t, "effects", r.effects(t, taken), map[bool]int{false: 1}[want == semel.Sealed])
			})
		}
	}
}

func TestMemberThatFailsOnItsTwinsWorkGetsItsAnswer(t *testing.T) {
	d := tuned(t)
	other := recorder(newApp(t, d, semel.Config{}).ledger)
	r := newLaneRig(t, d, semel.Config{}, func(_ context.Context, _ pgx.Tx, key string) error {
		return errors.Join(do(t.Context(), other, key).err, errors.New("it exists already"))
	})
	a := do(t.Context(), r.op, "a")
	r.wantApplied(a)
	equal(t, "replayed", a.Replayed, true)
}

func TestRepeatRunsNoHandlerInALane(t *testing.T) {
	d := tuned(t)
	r := newLaneRig(t, d, semel.Config{}, func(context.Context, pgx.Tx, string) error { return nil })
	other, pruned := newApp(t, d, semel.Config{}), semel.NewKey()
	check(t, do(t.Context(), recorder(other.ledger), pruned).err)
	_, err := newPruner(t, d).Prune(t.Context())
	check(t, err)
	check(t, do(t.Context(), recorder(other.ledger), "old").err)
	got := r.group("old", "a", pruned, "b")
	r.wantApplied(got[0], got[1], got[3])
	wantError(t, got[2].err, semel.ErrForgotten, "")
	r.wantRuns(map[string]int{"old": 0, pruned: 0, "a": 1, "b": 1})
}

func TestUndoWithoutASavepointLosesOnlyTime(t *testing.T) {
	r := newLaneRig(t, tuned(t), semel.Config{}, func(ctx context.Context, tx pgx.Tx, key string) error {
		switch kind, _, _ := strings.Cut(key, "-"); kind {
		case "rejected":
			return semel.Reject("no", "")
		case "failed":
			return errors.New("no luck")
		case "stray":
			return exec(ctx, tx, "ROLLBACK TO SAVEPOINT mine")
		}
		return exec(ctx, tx, "SAVEPOINT mine")
	})
	r.wantApplied(r.group("warm")...)
	for kind, outcome := range map[string]semel.Outcome{"rejected": semel.Rejected, "failed": semel.Absent, "stray": semel.Absent} {
		// The first undo loses its group, and brings the savepoints back.
		postgres.Embolden(r.db)
		for _, runs := range []int{2, 1} {
			a, b, culprit := fmt.Sprint("a-", kind, runs), fmt.Sprint("b-", kind, runs), fmt.Sprint(kind, "-", runs)
			got := r.group(a, b, culprit, "c"+a)
			r.wantApplied(got[0], got[1], got[3])
			r.wantStored(t, culprit, outcome)
			r.wantRuns(map[string]int{a: runs, b: runs})
		}
	}
}

func TestTimeoutInLineIsOverload(t *testing.T) {
	a := newApp(t, tuned(t), semel.Config{})
	postgres.StretchLanes(a.db, patience)
	running, resume := make(chan struct{}), make(chan struct{})
	op := handling(a.ledger, func(context.Context, pgx.Tx) error { close(running); <-resume; return nil })
	op.Lane = func(string) string { return "one" }
	holder := start(func() answer { return do(t.Context(), op, "holder") })
	receive(t, running)
	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
	defer cancel()
	wantError(t, do(ctx, op, "late").err, semel.ErrOverloaded, "")
	close(resume)
	a.applied(t, "holder", receive(t, holder))
}

// Every member's answer must hold, wherever its group's one connection breaks.
func TestLaneGroupCutAtEachRoundTrip(t *testing.T) {
	for name, d := range map[string]direction{"request": toServer, "reply": toClient} {
		t.Run(name, func(t *testing.T) {
			direct := tuned(t)
			p := newProxy(t, direct)
			r := newLaneRig(t, p.database, semel.Config{}, func(_ context.Context, _ pgx.Tx, key string) error {
				if strings.HasPrefix(key, "no") {
					return semel.Reject("no", "")
				}
				return nil
			})
			r.oneSession()
			r.audit = direct.Audit(t)
			r.ledger = openLedger(t.Context(), t, r.audit, semel.Config{})
			for n, atCommit := 1, false; !atCommit; n++ {
				p.watch(nil)
				r.group(fmt.Sprint("warm", n), fmt.Sprint("no-warm", n))
				commits, trips := 0, 0
				fired := p.at(cut, func(m message) bool {
					if m.direction == toClient && m.commits() {
						commits++ // The first is the gate's.
					}
					atCommit = atCommit || commits > 0 && m.direction == toServer && m.commits()
					if commits > 0 && m.direction == d && (d == toServer && m.kind == 'S' || d == toClient && m.kind == 'Z') {
						trips++
					}
					return trips == n
				})
				a, no, b := fmt.Sprint("a", n), fmt.Sprint("no", n), fmt.Sprint("b", n)
				got := r.group(a, no, a, b)
				receive(t, fired)
				r.wantApplied(got[0], got[2], got[3])
				equal(t, "the rejection", got[1].Outcome, semel.Rejected)
				r.wantStored(t, no, semel.Rejected)
				equal(t, "connections in use", r.db.Stats().InUse, 0)
			}
		})
	}
}
