package semel

import (
	"fmt"
	"strings"

	"github.com/semel-go/semel/internal/store"
)

// statements is the ledger's SQL for one schema. A claim returns its row's address and the
// session's role.
type statements struct {
	find, replay, probe, insert, claim, claimWithin, complete string
	horizon, lockedHorizon, limit                             string
}

// bounded returns what a transaction that has no claim starts with, to get the same limits.
func (s statements) bounded() []*store.Statement {
	if s.limit == "" {
		return nil
	}
	return []*store.Statement{{SQL: s.limit}}
}

const (
	horizon = `SELECT value FROM SCHEMA.semel_marks WHERE name = 'horizon'`
	// Above read committed the snapshot may be older than the pruner's commit, and only a
	// lock notices that.
	lockedHorizon = `SELECT CASE current_setting('transaction_isolation') WHEN 'read committed' THEN (` + horizon + `) ELSE (` + horizon + ` FOR SHARE) END`
)

func statementsFor(d store.Schema, config Config) statements {
	const (
		scope  = ` WHERE key = $1 AND purpose = $2 AND caller = $3`
		into   = `INSERT INTO SCHEMA.semel_receipts (key, purpose, caller, outcome, fingerprint, result, created_ns, request) `
		unless = ` ON CONFLICT (key, purpose, caller) DO NOTHING RETURNING `
		stored = `SELECT outcome, fingerprint, created_ns, result`
		from   = ` FROM SCHEMA.semel_receipts` + scope
		// The conditions keep a claim that was lost from writing over a twin's receipt.
		complete = `UPDATE SCHEMA.semel_receipts SET outcome = $4, result = $6` + scope + ` AND fingerprint = $5 AND result IS NULL`
	)
	s := statements{
		find:    d.SQL(stored + from),
		probe:   d.SQL(`SELECT 1` + from),
		horizon: d.SQL(horizon),
	}
	if d.Dialect == store.SQLite {
		// Receipts of one millisecond count up from it, which makes the time a row id.
		const values = `VALUES ($1, $2, $3, $4, $5, $6, coalesce((SELECT created_ns + 1 FROM SCHEMA.semel_receipts
			WHERE created_ns BETWEEN $7 AND $7 + 999999 ORDER BY created_ns DESC LIMIT 1), $7), $8)`
		s.insert = d.SQL(into + values)
		s.claim = s.insert + unless + `created_ns, ''`
		s.claimWithin, s.lockedHorizon, s.complete = s.claim, s.horizon, d.SQL(complete+` AND created_ns = $7`)
		s.replay = s.find
		return s
	}
	// A receipt shows before the standby has it if its COMMIT was cancelled, as pgx does when a
	// connection breaks. The lock is a write, so a commit after it waits for the standby.
	s.replay = d.SQL(stored + `, CASE WHEN current_setting('synchronous_standby_names') <> '' THEN (SELECT true` + from + ` FOR KEY SHARE) END` + from)
	// By the row's place, which takes no predicate lock for serializable twins to collide on.
	s.complete = d.SQL(complete + ` AND ctid = $7::text::tid`)
	s.limit = store.Limits(config.Timeout, config.LockWait)
	// The limits ride on the claim, as a condition that always holds, to save a statement.
	const (
		values  = `$1::text, $2::text, $3::text, $4::text, $5::bytea, $6::bytea, `
		address = unless + `ctid::text, current_setting('role')`
	)
	s.claim = d.SQL(into + `VALUES (` + values + `CASE WHEN ` + strings.TrimPrefix(s.limit, "SELECT ") + ` <> '' THEN $7::bigint END, $8::bytea)` + address)
	// A caller's transaction gets only the limit on this wait, and its own one back.
	s.claimWithin = d.SQL(fmt.Sprintf(`WITH wait AS MATERIALIZED (SELECT current_setting('lock_timeout') AS before, set_config('lock_timeout', '%d', true)) `, store.Milliseconds(config.LockWait)) +
		into + `SELECT ` + values + `$7::bigint, $8::bytea FROM wait` + address + `, set_config('lock_timeout', (SELECT before FROM wait), true)`)
	s.lockedHorizon = d.SQL(lockedHorizon)
	return s
}
