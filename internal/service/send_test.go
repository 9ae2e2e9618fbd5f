package service_test

import (
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"github.com/semel-go/semel"
	"github.com/semel-go/semel/internal/server/servertest"
	"github.com/semel-go/semel/internal/service"
	"github.com/semel-go/semel/internal/testdb"
	"github.com/semel-go/semel/runner"
)

// sending is the file that each mistake is made in. Nothing runs its worker.
const sending = `targets:
  hook:
    url: http://127.0.0.1:1/hook
    kind: keyed
    key_ttl: 24h
writes:
  tell:
    params:
      id: {type: string}
    steps:
      - sql: SELECT 1 AS n
        as: one
      - send: hook
        stream: id
        body:
          id: :id
`

func TestMistakesInSending(t *testing.T) {
	t.Setenv("BROKEN_TOKEN", "pasted\nsecret")
	t.Setenv("PLAIN_SECRET", "pasted secret!")
	const ttl, body = "key_ttl: 24h", "\n        body:\n          id: :id"
	d := servertest.Database(t)
	for _, m := range []mistake{
		{"no url", "url: http://127.0.0.1:1/hook", "", 2, "needs a url"},
		{"no scheme", "http://", "", 3, "starts with http://"},
		{"variable in the url", "/hook", "/${HOOK}", 3, "no variables"},
		{"no kind", "kind: keyed", "", 2, "needs a kind"},
		{"unknown kind", "keyed", "idempotent", 4, "kind must be"},
		{"no ttl", ttl, "", 2, "needs key_ttl"},
		{"ttl without a unit", "24h", "86400", 5, "with its unit"},
		{"ttl of an unsafe one", "keyed", "unsafe", 2, "one that keeps keys"},
		{"no receipts", "keyed", "sealable", 3, "/ops/NAME"},
		{"the agents' finish", "  hook:", "  finish:", 2, "reserved"},
		{"the agents' policy", "  hook:", "  policy:", 2, "reserved"},
		{"unknown field", ttl, ttl + "\n    header: {}", 6, `unknown field "header"`},
		{"key header", ttl, ttl + "\n    key_header: My Key", 6, "a header's name"},
		{"header twice", ttl, ttl + "\n    headers: {A: b}\n    headers_env: {a: B}", 7, "given twice"},
		{"variable in a header", ttl, ttl + "\n    headers:\n      A: Bearer ${TOKEN}", 7, "under headers_env"},
		{"missing variable", ttl, ttl + "\n    headers_env: {A: Bearer NO_SUCH_TOKEN}", 6, "NO_SUCH_TOKEN is not set"},
		{"token for a variable", ttl, ttl + "\n    headers_env: {A: Bearer pasted-secret}", 6, "the variable that headers_env names is not set"},
		{"broken token", ttl, ttl + "\n    headers_env: {A: BROKEN_TOKEN}", 6, "line break"},
		{"missing secret", ttl, ttl + "\n    secret_env: NO_SUCH_SECRET", 6, "NO_SUCH_SECRET is not set"},
		{"plain secret", ttl, ttl + "\n    secret_env: PLAIN_SECRET", 6, "base64"},
		{"unknown target", "send: hook", "send: hoook", 13, `none is called "hoook"`},
		{"read", "writes:", "reads:", 13, "only a write can send"},
		{"missing dash", "- send", "  send", 11, "takes no sql"},
		{"body of a statement", "- send: hook", "- sql: SELECT 2 AS n", 13, "belong to a step with send"},
		{"unknown stream", "stream: id", "stream: di", 14, ":di is not among the params"},
		{"unknown parameter", "id: :id", "id: :di", 16, ":di is not among the params"},
		{"unknown column", "id: :id", "id: :one.m", 16, `no column "m"`},
		{"name in text", "id: :id", "id: Order :id is here", 16, "must be a whole value"},
		{"name as a field", "id: :id", ":id: 1", 16, "cannot be a field's name"},
		{"unquoted in braces", "id: :id", "{id: :id}", 16, `quote a ":name"`},
		{"unquoted in brackets", "id: :id", "ids: [:id]", 16, `quote a ":name"`},
		{"JSON as text", "id: :id", `'{"id": 1}'`, 16, "without quotes"},
		{"field of the url", "/hook", "/{user}", 13, "for {user}"},
		{"field in the host", "127.0.0.1:1", "{id}", 0, "not in its host"},
		{"nothing to send", "- sql: SELECT 1 AS n\n        as: one", "- send: hook\n", 11, "no result to send"},
		{"empty body", body, "\n        body:", 15, "body must be"},
	} {
		t.Run(m.name, func(t *testing.T) {
			text := strings.Replace(sending, m.old, m.new, 1)
			refuses(t, d, text, m.line, m.cause)
			if _, err := start(t, d, text); strings.Contains(fmt.Sprint(err), "pasted") {
				t.Errorf("the error has the secret: %v", err)
			}
		})
	}
	run(t, d, strings.Replace(sending, "24h", "7d", 1)).gives("tell", `{"id":"a"}`, `{"n":1}`)
}

// sent returns the stream and the body of every call in the journal, oldest first.
func (r running) sent() (all []string) {
	r.t.Helper()
	calls, err := r.Runner.Calls(r.t.Context(), runner.CallFilter{})
	for _, c := range slices.Backward(calls) {
		if c, err = r.Runner.Call(r.t.Context(), c.Key); err == nil {
			all = append(all, fmt.Sprintf("%.8s|%s", c.Stream, c.Params))
		}
	}
	if err != nil {
		r.t.Fatal(err)
	}
	return all
}

func TestBodies(t *testing.T) {
	t.Parallel()
	r := run(t, servertest.Database(t), `
migrations:
  - CREATE TABLE things (id BIGINT PRIMARY KEY, ok BOOLEAN, doc JSON)
  - INSERT INTO things VALUES (1, true, '{"a":[1]}'), (2, false, NULL)
writes:
  template:
    params:
      text: {type: string}
      big: {type: integer, default: 9007199254740993}
      on: {type: boolean, default: true}
      tree: {default: null}
    steps:
      - {sql: SELECT * FROM things WHERE id = 1, as: thing}
      - {sql: SELECT id FROM things WHERE id = 9, as: none}
      - send: hook
        stream: text
        body:
          text: :text
          all: [":big", ":on", ":tree", ":caller", ":thing.ok", ":thing.doc", ":none.id"]
          fixed: [1.50, false, null, "12:30", "::text and :tada:", "a::b", {}]
      - {send: hook, stream: thing.id, body: ":tree"}
  results:
    params:
      id: {type: integer}
    steps:
      - {sql: SELECT id FROM things ORDER BY id, many: true}
      - {send: hook}
      - {sql: "SELECT id, ok FROM things WHERE id = :id", else: no_thing}
      - {send: hook, stream: ":id"}
  only:
    params:
      id: {type: string}
    steps:
      - {send: user, body: {id: ":id"}}
targets:
  hook: {url: "http://127.0.0.1:1", kind: unsafe}
  user: {url: "http://127.0.0.1:1/users/{id}", kind: unsafe}
`)
	r.rejects("results", `{"id":9}`, "no_thing")
	if _, err := r.call("only", `{"id":".."}`); err == nil || !strings.Contains(err.Error(), "another path") {
		t.Errorf("a value that the url cannot take gave %v", err)
	}
	r.gives("template", `{"text":"\",\"x\":\":on","tree":{"n":1.10}}`, `{}`)
	r.gives("template", `{"text":"\n","on":false,"big":1}`, `{}`)
	r.gives("results", `{"id":2}`, `{"id":2,"ok":false}`)
	r.gives("only", `{"id":"a"}`, `{}`)
	const rest = `"local",true,{"a":[1]},null],"fixed":[1.50,false,null,"12:30",":text and :tada:","a::b",{}]}`
	want := []string{
		`","x":":|{"text":"\",\"x\":\":on","all":[9007199254740993,true,{"n":1.10},` + rest, `1|{"n":1.10}`,
		`01ba4719|{"text":"\n","all":[1,false,null,` + rest, `1|null`,
		`|{"rows":[{"id":1},{"id":2}]}`, `2|{"id":2,"ok":false}`, `|{"id":"a"}`,
	}
	if got := r.sent(); !slices.Equal(got, want) {
		t.Errorf("got\n%s\nwant\n%s", strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
}

func TestTargetsHeaders(t *testing.T) {
	t.Setenv("HOOK_TOKEN", "Bearer first-secret\n")
	t.Setenv("HOOK_PASS", "second-secret")
	t.Setenv("HOOK_SECRET", "whsec_dGhpcmQ=")
	headers := make(chan http.Header, 1)
	hook := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		headers <- r.Header
		_, _ = io.WriteString(w, r.Header.Get("Authorization")+" "+r.Header.Get("X-Pass"))
	}))
	defer hook.Close()
	r := run(t, servertest.Database(t), strings.Replace(sending, "http://127.0.0.1:1/hook", hook.URL+`
    key_header: Request-Id
    headers: {api-version: 2}
    headers_env: {Authorization: Bearer HOOK_TOKEN, X-Pass: $HOOK_PASS}
    not_secret: [x-pass]
    secret_env: HOOK_SECRET`, 1))
	r.gives("tell", `{"id":"a"}`, `{"n":1}`)
	if n, err := r.Runner.WorkDue(t.Context()); n != 1 || err != nil {
		t.Fatalf("%d calls were due: %v", n, err)
	}
	h := servertest.Await(t, headers)
	c, err := r.Runner.Call(t.Context(), h.Get("Request-Id"))
	if err != nil || string(c.Result) != "[redacted] second-secret" || h.Get("Webhook-Id") != c.Key ||
		h.Get("Api-Version") != "2" || h.Get("Authorization") != "Bearer first-secret" || h.Get("X-Pass") != "second-secret" {
		t.Errorf("the target got %v, and the journal has %q: %v", h, c.Result, err)
	}
}

func TestFileWithoutTargets(t *testing.T) {
	t.Parallel()
	d := servertest.Database(t)
	warnings := func(text string) string {
		var log strings.Builder
		file, err := service.Load(servertest.File(t, text))
		if err == nil {
			_, err = service.Start(t.Context(), file, d.Open(t), semel.Config{ManualPrune: true, Logger: slog.New(slog.NewTextHandler(&log, nil))})
		}
		if err != nil {
			t.Fatal(err)
		}
		return log.String()
	}
	if log := warnings(sound); log != "" || run(t, d, sound).Runner != nil {
		t.Errorf("it has a runner, or logged %s", log)
	}
	testdb.Exec(t, d.Audit(t), `CREATE TABLE semel_calls (n BIGINT)`, `DROP TABLE semel_calls`) // The name was free.

	run(t, d, sending).gives("tell", `{"id":"a"}`, `{"n":1}`)
	if with, without := warnings(sending), warnings(sound); with != "" || !strings.Contains(without, "target=hook") {
		t.Errorf("with the target it logged %q, and without it %q", with, without)
	}
}
