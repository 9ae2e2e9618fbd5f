package main

import (
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/semel-go/semel/internal/server/servertest"
	"github.com/semel-go/semel/internal/testdb"
)

const (
	mailToken = "s3cret-mail-token"
	mailOrder = `{"id":"a1","email":"ada@example.com","item":"tea \"Assam\"","quantity":2}`
	mailSent  = `{"from":{"email":"shop@example.com"},"subject":"Your order a1",` +
		`"personalizations":[{"to":[{"email":"ada@example.com"}],"data":{"item":"tea \"Assam\"","quantity":2}}]}`
)

// mailAPI returns the recipe with the URL of a provider on loopback, and the count of its mails.
// accept may hold a request, or turn it away.
func mailAPI(t *testing.T, accept func() bool) (file string, mails *atomic.Int64) {
	t.Setenv("MAIL_TOKEN", mailToken)
	mails = new(atomic.Int64)
	provider := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		if string(body) != mailSent || r.Header.Get("Authorization") != "Bearer "+mailToken || r.Header.Get("Content-Type") != "application/json" {
			t.Errorf("the provider got %v and %s", r.Header, body)
		}
		if !accept() {
			w.Header().Set("Retry-After", "3600")
			w.WriteHeader(http.StatusTooManyRequests)
			return
		}
		mails.Add(1)
		w.WriteHeader(http.StatusAccepted)
	}))
	t.Cleanup(provider.Close)
	recipe, err := os.ReadFile("../../examples/mail/mail.yaml")
	if err != nil || !strings.Contains(string(recipe), quoted(t, "docs/service-files.md", "(?s)```yaml\n( +- send: mail.*?)```")) {
		t.Fatalf("the page does not quote the recipe: %v", err)
	}
	return servertest.File(t, strings.Replace(string(recipe), "https://mail.example", provider.URL, 1)), mails
}

func TestMailSurvivesAKill(t *testing.T) {
	var open atomic.Bool
	file, mails := mailAPI(t, open.Load)
	d := servertest.Database(t)
	p := launch(t, 1, file, d)[0]
	first := p.Write("order", "k", mailOrder).Applied(`{"id":"a1"}`)
	servertest.Eventually(t, func() bool {
		return strings.Contains(p.Lookup("order", "k").Delivery("pending").Body, `"state":"pending","outcome":"refused"`)
	})
	p.signal(syscall.SIGKILL)
	p.ends("signal: killed")
	open.Store(true)
	testdb.Exec(t, d.Audit(t), `UPDATE semel_calls SET due = due - 3600000`) // The provider's hour has passed.

	p = launch(t, 1, file, d)[0]
	p.Write("order", "k", mailOrder).Replays(first)
	p.Write("order", "same id", mailOrder).Rejected("constraint_violation")
	servertest.Eventually(t, func() bool { return p.Lookup("order", "k").Field("delivery") == "delivered" })
	p.signal(syscall.SIGTERM)
	p.ends("exit status 0")
	if calls := testdb.Value[int](t, d.Audit(t), `SELECT count(*) FROM semel_calls`); mails.Load() != 1 || calls != 1 {
		t.Errorf("%d mails for %d calls, want one", mails.Load(), calls)
	}
}

func TestKillDuringDeliveryNeverMailsTwice(t *testing.T) {
	arrived, released := make(chan struct{}, 2), make(chan struct{})
	file, _ := mailAPI(t, func() bool { arrived <- struct{}{}; <-released; return true })
	defer close(released)
	d := servertest.Database(t)
	p := launch(t, 1, file, d)[0]
	p.Write("order", "k", mailOrder).Applied(`{"id":"a1"}`)
	servertest.Await(t, arrived)
	p.signal(syscall.SIGKILL)
	p.ends("signal: killed")
	testdb.Exec(t, d.Audit(t), `UPDATE semel_calls SET due = due - 3600000`) // Its lease has run out.

	p = launch(t, 1, file, d)[0]
	servertest.Eventually(t, func() bool { return p.Lookup("order", "k").Field("delivery") == "stopped" })
	if a := p.Lookup("order", "k"); len(arrived) > 0 || !strings.Contains(a.Body, `"state":"parked","outcome":"unknown","attempts":1`) {
		t.Errorf("%d more mails, and %v", len(arrived), a)
	}
}

func TestStopDrainsAndRetentionPrunes(t *testing.T) {
	arrived, released := make(chan struct{}), make(chan struct{})
	file, mails := mailAPI(t, func() bool { close(arrived); <-released; return true })
	release := sync.OnceFunc(func() { close(released) })
	defer release()
	d := servertest.Database(t)
	audit, p := d.Audit(t), launch(t, 1, file, d)[0]
	p.Write("order", "k", mailOrder).Applied(`{"id":"a1"}`)
	servertest.Await(t, arrived)
	p.signal(syscall.SIGTERM)
	servertest.Await(t, p.stopping)
	release()
	p.ends("exit status 0")
	if outcome := testdb.Value[string](t, audit, `SELECT outcome FROM semel_calls`); outcome != "applied" || mails.Load() != 1 {
		t.Errorf("the call is %s after %d mails", outcome, mails.Load())
	}

	launch(t, 1, file, d, "--retention", "1ms")
	servertest.Eventually(t, func() bool { return testdb.Value[int](t, audit, `SELECT count(*) FROM semel_calls`) == 0 })
}

func TestStdioDeliversBeforeItEnds(t *testing.T) {
	file, mails := mailAPI(t, func() bool { return true })
	d := servertest.Database(t)
	h := startHost(t, "serve", file, "--db", d.Address, "--stdio")
	h.call("order", `{"idempotency_key":"k",`+mailOrder[1:]).Applied(`{"id":"a1"}`).Says("calls to other services")
	_ = h.in.Close()
	if h.ends(); mails.Load() != 1 {
		t.Errorf("%d mails, want one", mails.Load())
	}
}

func TestMissingCredentialStopsTheStart(t *testing.T) {
	file, _ := mailAPI(t, func() bool { return true })
	t.Setenv("MAIL_TOKEN", "")
	d := servertest.SQLite(t)
	out, _ := command(t.Context(), "serve", file, "--db", d.Address, "--stdio").CombinedOutput()
	if _, err := os.Stat(d.Address); err == nil || !strings.Contains(string(out), `line 13: target "mail": the variable MAIL_TOKEN is not set`) {
		t.Errorf("it made a database, or said: %s", out)
	}
}
