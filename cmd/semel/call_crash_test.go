package main

import (
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"github.com/semel-go/semel/internal/server/servertest"
)

func TestCallTwinsSendOnce(t *testing.T) {
	t.Parallel()
	s, p := newShell(t), newProvider(t, replyWith(200, "ok"))
	twins, outputs := make([]*exec.Cmd, 4), make([]strings.Builder, 4)
	for i := range twins {
		twins[i] = command(t.Context(), callTo(p.URL, "one", "--journal", s.journal.Address)...)
		twins[i].Stdout, twins[i].Stderr = &outputs[i], &outputs[i]
		if err := twins[i].Start(); err != nil {
			t.Fatal(err)
		}
	}
	for i, twin := range twins {
		if err := twin.Wait(); err != nil || outputs[i].String() != "ok" {
			t.Errorf("got %v: %s", err, &outputs[i])
		}
	}
	p.got(t, 1)
}

func TestCallAfterAKill(t *testing.T) {
	t.Parallel()
	s := newShell(t)
	cases := []struct {
		flags []string
		code  int
		want  reported
		says  string
		p     *provider
	}{
		{flags: []string{"--id", "unsafe"}, code: 5, want: reported{"unknown", 1, 0, ""}, says: "is not sent again"},
		{flags: []string{"--id", "keyed", "--kind", "keyed"}, want: reported{"applied", 2, 200, "ok"}},
		// The lease that the kill leaves is longer than this key's life.
		{flags: []string{"--id", "late", "--kind", "keyed", "--key-ttl", "3s"}, code: 5, want: reported{"unknown", 1, 0, ""}, says: "may have dropped the key"},
	}
	for i, c := range cases { // All are killed first, so that their leases run out together.
		cases[i].p = newProvider(t, holdReply, replyWith(200, "ok"))
		if code := s.signals(syscall.SIGKILL, cases[i].p, and([]string{"call", cases[i].p.URL}, c.flags...)); code != -1 {
			t.Fatalf("the process ended by itself, with %d", code)
		}
	}
	for _, c := range cases {
		s.reports(c.code, and([]string{"call", c.p.URL}, c.flags...), c.want, c.says)
		c.p.got(t, c.want.Attempts)
	}
}

// The first example of docs/call.md, behind a network that loses things.
func TestCallSealable(t *testing.T) {
	t.Parallel()
	s, server := newShell(t), launch(t, 1, inventory, servertest.Database(t))[0]
	address, err := url.Parse(server.URL)
	if err != nil {
		t.Fatal(err)
	}
	proxy := &httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) { r.SetURL(address) }}
	pass := func(p *provider, w http.ResponseWriter, r *http.Request) {
		p.mu.Lock()
		r.Body = io.NopCloser(strings.NewReader(p.requests[len(p.requests)-1].body))
		p.mu.Unlock()
		proxy.ServeHTTP(w, r)
	}
	passAndHold := func(p *provider, w http.ResponseWriter, r *http.Request) {
		pass(p, httptest.NewRecorder(), r)
		holdReply(p, w, r)
	}
	flags := []string{"--kind", "sealable", "--data", quoted(t, "docs/call.md", `--data '(.*?)'`)}

	lost := newProvider(t, pass, dropReply, pass) // A look-up, the request and a seal.
	key := s.reports(4, and(callTo(lost.URL+"/ops/reserve", "lost", flags...), "--retries", "0"), reported{"sealed", 1, 0, ""}, "use a new --id")
	lost.got(t, 3)
	server.Write("reserve", key, reservation).Problem(410, "sealed", "use_new_key")

	cut := newProvider(t, pass, passAndHold, pass) // Then a seal and a replay.
	args := callTo(cut.URL+"/ops/reserve", "cut", flags...)
	if code := s.signals(syscall.SIGINT, cut, args); code != 5 {
		t.Errorf("an interrupt gave exit code %d", code)
	}
	s.prints(0, callsDo("settle", "--id", "cut"), "applied", "asked")
	s.prints(0, args, `"available":2`)
	cut.got(t, 4)
	s.prints(3, callTo(server.URL+"/ops/reserve", "stale", flags...), `"code":"stale_version"`)
}
