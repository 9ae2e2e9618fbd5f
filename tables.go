package semel

import (
	"context"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/semel-go/semel/internal/store"
)

// The marks: horizon is the newest date of a deleted key, in milliseconds, and expired is
// the created_ns up to which results have been removed.
const createMarks = `
CREATE TABLE semel_marks (name TEXT PRIMARY KEY, value BIGINT NOT NULL);
INSERT INTO semel_marks (name, value) VALUES ('horizon', -1), ('expired', 0)`

// formats holds the step to each format of the ledger's tables. A released step never changes.
//
// Receipts are ordered two ways and no more, since each order costs every write. By time
// serves expiry and listing; on SQLite it is the table itself. By key serves the claim,
// search by key, and the deletion of dated keys, which sort by date.
var formats = map[*store.Dialect][]string{
	store.SQLite: {`
CREATE TABLE semel_receipts (
	created_ns INTEGER PRIMARY KEY,
	key TEXT NOT NULL, purpose TEXT NOT NULL, caller TEXT NOT NULL,
	outcome TEXT NOT NULL, fingerprint BLOB, result BLOB);
CREATE UNIQUE INDEX semel_receipts_scope ON semel_receipts (key, purpose, caller);` + createMarks},
	store.Postgres: {`
CREATE TABLE semel_receipts (
	created_ns BIGINT NOT NULL,
	key TEXT COLLATE "C", purpose TEXT COLLATE "C", caller TEXT COLLATE "C",
	outcome TEXT NOT NULL, fingerprint BYTEA, result BYTEA,
	PRIMARY KEY (key, purpose, caller));
CREATE INDEX semel_receipts_created ON semel_receipts (created_ns);` + createMarks},
}

func migrate(ctx context.Context, s store.Store, verifyOnly bool) (err error) {
	plan := store.Plan{Name: "ledger", Steps: formats[s.Dialect()]}
	version := len(plan.Steps)
	if verifyOnly {
		version, err = plan.Version(ctx, s)
	} else {
		err = plan.Apply(ctx, s)
	}
	if newer, ok := errors.AsType[*store.NewerError](err); ok {
		return fmt.Errorf("the ledger's tables have format %d, and this version of Semel knows only format %d: upgrade Semel", newer.Stored, newer.Known)
	}
	if err == nil && version < len(plan.Steps) {
		return fmt.Errorf("the ledger's tables have format %d and need format %d: open the ledger once without VerifyOnly", version, len(plan.Steps))
	}
	return err
}

// statements is the ledger's SQL in one dialect.
type statements struct {
	find, probe, insert, claim, claimWithin, complete string
	horizon, lockedHorizon                            string
}

func statementsFor(d *store.Dialect, config Config) statements {
	const (
		scope   = ` WHERE key = $1 AND purpose = $2 AND caller = $3`
		into    = `INSERT INTO semel_receipts (key, purpose, caller, outcome, fingerprint, result, created_ns) `
		unless  = ` ON CONFLICT (key, purpose, caller) DO NOTHING RETURNING `
		horizon = `SELECT value FROM semel_marks WHERE name = 'horizon'`
	)
	s := statements{
		find: d.SQL(`SELECT outcome, fingerprint, created_ns, result FROM semel_receipts` + scope),
		// The conditions keep a claim that was lost from writing over a twin's receipt.
		complete: d.SQL(`UPDATE semel_receipts SET outcome = $4, result = $6` + scope + ` AND fingerprint = $5 AND result IS NULL`),
		probe:    d.SQL(`SELECT 1 FROM semel_receipts` + scope),
		horizon:  horizon,
	}
	if d == store.SQLite {
		// Receipts of one millisecond count up from it, which makes the time a row id.
		s.insert = d.SQL(into + `VALUES ($1, $2, $3, $4, $5, $6, coalesce((SELECT created_ns + 1 FROM semel_receipts
			WHERE created_ns BETWEEN $7 AND $7 + 999999 ORDER BY created_ns DESC LIMIT 1), $7))`)
		s.claim = s.insert + unless + `1`
		s.claimWithin, s.lockedHorizon = s.claim, horizon
		return s
	}
	// The settings ride on the claim to save a round trip, and the handler gets its own
	// lock_timeout back.
	claim := func(settings string) string {
		return fmt.Sprintf(`WITH limits AS MATERIALIZED (SELECT current_setting('lock_timeout') AS before, set_config('lock_timeout', '%d', true)%s) `,
			milliseconds(config.TwinWait), settings) +
			into + `SELECT $1::text, $2::text, $3::text, $4::text, $5::bytea, $6::bytea, $7::bigint FROM limits` +
			unless + `set_config('lock_timeout', (SELECT before FROM limits), true)`
	}
	s.claimWithin = claim("")
	// A node that vanishes without closing its socket would keep its claim for hours.
	s.claim = claim(fmt.Sprintf(`, set_config('idle_in_transaction_session_timeout', '%d', true),
		CASE current_setting('synchronous_commit') WHEN 'off' THEN set_config('synchronous_commit', 'on', true) END`, milliseconds(config.Timeout)))
	// Above read committed the snapshot may be older than the pruner's commit, and only a
	// lock notices that.
	s.lockedHorizon = `SELECT CASE current_setting('transaction_isolation') WHEN 'read committed' THEN (` + horizon + `) ELSE (` + horizon + ` FOR SHARE) END`
	return s
}

// milliseconds fits d to PostgreSQL's settings, where 0 would mean no limit.
func milliseconds(d time.Duration) int64 { return min(max(1, d.Milliseconds()), math.MaxInt32) }
