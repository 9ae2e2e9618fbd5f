package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/semel-go/semel/internal/server/servertest"
	"github.com/semel-go/semel/internal/testdb"
)

// quoted returns the first group of a pattern in one of the project's pages.
func quoted(t *testing.T, page, pattern string) string {
	t.Helper()
	text, err := os.ReadFile("../../" + page)
	match := regexp.MustCompile(pattern).FindSubmatch(text)
	if match == nil {
		t.Fatalf("%s has nothing like %s: %v", page, pattern, err)
	}
	return string(match[1])
}

// All of the README's commands run in one shell, after the one that serves.
func TestReadmeCommands(t *testing.T) {
	t.Parallel()
	if _, err := exec.LookPath("curl"); err != nil {
		testdb.Skip(t, err)
	}
	p := launch(t, 1, "../../"+quoted(t, "README.md", `go run ./cmd/semel serve (\S+)`), servertest.Database(t))[0]
	var script strings.Builder
	for _, block := range regexp.MustCompile("(?s)```sh\n(.*?)```").FindAllStringSubmatch(quoted(t, "README.md", "(?s)(.*)"), -1) {
		if commands := block[1]; !strings.HasPrefix(commands, "go run ./cmd/semel serve") && commands != "make test\n" {
			script.WriteString(strings.ReplaceAll(commands, "localhost:8080", strings.TrimPrefix(p.URL, "http://")))
		}
	}
	shell := exec.CommandContext(t.Context(), "sh", "-ec", script.String())
	shell.Dir = t.TempDir()
	shell.Env = append(os.Environ(), "no_proxy=*", "SEMEL_JOURNAL=journal.db", "GORACE=halt_on_error=1 atexit_sleep_ms=0",
		"PATH="+filepath.Dir(binary)+string(os.PathListSeparator)+os.Getenv("PATH"))
	out, err := shell.CombinedOutput()
	for text, times := range map[string]int{
		quoted(t, "README.md", "All three answer `(.*?)`"): 3,
		"Idempotent-Replayed: true":                        1,
		quoted(t, "README.md", "It prints `(.*?)`"):        1,
		quoted(t, "README.md", "(?s)```text\n(.*?)```"):    1,
	} {
		if err != nil || strings.Count(string(out), text) != times {
			t.Fatalf("want %q %d times, got %v:\n%s", text, times, err, out)
		}
	}
}

func TestDocumentedServiceFile(t *testing.T) {
	t.Setenv("SHOP_TOKEN", "one")
	t.Setenv("REPORTS_TOKEN", "two")
	d := servertest.Database(t)
	p := launch(t, 1, servertest.File(t, quoted(t, "docs/service-files.md", "(?s)```yaml\n(.*?)```")), d)[0]
	testdb.Exec(t, d.Audit(t), `INSERT INTO prices VALUES ('tea', 250)`)
	shop := p.With("Authorization", "Bearer one")
	shop.Write("order", "k", `{"id":"a","item":"tea","quantity":2}`).Applied(`{"id":"a","cents":500}`)
	shop.Get("/ops/orders").OK(`{"rows":[{"id":"a","cents":500}]}`)
	p.With("Authorization", "Bearer two").Write("order", "k", `{}`).Refused(403, "forbidden")
}

func TestRunbookCommands(t *testing.T) {
	t.Parallel()
	s := shell{T: t, journal: servertest.SQLite(t)}
	s.withReceipts()(0, "acme", "order-17", "reserved")
	testdb.Exec(t, s.journal.Audit(t), `UPDATE semel_receipts SET purpose = 'reserve'`)
	var script string
	for _, start := range []string{"receipts show", "receipts seal", "backup"} {
		script += quoted(t, "docs/runbook.md", "(?s)```sh\n(semel "+start+".*?)```")
	}
	sh := exec.CommandContext(t.Context(), "sh", "-ec", strings.ReplaceAll(script, "shop.db", s.journal.Address))
	sh.Dir, sh.Env = t.TempDir(), append(os.Environ(), "PATH="+filepath.Dir(binary))
	if out, err := sh.CombinedOutput(); err != nil || strings.Count(string(out), "order-17") != 2 || !strings.Contains(string(out), "sealed") {
		t.Errorf("got %v:\n%s", err, out)
	}
}
