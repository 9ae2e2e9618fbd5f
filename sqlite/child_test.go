package sqlite_test

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/semel-go/semel/sqlite"
)

const roleVariable, pathVariable, marker = "SEMEL_TEST_ROLE", "SEMEL_TEST_PATH", "child: "

// roles holds what a child process can be asked to do with a file.
var roles = map[string]func(t *testing.T, path string){"spill": spill, "load": load, "contend": contend}

func TestMain(m *testing.M) {
	// The roles that run under load keep the real limit.
	if role := os.Getenv(roleVariable); role != "load" && role != "contend" {
		sqlite.KeepGroupsOpen()
	}
	m.Run()
}

// TestChild is the body of a child process.
func TestChild(t *testing.T) {
	if role := roles[os.Getenv(roleVariable)]; role != nil {
		role(t, os.Getenv(pathVariable))
	}
}

// tell sends a line to the parent, unless the child has failed.
func tell(t *testing.T, line string) {
	if t.Failed() {
		os.Exit(1)
	}
	fmt.Println(marker + line)
}

// awaitParent blocks until the parent calls finish, or dies.
func awaitParent() { _, _ = io.Copy(io.Discard, os.Stdin) }

// child is this test binary, running one of the roles.
type child struct {
	*testing.T
	cmd    *exec.Cmd
	stdin  io.Closer
	output *bufio.Scanner
	log    strings.Builder
}

func startChild(t *testing.T, role, path string) *child {
	t.Helper()
	c := &child{T: t, cmd: exec.Command(os.Args[0], "-test.run=^TestChild$", "-test.v", "-test.timeout=3m")}
	c.cmd.Env = append(os.Environ(), roleVariable+"="+role, pathVariable+"="+path, "GORACE=halt_on_error=1 atexit_sleep_ms=0")
	c.cmd.Stderr = os.Stderr
	c.stdin, _ = c.cmd.StdinPipe() // Start reports what went wrong.
	stdout, _ := c.cmd.StdoutPipe()
	if err := c.cmd.Start(); err != nil {
		t.Fatal(err)
	}
	c.output = bufio.NewScanner(stdout)
	t.Cleanup(func() {
		_ = c.cmd.Process.Kill()
		_ = c.cmd.Wait()
	})
	return c
}

// next returns the next line that the child told, or "" once it has ended.
func (c *child) next() string {
	for c.output.Scan() {
		if line, told := strings.CutPrefix(c.output.Text(), marker); told {
			return line
		}
		fmt.Fprintln(&c.log, c.output.Text())
	}
	return ""
}

func (c *child) await(want string) {
	c.Helper()
	if got := c.next(); got != want {
		c.Fatalf("the child told %q, want %q\n%s", got, want, &c.log)
	}
}

// kill ends the child as kill -9 does, and returns the lines that were not read yet.
func (c *child) kill() (rest []string) {
	c.Helper()
	_ = c.cmd.Process.Kill()
	for line := c.next(); line != ""; line = c.next() {
		rest = append(rest, line)
	}
	if _ = c.cmd.Wait(); c.cmd.ProcessState.Success() || strings.Contains(c.log.String(), "FAIL") {
		c.Fatalf("the child had ended by itself\n%s", &c.log)
	}
	return rest
}

// finish lets the child end, which it must do without a failure.
func (c *child) finish() {
	c.Helper()
	_ = c.stdin.Close()
	c.await("")
	if err := c.cmd.Wait(); err != nil {
		c.Fatalf("the child failed: %v\n%s", err, &c.log)
	}
}
