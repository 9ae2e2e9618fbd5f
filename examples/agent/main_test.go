package main

import (
	"bytes"
	"context"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"sync/atomic"
	"testing"

	"github.com/semel-go/semel"
	"github.com/semel-go/semel/internal/server"
	"github.com/semel-go/semel/internal/server/servertest"
	"github.com/semel-go/semel/internal/service"
	"github.com/semel-go/semel/internal/testdb"
	"github.com/semel-go/semel/internal/wire"
)

// asAgent makes the test binary run the example.
const asAgent = "SEMEL_TEST_AGENT"

func TestMain(m *testing.M) {
	if os.Getenv(asAgent) != "" {
		main()
		return
	}
	m.Run()
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func TestKilledAgentResumesWithOneEffect(t *testing.T) {
	database, log := servertest.SQLite(t), slog.New(slog.NewTextHandler(t.Output(), nil))
	file := must(service.Load("../inventory/inventory.yaml"))
	running := must(service.Start(t.Context(), file, database.Open(t), semel.Config{ManualPrune: true, Logger: log}))
	inventory := must(server.New(server.Config{Service: running, MaxBody: wire.DefaultMaxBody, Log: log}))

	var reserves atomic.Int64
	committed := make(chan struct{})
	site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body) // If that fails, so does the call.
		r.Body = io.NopCloser(bytes.NewReader(body))
		if !bytes.Contains(body, []byte(`"name":"reserve"`)) || reserves.Add(1) > 1 {
			inventory.ServeHTTP(w, r)
			return
		}
		inventory.ServeHTTP(httptest.NewRecorder(), r) // The first answer is held back.
		close(committed)
		<-r.Context().Done()
	}))
	t.Cleanup(site.Close)

	ctx, cancel := context.WithTimeout(t.Context(), servertest.Patience)
	defer cancel()
	journal := filepath.Join(t.TempDir(), "agent.db")
	agent := func() *exec.Cmd {
		cmd := exec.CommandContext(ctx, must(os.Executable()), "-url", site.URL+"/mcp", "-journal", journal)
		cmd.Env, cmd.Stderr = append(os.Environ(), asAgent+"=1", "GORACE=atexit_sleep_ms=0"), t.Output()
		return cmd
	}
	audit := database.Audit(t)
	check := func(calls int64) {
		t.Helper()
		available := testdb.Value[int](t, audit, `SELECT available FROM stock WHERE item = 'camera'`)
		receipts := testdb.Value[int](t, audit, `SELECT count(*) FROM semel_receipts`)
		if available != 2 || receipts != 1 || reserves.Load() != calls {
			t.Errorf("%d cameras, %d receipts and %d calls of reserve, want 2, 1 and %d", available, receipts, reserves.Load(), calls)
		}
	}

	first := agent()
	if err := first.Start(); err != nil {
		t.Fatal(err)
	}
	servertest.Await(t, committed)
	if err := first.Process.Kill(); err != nil {
		t.Fatal(err)
	}
	if err := first.Wait(); err == nil || err.Error() != "signal: killed" {
		t.Fatalf("the agent ended with %v, want SIGKILL", err)
	}
	check(1)

	for range 2 { // The first run resends, and the second has the stored answer.
		const want = `{"item":"camera","available":2,"version":1}` + "\n"
		if out, err := agent().Output(); err != nil || string(out) != want {
			t.Fatalf("got %q and error %v, want %q", out, err, want)
		}
		check(2)
	}
}
