package check

import (
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

const (
	aliceToken = "alice/0+secret"
	bobToken   = "bob-secret"
)

func TestMain(m *testing.M) {
	if len(os.Args) == 4 && os.Args[1] == "bank" {
		panic(serveFromDisk(os.Args[2], os.Args[3]))
	}
	_, _ = os.Setenv("CHECK_ALICE", aliceToken), os.Setenv("CHECK_BOB", bobToken)
	m.Run()
}

const (
	required = `url: URL
write:
  path: /deposit
  body: '{"amount":1,"note":"a"}'
changed:
  body: '{"amount":2,"note":"a"}'
count:
  path: /account
  pointer: /balance
quiet: 1ms
patience: 30ms
`
	complete = required + `caller: {token_env: CHECK_ALICE}
other_caller: {headers_env: {Authorization: CHECK_BOB}}
versioned:
  write: {path: /rename, body: '{"version":{{version}}}'}
  version: {path: /account, pointer: /version}
`
)

func save(t *testing.T, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "check.yaml")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

// load reads a file for a URL. If checks are named, the others are skipped.
func load(t *testing.T, text, url string, only ...string) *File {
	t.Helper()
	f, err := Load(save(t, strings.Replace(text, "URL", url, 1)))
	if err != nil {
		t.Fatal(err)
	}
	for _, c := range checks {
		if len(only) > 0 && !slices.Contains(only, c.name) {
			f.Skip = append(f.Skip, c.name)
		}
	}
	return f
}

func listen(t *testing.T) net.Listener {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	return listener
}

// serve does without httptest, which holds a lock while a bank's ConnState waits.
func serve(t *testing.T, s *http.Server) string {
	listener := listen(t)
	go s.Serve(listener) //nolint:errcheck // It ends with Close.
	t.Cleanup(func() { _ = s.Close() })
	return "http://" + listener.Addr().String()
}

// inFront puts a handler in front of a bank, for the requests that it takes.
func inFront(t *testing.T, b *bank, take func(http.ResponseWriter, *http.Request) bool) string {
	return serve(t, &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !take(w, r) {
			b.ServeHTTP(w, r)
		}
	})})
}

func freeAddress(t *testing.T) string {
	listener := listen(t)
	defer listener.Close()
	return listener.Addr().String()
}

// process is a file that starts the bank behind a shell, which only a kill of the whole group gets past.
func process(t *testing.T, bug string, only ...string) *File {
	t.Helper()
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	address := freeAddress(t)
	return load(t, complete+fmt.Sprintf("start: |\n  %q bank %s %q; exit\n", self, address, bug), "http://"+address, only...)
}

func audit(t *testing.T, f *File) *Report {
	t.Helper()
	report, err := Run(t.Context(), f, Options{})
	if err != nil {
		t.Fatal(err)
	}
	return report
}

// want checks the verdict of a report, and the reason of one of its results.
func want(t *testing.T, report *Report, result Result, verdict Verdict, reason string) {
	t.Helper()
	if report.Verdict != verdict || result.Verdict != verdict || !strings.Contains(result.Reason, reason) {
		t.Errorf("want %s with %q, got:\n%s", verdict, reason, report.Text(true))
	}
}
