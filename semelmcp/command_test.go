package semelmcp_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync/atomic"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/semel-go/semel"
	"github.com/semel-go/semel/internal/fault"
	"github.com/semel-go/semel/internal/server/servertest"
	"github.com/semel-go/semel/internal/testdb"
	"github.com/semel-go/semel/runner"
	"github.com/semel-go/semel/semelmcp"
	"github.com/semel-go/semel/sqlite"
)

// bankFile names the database of a test binary that is to serve the bank on stdio.
const bankFile = "SEMEL_TEST_BANK"

// The bank's process dies after each commit of a transfer, and in each call of "crash".
func init() {
	path := os.Getenv(bankFile)
	if path == "" {
		return
	}
	var written atomic.Bool
	ctx := fault.With(context.Background(), fault.Env{Reach: func(p fault.Point) error {
		if p == fault.Committed && written.Load() {
			os.Exit(1)
		}
		return nil
	}})
	ledger := sure(semel.Open(ctx, sure(sqlite.Open(path)), semel.Config{ManualPrune: true}))
	server := bankServer(ledger, func(*mcp.RequestExtra) (string, error) { return "local", nil }, func(context.Context) { written.Store(true) })
	addEcho(server, mcp.Tool{Name: "echo"})
	mcp.AddTool(server, &mcp.Tool{Name: "crash"}, func(context.Context, *mcp.CallToolRequest, struct{}) (*mcp.CallToolResult, any, error) {
		os.Exit(1)
		return nil, nil, errors.ErrUnsupported
	})
	_ = server.Run(ctx, &mcp.IOTransport{Reader: &tiring{}, Writer: os.Stdout}) // It ends with its input.
	os.Exit(0)
}

// tiring is a standard input that is read no further after 32 KiB, and says so on standard error.
type tiring struct{ read int }

func (r *tiring) Read(p []byte) (int, error) {
	if r.read > 32<<10 {
		fmt.Fprintln(os.Stderr, "no longer reading")
		time.Sleep(servertest.Patience)
	}
	n, err := os.Stdin.Read(p)
	r.read += n
	return n, err
}

func (*tiring) Close() error { return nil }

func bankCommand(database testdb.Database) *exec.Cmd {
	cmd := exec.Command(sure(os.Executable()))
	cmd.Env = append(os.Environ(), bankFile+"="+database.Address, "GORACE=atexit_sleep_ms=0")
	return cmd
}

func TestDeadProcessIsReplaced(t *testing.T) {
	t.Parallel()
	database, _ := bankDatabase(t)
	r := newRunner(t)
	var started []*exec.Cmd
	client := &semelmcp.Client{Command: func() *exec.Cmd {
		started = append(started, bankCommand(database))
		return started[len(started)-1]
	}}
	defer client.Close()
	call := func(tool, params string) ended {
		return callOnce(t, r, rawTool{Target: sure(client.Discover(t.Context(), tool))}, params)
	}
	call("transfer", largeTransfer).is(runner.Applied, "", 2).gives(largeTransfer)
	call("crash", `{}`).is(runner.Unknown, "no_answer", 1)
	call("echo", `{"n":9007199254740993}`).is(runner.Applied, "", 1).gives(`{"n":9007199254740993}`)
	if cents := testdb.Value[int64](t, database.Audit(t), `SELECT sum(cents) FROM transfers`); cents != beyondFloat || len(started) != 3 {
		t.Errorf("%d cents were transferred by %d processes, want one transfer and 3", cents, len(started))
	}
	client.Close()
	for i, cmd := range started {
		if cmd.ProcessState == nil {
			t.Errorf("process %d was not waited for", i)
		}
	}
}

// onWrite calls itself whenever it is written to.
type onWrite func()

func (f onWrite) Write(p []byte) (int, error) {
	f()
	return len(p), nil
}

func TestProcessThatStopsReadingIsReplaced(t *testing.T) {
	t.Parallel()
	database, _ := bankDatabase(t)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	client := &semelmcp.Client{Command: func() *exec.Cmd {
		cmd := bankCommand(database)
		cmd.Stderr = onWrite(cancel)
		return cmd
	}}
	defer client.Close()
	target := &semelmcp.Target{Client: client, Tool: "echo"}
	sent := make(chan error, 1)
	go func() {
		_, err := target.Send(ctx, runner.Attempt{Kind: runner.Unsafe, Params: fmt.Appendf(nil, `{"text":"%*s"}`, 512<<10, "")})
		sent <- err
	}()
	err := servertest.Await(t, sent)
	if failure, ok := errors.AsType[*runner.Failure](err); !ok || failure.Verdict != runner.Inconclusive || !errors.Is(err, context.Canceled) {
		t.Errorf("got %v, want a cancelled call that may have run", err)
	}
	callOnce(t, newRunner(t), rawTool{Target: target}, `{}`).is(runner.Applied, "", 1)
}

func TestMissingProgramIsNotSent(t *testing.T) {
	t.Parallel()
	missing := filepath.Join(t.TempDir(), "missing")
	client := &semelmcp.Client{Command: func() *exec.Cmd { return exec.Command(missing) }}
	defer client.Close()
	callOnce(t, newRunner(t), rawTool{Target: &semelmcp.Target{Client: client, Tool: "echo"}}, `{}`).is(runner.Unsent, "unreachable", 3)
}
