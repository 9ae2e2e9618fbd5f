package compat

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/gofiber/fiber/v3"

	"github.com/semel-go/semel/internal/check"
	"github.com/semel-go/semel/internal/testdb"
)

const fiberFile = `url: http://%[1]s
key_header: X-Idempotency-Key
caller: {token_env: FIBER_ALICE}
other_caller: {token_env: FIBER_BOB}
write: {path: /deposit, body: '{"amount":1,"note":"a"}'}
changed: {body: '{"amount":2,"note":"a"}'}
count: {path: /account, pointer: /balance}
versioned:
  write: {path: /revise, body: '{"version":{{version}}}'}
  version: {path: /account, pointer: /version}
start: FIBER_ADDRESS=%[1]s %[2]q -test.run '^TestFiberUnderCheck$'
quiet: 10ms
`

// serveFiber runs in the process that the check starts and kills.
func serveFiber(t *testing.T, address string) {
	db := testdb.Database{Address: "bank.db"}.Open(t)
	testdb.Exec(t, db, `CREATE TABLE IF NOT EXISTS account AS SELECT CAST(0 AS INTEGER) AS balance, CAST(0 AS INTEGER) AS version`)
	t.Fatal(FiberBank(db, func(c fiber.Ctx) error {
		if token := c.Get("Authorization"); token != "Bearer alice-token" && token != "Bearer bob-token" {
			return fiber.ErrUnauthorized
		}
		return c.Next()
	}).Listen(address))
}

func TestFiberUnderCheck(t *testing.T) {
	if address := os.Getenv("FIBER_ADDRESS"); address != "" {
		serveFiber(t, address)
	}
	t.Setenv("FIBER_ALICE", "alice-token")
	t.Setenv("FIBER_BOB", "bob-token")
	need := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	need(err)
	need(listener.Close())
	self, err := os.Executable()
	need(err)
	path := filepath.Join(t.TempDir(), "check.yaml")
	need(os.WriteFile(path, fmt.Appendf(nil, fiberFile, listener.Addr(), self), 0o600))
	file, err := check.Load(path)
	need(err)
	report, err := check.Run(t.Context(), file, check.Options{})
	need(err)
	t.Log(report.Text(false))

	failures := map[string]string{
		"changed-payload": "told of a success (status 200) and had no effect",
		"other-caller":    "told of a success, and its write had 0 effects",
		"restart":         "5 keys had",
	}
	page := read(t, "../docs/check.md")
	if len(report.Checks) != 11 || !strings.Contains(page, "Fiber v"+fiber.Version) {
		t.Errorf("%d checks ran on Fiber %s", len(report.Checks), fiber.Version)
	}
	for _, c := range report.Checks {
		want := check.Pass
		if failures[c.Name] != "" {
			want = check.Fail
		}
		if c.Verdict != want || !strings.Contains(c.Reason, failures[c.Name]) {
			t.Errorf("%s: got %s (%s), want %s", c.Name, c.Verdict, c.Reason, want)
		}
		if row := fmt.Sprintf("| `%s` | %s |", c.Name, c.Verdict); !strings.Contains(page, row) {
			t.Errorf("the docs lack the row %s", row)
		}
	}
}
