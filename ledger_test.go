package semel_test

import (
	"go/build"
	"strings"
	"testing"

	"github.com/semel-go/semel"
	"github.com/semel-go/semel/internal/testdb"
)

func wantOpenError(t *testing.T, d testdb.Database, config semel.Config, cause string) {
	t.Helper()
	if _, err := semel.Open(t.Context(), d.Open(t), config); err == nil || !strings.Contains(err.Error(), cause) {
		t.Fatalf("got %v, want an error with %q", err, cause)
	}
}

func TestFormatIsVerifiedAndMigrated(t *testing.T) {
	testdb.Each(t, func(t *testing.T, d testdb.Database) {
		wantOpenError(t, d, semel.Config{VerifyOnly: true}, "have format 0 and need format 1: run semel migrate")
		wantOpenError(t, d, semel.Config{Retention: -1}, "negative")

		together(6, func(int) {
			if _, err := semel.Open(t.Context(), d.Open(t), semel.Config{ManualPrune: true}); err != nil {
				t.Errorf("a node that starts with others: %v", err)
			}
		})
		b := newBank(t, d, semel.Config{VerifyOnly: true})
		b.want(b.pay, "k", nil, semel.Applied)
		equal(t, "migrations", testdb.Value[int](t, b.audit, `SELECT count(*) FROM semel_migrations`), 1)

		testdb.Exec(t, b.audit, `INSERT INTO semel_migrations VALUES ('ledger', 2, '')`)
		for _, config := range []semel.Config{{}, {VerifyOnly: true}} {
			wantOpenError(t, d, config, "have format 2, and this version of Semel knows only format 1")
		}
		b.wantRows(1, 1)
	})
}

// imports returns every package outside the standard library that path needs.
func imports(t *testing.T, path string, seen map[string]bool) map[string]bool {
	t.Helper()
	const module = "github.com/semel-go/semel"
	if seen[path] || !strings.Contains(path, ".") {
		return seen
	}
	seen[path] = true
	if folder, ours := strings.CutPrefix(path, module); ours {
		pkg, err := build.ImportDir("."+folder, 0)
		if err != nil {
			t.Fatal(err)
		}
		for _, next := range pkg.Imports {
			imports(t, next, seen)
		}
	}
	return seen
}

func TestEnginesAndBackEndsDoNotImportEachOther(t *testing.T) {
	const module = "github.com/semel-go/semel"
	for path := range imports(t, module, map[string]bool{}) {
		if path != module && !strings.HasPrefix(path, module+"/internal/") {
			t.Errorf("the ledger imports %s", path)
		}
	}
	for _, backEnd := range []string{"/sqlite", "/postgres"} {
		needs := imports(t, module+backEnd, map[string]bool{})
		if needs[module] || !needs[module+"/internal/store"] {
			t.Errorf("%s must import the seam and no engine: %v", backEnd, needs)
		}
	}
}

func TestCoreImportsNoTelemetry(t *testing.T) {
	const module = "github.com/semel-go/semel"
	needsTelemetry := func(folder string) bool {
		for path := range imports(t, module+folder, map[string]bool{}) {
			if strings.Contains(path, "opentelemetry") || strings.Contains(path, "prometheus") {
				return true
			}
		}
		return false
	}
	for _, folder := range []string{"", "/runner", "/sqlite", "/postgres", "/semelhttp", "/semelmcp", "/console", "/semelotel"} {
		equal(t, "semel"+folder+" imports telemetry", needsTelemetry(folder), folder == "/semelotel")
	}
}
