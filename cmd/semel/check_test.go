package main

import (
	"context"
	"encoding/json"
	"encoding/xml"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/semel-go/semel/internal/check"
	"github.com/semel-go/semel/internal/server/servertest"
)

// finish runs the command, which must end with a code, and returns what it printed.
func finish(t *testing.T, code int, env []string, args ...string) (stdout, stderr string) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), servertest.Patience)
	defer cancel()
	var out, errOut strings.Builder
	cmd := command(ctx, args...)
	cmd.Env, cmd.Stdout, cmd.Stderr = append(cmd.Env, env...), &out, &errOut
	if err := cmd.Run(); cmd.ProcessState.ExitCode() != code {
		t.Fatalf("%q: got %v, want exit code %d:\n%s%s", args, err, code, &out, &errOut)
	}
	return out.String(), errOut.String()
}

// The example of docs/check.md, on a port and a database of its own.
func TestCheckPassesServe(t *testing.T) {
	t.Parallel()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	address := listener.Addr().String()
	listener.Close()
	bank := servertest.File(t, quoted(t, "docs/check.md", "(?s)```yaml\n(.*?)```"))
	text, _ := finish(t, 0, nil, "check", "--init")
	text = strings.NewReplacer(
		"127.0.0.1:8080", address, "100ms", "5ms",
		"semel serve bank.yaml", fmt.Sprintf(`semel serve %q --listen %s --db "$DB"`, bank, address),
	).Replace(regexp.MustCompile(`(?m)^#(\w|  )`).ReplaceAllString(text, "$1"))

	out, progress := finish(t, 0, []string{
		"ALICE_TOKEN=alice-secret", "BOB_TOKEN=bob-secret", "DB=" + servertest.Database(t).Address,
		"PATH=" + filepath.Dir(binary) + string(os.PathListSeparator) + os.Getenv("PATH"),
	}, "check", servertest.File(t, text), "--json")
	var report check.Report
	if err := json.Unmarshal([]byte(out), &report); err != nil || report.Verdict != check.Pass || len(report.Checks) != 11 ||
		report.Go == "" || len(report.NotShown) == 0 || len(report.Revisions) == 0 {
		t.Errorf("got %v:\n%s", err, out)
	}
	if !strings.Contains(progress, "[11/11] restart") || strings.Contains(out+progress, "secret") {
		t.Errorf("got %s%s", progress, out)
	}
}

func TestCheckExitCodes(t *testing.T) {
	t.Parallel()
	var effects atomic.Int64
	careless := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodPost {
			effects.Add(1)
		}
		fmt.Fprintf(w, `{"balance":%d,"still":0}`, effects.Load())
	}))
	defer careless.Close()
	text := strings.Replace(check.Template, "http://127.0.0.1:8080", careless.URL, 1) + "quiet: 1ms\n"

	if out, _ := finish(t, 3, nil, "check", servertest.File(t, text)); !strings.Contains(out, "one key had 2 effects") || !strings.Contains(out, "Cure: ") {
		t.Errorf("got %s", out)
	}
	var report check.Report
	out, stderr := finish(t, 5, nil, "check", "--xml", servertest.File(t, strings.Replace(text, "pointer: /balance", "pointer: /still", 1)))
	if err := xml.Unmarshal([]byte(out), &report); err != nil || report.Verdict != check.Inconclusive || stderr != "" {
		t.Errorf("got %v: %s%s", err, out, stderr)
	}
	if _, said := finish(t, 1, nil, "check", servertest.File(t, text+`headers: {"\e[2J": a}`)); !strings.Contains(said, `headers.\x1b[2J is not`) {
		t.Errorf("got %q", said)
	}
	finish(t, 1, nil, "check", "missing.yaml")
	finish(t, 2, nil, "check")
	finish(t, 2, nil, "check", "--init", "check.yaml")
	finish(t, 2, nil, "check", "--json", "--xml", "check.yaml")
}
