package main

import (
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/semel-go/semel/internal/httpcall"
	"github.com/semel-go/semel/internal/server/servertest"
	"github.com/semel-go/semel/internal/testdb"
)

func TestCallStoresItsAnswer(t *testing.T) {
	t.Parallel()
	const answer = "\x1b[2J\xff\x00 paid\r\n"
	s, p := newShell(t), newProvider(t, replyWith(201, answer))
	args := callTo(p.URL+"/pay?filter={a}", "one", "-X", "put", "--key-header", "x-request-id", "--data")
	first := command(t.Context(), and(args, "@-")...)
	first.Env, first.Stdin = append(first.Env, s.env...), strings.NewReader(`{"a":1,"b":2}`)
	if out, err := first.CombinedOutput(); err != nil || string(out) != answer {
		t.Fatalf("got %v and %q", err, out)
	}
	key := s.reports(0, and(args, "@"+servertest.File(t, "{\"b\": 2, \"a\": 1}\r\n")), reported{"applied", 1, 201, strings.ToValidUTF8(answer, "\ufffd")}, `"body_base64": "G1sySv8AIHBhaWQNCg=="`)
	s.prints(1, and(args, `{"a":1,"b":3}`), "another --data; nothing was sent")
	if r := p.got(t, 1)[0]; r.Method != http.MethodPut || r.body != `{"a":1,"b":2}` || r.Header.Get("X-Request-Id") != key || r.URL.Query().Get("filter") != "{a}" {
		t.Errorf("got %s %s with %v and %s", r.Method, r.URL, r.Header, r.body)
	}
	if info, err := os.Stat(s.journal.Address); !s.journal.Postgres && (err != nil || info.Mode().Perm() != 0o600) {
		t.Errorf("the journal is %v, %v", info, err)
	}
}

func TestCallOutcomesAndRetention(t *testing.T) {
	t.Parallel()
	s := newShell(t)
	no, lost, large := newProvider(t, replyWith(402, "no funds")), newProvider(t, dropReply), newProvider(t, replyWith(200, strings.Repeat("x", httpcall.MaxBody+1)))
	s.reports(3, callTo(no.URL, "no"), reported{"rejected", 1, 402, "no funds"})
	s.reports(5, callTo(lost.URL, "lost"), reported{"unknown", 1, 0, ""}, "semel calls settle")
	s.reports(0, callTo(large.URL, "large", "--retention", "1ms"), reported{"applied", 1, 200, ""}, "body_lost")
	s.prints(1, callTo(no.URL, "no"), "had no effect, whose request and answer are past retention")
	s.reports(5, callTo(lost.URL, "lost"), reported{"unknown", 1, 0, ""}, "unsafe")
	no.got(t, 1)
	lost.got(t, 1)
}

func TestCallResumesWithEachRunsBudget(t *testing.T) {
	t.Parallel()
	s := newShell(t)
	p := newProvider(t, replyWith(429, "later", "Retry-After", "3600"), replyWith(503, "down"), replyWith(503, "down"), holdReply, replyWith(200, "ok"))
	args := callTo(p.URL, "one", "--kind", "keyed", "--data", "{}")
	s.reports(4, args, reported{"refused", 1, 429, "later"}, "after the deadline", "run the same semel call again")
	s.reports(5, and(args, "--retries", "1"), reported{"unknown", 3, 503, "down"}, "used its attempts")
	key := s.reports(0, and(args, "--timeout", "2s"), reported{"applied", 5, 200, "ok"})
	for _, r := range p.got(t, 5) {
		if r.Header.Get("Idempotency-Key") != key || r.body != "{}" {
			t.Errorf("a resend had %v and %q", r.Header, r.body)
		}
	}
}

func TestCallHeadersAreNeverStored(t *testing.T) {
	t.Parallel()
	s, p := newShell(t), newProvider(t, replyWith(401, "who?"), dropReply, replyWith(200, "ok"))
	args := callTo(p.URL, "one", "--kind", "keyed", "--retries", "0", "--header-env", "x-account=TEST_ACCOUNT")
	s.prints(1, args, "X-Account is not set", "nothing was sent")
	set, token := s.with("TEST_ACCOUNT=s3cret-account\r\n"), []string{"--header", "authorization: Bearer s3cret-token"}
	set.reports(4, args, reported{"refused", 1, 401, "who?"})
	set.reports(5, and(args, token...), reported{"unknown", 2, 0, ""})
	set.reports(5, args, reported{"unknown", 2, 0, ""}, "Authorization, whose value is never stored")
	retry := and(callsDo("retry", "--id", "one", "--reason", "it is back"), token...)
	s.prints(1, retry, "X-Account is not set")
	set.prints(1, and(retry, "-H", "X-Tenant: other"), "had no header X-Tenant")
	set.prints(0, retry, "200 ok", "X-Account from $TEST_ACCOUNT", "it is back")
	s.reports(0, args, reported{"applied", 3, 200, "ok"})
	if h := p.got(t, 3)[2].Header; h.Get("X-Account") != "s3cret-account" || h.Get("Authorization") != "Bearer s3cret-token" {
		t.Errorf("the resend had %v", h)
	}
	for table, columns := range map[string]string{"semel_calls": "terms events params result", "semel_tasks": "terms events input"} {
		for column := range strings.FieldsSeq(columns) {
			if stored := testdb.Value[string](t, s.journal.Audit(t), "SELECT "+column+" FROM "+table); strings.Contains(stored, "s3cret") {
				t.Errorf("%s.%s holds %s", table, column, stored)
			}
		}
	}
}

func TestCallMistakesLeaveNothing(t *testing.T) {
	t.Parallel()
	if servertest.Database(t).Postgres {
		return // No database is reached.
	}
	folder, p := t.TempDir(), newProvider(t, replyWith(200, ""))
	s := shell{T: t, env: []string{"SEMEL_JOURNAL=", "HOME=" + folder}}
	journal := []string{"--journal", filepath.Join(folder, "journal.db")}
	call := func(more ...string) []string { return and(callTo(p.URL, "one", journal...), more...) }
	for _, c := range []struct {
		args []string
		code int
		says string
	}{
		{callTo(p.URL, "one"), 2, "needs --journal"},
		{callTo(p.URL, " ", journal...), 2, "needs --id"},
		{callTo(strings.Replace(p.URL, "//", "//me:s3cret@", 1), "one", journal...), 2, "has a user or a password"},
		{call("--kind", "safe"), 2, "unsafe|keyed|sealable|read-only"},
		{call("--kind", "sealable"), 2, "needs --receipts"},
		{call("--key-ttl", "1h"), 2, "is for --kind keyed"},
		{call("-H", "Bearer s3cret"), 2, "'Name: value'"},
		{call("--header-env", "Authorization=Bearer s3cret"), 2, "Name=VARIABLE"},
		{call("-H", "idempotency-key: mine"), 2, "follows from --id"},
		{call("-X", "GET", "-d", "{}"), 2, "send no --data"},
		{call("-d", "@"+servertest.File(t, strings.Repeat("x", httpcall.MaxBody+1))), 1, "over the limit"},
		{call("--journal", filepath.Join(folder, "missing", "journal.db")), 1, "journal cannot be opened"},
		{call("--journal", "mysql://me:s3cret@127.0.0.1:1/shop"), 1, "--journal takes"},
		{and(callsDo("list"), journal...), 1, "there is no database"},
		{callsDo("list"), 1, "there is no database"},
		{callsDo("list", "--tasks", "--stuck"), 2, "are for calls"},
		{callsDo("settle", "k", "--as", "applied"), 2, "needs --reason"},
		{callsDo("lsit"), 2, "unknown command"},
	} {
		s.prints(c.code, c.args, c.says)
	}
	if left, _ := os.ReadDir(folder); len(left) > 0 {
		t.Errorf("%v was left behind", left)
	}
	p.got(t, 0)
}
