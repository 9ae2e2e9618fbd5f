package main

import (
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/semel-go/semel/internal/server/servertest"
	"github.com/semel-go/semel/internal/testdb"
)

// provider is somebody's API, which keeps every request that it gets.
type provider struct {
	URL string
	// holding gets a value for each request that holdReply has.
	holding chan struct{}

	mu       sync.Mutex
	requests []received
}

type received struct {
	*http.Request
	body string
}

// newProvider gives each request the next reply, and the last one from then on.
func newProvider(t *testing.T, replies ...providerReply) *provider {
	p := &provider{holding: make(chan struct{}, 16)}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		p.mu.Lock()
		reply := replies[min(len(p.requests), len(replies)-1)]
		p.requests = append(p.requests, received{r, string(body)})
		p.mu.Unlock()
		reply(p, w, r)
	}))
	t.Cleanup(server.Close)
	p.URL = server.URL
	return p
}

type providerReply func(*provider, http.ResponseWriter, *http.Request)

// replyWith takes headers as names and values.
func replyWith(status int, body string, header ...string) providerReply {
	return func(_ *provider, w http.ResponseWriter, _ *http.Request) {
		for pair := range slices.Chunk(header, 2) {
			w.Header().Set(pair[0], pair[1])
		}
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body)
	}
}

func dropReply(*provider, http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }

func holdReply(p *provider, _ http.ResponseWriter, r *http.Request) {
	p.holding <- struct{}{}
	<-r.Context().Done()
}

// got returns the requests so far, which must be n.
func (p *provider) got(t *testing.T, n int) []received {
	t.Helper()
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.requests) != n {
		t.Fatalf("the provider got %d requests, want %d", len(p.requests), n)
	}
	return slices.Clone(p.requests)
}

// shell runs commands on one journal.
type shell struct {
	*testing.T
	journal testdb.Database
	env     []string
}

func newShell(t *testing.T) shell {
	d := servertest.Database(t)
	return shell{t, d, []string{"SEMEL_JOURNAL=" + d.Address}}
}

func (s shell) with(variable string) shell {
	s.env = append(slices.Clip(s.env), variable)
	return s
}

// prints runs a command that must end with a code, and print these texts on either stream.
func (s shell) prints(code int, args []string, texts ...string) (stdout string) {
	s.Helper()
	stdout, stderr := finish(s.T, code, s.env, args...)
	for _, text := range texts {
		if !strings.Contains(stdout+stderr, text) {
			s.Errorf("%q did not print %q:\n%s%s", args, text, stdout, stderr)
		}
	}
	if strings.Contains(stdout+stderr, "s3cret") || strings.ContainsAny(stderr, "\x1b\u009b") {
		s.Errorf("%q printed a secret or a control character: %q", args, stdout+stderr)
	}
	return stdout
}

// reported spells out the fields that other programs depend on.
type reported struct {
	Outcome  string `json:"outcome"`
	Attempts int    `json:"attempts"`
	Status   int    `json:"status"`
	Body     string `json:"body"`
}

// reports runs a semel call with --json, and returns its key.
func (s shell) reports(code int, args []string, want reported, texts ...string) string {
	s.Helper()
	got := printedJSON[struct {
		reported
		Key string `json:"key"`
	}](s.T, s.prints(code, and(args, "--json"), texts...))
	if got.reported != want || got.Key == "" {
		s.Errorf("%q: got %+v, want %+v", args, got, want)
	}
	return got.Key
}

// signals sends a signal to a command while the provider holds its request, and returns its exit code.
func (s shell) signals(signal syscall.Signal, p *provider, args []string) int {
	s.Helper()
	cmd := command(s.Context(), args...)
	cmd.Env = append(cmd.Env, s.env...)
	if err := cmd.Start(); err != nil {
		s.Fatal(err)
	}
	servertest.Await(s.T, p.holding)
	if err := cmd.Process.Signal(signal); err != nil {
		s.Fatal(err)
	}
	_ = cmd.Wait()
	return cmd.ProcessState.ExitCode()
}

func printedJSON[T any](t *testing.T, text string) (value T) {
	t.Helper()
	if err := json.Unmarshal([]byte(text), &value); err != nil {
		t.Fatalf("%v: %s", err, text)
	}
	return value
}

func and(args []string, more ...string) []string { return slices.Concat(args, more) }

func callTo(url, id string, more ...string) []string {
	return and([]string{"call", url, "--id", id}, more...)
}

func callsDo(args ...string) []string { return and([]string{"calls"}, args...) }
