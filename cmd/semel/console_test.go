package main

import (
	"bufio"
	"net/http"
	"net/url"
	"strings"
	"syscall"
	"testing"

	"github.com/semel-go/semel/internal/server/servertest"
	"github.com/semel-go/semel/internal/testdb"
)

// startConsole returns a client of the console's host, and the path that it printed.
func startConsole(t *testing.T, d testdb.Database, flags ...string) (servertest.Client, string) {
	t.Helper()
	cmd := command(t.Context(), and([]string{"console", "--db", d.Address, "--listen", "127.0.0.1:0"}, flags...)...)
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	out, err := cmd.StdoutPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if _ = cmd.Wait(); !cmd.ProcessState.Success() {
			t.Errorf("the console ended with %v", cmd.ProcessState)
		}
	})
	line, _ := bufio.NewReader(out).ReadString('\n')
	address, err := url.Parse(strings.TrimSpace(line))
	if err != nil || address.Hostname() != "127.0.0.1" {
		t.Fatalf("the console printed %q", line)
	}
	return servertest.Client{T: t, URL: "http://" + address.Host}, address.Path
}

func TestConsole(t *testing.T) {
	t.Parallel()
	s := newShell(t)
	s.prints(0, []string{"migrate", "--db", s.journal.Address})
	reader, readerHome := startConsole(t, s.journal)
	operator, home := startConsole(t, s.journal, "--operator", "on-call")
	want := func(a servertest.Answer, status int, text string) {
		t.Helper()
		if a.Status != status || !strings.Contains(a.Body, text) {
			t.Errorf("got %.300s, want %d with %q", a, status, text)
		}
	}
	seal := func(c servertest.Client, path string) servertest.Answer {
		return c.With("Content-Type", "application/x-www-form-urlencoded").
			Send(http.MethodPost, path+"act", strings.NewReader("do=seal&caller=ada&purpose=pay&key=lost&reason=gone"))
	}
	want(reader.Get(readerHome), http.StatusOK, "Read-only")
	want(reader.Get(strings.TrimSuffix(readerHome, "/")), http.StatusSeeOther, "")
	want(seal(reader, readerHome), http.StatusForbidden, "--operator")
	for _, guess := range []string{"/", readerHome, home[:len(home)-2] + "/", "/receipts" + home} {
		want(operator.Get(guess), http.StatusForbidden, "the whole address")
		want(seal(operator, guess), http.StatusForbidden, "the whole address")
	}
	want(operator.With("Host", "other.example").Get(home), http.StatusForbidden, "does not answer as")
	want(seal(operator.With("Origin", "https://other.example"), home), http.StatusForbidden, "other sites")
	s.prints(1, s.receipts("show", "lost"), "no receipt matches")

	want(seal(operator, home), http.StatusSeeOther, "")
	s.prints(0, s.receipts("show", "lost"), "sealed", "on-call", "gone")
}

// The database is missing, so not even a broken guard would get as far as to listen.
func TestConsoleStaysOnLoopback(t *testing.T) {
	t.Parallel()
	s, args := shell{T: t}, []string{"console", "--db", servertest.SQLite(t).Address}
	for _, address := range []string{":0", "0.0.0.0:0", "[::]:0", "192.0.2.1:0", "localhost.example:0"} {
		s.prints(2, and(args, "--listen", address), "not a loopback address")
	}
	for _, address := range []string{"127.0.0.1:0", "[::1]:0", "localhost:0"} {
		s.prints(1, and(args, "--listen", address), "there is no database")
	}
	s.prints(2, and(args, "--listen", "8081"), "HOST:PORT")
	s.prints(2, and(args, "--operator", " "), "--operator is empty")
}
