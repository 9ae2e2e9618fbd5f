package semelhttp_test

import (
	"context"
	"fmt"
	"math"
	"net"
	"net/http"
	"strings"
	"syscall"
	"testing"

	"github.com/semel-go/semel/runner"
	"github.com/semel-go/semel/semelhttp"
)

func TestNoHiddenResend(t *testing.T) {
	s := newSender(t)
	for _, secure := range []bool{false, true} {
		for _, c := range []struct {
			kind           runner.Kind
			method, params string
		}{
			{runner.Keyed, "POST", `{"n":1}`}, {runner.Keyed, "POST", ""}, {runner.Keyed, "DELETE", ""}, {runner.Keyed, "GET", "{}"},
			{runner.ReadOnly, "GET", ""}, {runner.ReadOnly, "HEAD", ""}, {runner.Unsafe, "POST", `{"n":1}`}, {runner.Unsafe, "GET", ""},
		} {
			what, p := fmt.Sprint(c, secure), unstartedPeer(t, fine, hangUp, fine)
			if p.EnableHTTP2 = secure; secure {
				p.StartTLS()
			} else {
				p.Start()
			}
			target := &semelhttp.Target{URL: p.URL, Method: c.method, Transport: p.Client().Transport.(*http.Transport)}
			s.want(what, s.call(c.kind, target, 1, c.params), runner.Applied, 1)
			s.want(what, s.call(c.kind, target, 1, c.params), runner.Unknown, 1)
			got := p.requests()
			if reused := got[0].RemoteAddr == got[1].RemoteAddr; len(got) != 2 || got[1].ProtoMajor != 1 || reused != (c.kind != runner.Unsafe) {
				t.Errorf("%s: %d requests for 2 attempts, over %s, reused %v", what, len(got), got[1].Proto, reused)
			}
		}
	}
}

func TestResendIsTheSameRequest(t *testing.T) {
	s := newSender(t)
	p, params := newPeer(t, reply(429, ""), hangUp, reply(503, ""), cutShort(200), fine), strings.Repeat("body ", 20_000)
	c := s.want("keyed", s.call(runner.Keyed, &semelhttp.Target{URL: p.URL, KeyHeader: "Request-Id", ContentType: "text/plain"}, 9, params), runner.Applied, 5)
	for i, r := range p.requests() {
		if i >= c.Attempts || r.body != params || r.Header.Get("Request-Id") != c.Key || r.Header.Get("Content-Type") != "text/plain" {
			t.Errorf("request %d has %d bytes and the headers %v", i+1, len(r.body), r.Header)
		}
	}
	p = newPeer(t, hangUp, fine)
	if s.want("unsafe", s.call(runner.Unsafe, p.target(), 9, params), runner.Unknown, 1); len(p.requests()) != 1 {
		t.Error("an unsafe call was sent again")
	}
}

func TestUnsentOnlyWithoutAConnection(t *testing.T) {
	s := newSender(t)
	// refusing lets this many dials through.
	refusing := func(p *peer, dials int) *semelhttp.Target {
		return &semelhttp.Target{URL: p.URL, Transport: &http.Transport{DialContext: func(ctx context.Context, network, address string) (net.Conn, error) {
			if dials--; dials < 0 {
				return nil, syscall.ECONNREFUSED
			}
			return new(net.Dialer).DialContext(ctx, network, address)
		}}}
	}
	s.want("refused", s.call(runner.Unsafe, refusing(newPeer(t, fine), 0), 3, "{}"), runner.Unsent, 3)

	// net/http would resend this one, and report only that the second connection was refused.
	dying := refusing(newPeer(t, fine, hangUp), 1)
	s.want("alive", s.call(runner.Keyed, dying, 1, "{}"), runner.Applied, 1)
	s.want("received, then refused", s.call(runner.Keyed, dying, 3, "{}"), runner.Unknown, 3)

	untrusted := unstartedPeer(t, fine)
	untrusted.StartTLS()
	s.want("no handshake", s.call(runner.Unsafe, untrusted.target(), 2, "{}"), runner.Unsent, 2)
}

func TestNoRedirect(t *testing.T) {
	s := newSender(t)
	elsewhere := newPeer(t, fine)
	for _, status := range []int{301, 302, 303, 307, 308} {
		s.want(fmt.Sprint(status), s.call(runner.Unsafe, newPeer(t, reply(status, "", "Location", elsewhere.URL)).target(), 3, "{}"), runner.Unknown, 1)
	}
	if len(elsewhere.requests()) > 0 {
		t.Error("a redirect was followed")
	}
}

func TestUnreadableResponses(t *testing.T) {
	s := newSender(t)
	trusting := func(_ semelhttp.Response, verdict error) error { return verdict }
	for name, c := range map[string]struct {
		kind     runner.Kind
		answer   http.HandlerFunc
		limit    int64
		judge    func(semelhttp.Response, error) error
		outcome  runner.Outcome
		attempts int
		code     string
	}{
		"at the limit":         {runner.Keyed, fine, 13, nil, runner.Applied, 1, ""},
		"no limit":             {runner.Keyed, fine, math.MaxInt64, nil, runner.Applied, 1, ""},
		"a byte over":          {runner.Keyed, fine, 12, nil, runner.Applied, 1, "too_large"},
		"endless":              {runner.Unsafe, endless(200), 0, nil, runner.Applied, 1, "too_large"},
		"endless error":        {runner.Keyed, endless(500), 0, nil, runner.Unknown, 2, "http_500"},
		"endless no":           {runner.Keyed, endless(400), 0, nil, runner.Rejected, 1, "http_400"},
		"huge header":          {runner.Unsafe, reply(200, "", "Junk", strings.Repeat("j", 100<<10)), 0, nil, runner.Unknown, 1, "no_answer"},
		"cut, unsafe":          {runner.Unsafe, cutShort(200), 0, nil, runner.Applied, 1, "cut_short"},
		"cut, keyed":           {runner.Keyed, cutShort(200), 0, nil, runner.Unknown, 2, "cut_short"},
		"cut, for a judge":     {runner.Unsafe, cutShort(200), 0, trusting, runner.Unknown, 1, "cut_short"},
		"cut, maybe mismatch":  {runner.Unsafe, cutShort(422, "Content-Type", "application/problem+json"), 0, nil, runner.Unknown, 1, "cut_short"},
		"cut rejection":        {runner.Unsafe, cutShort(409, "Semel-Outcome", "rejected"), 0, nil, runner.Rejected, 1, "http_409"},
		"cut rejection, keyed": {runner.Keyed, cutShort(409, "Semel-Outcome", "rejected"), 0, nil, runner.Unknown, 2, "cut_short"},
	} {
		call := s.call(c.kind, &semelhttp.Target{URL: newPeer(t, c.answer).URL, MaxResponse: c.limit, Judge: c.judge}, 2, "{}")
		s.want(name, call, c.outcome, c.attempts)
		if whole := string(call.Result) == `{"fine":true}`; call.Code != c.code || whole != (c.code == "") || len(call.Result) > 1000 {
			t.Errorf("%s: code %q and result %.100q", name, call.Code, call.Result)
		}
	}
}

func TestURLTemplates(t *testing.T) {
	s := newSender(t)
	p := newPeer(t, fine)
	for _, c := range []struct{ template, params, want string }{
		{"/users/{id}/x?n={n}&on={on}", `{"id":"a/b?c#d","n":9007199254740993,"on":true}`, "/users/a%2Fb%3Fc%23d/x?n=9007199254740993&on=true"},
		{"/?q={q}", `{"q":"a&admin=1 {q}"}`, "/?q=a%26admin%3D1+%7Bq%7D"},
		{"/café bar/{user-id}", `{"user-id":"../admin"}`, "/caf%C3%A9%20bar/..%2Fadmin"},
		{`/?filter={"a": 1}#top`, "no JSON", "/?filter=%7B%22a%22:%201%7D"},
	} {
		s.want(c.template, s.call(runner.Unsafe, &semelhttp.Target{URL: p.URL + c.template}, 1, c.params), runner.Applied, 1)
		if got := p.requests(); got[len(got)-1].RequestURI != c.want {
			t.Errorf("%s gave %s, want %s", c.template, got[len(got)-1].RequestURI, c.want)
		}
	}
}

func TestWhatCannotBeSent(t *testing.T) {
	s := newSender(t)
	p := newPeer(t, fine)
	for cause, target := range map[string]*semelhttp.Target{
		"no text, number or boolean for {gone}":    {URL: p.URL + "/{gone}"},
		"no text, number or boolean for {user.id}": {URL: p.URL + "/{user.id}"},
		"would lead to another path":               {URL: p.URL + "/users/{up}"},
		"not in its host":                          {URL: "http://{host}/"},
		"starts with http://":                      {URL: strings.TrimPrefix(p.URL, "http://")},
		"line break":                               {URL: p.URL, Header: http.Header{"Note": {"a\r\nAdmin: yes"}}},
		"a header's name":                          {URL: p.URL, KeyHeader: "My Key"},
		"base64":                                   {URL: p.URL, WebhookSecret: "not base64!"},
	} {
		params := fmt.Sprintf(`{"up":"..","user":{"id":1},"host":%q}`, p.Listener.Addr())
		c := s.want(cause, s.call(runner.Keyed, target, 3, params), runner.Unsent, 1)
		if err := target.Check(runner.Keyed, []byte(params)); !strings.Contains(c.Detail, cause) || err == nil || err.Error() != c.Detail {
			t.Errorf("got %q and from Check %v, want %q", c.Detail, err, cause)
		}
	}
	if len(p.requests()) > 0 {
		t.Error("a request was sent")
	}
}
