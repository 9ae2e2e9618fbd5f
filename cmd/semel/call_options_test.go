package main

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/semel-go/semel/internal/fault"
	"github.com/semel-go/semel/internal/httpcall"
	"github.com/semel-go/semel/internal/server/servertest"
	"github.com/semel-go/semel/internal/testdb"
	"github.com/semel-go/semel/runner"
)

func TestCallInASchema(t *testing.T) {
	t.Parallel()
	s, p := newShell(t), newProvider(t, replyWith(200, "ok"))
	args := callTo(p.URL, "one", "--schema", "jobs")
	if !s.journal.Postgres {
		s.prints(1, args, "PostgreSQL")
		p.got(t, 0)
		return
	}
	s.reports(0, args, reported{"applied", 1, 200, "ok"})
	s.reports(0, args, reported{"applied", 1, 200, "ok"})
	p.got(t, 1)
	if calls := testdb.Value[int](t, s.journal.Audit(t), `SELECT count(*) FROM jobs.semel_calls`); calls != 1 {
		t.Errorf("the schema has %d calls", calls)
	}
	s.prints(0, callsDo("show", "--id", "one", "--schema", "jobs"), "applied")
	s.prints(1, callsDo("list"), "--schema")
}

func TestCallReadOnlyIsResentWithoutAKey(t *testing.T) {
	t.Parallel()
	s, p := newShell(t), newProvider(t, dropReply, replyWith(200, "42"))
	args := callTo(p.URL, "one", "--kind", "read-only", "-X", "GET", "--retries", "0")
	s.reports(5, args, reported{"unknown", 1, 0, ""}, "next: run the same semel call again")
	s.reports(0, args, reported{"applied", 2, 200, "42"})
	s.reports(0, args, reported{"applied", 2, 200, "42"})
	for _, r := range p.got(t, 2) {
		if r.Header.Get("Idempotency-Key") != "" {
			t.Errorf("a read had %v", r.Header)
		}
	}
}

func TestCallSealsAtItsReceipts(t *testing.T) {
	t.Parallel()
	s, server, lost := newShell(t), launch(t, 1, inventory, servertest.Database(t))[0], newProvider(t, dropReply)
	args := callTo(lost.URL+"/reservations", "one", "--kind", "sealable", "--retries", "0", "--data", reservation)
	s.prints(2, args, "needs --receipts")
	key := s.reports(4, and(args, "--receipts", server.URL+"/receipts/reserve"), reported{"sealed", 1, 0, ""})
	s.prints(1, and(args, "--receipts", server.URL+"/receipts/other"), "another --receipts")
	server.Lookup("reserve", key).Receipt("sealed")
	lost.got(t, 1)
}

func TestCallBlanksOnlyCredentials(t *testing.T) {
	t.Parallel()
	const harmless = "1 application/json 2027-01-04 acme-trading "
	s, p := newShell(t), newProvider(t, replyWith(200, harmless+"s3cret-token s3cret-api-key"))
	args := callTo(p.URL, "one", "-H", "Accept: application/json", "-H", "X-Version: 1", "-H", "Api-Version: 2027-01-04",
		"--header-env", "X-Tenant=TEST_TENANT", "-H", "Authorization: Bearer s3cret-token", "-H", "X-Api-Key: s3cret-api-key")
	if got := s.with("TEST_TENANT=acme-trading").prints(0, args); got != harmless+"[redacted] [redacted]" {
		t.Errorf("got %q", got)
	}
}

func TestCallWithholdsWhatMayBeASecret(t *testing.T) {
	t.Parallel()
	s, p := newShell(t).with("TEST_SHOP=acct_20240620"), newProvider(t, replyWith(200, "of acct_20240620"))
	if got := s.prints(0, callTo(p.URL, "one", "--header-env", "X-Shop=TEST_SHOP"), "repeats the value of X-Shop"); strings.Contains(got, "acct_") {
		t.Errorf("got %q", got)
	}
	if got := s.prints(0, callTo(p.URL, "two", "--header-env", "X-Shop=TEST_SHOP", "--not-secret", "X-Shop")); got != "of acct_20240620" {
		t.Errorf("declared: got %q", got)
	}
}

func TestCallKeepsWhatItsStoredURLShows(t *testing.T) {
	t.Parallel()
	const page = `{"created_at":1,"page_token":"page-0002"}`
	s, p := newShell(t), newProvider(t, replyWith(200, page))
	if got := s.prints(0, callTo(p.URL+"?sort_key=created_at&page_token=page-0002", "one")); got != page {
		t.Errorf("got %q", got)
	}
}

func TestCallStoresNoCredentialOfAQueryUnasked(t *testing.T) {
	t.Parallel()
	s, p := newShell(t), newProvider(t, replyWith(200, "ok"))
	args := callTo(p.URL+"?page=1&api_key=s3cret-api-key", "one")
	s.prints(2, args, "--not-secret api_key")
	p.got(t, 0)
	s.prints(0, and(args, "--not-secret", "api_key"))
}

func TestCallTakesNotSecretFromALaterRun(t *testing.T) {
	t.Parallel()
	s, p := newShell(t).with("TEST_SHOP=acct_20240620"), newProvider(t, replyWith(401, ""), replyWith(200, "of acct_20240620"))
	args := callTo(p.URL, "one", "--header-env", "X-Shop=TEST_SHOP")
	s.prints(4, args, "401")
	if got := s.prints(0, and(args, "--not-secret", "X-Shop")); got != "of acct_20240620" {
		t.Errorf("got %q", got)
	}
}

func TestCallAfterAFirstRunThatStoredOnlyItsID(t *testing.T) {
	t.Parallel()
	s, p := newShell(t), newProvider(t, replyWith(200, "ok"))
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	r, err := runner.Open(fault.With(t.Context(), fault.Env{Reach: func(point fault.Point) error {
		if point == fault.Recorded {
			interrupt()
		}
		return nil
	}}), s.journal.Open(t), runner.Config{})
	q := httpcall.Request{URL: p.URL, Kind: runner.Unsafe}
	if err != nil || q.Normalize() != nil {
		t.Fatal(err)
	}
	first := httpcall.Run{Runner: r, ID: "one", Budget: runner.Budget{Deadline: time.Millisecond}}
	if report, err := first.Do(ctx, q); err != nil || report.Key != "" || report.Outcome != runner.Unsent {
		t.Fatalf("the first run left %+v, %v", report, err)
	}
	s.reports(0, callTo(p.URL, "one"), reported{"applied", 1, 200, "ok"})
	p.got(t, 1)
}

func TestCallPrunesOnlyItsOwn(t *testing.T) {
	t.Parallel()
	s, p := newShell(t), newProvider(t, replyWith(200, "ok"))
	r, err := runner.Open(t.Context(), s.journal.Open(t), runner.Config{})
	if err != nil {
		t.Fatal(err)
	}
	task := runner.Define(r, "greet", runner.Budget{}, func(_ context.Context, _ *runner.Run, in string) (string, error) { return in, nil })
	greet := func() {
		t.Helper()
		if got, err := task.Run(t.Context(), "ada", "one", "hello"); got != "hello" {
			t.Fatalf("the application's task gave %q, %v", got, err)
		}
	}
	greet()
	s.prints(0, callTo(p.URL, "old"))
	s.prints(0, callTo(p.URL, "new", "--retention", "1ms"))
	s.prints(1, callTo(p.URL, "old"), "past retention")
	greet()
}
