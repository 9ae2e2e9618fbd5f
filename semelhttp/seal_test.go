package semelhttp_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/semel-go/semel"
	"github.com/semel-go/semel/internal/testdb"
	"github.com/semel-go/semel/runner"
	"github.com/semel-go/semel/semelhttp"
)

// tokenSite serves "order" to the caller that a token names. It gives each write to lose first.
func tokenSite(t *testing.T, lose func(deliver func())) (*site, *sender, string) {
	s := onSQLite(t, semelhttp.Config{})
	s.receiver = semelhttp.New(s.ledger, semelhttp.Config{Caller: func(r *http.Request) (string, error) {
		return strings.ReplaceAll(r.Header.Get("Token"), "_", " "), nil
	}})
	writes := s.ordering("order", semelhttp.Options{}, fine)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !strings.Contains(r.URL.Path, "/ops/") {
			s.receiver.Receipts().ServeHTTP(w, r)
			return
		}
		held := httptest.NewRecorder()
		lose(func() { writes.ServeHTTP(held, r) })
		for name, values := range held.Header() {
			w.Header()[name] = values
		}
		w.WriteHeader(held.Code)
		_, _ = io.Copy(w, held.Body)
	}))
	t.Cleanup(server.Close)
	return s, senderOn(t, s.Open(t)), server.URL
}

func TestSealSettles(t *testing.T) {
	var writes atomic.Int64
	site, s, address := tokenSite(t, func(deliver func()) {
		n := writes.Add(1)
		if n > 1 {
			deliver()
		}
		if n <= 2 {
			hangUp(nil, nil)
		}
	})
	// The token is the caller's name, which a receipt must keep although it is a credential.
	target := &semelhttp.Target{URL: address + "/{tenant}/ops/order", Header: http.Header{"Token": {"ada-lovelace"}}}
	s.want("lost request", s.call(runner.Sealable, target, 1, `{"tenant":"t"}`), runner.Sealed, 1)
	if c := s.want("lost reply", s.call(runner.Sealable, target, 1, `{"tenant":"t"}`), runner.Applied, 1); string(c.Result) != `{"fine":true}` {
		t.Errorf("the result is %s", c.Result)
	}
	site.wantRows(1, 2)
}

func TestAnyCallerCanBeNamed(t *testing.T) {
	site, s, address := tokenSite(t, func(deliver func()) { deliver() })
	for _, token := range []string{"_ada_", `"ada"`, `"a\da`, "adä"} {
		s.want(token, s.call(runner.Sealable, &semelhttp.Target{URL: address + "/ops/order", Header: http.Header{"Token": {token}}}, 1, "{}"), runner.Applied, 1)
	}
	s.want("another", s.call(runner.Sealable, &semelhttp.Target{URL: address + "/ops/order", Caller: " ada", Header: http.Header{"Token": {"ada"}}}, 1, "{}"), runner.Refused, 1)
	s.want("no receipts", s.call(runner.Sealable, &semelhttp.Target{URL: newPeer(t, fine).URL + "/ops/order"}, 1, "{}"), runner.Unsent, 1)
	site.wantRows(4, 4)
}

func TestAnotherTokenNeitherResendsNorSeals(t *testing.T) {
	var token atomic.Value
	var writes atomic.Int64
	token.Store("ada")
	site, s, address := tokenSite(t, func(deliver func()) {
		if deliver(); writes.Add(1) == 1 {
			token.Store("bob")
			hangUp(nil, nil)
		}
	})
	target := &semelhttp.Target{URL: address + "/ops/order", Credentials: credential("Token", func() string { return token.Load().(string) })}
	c := s.want("as bob", s.call(runner.Sealable, target, 2, "{}"), runner.Unknown, 2)
	if c = s.want("sealed as bob", must(s.Ask(t.Context(), c.Key, operator)), runner.Unknown, 2); !strings.Contains(c.Detail, `has "bob"`) {
		t.Errorf("the detail is %q", c.Detail)
	}
	site.wantRows(1, 1)

	token.Store("ada")
	s.want("sealed as ada", must(s.Ask(t.Context(), c.Key, operator)), runner.Applied, 2)
	site.wantRows(1, 1)
	if got := testdb.Value[string](t, site.audit, `SELECT caller || ' ' || outcome FROM semel_receipts`); got != "ada "+string(semel.Applied) {
		t.Errorf("the receipt is %s", got)
	}
}
