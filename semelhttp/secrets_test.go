package semelhttp_test

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"html"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/semel-go/semel/runner"
	"github.com/semel-go/semel/semelhttp"
)

func credential(name string, value func() string) func(context.Context, runner.Attempt, http.Header) error {
	return func(_ context.Context, _ runner.Attempt, header http.Header) error {
		if header.Set(name, value()); value() == "" {
			return errors.New("the vault is locked")
		}
		return nil
	}
}

func TestMissingCredential(t *testing.T) {
	s := newSender(t)
	p, token := newPeer(t, fine), ""
	run := s.task(runner.Unsafe, &semelhttp.Target{URL: p.URL, Credentials: credential("Authorization", func() string { return token })}, 5, "{}")
	if c := s.want("without", run(), runner.Unsent, 1); c.Code != "missing_credential" || c.Detail != "the vault is locked" || len(p.requests()) > 0 {
		t.Errorf("got %s: %s, and %d requests", c.Code, c.Detail, len(p.requests()))
	}
	token = "Bearer found"
	if s.want("with", run(), runner.Applied, 2); p.requests()[0].Header.Get("Authorization") != token {
		t.Error("the credential was not sent")
	}
}

func TestNoCredentialInTheJournal(t *testing.T) {
	s := newSender(t)
	const secret = "hunter2/xyzzy+plugh&="
	targets := func(address string) []*semelhttp.Target {
		return []*semelhttp.Target{
			{URL: address, Header: http.Header{"authorization": {"Bearer " + secret}}},
			{URL: address, Header: http.Header{"Cookie": {"sid=" + secret + "; theme=dark"}}},
			{URL: address, Credentials: credential("X-Plain-Name", func() string { return secret })},
			{URL: address + "/?api_key=" + url.QueryEscape(secret)},
			{URL: strings.Replace(address, "//", "//"+url.UserPassword("ada", secret).String()+"@", 1)},
			{URL: strings.Replace(address, "//", "//"+url.User(secret).String()+"@", 1)},
		}
	}
	escaped := fmt.Sprintf(`{"kept":"theme=dark","bad":[%q,%q,%q,"hunter2\/xyzzy\u002Bplugh\u0026="]}`, secret, url.QueryEscape(secret), html.EscapeString(secret))
	for name, answer := range map[string]http.HandlerFunc{
		"a result":    reply(200, escaped),
		"a refusal":   reply(401, escaped),
		"a rejection": reply(400, "no such key: "+secret),
		"a header":    reply(429, "", "Retry-After", secret),
		"the request": func(w http.ResponseWriter, r *http.Request) { _, _ = fmt.Fprint(w, r.RequestURI, r.Header) },
		"no HTTP": func(w http.ResponseWriter, _ *http.Request) {
			if conn, _, err := http.NewResponseController(w).Hijack(); err == nil {
				_, _ = fmt.Fprintf(conn, "%s\r\n\r\n", secret)
				_ = conn.Close()
			}
		},
	} {
		for i, target := range targets(newPeer(t, answer).URL) {
			c := s.call(runner.Unsafe, target, 1, "{}")
			if !strings.Contains(string(c.Result), "[redacted]") || name == "a result" && !strings.Contains(string(c.Result), "theme=dark") {
				t.Errorf("%s, target %d: the result is %s", name, i+1, c.Result)
			}
		}
	}
	for _, leak := range []string{"xyzzy", base64.StdEncoding.EncodeToString([]byte("ada:" + secret))} {
		if before, _, found := strings.Cut(s.journal(), leak); found {
			t.Errorf("the journal has a credential after …%s", before[max(0, len(before)-200):])
		}
	}
}
