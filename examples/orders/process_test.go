package main

import (
	"bufio"
	"database/sql"
	"io"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/semel-go/semel/internal/testdb"
)

const testToken = "orders-test-token"

func TestMain(m *testing.M) {
	if token == testToken { // A test has started this binary as one of the services.
		go func() { // Its input ends if the test dies.
			_, _ = io.Copy(io.Discard, os.Stdin)
			os.Exit(1)
		}()
		main()
	}
	testdb.Main(m)
}

// node is one role: a process, its database and the proxy in front of it.
type node struct {
	*proxy
	t     *testing.T
	role  string
	args  []string
	audit *sql.DB
	cmd   *exec.Cmd
}

func newNode(t *testing.T, d testdb.Database, role string, flags ...string) *node {
	n := &node{proxy: newProxy(t), t: t, role: role, audit: d.Audit(t), args: append(flags, "-db", d.Address, "-listen", "127.0.0.1:0", role)}
	t.Cleanup(n.kill)
	n.start()
	return n
}

func (n *node) start() {
	n.t.Helper()
	cmd := exec.Command(os.Args[0], n.args...)
	cmd.Env = append(os.Environ(), "ORDERS_TOKEN="+testToken, "ORDERS_WEBHOOK_SECRET=whsec_b3JkZXJzLXRlc3Qtc2lnbmluZy1rZXk=", "GORACE=halt_on_error=1")
	cmd.Stderr = n.t.Output()
	_, err := cmd.StdinPipe()
	must(n.t, err)
	output, err := cmd.StdoutPipe()
	must(n.t, err)
	must(n.t, cmd.Start())
	n.cmd = cmd
	line, err := bufio.NewReader(output).ReadString('\n')
	must(n.t, err)
	n.locked(func() { n.service = strings.TrimSpace(strings.TrimPrefix(line, "serving ")) })
}

// kill is kill -9.
func (n *node) kill() {
	if n.cmd == nil {
		return
	}
	n.locked(func() { n.service = "" }) // Its port may go to another program.
	_ = n.cmd.Process.Kill()            // Wait tells whether that worked.
	if err := n.cmd.Wait(); n.cmd.ProcessState.String() != "signal: killed" {
		n.t.Errorf("the %s ended by itself: %v", n.role, err)
	}
	n.cmd = nil
	n.locked(func() { n.fired[killed]++ })
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
