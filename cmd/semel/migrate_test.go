package main

import (
	"strings"
	"testing"

	"github.com/semel-go/semel"
	"github.com/semel-go/semel/internal/server/servertest"
	"github.com/semel-go/semel/internal/testdb"
)

func output(t *testing.T, args ...string) string {
	t.Helper()
	out, err := command(t.Context(), args...).CombinedOutput()
	if err != nil {
		t.Fatalf("%q: %v: %s", args, err, out)
	}
	return string(out)
}

func TestMigrate(t *testing.T) {
	t.Parallel()
	for _, printed := range []bool{false, true} {
		d, schema := servertest.Database(t), ""
		if d.Postgres {
			schema = "Odd $1 name"
		}
		db, config := d.Open(t), semel.Config{Schema: schema, VerifyOnly: true, ManualPrune: true}
		args := []string{"migrate", "--db", d.Address, "--schema", schema}
		script := output(t, append(args, "--print")...)
		if _, err := semel.Open(t.Context(), db, config); err == nil || !strings.Contains(err.Error(), "run semel migrate") {
			t.Fatalf("before any migration, got %v", err)
		}
		if printed {
			testdb.Exec(t, d.Audit(t), script)
		} else {
			output(t, args...)
		}
		ledger, err := semel.Open(t.Context(), db, config)
		if err != nil {
			t.Fatal(err)
		}
		if receipt, err := ledger.Seal(t.Context(), semel.Scope{Caller: "c", Purpose: "p", Key: semel.NewKey()}); receipt.Outcome != semel.Sealed {
			t.Fatalf("got %v, %v", receipt, err)
		}
		output(t, args...) // A second run finds nothing to do.
	}
}
