package main

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/semel-go/semel/internal/server/servertest"
)

// host is the other end of a semel serve --stdio.
type host struct {
	t   *testing.T
	cmd *exec.Cmd
	in  io.WriteCloser
	out *bufio.Reader
}

func startHost(t *testing.T, args ...string) host {
	t.Helper()
	cmd := command(t.Context(), args...)
	cmd.Stderr = t.Output()
	in, err := cmd.StdinPipe()
	if err != nil {
		t.Fatal(err)
	}
	out, err := cmd.StdoutPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = cmd.Wait() }) // The end of the test's context kills it.
	return host{t, cmd, in, bufio.NewReader(out)}
}

// call takes the next line for the answer, so that anything else on standard output fails.
func (h host) call(tool, arguments string) servertest.ToolResult {
	h.t.Helper()
	_, _ = fmt.Fprintln(h.in, servertest.Message("tools/call", fmt.Sprintf(`"name":%q,"arguments":%s,`, tool, arguments), "")) // The answer shows a failure.
	line, _ := h.out.ReadString('\n')
	return servertest.ReadAnswer(h.t, &http.Response{Body: io.NopCloser(strings.NewReader(line))}).Tool()
}

// ends checks that nothing more is written, and that the process ends well.
func (h host) ends() {
	h.t.Helper()
	rest, _ := io.ReadAll(h.out)
	if _ = h.cmd.Wait(); len(rest) > 0 || !h.cmd.ProcessState.Success() {
		h.t.Errorf("it wrote %q and ended with %v", rest, h.cmd.ProcessState)
	}
}

func TestDocumentedHostConfiguration(t *testing.T) {
	t.Parallel()
	var config struct {
		MCPServers struct{ Inventory struct{ Args []string } }
	}
	if err := json.Unmarshal([]byte(quoted(t, "docs/mcp.md", "(?s)```json\n(.*?)```")), &config); err != nil {
		t.Fatal(err)
	}
	d, args := servertest.Database(t), config.MCPServers.Inventory.Args
	args[1], args[slices.Index(args, "--db")+1] = inventory, d.Address
	const order, left = `{"item":"camera","quantity":1,"version":0,"idempotency_key":"order-1"}`, `{"item":"camera","available":2,"version":1}`

	h := startHost(t, args...)
	first := h.call("reserve", order).Applied(left)
	_ = h.in.Close()
	h.ends()

	h = startHost(t, args...)
	h.call("reserve", order).Replays(first)
	h.call("stock", `{"item":"camera"}`).OK(left)
	launch(t, 1, inventory, d)[0].Write("reserve", "order-1", reservation).OK(left).Has("Idempotent-Replayed", "true")
	if err := h.cmd.Process.Signal(syscall.SIGTERM); err != nil {
		t.Fatal(err)
	}
	h.ends()
}

const bankWithClerk = servertest.Bank + "callers:\n  clerk: {token_env: NOT_NEEDED_FOR_STDIO, allow: [deposit]}\n"

func TestStdioActsAsItsCaller(t *testing.T) {
	t.Parallel()
	h := startHost(t, "serve", servertest.File(t, bankWithClerk), "--db", servertest.Database(t).Address, "--stdio", "--caller", "clerk")
	h.call("semel_lookup", `{"purpose":"deposit","idempotency_key":"k"}`).OK(`{"caller":"clerk","purpose":"deposit","key":"k","outcome":"absent"}`)
	if r := h.call("balance", `{}`); !strings.Contains(r.Answer.Body, "unknown tool") {
		t.Errorf("a tool that is not allowed: %v", r.Answer)
	}
}

func TestStdioOutlivesABadMessage(t *testing.T) {
	t.Parallel()
	h := startHost(t, "serve", inventory, "--db", servertest.SQLite(t).Address, "--stdio", "--max-body", "2000")
	const order = `{"item":"camera","quantity":1,"version":0,"idempotency_key":"k"}`
	params := fmt.Sprintf(`"params":{"name":"reserve","arguments":{"id":1,"item":%q,"idempotency_key":"k"}}`, strings.Repeat(`"}\`, 50_000))
	for _, c := range []struct{ line, id, says string }{
		{`{"jsonrpc":"2.0","id":7,"method":"tools/call",` + params + `}`, `7`, "larger than 2000 bytes"},
		{`{"method":"tools/call",` + params + `,"jsonrpc":"2.0","id":"last"}`, `"last"`, "larger than 2000 bytes"},
		{`{"jsonrpc":"2.0","method":"notifications/progress",` + params + "}\n\r\n" + strings.Repeat("x", 9000), `null`, "larger than 2000 bytes"},
		{`{"jsonrpc":`, `null`, "not JSON"},
		{`{"id":8,"method":"ping"}`, `8`, "not one JSON-RPC"},
		{`[]`, `null`, "not one JSON-RPC"},
	} {
		_, _ = fmt.Fprintln(h.in, c.line) // The answer shows a failure.
		if answer, _ := h.out.ReadString('\n'); !strings.Contains(answer, `"id":`+c.id+`,"error":`) || !strings.Contains(answer, c.says) {
			t.Fatalf("%.60s got %q", c.line, answer)
		}
	}
	h.call("reserve", order).Applied(`{"item":"camera","available":2,"version":1}`)
	_ = h.in.Close()
	h.ends()
}

func TestStdioMistakes(t *testing.T) {
	t.Parallel()
	taken := servertest.File(t, "reads:\n  semel_seal:\n    steps:\n      - sql: SELECT 1 AS one\n")
	for _, c := range []struct {
		args []string
		code int
		says string
	}{
		{[]string{inventory, "--caller", "local"}, exitUsage, "needs --stdio"},
		{[]string{inventory, "--stdio", "--listen", "127.0.0.1:0"}, exitUsage, "does not listen"},
		{[]string{inventory, "--stdio", "--caller", "clerk"}, exitFailure, "--caller takes local"},
		{[]string{servertest.File(t, bankWithClerk), "--stdio"}, exitFailure, "--caller takes clerk"},
		{[]string{taken, "--stdio"}, exitFailure, "Semel's own tools"},
	} {
		var log strings.Builder
		cmd := command(t.Context(), append([]string{"serve", "--db", servertest.SQLite(t).Address}, c.args...)...)
		cmd.Stderr = &log
		if out, _ := cmd.Output(); len(out) > 0 || cmd.ProcessState.ExitCode() != c.code || !strings.Contains(log.String(), c.says) {
			t.Errorf("%v: %v, %q, %s", c.args, cmd.ProcessState, out, &log)
		}
	}
}
