package main

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/semel-go/semel/internal/server/servertest"
)

const reservation = `{"item":"camera","quantity":1,"version":0}`

func TestInventoryExample(t *testing.T) {
	t.Parallel()
	d := servertest.Database(t)
	p := launch(t, 1, inventory, d)[0]
	const left = `{"item":"camera","available":2,"version":1}`
	first := p.Write("reserve", "order-1", reservation).Applied(left)
	p.Write("reserve", "order-1", reservation).Replays(first)
	p.Write("reserve", "order-2", reservation).Rejected("stale_version")
	p.Write("reserve", "order-3", `{"item":"camera","quantity":3,"version":1}`).Rejected("out_of_stock")
	p.Write("reserve", "order-4", `{"item":"lens","quantity":1,"version":0}`).Rejected("unknown_item")
	p.signal(syscall.SIGINT)
	p.ends("exit status 0")

	p = launch(t, 1, inventory, d, "--max-body", "50")[0]
	p.Write("reserve", "order-1", reservation).Replays(first)
	p.Announce("reserve", "order-5", 51).Answer().Refused(413, "too_large").Says("50 bytes")
	p.Get("/ops/stock?item=camera").OK(left)
}

// stopping returns a server that was told to stop, and the request that it waits for.
func stopping(t *testing.T) (*process, servertest.Upload) {
	p := launch(t, 1, inventory, servertest.Database(t))[0]
	upload := p.BeginUpload("reserve", "k", len(reservation))
	p.signal(syscall.SIGTERM)
	servertest.Await(t, p.stopping)
	return p, upload
}

func TestStopFinishesRequestsInFlight(t *testing.T) {
	t.Parallel()
	p, upload := stopping(t)
	upload.Send(reservation)
	upload.Answer().Applied(`{"item":"camera","available":2,"version":1}`)
	p.ends("exit status 0")
}

func TestSecondSignalEndsAtOnce(t *testing.T) {
	t.Parallel()
	p, _ := stopping(t)
	p.signal(syscall.SIGTERM)
	p.ends("signal: terminated")
}

func TestExitCodes(t *testing.T) {
	t.Parallel()
	bank := servertest.File(t, servertest.Bank)
	taken := strings.TrimPrefix(launch(t, 1, bank, servertest.Database(t))[0].URL, "http://")
	serve := func(args ...string) []string { return append([]string{"serve", "--listen", "127.0.0.1:0"}, args...) }
	for _, c := range []struct {
		args []string
		code int
		says string
	}{
		{[]string{"--help"}, 0, "semel serve inventory.yaml"},
		{serve("--help"), 0, "Idempotency-Key: order-1"},
		{[]string{"sevre"}, 2, `unknown command "sevre"`},
		{serve(), 2, "one service file"},
		{serve(bank, "--port", "1"), 2, "Run 'semel serve --help'"},
		{serve(bank, "--retention", "0s"), 2, "above zero"},
		{serve(bank, "--listen", "8080"), 2, "HOST:PORT"},
		{serve("missing.yaml"), 1, "missing.yaml"},
		{serve(servertest.File(t, "\nwirtes:")), 1, `line 2: the file has the unknown field "wirtes"`},
		{serve(servertest.File(t, servertest.Bank+"callers: {a: {token_env: SEMEL_TEST_UNSET}}")), 1, "is not set"},
		{serve(bank, "--listen", ":99999"), 1, "not a loopback address"},
		{serve(bank, "--listen", taken), 1, "in use"},
		{serve(bank, "--db", bank), 1, "not a database"},
		{serve(bank, "--db", filepath.Join("missing", "x.db")), 1, `x.db": no file can be made in its folder: no such file`},
		{serve(bank, "--db", "mysql://me:secret@127.0.0.1:1/shop"), 1, "--db takes"},
		{serve(bank, "--db", "host=127.0.0.1 password=secret"), 1, "--db takes"},
		{serve(bank, "--db", "postgres://me:secret%@127.0.0.1:1/shop"), 1, "percent-encode"},
		{serve(bank, "--schema", "semel"), 1, "only PostgreSQL has schemas"},
		{[]string{"migrate"}, 2, "needs --db"},
	} {
		ctx, cancel := context.WithTimeout(t.Context(), servertest.Patience)
		var stdout, stderr strings.Builder
		cmd := command(ctx, c.args...)
		cmd.Dir, cmd.Stdout, cmd.Stderr = t.TempDir(), &stdout, &stderr
		err := cmd.Run()
		cancel()
		said, other := stderr.String(), stdout.String()
		if c.code == 0 {
			said, other = other, said
		}
		if cmd.ProcessState.ExitCode() != c.code || !strings.Contains(said, c.says) || strings.Contains(said, "secret") || other != "" {
			t.Errorf("%q: got %v with %q and %q, want exit code %d with %q", c.args, err, said, other, c.code, c.says)
		}
		if left, _ := os.ReadDir(cmd.Dir); len(left) > 0 {
			t.Errorf("%q left %v behind", c.args, left)
		}
	}
}
