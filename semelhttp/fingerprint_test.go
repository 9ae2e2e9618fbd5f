package semelhttp_test

import (
	"cmp"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/semel-go/semel/internal/server/servertest"
	"github.com/semel-go/semel/semelhttp"
)

// request is a write; an empty field means the usual.
type request struct{ method, path, kind, body, header, value string }

func (s *site) send(key string, r request) servertest.Answer {
	c := s.With("Idempotency-Key", key).With("Content-Type", cmp.Or(r.kind, "application/json"))
	if r.header != "" {
		c = c.With(r.header, r.value)
	}
	return c.Send(cmp.Or(r.method, "POST"), cmp.Or(r.path, "/a/x"), strings.NewReader(r.body))
}

const form = "application/x-www-form-urlencoded"

func multipart(boundary, content string) request {
	return request{
		kind: "multipart/form-data; boundary=" + boundary,
		body: fmt.Sprintf("--%s\r\nContent-Disposition: form-data; name=\"f\"\r\n\r\n%s\r\n--%[1]s--\r\n", boundary, content),
	}
}

func TestWhatMakesTwoRequestsTheSame(t *testing.T) {
	s := onSQLite(t, semelhttp.Config{})
	handler := s.ordering("order", semelhttp.Options{Headers: []string{"stripe-account"}}, created)
	s.mux.Handle("/a/", http.StripPrefix("/a", handler))
	s.mux.Handle("/b/", http.StripPrefix("/b", handler))
	s.mux.Handle("/any/", s.ordering("any", semelhttp.Options{AnyHost: true}, created))
	same := [][2]request{
		{{body: `{"a":1,"b":"é"}`}, {body: "{ \"b\": \"\\u00e9\",\r\n\"a\": 1 }", kind: "Application/JSON; charset=UTF-8"}},
		{{path: "/a/x?a=1&b=x+y"}, {path: "/a/x?b=x%20y&a=1"}},
		{{kind: form, body: "a=1&b[c]=2"}, {kind: form, body: "b%5Bc%5D=2&a=1"}},
		{multipart("one", "hello"), multipart("two", "hello")},
		{{}, {header: "Traceparent", value: "anything"}},
		{{path: "/any/"}, {path: "/any/", header: "Host", value: "other.test"}},
	}
	for i, pair := range same {
		s.want(s.send(fmt.Sprint("same", i), pair[0]), 201, "").Fresh("applied")
		s.want(s.send(fmt.Sprint("same", i), pair[1]), 201, "").Has("Idempotent-Replayed", "true")
	}
	different := [][2]request{
		{{}, {method: "PUT"}}, {{}, {path: "/a/y"}}, {{}, {path: "/b/x"}}, {{}, {path: "/a/x?dry=1"}}, {{}, {kind: "text/plain"}},
		{{path: "/a/x/y"}, {path: "/a/x%2Fy"}}, {{path: "/a/x?a=1&a=2"}, {path: "/a/x?a=2&a=1"}}, {{path: "/a/x?a=%z1"}, {path: "/a/x?a=%z2"}},
		{{}, {header: "Host", value: "other.test"}}, {{}, {header: "If-Match", value: `"1"`}}, {{}, {header: "If-None-Match", value: "*"}},
		{{}, {header: "Stripe-Account", value: "acct_1"}}, {{}, {kind: "application/json; charset=latin1"}},
		{{body: `{"n":9007199254740992}`}, {body: `{"n":9007199254740993}`}},
		{{body: `{"a":1,"A":2}`}, {body: `{"A":2,"a":1}`}}, {{body: `{"a":1,"a":2}`}, {body: `{"a":2}`}},
		{{kind: form, body: `{"a":"x+y"}`}, {kind: form, body: `{"a":"x y"}`}},
		{{kind: "text/plain", body: "{ }"}, {kind: "text/plain", body: "{}"}},
		{multipart("one", "hello"), multipart("one", "hullo")},
	}
	for i, pair := range different {
		s.want(s.send(fmt.Sprint(i), pair[0]), 201, "").Fresh("applied")
		s.send(fmt.Sprint(i), pair[1]).Problem(422, "key_mismatch", "stop").Fresh("")
	}
	s.wantRows(len(same)+len(different), len(same)+len(different))
}

func TestBodyThatWasReadEarlier(t *testing.T) {
	s := onSQLite(t, semelhttp.Config{})
	inner := s.ordering("order", semelhttp.Options{}, created)
	s.mux.HandleFunc("/a/", func(w http.ResponseWriter, r *http.Request) {
		_ = r.ParseForm()
		_, _ = io.Copy(io.Discard, r.Body)
		inner.ServeHTTP(w, r)
	})
	s.want(s.send("k", request{kind: form, body: "amount=1"}), 201, "")
	s.send("k", request{kind: form, body: "amount=2"}).Problem(422, "key_mismatch", "stop")
	s.send("json", request{body: `{"amount":1}`}).Problem(500, "not_applied", "retry_same_key")
	s.With("Idempotency-Key", "chunked").Send("POST", "/a/x", io.MultiReader(strings.NewReader("1"))).Refused(400, "invalid_request").Says("Content-Length")
	s.wantRows(1, 1)
}
