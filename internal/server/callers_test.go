package server_test

import (
	"strings"
	"testing"

	"github.com/semel-go/semel/internal/server"
	"github.com/semel-go/semel/internal/server/servertest"
	"github.com/semel-go/semel/internal/testdb"
)

// serveCallers serves the bank to shop, which may do anything, and to till.
func serveCallers(t *testing.T, database testdb.Database, tillMay string) (f fixture, shop, till servertest.Client) {
	t.Setenv("SHOP_TOKEN", "shop-token\n")
	t.Setenv("TILL_TOKEN", "till-token")
	f = serve(t, setup{database: database, file: servertest.Bank + `
callers:
  shop: {token_env: SHOP_TOKEN}
  till: {token_env: TILL_TOKEN, allow: [` + tillMay + `]}
`})
	return f, f.With("Authorization", "Bearer shop-token"), f.With("Authorization", "bearer  till-token")
}

func TestTokens(t *testing.T) {
	f, shop, _ := serveCallers(t, servertest.Database(t), "")
	shop.Write("deposit", "k", `{"amount":1}`).Applied(`{"balance":1}`)
	strangers := []servertest.Client{f.Client, f.With("Semel-Caller", "shop")}
	for _, header := range []string{"", "Bearer", "Bearer shop", "Bearer SHOP-TOKEN", "Basic shop-token", "shop-token"} {
		strangers = append(strangers, f.With("Authorization", header))
	}
	for _, c := range strangers {
		for _, a := range []servertest.Answer{
			c.Write("deposit", "k", `{"amount":1}`), c.Lookup("deposit", "k"), c.Seal("deposit", "new"), c.Get("/ops/balance"), c.Get("/ops/nothing"),
		} {
			a.Refused(401, "unauthenticated").Has("WWW-Authenticate", "Bearer")
		}
	}
	f.holds(1, 1)
	f.Get("/healthz").OK(`{"status":"ok"}`)
	// No web page can forge a token, so any name and origin will do.
	shop.With("Host", "bank.example").With("Origin", "https://shop.example").Get("/ops/balance").OK(`{"balance":1}`)
}

func TestKeysBelongToTheirCaller(t *testing.T) {
	f, shop, till := serveCallers(t, servertest.Database(t), "deposit")
	first := shop.Write("deposit", "k", `{"amount":1}`).Applied(`{"balance":1}`)
	till.Lookup("deposit", "k").OK(`{"caller":"till","purpose":"deposit","key":"k","outcome":"absent"}`)
	till.Write("deposit", "k", `{"amount":2}`).Applied(`{"balance":3}`)
	shop.Write("deposit", "k", `{"amount":1}`).Replays(first)
	till.Seal("deposit", "next").Receipt("sealed")
	shop.Write("deposit", "next", `{"amount":4}`).Applied(`{"balance":7}`)
	if got := testdb.Value[int](t, f.audit, "SELECT amount FROM entries WHERE caller = 'till'"); got != 2 {
		t.Errorf(":caller was till for the amount %d, want 2", got)
	}
}

func TestAllowListAndRevocation(t *testing.T) {
	f, _, till := serveCallers(t, servertest.Database(t), "deposit")
	till.Write("deposit", "k", `{"amount":1}`).Applied(`{"balance":1}`)
	till.Write("open", "k", `{"account":"new"}`).Refused(403, "forbidden")
	till.Get("/ops/balance").Refused(403, "forbidden")

	for _, may := range []string{"balance", ""} {
		_, _, revoked := serveCallers(t, f.database, may)
		revoked.Write("deposit", "k", `{"amount":1}`).Refused(403, "forbidden")
		revoked.Write("deposit", "k", `{"amount":2}`).Refused(403, "forbidden")
		revoked.Lookup("deposit", "k").Refused(403, "forbidden")
		revoked.Seal("deposit", "new").Refused(403, "forbidden")
		if may != "" {
			revoked.Get("/ops/balance").OK(`{"balance":1}`)
		}
	}
	f.holds(1, 1)
}

func TestWithoutCallersWebPagesAreRefused(t *testing.T) {
	t.Parallel()
	f := serve(t, setup{})
	for _, h := range [][2]string{
		{"Origin", "https://page.example"},
		{"Origin", "null"},
		{"Origin", f.URL},
		{"Sec-Fetch-Site", "cross-site"},
		{"Sec-Fetch-Site", "same-site"},
		{"Host", "page.example:8080"},
		{"Host", "localhost.page.example"},
		{"Host", "127.0.0.1.page.example"},
	} {
		page := f.With(h[0], h[1])
		for _, a := range []servertest.Answer{
			page.Write("deposit", "k", `{"amount":1}`), page.Seal("deposit", "k"), page.Get("/ops/balance"), page.Get("/openapi.json"),
		} {
			a.Refused(403, "forbidden").Says("without callers")
		}
	}
	f.holds(0, 0)
	// A browser's address bar, Node's fetch, and loopback's other names.
	for _, h := range [][2]string{{"Sec-Fetch-Site", "none"}, {"Sec-Fetch-Mode", "cors"}, {"Host", "LocalHost:8080"}, {"Host", "[::1]:8080"}} {
		f.With(h[0], h[1]).Get("/ops/balance").OK(`{"balance":0}`)
	}
}

func TestWithoutCallersOnlyLoopback(t *testing.T) {
	t.Parallel()
	// The port is out of range, so that a broken guard opens nothing.
	for _, address := range []string{":99999", "0.0.0.0:99999", "[::]:99999"} {
		if _, err := server.Listen(t.Context(), address, false); err == nil || !strings.Contains(err.Error(), "not a loopback address") {
			t.Errorf("%s without tokens: %v", address, err)
		}
		if _, err := server.Listen(t.Context(), address, true); err == nil || !strings.Contains(err.Error(), "invalid port") {
			t.Errorf("%s with tokens: %v", address, err)
		}
	}
}
