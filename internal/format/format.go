// Package format defines the tables that the engines store. A released step never changes.
package format

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/semel-go/semel/internal/store"
)

// Retention is how long a receipt keeps its result, and the journal what is finished, by default.
const Retention = 30 * 24 * time.Hour

// The marks: horizon is the newest date of a deleted key, in milliseconds, and expired is
// the created_ns up to which results have been removed.
const createMarks = `
CREATE TABLE SCHEMA.semel_marks (name TEXT PRIMARY KEY, value BIGINT NOT NULL);
INSERT INTO SCHEMA.semel_marks (name, value) VALUES ('horizon', -1), ('expired', 0)`

// Receipts are ordered two ways and no more, since each order costs every write. By time
// serves expiry and listing; on SQLite it is the table itself. By key serves the claim,
// search by key, and the deletion of dated keys, which sort by date.
//
// request is NULL unless the operation stores it. For an operator's seal it holds who asked
// and why, as JSON: a ninth column would add 8 bytes to every row on PostgreSQL.
var ledger = map[*store.Dialect][]string{
	store.SQLite: {`CREATE TABLE semel_receipts (
	created_ns INTEGER PRIMARY KEY,
	key TEXT NOT NULL, purpose TEXT NOT NULL, caller TEXT NOT NULL,
	outcome TEXT NOT NULL, fingerprint BLOB, result BLOB, request BLOB);
CREATE UNIQUE INDEX semel_receipts_scope ON semel_receipts (key, purpose, caller);` + createMarks},
	store.Postgres: {`CREATE TABLE SCHEMA.semel_receipts (
	created_ns BIGINT NOT NULL,
	key TEXT COLLATE "C", purpose TEXT COLLATE "C", caller TEXT COLLATE "C",
	outcome TEXT NOT NULL, fingerprint BYTEA, result BYTEA, request BYTEA,
	PRIMARY KEY (key, purpose, caller));
CREATE INDEX semel_receipts_created ON SCHEMA.semel_receipts (created_ns);` + createMarks},
}

// Ledger returns the plan that makes the ledger's tables. Each step is one format.
func Ledger(schema store.Schema) store.Plan {
	return store.Plan{Name: "ledger", Schema: schema, Steps: ledger[schema.Dialect], Own: true}
}

// A row's state is what its events say; the other columns repeat it for the indexes. Each
// write draws a new stamp, which the next one compares. Times are Unix milliseconds.
//
// A task's key starts the keys of its calls, so one index finds a call and a task's calls.
// stream and resource are hashes, and NULL unless the call blocks or may hold them.
const journal = `CREATE TABLE SCHEMA.semel_calls (
	id SERIAL_ID, key ORDERED_TEXT NOT NULL, owner TEXT NOT NULL, tool ORDERED_TEXT NOT NULL, origin ORDERED_TEXT,
	created BIGINT NOT NULL, changed BIGINT NOT NULL, stamp BIGINT NOT NULL,
	state TEXT NOT NULL, outcome TEXT NOT NULL, due BIGINT, stream BIGINT, resource BIGINT, stuck BIGINT,
	terms TEXT NOT NULL, events TEXT NOT NULL, params BYTES, result BYTES);
CREATE UNIQUE INDEX semel_calls_key ON SCHEMA.semel_calls (key);
CREATE INDEX semel_calls_due ON SCHEMA.semel_calls (tool, due) WHERE due IS NOT NULL;
CREATE INDEX semel_calls_origin ON SCHEMA.semel_calls (origin) WHERE origin IS NOT NULL;
CREATE INDEX semel_calls_stream ON SCHEMA.semel_calls (stream, id) WHERE stream IS NOT NULL;
CREATE INDEX semel_calls_resource ON SCHEMA.semel_calls (resource) WHERE resource IS NOT NULL;
CREATE INDEX semel_calls_stuck ON SCHEMA.semel_calls (id) WHERE stuck IS NOT NULL;
CREATE TABLE SCHEMA.semel_tasks (
	id SERIAL_ID, key ORDERED_TEXT NOT NULL, owner TEXT NOT NULL, name ORDERED_TEXT NOT NULL, task_id TEXT NOT NULL,
	stamp BIGINT NOT NULL, wakes BIGINT NOT NULL, status TEXT NOT NULL, due BIGINT, idle BIGINT,
	terms TEXT NOT NULL, events TEXT NOT NULL, input BYTES, result BYTES);
CREATE UNIQUE INDEX semel_tasks_key ON SCHEMA.semel_tasks (key);
CREATE INDEX semel_tasks_due ON SCHEMA.semel_tasks (name, due) WHERE due IS NOT NULL;
CREATE INDEX semel_tasks_idle ON SCHEMA.semel_tasks (name, idle) WHERE idle IS NOT NULL`

var types = map[*store.Dialect]*strings.Replacer{
	store.SQLite:   strings.NewReplacer("SERIAL_ID", "INTEGER PRIMARY KEY", "ORDERED_TEXT", "TEXT", "BYTES", "BLOB"),
	store.Postgres: strings.NewReplacer("SERIAL_ID", "BIGINT GENERATED ALWAYS AS IDENTITY PRIMARY KEY", "ORDERED_TEXT", `TEXT COLLATE "C"`, "BYTES", "BYTEA"),
}

// Journal returns the plan that makes the runner's tables.
func Journal(schema store.Schema) store.Plan {
	return store.Plan{Name: "journal", Schema: schema, Steps: []string{types[schema.Dialect].Replace(journal)}, Own: true}
}

// Reach brings the plan's tables to their newest format or, with verifyOnly, checks that
// they have it.
func Reach(ctx context.Context, s store.Store, plan store.Plan, verifyOnly bool) (err error) {
	version := len(plan.Steps)
	if verifyOnly {
		version, err = plan.Version(ctx, s)
	} else {
		err = plan.Apply(ctx, s)
	}
	newer, isNewer := errors.AsType[*store.NewerError](err)
	switch {
	case isNewer:
		return fmt.Errorf("the %s's tables have format %d, and this version of Semel knows only format %d: upgrade Semel", plan.Name, newer.Stored, newer.Known)
	case err == nil && version < len(plan.Steps):
		return fmt.Errorf("the %s's tables have format %d and need format %d: run semel migrate", plan.Name, version, len(plan.Steps))
	case store.Denied(err):
		return fmt.Errorf("this role cannot read or create the %s's tables: run semel migrate as one that can, and grant their use: %w", plan.Name, err)
	}
	return err
}
