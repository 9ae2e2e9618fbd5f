// Package format defines the tables that the engines store. A released step never changes.
package format

import (
	"context"
	"errors"
	"fmt"

	"github.com/semel-go/semel/internal/store"
)

// The marks: horizon is the newest date of a deleted key, in milliseconds, and expired is
// the created_ns up to which results have been removed.
const createMarks = `
CREATE TABLE SCHEMA.semel_marks (name TEXT PRIMARY KEY, value BIGINT NOT NULL);
INSERT INTO SCHEMA.semel_marks (name, value) VALUES ('horizon', -1), ('expired', 0)`

// Receipts are ordered two ways and no more, since each order costs every write. By time
// serves expiry and listing; on SQLite it is the table itself. By key serves the claim,
// search by key, and the deletion of dated keys, which sort by date.
var ledger = map[*store.Dialect][]string{
	store.SQLite: {`CREATE TABLE semel_receipts (
	created_ns INTEGER PRIMARY KEY,
	key TEXT NOT NULL, purpose TEXT NOT NULL, caller TEXT NOT NULL,
	outcome TEXT NOT NULL, fingerprint BLOB, result BLOB);
CREATE UNIQUE INDEX semel_receipts_scope ON semel_receipts (key, purpose, caller);` + createMarks},
	store.Postgres: {`CREATE TABLE SCHEMA.semel_receipts (
	created_ns BIGINT NOT NULL,
	key TEXT COLLATE "C", purpose TEXT COLLATE "C", caller TEXT COLLATE "C",
	outcome TEXT NOT NULL, fingerprint BYTEA, result BYTEA,
	PRIMARY KEY (key, purpose, caller));
CREATE INDEX semel_receipts_created ON SCHEMA.semel_receipts (created_ns);` + createMarks},
}

// Ledger returns the plan that makes the ledger's tables. Each step is one format.
func Ledger(schema store.Schema) store.Plan {
	return store.Plan{Name: "ledger", Schema: schema, Steps: ledger[schema.Dialect], Own: true}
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
