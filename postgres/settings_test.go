package postgres_test

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"testing"

	"github.com/semel-go/semel"
	"github.com/semel-go/semel/internal/testdb"
)

// tenantSettings makes each caller but "nobody" a tenant, under a role if one is given.
func tenantSettings(role string) func(context.Context, semel.Scope) map[string]string {
	return func(_ context.Context, scope semel.Scope) map[string]string {
		switch {
		case scope.Caller == "nobody":
			return nil
		case role == "":
			return map[string]string{"app.tenant": scope.Caller}
		}
		return map[string]string{"app.tenant": scope.Caller, "role": role}
	}
}

// secure creates a table whose rows each belong to a tenant, and a role that may use only it and effects.
func secure(t *testing.T, admin *sql.DB) (role string) {
	t.Helper()
	role = newRole(t, admin)
	testdb.Exec(t, admin, createEffects,
		`CREATE TABLE notes (tenant TEXT NOT NULL)`,
		`ALTER TABLE notes ENABLE ROW LEVEL SECURITY`,
		`CREATE POLICY own ON notes USING (tenant = current_setting('app.tenant', true))`,
		`GRANT SELECT, INSERT ON notes, effects TO `+role)
	return role
}

// noting defines an operation that adds a note for a tenant, and counts those that it sees.
func noting(ledger *semel.Ledger) *semel.Operation[string, int] {
	return semel.Define(ledger, "note", func(ctx context.Context, tx *sql.Tx, tenant string) (n int, err error) {
		if err := exec(ctx, tx, `INSERT INTO notes VALUES ($1)`, tenant); err != nil {
			return 0, err
		}
		return n, tx.QueryRowContext(ctx, `SELECT count(*) FROM notes`).Scan(&n)
	})
}

const sessionState = `SELECT concat_ws('|', current_user, coalesce(current_setting('app.tenant', true), ''), current_setting('search_path'),
	current_setting('lock_timeout'), current_setting('statement_timeout'), current_setting('idle_in_transaction_session_timeout'))`

func checkTenants(t *testing.T, a app) {
	t.Helper()
	before, op := testdb.Value[string](t, a.db, sessionState), noting(a.ledger)
	for _, step := range []struct {
		tenant, key string
		sees        int
		replayed    bool
	}{{"ann", "1", 1, false}, {"bob", "1", 1, false}, {"ann", "2", 2, false}, {"ann", "1", 1, true}} {
		n, receipt, err := op.Do(t.Context(), step.tenant, step.key, step.tenant)
		check(t, err)
		equal(t, "notes seen", n, step.sees)
		equal(t, "replayed", receipt.Replayed, step.replayed)
		equal(t, "the session afterwards", testdb.Value[string](t, a.db, sessionState), before)
	}
	_, _, err := op.Do(t.Context(), "bob", "2", "ann")
	wantError(t, err, semel.ErrNotApplied, "row-level security")
	do(t.Context(), recorder(a.ledger), "no")
	a.wantStored(t, "no", semel.Rejected)

	seen, _, err := semel.Define(a.ledger, "look", func(ctx context.Context, tx *sql.Tx, _ string) (s string, err error) {
		return s, tx.QueryRowContext(ctx, `SELECT current_setting('role') || coalesce(current_setting('app.tenant', true), '')`).Scan(&s)
	}).Do(t.Context(), "nobody", "1", "")
	check(t, err)
	equal(t, "the next operation's role and tenant", seen, "none")
}

func TestRowLevelSecurityWithRole(t *testing.T) {
	each(t, func(t *testing.T, d testdb.Database) {
		checkTenants(t, newApp(t, d, semel.Config{Settings: tenantSettings(secure(t, d.Audit(t)))}).oneSession())
	})
}

func TestRowLevelSecurityAsLoginRole(t *testing.T) {
	eachDirect(t, func(t *testing.T, d testdb.Database) {
		a := newApp(t, d, semel.Config{})
		role := secure(t, a.audit)
		testdb.Exec(t, a.audit, `GRANT SELECT, INSERT, UPDATE ON semel_receipts, semel_marks, semel_migrations TO `+role)
		a.db = as(d, role).Open(t)
		a.ledger = openLedger(t.Context(), t, a.db, semel.Config{Settings: tenantSettings("")})
		checkTenants(t, a.oneSession())
	})
}

func TestSettingsStayOutOfTheCallersTransaction(t *testing.T) {
	each(t, func(t *testing.T, d testdb.Database) {
		role := secure(t, d.Audit(t))
		a := newApp(t, d, semel.Config{Settings: tenantSettings(role)})
		tx, err := a.db.Begin()
		check(t, err)
		defer tx.Rollback()
		check(t, exec(t.Context(), tx, `SELECT set_config('app.tenant', 'outer', true), set_config('lock_timeout', '7s', true)`))
		state := func() (s string) { check(t, tx.QueryRow(sessionState).Scan(&s)); return s }
		before := state()
		for outcome, returns := range map[string]error{
			"applied": nil, "rejected": semel.Reject("no", ""), "kept": &semel.Rejection{Code: "no", KeepWrites: true}, "failed": errors.New("failed"),
		} {
			op := handling(a.ledger, func(context.Context, *sql.Tx) error {
				equal(t, "the handler's session", state()[:len(role+"|"+caller)], role+"|"+caller)
				return returns
			})
			for range 2 { // The second is a replay.
				_, receipt, err := op.DoTx(t.Context(), tx, caller, outcome, outcome)
				equal(t, fmt.Sprintf("%s (%v) has an outcome", outcome, err), receipt.Outcome != "", outcome != "failed")
				equal(t, "the caller's session after "+outcome, state(), before)
			}
		}
		check(t, tx.Commit())
		a.wantStored(t, "applied", semel.Applied)
	})
}

// These two need the login role's rights, and sort on either side of "role".
func TestPrivilegedSettingsBesideRole(t *testing.T) {
	d := tuned(t)
	role := secure(t, d.Audit(t))
	a := newApp(t, d, semel.Config{Settings: func(context.Context, semel.Scope) map[string]string {
		return map[string]string{"log_statement": "none", "role": role, "temp_file_limit": "1GB"}
	}})
	tx, err := a.db.Begin()
	check(t, err)
	defer tx.Rollback()
	_, _, err = recorder(a.ledger).DoTx(t.Context(), tx, caller, "k", "k")
	check(t, errors.Join(err, tx.Commit()))
	a.wantStored(t, "k", semel.Applied)
}

func TestHandlerChangesItsSession(t *testing.T) {
	each(t, func(t *testing.T, d testdb.Database) {
		a := newApp(t, d, semel.Config{}).oneSession()
		role := secure(t, a.audit)
		testdb.Exec(t, a.audit, `CREATE SCHEMA decoy`, `CREATE TABLE decoy.semel_receipts (LIKE semel_receipts INCLUDING ALL)`)
		before := testdb.Value[string](t, a.db, sessionState)
		for _, change := range []string{"SET LOCAL search_path = decoy", "SET LOCAL ROLE " + role} {
			for i, returns := range []error{semel.Reject("no", ""), nil, nil} {
				key, want := fmt.Sprint(change, i), semel.Applied
				if returns != nil {
					want = semel.Rejected
				}
				op := handling(a.ledger, func(ctx context.Context, tx *sql.Tx) error { return errors.Join(exec(ctx, tx, change), returns) })
				first, second := do(t.Context(), op, key), do(t.Context(), op, key)
				if first.Outcome != want || !second.Replayed || errors.Is(second.err, semel.ErrResultExpired) {
					t.Errorf("%s: got %v, then %v", key, first.err, second.err)
				}
				a.wantStored(t, key, want)
				equal(t, "the session afterwards", testdb.Value[string](t, a.db, sessionState), before)
			}
		}
	})
}

func TestServerSettingsInAnOperation(t *testing.T) {
	eachDirect(t, func(t *testing.T, d testdb.Database) {
		for _, c := range []struct{ name, session, want string }{
			{"synchronous_commit", "off", "on"},
			{"synchronous_commit", "remote_apply", "remote_apply"},
			{"lock_timeout", "7s", "7s"},
			{"lock_timeout", "0", "10s"},
			{"idle_in_transaction_session_timeout", "0", "30s"},
		} {
			a := newApp(t, with(d, c.name, c.session), semel.Config{}).oneSession()
			// A deferred trigger sees what the COMMIT sees, after a rejection's undo too.
			testdb.Exec(t, a.audit, `DROP TABLE IF EXISTS seen`, `CREATE TABLE seen (value TEXT)`,
				`CREATE OR REPLACE FUNCTION look() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN INSERT INTO seen VALUES (current_setting('`+c.name+`')); RETURN NULL; END $$`,
				`DROP TRIGGER IF EXISTS look ON semel_receipts`,
				`CREATE CONSTRAINT TRIGGER look AFTER INSERT ON semel_receipts INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION look()`)
			for _, outcome := range []semel.Outcome{semel.Applied, semel.Rejected, semel.Sealed} {
				equal(t, "outcome", send(t.Context(), a.ledger, outcome, fmt.Sprint(keyPrefix[outcome], c, outcome)).Outcome, outcome)
			}
			equal(t, "commits with "+c.name+" "+c.want, testdb.Value[int](t, a.audit, `SELECT count(*) FROM seen WHERE value = $1`, c.want), 3)
			equal(t, c.name+" afterwards", testdb.Value[string](t, a.db, "SHOW "+c.name), c.session)
		}
	})
}
