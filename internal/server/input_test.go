package server_test

import (
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/semel-go/semel/internal/wire"
)

func TestBadKeys(t *testing.T) {
	t.Parallel()
	f := serve(t, setup{})
	const body = `{"amount":1}`
	f.Send("POST", "/ops/deposit", strings.NewReader(body)).Refused(400, "missing_key").Says("Idempotency-Key")
	f.With("Idempotency-Key", "a").Write("deposit", "b", body).Refused(400, "invalid_key").Says("two different keys")
	for key, cause := range map[string]string{
		"":                       "empty",
		`""`:                     "empty",
		strings.Repeat("k", 256): "the limit is 255",
		"clé":                    "byte 3",
		"a\tb":                   "not printable ASCII",
		`"open`:                  "must end with one",
		`"a"b"`:                  "must end with one",
		`"a\n"`:                  "escape only",
		`"a\"`:                   "must end with one",
		"semel1_mine":            "UUIDv7",
	} {
		f.Write("deposit", key, body).Refused(400, "invalid_key").Says(cause)
		f.Lookup("deposit", key).Refused(400, "invalid_key").Says(cause)
		f.Seal("deposit", key).Refused(400, "invalid_key").Says(cause)
	}
	f.holds(0, 0)
}

func TestBadBodies(t *testing.T) {
	t.Parallel()
	f := serve(t, setup{})
	for _, c := range []struct{ body, cause string }{
		{`{"amount":1`, "malformed JSON at byte 11"},
		{`{"amount":1,}`, "malformed JSON at byte 13"},
		{`{"amount":1}{"amount":2}`, "malformed JSON"},
		{`amount=1`, "malformed JSON at byte 1"},
		{`{"amount":1,"amount":2}`, `"amount" appears twice`},
		{"{\"amount\":1,\"note\":\"\xff\"}", "not valid UTF-8"},
		{`{"amount":1,"note":"\ud800"}`, "half of a surrogate pair"},
		{`{"note":` + strings.Repeat("[", 100) + strings.Repeat("]", 100) + `}`, "deeper than 100"},
		{`[{"amount":1}]`, "must be a JSON object"},
		{`null`, "must be a JSON object"},
		{``, `"amount" is required`},
		{`{"Amount":1}`, `unknown parameter "Amount"`},
		{`{"amount":1,"caller":"root"}`, `unknown parameter "caller"`},
		{`{"amount":"1"}`, `"amount": got string, want integer`},
		{`{"amount":1.5}`, `"amount": got number, want integer`},
		{`{"amount":null}`, `"amount": got null, want integer`},
		{`{"amount":0}`, `"amount": must be at least 1`},
		{`{"amount":9223372036854775808}`, "does not fit in 64 bits"},
		{`{"amount":1e999999999}`, "more than 400 digits"},
	} {
		f.Write("deposit", "k", c.body).Refused(400, "invalid_request").Says(c.cause)
	}
	f.Write("deposit?amount=2", "k", `{"amount":1}`).Refused(400, "invalid_request").Says("not in the query")
	f.With("Content-Encoding", "gzip").Write("deposit", "k", `{"amount":1}`).Refused(400, "invalid_request").Says("compressed")
	f.holds(0, 0)
	f.Write("deposit", "k", `{"amount":1}`).Applied(`{"balance":1}`)
}

func TestBodyLimit(t *testing.T) {
	t.Parallel()
	f := serve(t, setup{})
	const body = `{"amount":1}`
	largest := body + strings.Repeat(" ", wire.DefaultMaxBody-len(body))
	// With Expect the refusal comes before the body, so it cannot be lost to a reset.
	announced := f.Announce("deposit", "k", len(largest)+1)
	announced.Answer().Refused(413, "too_large").Says("1048576 bytes")
	chunked := io.MultiReader(strings.NewReader(largest + " "))
	f.With("Idempotency-Key", "k").Send("POST", "/ops/deposit", chunked).Refused(413, "too_large")
	f.holds(0, 0)
	f.Write("deposit", "k", largest).Applied(`{"balance":1}`)
}

func TestSlowUploadHoldsNoTransaction(t *testing.T) {
	t.Parallel()
	f := serve(t, setup{})
	slow := f.BeginUpload("deposit", "k", len(`{"amount":1}`))
	slow.Send(`{"amount"`)
	// Its twin would have to wait for a claim, and any write for SQLite's writer.
	first := f.Write("deposit", "k", `{"amount":1}`).Applied(`{"balance":1}`)
	slow.Send(`:1}`)
	slow.Answer().Replays(first)
	f.holds(1, 1)
}

func TestBodyCutShort(t *testing.T) {
	t.Parallel()
	f := serve(t, setup{})
	cut := f.BeginUpload("deposit", "k", 100)
	cut.Send(`{"amount":1}`)
	if err := cut.CloseWrite(); err != nil {
		t.Fatal(err)
	}
	cut.Answer().Refused(400, "invalid_request").Says("did not arrive in full")
	f.holds(0, 0)
}

func TestRoutes(t *testing.T) {
	t.Parallel()
	f := serve(t, setup{})
	keyed := f.With("Idempotency-Key", "k")
	for _, path := range []string{
		"/", "/ops", "/ops/", "/ops/nothing", "/ops/Deposit", "/ops/deposit/seal", "//ops/deposit", "/x/../ops/deposit", "/x/deposit",
		"/receipts/nothing?key=k", "/receipts/nothing/seal?key=k", "/receipts/balance/seal?key=k", "/receipts/deposit/open?key=k",
	} {
		keyed.Send("POST", path, strings.NewReader(`{"amount":1}`)).Refused(404, "unknown_operation")
	}
	f.Lookup("nothing", "k").Refused(404, "unknown_operation")
	for _, c := range []struct{ method, path, allowed string }{
		{"GET", "/ops/deposit", "POST"},
		{"PUT", "/ops/deposit", "POST"},
		{"POST", "/ops/balance", "GET"},
		{"POST", "/receipts/deposit?key=k", "GET"},
		{"GET", "/receipts/deposit/seal?key=k", "POST"},
		{"HEAD", "/receipts/deposit/seal?key=k", "POST"},
		{"POST", "/healthz", "GET"},
	} {
		if a := keyed.Send(c.method, c.path, nil).Has("Allow", c.allowed); c.method != http.MethodHead {
			a.Refused(405, "wrong_method")
		}
	}
	f.holds(0, 0)
}

func TestWrongScope(t *testing.T) {
	t.Parallel()
	f := serve(t, setup{})
	right := f.With("Semel-Caller", "local").With("Semel-Purpose", "deposit")
	for header, value := range map[string]string{"Semel-Caller": "shop", "Semel-Purpose": "open"} {
		wrong := right.With(header, value)
		wrong.Write("deposit", "k", `{"amount":1}`).Refused(400, "wrong_scope").Says(header)
		wrong.Lookup("deposit", "k").Refused(400, "wrong_scope")
		wrong.Seal("deposit", "k").Refused(400, "wrong_scope")
	}
	f.holds(0, 0)
	right.Write("deposit", "k", `{"amount":1}`).Applied(`{"balance":1}`)
}
