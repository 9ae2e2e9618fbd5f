package semelhttp_test

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"html"
	"io"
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
			if withheld := c.Code == "secret_echoed" && c.Result == nil; withheld && (i == 1 || i == 2) { // Those may be data.
				continue
			}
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

func TestAResultIsWholeOrWithheld(t *testing.T) {
	s := newSender(t)
	const value, result = "acct_20240620", `{"of":"acct_20240620"}`
	address := newPeer(t, reply(200, result)).URL
	adds := func(name string) func(context.Context, runner.Attempt, http.Header) error {
		return credential(name, func() string { return value })
	}
	for name, c := range map[string]struct {
		target       *semelhttp.Target
		params, want string
	}{
		"a version":         {&semelhttp.Target{URL: address, Credentials: adds("Stripe-Version")}, "{}", result},
		"an account's id":   {&semelhttp.Target{URL: address, Credentials: adds("X-Account-Id")}, "{}", result},
		"in the parameters": {&semelhttp.Target{URL: address, Credentials: adds("X-Shop")}, result, result},
		"in the path":       {&semelhttp.Target{URL: address + "/" + value, Credentials: adds("X-Shop")}, "{}", result},
		"in a plain header": {&semelhttp.Target{URL: address, Header: http.Header{"X-For": {value}}, Credentials: adds("X-Shop")}, "{}", result},
		"declared":          {&semelhttp.Target{URL: address, Credentials: adds("X-Shop"), NotSecret: []string{"x-shop"}}, "{}", result},
		"declared in a URL": {&semelhttp.Target{URL: address + "?page_token=" + value, NotSecret: []string{"page_token"}}, "{}", result},
		"a credential":      {&semelhttp.Target{URL: address + "/" + value, Credentials: adds("X-Token-Version")}, "{}", `{"of":"[redacted]"}`},
		"X-Shop":            {&semelhttp.Target{URL: address, Credentials: adds("X-Shop")}, "{}", ""},
		"X-Partition-Key":   {&semelhttp.Target{URL: address, Header: http.Header{"X-Partition-Key": {value}}}, "{}", ""},
		"shop":              {&semelhttp.Target{URL: address, Header: http.Header{"Cookie": {"shop=" + value}}}, "{}", ""},
		"sort_key":          {&semelhttp.Target{URL: address + "?sort_key=" + value}, "{}", ""},
		"Authorization":     {&semelhttp.Target{URL: strings.Replace(address, "//", "//"+value+":pin@", 1)}, "{}", ""},
	} {
		call := s.want(name, s.call(runner.Keyed, c.target, 3, c.params), runner.Applied, 1)
		if string(call.Result) != c.want || c.want == "" && (call.Code != "secret_echoed" || !strings.Contains(fmt.Sprint(call.Events), name)) {
			t.Errorf("%s: the result is %q, after %v", name, call.Result, call.Events)
		}
	}
	judged := &semelhttp.Target{URL: address, Credentials: adds("X-Shop"), Judge: func(semelhttp.Response, error) error { return nil }}
	s.want("a Judge", s.call(runner.Unsafe, judged, 1, "{}"), runner.Unknown, 1)
}

// adding returns a target whose Credentials add one header.
func adding(address, name, value string) *semelhttp.Target {
	return &semelhttp.Target{URL: address, Credentials: credential(name, func() string { return value })}
}

func TestEchoesInOtherShapes(t *testing.T) {
	s := newSender(t)
	for _, c := range []struct{ query, name, value, echo string }{
		{name: "Cookie", value: "connect.sid=s%3Aplugh.xyzzy1", echo: "s:plugh.xyzzy1"},
		{name: "Authorization", value: "token my-key-id:plugh7xyzzy", echo: "plugh7xyzzy"},
		{name: "X-Auth", value: "plugh7xyzzy, for-ada", echo: "plugh7xyzzy"},
		{name: "Cookie", value: "user_id=" + strings.Repeat("signedxyzzy", 4), echo: strings.Repeat("signedxyzzy", 4)},
		{name: "X-Token", value: "plugh+xyzzy", echo: `{"text":"{\"token\":\"plugh\\u002Bxyzzy\"}"}`},
		{name: "X-Token", value: "plugh+xyzzy", echo: "/login?next=%2F%3Ft%3Dplugh%252Bxyzzy"},
		{name: "X-Token", value: "plüg😀xyzzy", echo: `pl%C3%BCg%F0%9F%98%80xyzzy pl\u00fcg\ud83d\ude00xyzzy`},
		{query: "?code=plugh7xyzzy", echo: "plugh7xyzzy"},
		{query: "?sv=1&sig=plugh7xyzzy", echo: "plugh7xyzzy"},
		{query: "?token=plugh7xyzzy#top", echo: "plugh7xyzzy"},
		{query: "?token=plugh;%xyzzy", echo: "plugh;%xyzzy"},
	} {
		address := newPeer(t, reply(400, c.echo)).URL + c.query
		call := s.want(c.echo, s.call(runner.Unsafe, adding(address, cmp.Or(c.name, "Accept"), cmp.Or(c.value, "*/*")), 1, "{}"), runner.Rejected, 1)
		if bytes.Contains(call.Result, []byte("xyzzy")) {
			t.Errorf("%s%s: the journal has %s", c.query, c.value, call.Result)
		}
	}
}

func TestACompressedEchoIsBlanked(t *testing.T) {
	s := newSender(t)
	var packed bytes.Buffer
	packer := gzip.NewWriter(&packed)
	must(must(io.WriteString(packer, "for plugh7xyzzy")), packer.Close())
	target := adding(newPeer(t, reply(200, packed.String(), "Content-Encoding", "gzip")).URL, "X-Token", "plugh7xyzzy")
	target.Header = http.Header{"Accept-Encoding": {"gzip, deflate, br"}}
	if got := s.call(runner.Unsafe, target, 1, "{}").Result; string(got) != "for [redacted]" {
		t.Errorf("got %q", got)
	}
}

func TestOrdinaryCallsGetTheirResults(t *testing.T) {
	s := newSender(t)
	const result = `{"account":"acct_20240620","created":1799077873,"user":"usr_12345678","tz":"Europe/Lisbon"}`
	address := newPeer(t, reply(200, result)).URL
	for name, value := range map[string]string{
		"Stripe-Account":      "acct_20240620",
		"Cb-Access-Timestamp": "1799077873",
		"X-User-Id":           "usr_12345678",
		"Cookie":              "sid=plugh7xyzzy; user_id=usr_12345678; tz=Europe%2FLisbon",
		"Authorization":       `OAuth oauth_timestamp="1799077873", oauth_signature="plugh7xyzzy"`,
	} {
		if call := s.call(runner.Keyed, adding(address, name, value), 1, "{}"); string(call.Result) != result {
			t.Errorf("%s: the result is %q: %s", name, call.Result, call.Detail)
		}
	}
}

func TestACookieIsDeclaredByItself(t *testing.T) {
	s := newSender(t)
	const cookies = "sid=plugh7xyzzy; shop=acct_20240620"
	for echo, withheldFor := range map[string]string{"acct_20240620": "", cookies: "sid"} {
		target := adding(newPeer(t, reply(200, echo)).URL, "Cookie", cookies)
		target.NotSecret = []string{"shop"}
		call := s.call(runner.Keyed, target, 1, "{}")
		if withheldFor == "" && string(call.Result) != echo || withheldFor != "" && !strings.Contains(call.Detail, "the value of "+withheldFor) {
			t.Errorf("%s: the result is %q: %s", echo, call.Result, call.Detail)
		}
	}
}

func TestAWordOrANumberIsNeverBlankedInAResult(t *testing.T) {
	s := newSender(t)
	address := newPeer(t, reply(200, `{"password_expired":true,"order":"A-9123456789"}`)).URL
	for _, password := range []string{"password", "12345678"} {
		call := s.call(runner.Keyed, &semelhttp.Target{URL: strings.Replace(address, "//", "//ada:"+password+"@", 1)}, 1, "{}")
		if call.Result != nil || call.Code != "secret_echoed" {
			t.Errorf("%s: the result is %s", password, call.Result)
		}
	}
}
