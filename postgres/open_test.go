package postgres_test

import (
	"context"
	"database/sql"
	"errors"
	"strings"
	"testing"

	"github.com/semel-go/semel"
	"github.com/semel-go/semel/internal/testdb"
	"github.com/semel-go/semel/postgres"
)

func TestBadURLKeepsItsPassword(t *testing.T) {
	for _, url := range []string{"postgres://u:hunter2%zz@127.0.0.1/db", "postgres://u:hunter2@127.0.0.1/db?pool_max_conns=x"} {
		if _, err := postgres.Open(url); err == nil || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: got %v, want an error without the password", url, err)
		}
	}
}

func TestOpenPoolLeavesThePoolOpen(t *testing.T) {
	d := tuned(t)
	a, pool := newApp(t, d, semel.Config{}), newPool(t, d)
	db := postgres.OpenPool(pool)
	a.applied(t, "k", do(t.Context(), recorder(openLedger(t.Context(), t, db, semel.Config{})), "k"))
	equal(t, "connections in use", pool.Stat().AcquiredConns(), 0)
	check(t, db.Close())
	check(t, pool.Ping(t.Context()))
}

func TestCloseEndsItsOwnPool(t *testing.T) {
	d := tuned(t)
	audit, db := d.Audit(t), with(d, "application_name", "own").Open(t)
	check(t, db.Ping())
	awaitSessions(t, audit, 1, `application_name = 'own'`)
	check(t, db.Close())
	awaitSessions(t, audit, 0, `application_name = 'own'`)
}

// A name can still lead to the old primary for a while after a failover.
func TestReadOnlySessionIsReplaced(t *testing.T) {
	a := newApp(t, tuned(t), semel.Config{}).oneSession()
	testdb.Exec(t, a.db, `SET default_transaction_read_only = on`)
	wantError(t, do(t.Context(), recorder(a.ledger), "k").err, semel.ErrOverloaded, "read-only")
	a.applied(t, "k", do(t.Context(), recorder(a.ledger), "k"))
}

// text and jsonb refuse NUL, and each of pgx's modes sends bytes its own way.
func TestAnyBytesAreReplayed(t *testing.T) {
	eachDirect(t, func(t *testing.T, d testdb.Database) {
		for _, mode := range []string{"cache_statement", "cache_describe", "describe_exec", "exec", "simple_protocol"} {
			a := newApp(t, with(d, "default_query_exec_mode", mode), semel.Config{Settings: tenantSettings("")})
			raw := semel.Define(a.ledger, "raw", func(_ context.Context, _ *sql.Tx, in []byte) ([]byte, error) { return in, nil })
			text := semel.Define(a.ledger, "text", func(_ context.Context, _ *sql.Tx, in string) (string, error) { return in, nil })
			no := semel.Define(a.ledger, "no", func(_ context.Context, _ *sql.Tx, in string) (string, error) { return "", semel.Reject("no", in) })
			for _, value := range []string{"", "\x00", "a\x00'\\x00$1"} {
				key := semel.NewKey()
				for _, replayed := range []bool{false, true} {
					data, receipt, err := raw.Do(t.Context(), caller, key, []byte(value))
					check(t, err)
					equal(t, mode+": bytes", string(data), value)
					equal(t, mode+": replayed", receipt.Replayed, replayed)
					got, _, err := text.Do(t.Context(), caller, key, value)
					check(t, err)
					equal(t, mode+": text", got, value)
					_, _, err = no.Do(t.Context(), caller, key, value)
					if r, ok := errors.AsType[*semel.Rejection](err); !ok || r.Detail != value {
						t.Errorf("%s: got %v, want a rejection with %q", mode, err, value)
					}
				}
			}
		}
	})
}

func TestNamedSchemas(t *testing.T) {
	each(t, func(t *testing.T, d testdb.Database) {
		a := newApp(t, d, semel.Config{})
		names := []string{"semel", "Semel", `a "b".c; --`, "it's $1 %d SCHEMA.", `größe\`, strings.Repeat("x", 63)}
		key := semel.NewKey()
		for _, name := range names {
			ledger := openLedger(t.Context(), t, a.db, semel.Config{Schema: name})
			first := do(t.Context(), recorder(ledger), key)
			check(t, first.err)
			equal(t, name+": replayed from another schema", first.Replayed, false)
			again := openLedger(t.Context(), t, a.db, semel.Config{Schema: name, VerifyOnly: true, Retention: 1})
			equal(t, name+": the replay", do(t.Context(), recorder(again), key).id, first.id)
			equal(t, name+": tables", testdb.Value[int](t, a.audit, `SELECT count(*) FROM pg_tables WHERE schemaname = $1`, name), 3)
			eventually(t, "pruning", func() bool { pruned, err := again.Prune(t.Context()); check(t, err); return pruned.Deleted == 1 })
		}
		equal(t, "receipts in public", testdb.Value[int](t, a.audit, `SELECT count(*) FROM public.semel_receipts`), 0)
		for _, name := range []string{strings.Repeat("x", 64), "a\x00b"} {
			if _, err := semel.Open(t.Context(), a.db, semel.Config{Schema: name}); err == nil || !strings.Contains(err.Error(), "cannot name a schema") {
				t.Errorf("schema %q: got %v", name, err)
			}
		}
	})
}

// A new ledger in front of the old one would run every key again.
func TestSearchPathFindsTheOldTables(t *testing.T) {
	eachDirect(t, func(t *testing.T, d testdb.Database) {
		a := newApp(t, d, semel.Config{})
		check(t, do(t.Context(), recorder(a.ledger), "k").err)
		testdb.Exec(t, a.audit, `CREATE SCHEMA front`)
		ledger := openLedger(t.Context(), t, with(d, "search_path", "front,public").Open(t), semel.Config{})
		equal(t, "replayed", do(t.Context(), recorder(ledger), "k").Replayed, true)
	})
}

func TestNodesThatStartTogetherMigrateOnce(t *testing.T) {
	each(t, func(t *testing.T, d testdb.Database) {
		const nodes = 6
		if !d.Bounced { // A snapshot from before the wait would hide the first node's work.
			d = with(d, "default_transaction_isolation", "serializable")
		}
		audit := d.Audit(t)
		// The first node to create the schema waits for this one, so all have found it missing.
		gate, err := audit.Begin()
		check(t, err)
		defer gate.Rollback()
		check(t, exec(t.Context(), gate, `CREATE SCHEMA fresh`))
		var opened []<-chan error
		for range nodes {
			db := d.Open(t)
			opened = append(opened, start(func() error {
				_, err := semel.Open(t.Context(), db, semel.Config{Schema: "fresh", ManualPrune: true})
				return err
			}))
		}
		awaitSessions(t, audit, nodes, `wait_event_type = 'Lock'`)
		check(t, gate.Rollback())
		for _, done := range opened {
			check(t, receive(t, done))
		}
		equal(t, "migrations", testdb.Value[int](t, audit, `SELECT count(*) FROM fresh.semel_migrations WHERE version = 1`), 1)
	})
}

func TestRoleWithoutDDLRights(t *testing.T) {
	eachDirect(t, func(t *testing.T, d testdb.Database) {
		admin := d.Audit(t)
		role := newRole(t, admin)
		testdb.Exec(t, admin, createEffects, `GRANT SELECT, INSERT ON effects TO `+role, `REVOKE CREATE ON SCHEMA public FROM PUBLIC`)
		db := as(d, role).Open(t)
		for schema, name := range map[string]string{"public": "", "named": "named"} {
			refused := func(when string) {
				for _, verifyOnly := range []bool{false, true} {
					_, err := semel.Open(t.Context(), db, semel.Config{Schema: name, VerifyOnly: verifyOnly})
					if err == nil || !strings.Contains(err.Error(), "semel migrate") {
						t.Errorf("%s, %s: got %v, want the remedy", schema, when, err)
					}
				}
			}
			refused("without tables")
			openLedger(t.Context(), t, admin, semel.Config{Schema: name})
			refused("without grants")
			testdb.Exec(t, admin, strings.NewReplacer("SCHEMA.", schema+".", "NAME", schema, "ROLE", role).Replace(`
				GRANT USAGE ON SCHEMA NAME TO ROLE;
				GRANT SELECT ON SCHEMA.semel_migrations TO ROLE;
				GRANT SELECT, UPDATE ON SCHEMA.semel_marks TO ROLE;
				GRANT SELECT, INSERT, UPDATE, DELETE ON SCHEMA.semel_receipts TO ROLE`))
			a := app{db, admin, openLedger(t.Context(), t, db, semel.Config{Schema: name, Retention: 1})}
			key := semel.NewKey()
			a.applied(t, key, do(t.Context(), recorder(a.ledger), key))
			eventually(t, "pruning", func() bool { pruned, err := a.ledger.Prune(t.Context()); check(t, err); return pruned.Deleted == 1 })
		}
	})
}
