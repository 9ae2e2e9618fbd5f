package compat

import (
	"bufio"
	"bytes"
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/semel-go/semel/internal/server/servertest"
	"github.com/semel-go/semel/internal/testdb"
)

// runIn runs a program that must succeed.
func runIn(t *testing.T, dir, program string, args ...string) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 5*time.Minute)
	defer cancel()
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Dir, cmd.WaitDelay = dir, time.Second
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%v: %v\n%s", cmd, err, out)
	}
}

// installClient runs npm ci, unless it has run since the lock file last changed.
func installClient(t *testing.T) {
	t.Helper()
	for _, program := range []string{"node", "npm"} {
		if _, err := exec.LookPath(program); err != nil {
			testdb.Skip(t, err)
		}
	}
	lock, err := os.Stat("typescript/package-lock.json")
	must(t, err)
	if installed, err := os.Stat("typescript/node_modules/.package-lock.json"); err != nil || installed.ModTime().Before(lock.ModTime()) {
		runIn(t, "typescript", "npm", "ci", "--ignore-scripts", "--no-audit", "--no-fund")
	}
}

// listen starts semel serve, and returns its URL.
func listen(t *testing.T, serve []string) *url.URL {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), serve[0], append(serve[1:], "--listen", "127.0.0.1:0")...)
	cmd.Env = append(os.Environ(), "AGENT_TOKEN=secret")
	log, err := cmd.StderrPipe()
	must(t, err)
	must(t, cmd.Start())
	t.Cleanup(func() { _ = cmd.Wait() }) // The end of the test's context kills it.
	line, _ := bufio.NewReader(log).ReadString('\n')
	_, address, found := strings.Cut(strings.TrimSpace(line), " url=")
	if !found {
		t.Fatalf("the server said %q", line)
	}
	target, err := url.Parse(address)
	must(t, err)
	return target
}

// cutOnce returns a proxy that breaks off the first answer to an applied write, halfway.
func cutOnce(t *testing.T, target *url.URL) string {
	var cut atomic.Bool
	forward := httputil.NewSingleHostReverseProxy(target)
	forward.FlushInterval = -1
	forward.ModifyResponse = func(r *http.Response) error {
		body, err := io.ReadAll(r.Body)
		if bytes.Contains(body, []byte(`"semel/outcome":"applied"`)) && !cut.Swap(true) {
			body = body[:len(body)/2] // Short of its Content-Length, so the connection is closed.
		}
		r.Body = io.NopCloser(bytes.NewReader(body))
		return err
	}
	proxy := httptest.NewServer(forward)
	t.Cleanup(func() {
		if proxy.Close(); !cut.Load() {
			t.Error("no answer was cut")
		}
	})
	return proxy.URL
}

func TestTypeScriptClient(t *testing.T) {
	installClient(t)
	binary := filepath.Join(t.TempDir(), "semel")
	runIn(t, "..", "go", "build", "-buildvcs=false", "-o", binary, "./cmd/semel")
	file := servertest.File(t, servertest.Bank+"callers:\n  agent: {token_env: AGENT_TOKEN}\n")
	for _, version := range []string{"legacy", "2026-07-28"} {
		for _, transport := range []string{"http", "stdio"} {
			t.Run(version+"/"+transport, func(t *testing.T) {
				t.Parallel()
				d := servertest.SQLite(t)
				target := []string{binary, "serve", file, "--db", d.Address}
				if transport == "http" {
					target = []string{cutOnce(t, listen(t, target)) + "/mcp"}
				} else {
					target = append(target, "--stdio", "--caller", "agent")
				}
				runIn(t, "typescript", "node", append([]string{"client.js", version}, target...)...)
				if effects := testdb.Value[int](t, d.Audit(t), `SELECT count(*) FROM entries WHERE note = 'cut' AND caller = 'agent'`); effects != 1 {
					t.Errorf("the call that was cut and sent again had %d effects", effects)
				}
			})
		}
	}
}
