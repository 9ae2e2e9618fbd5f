package semelhttp_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/semel-go/semel/internal/testdb"
	"github.com/semel-go/semel/semelhttp"
)

func TestStoreRequest(t *testing.T) {
	s := onSQLite(t, semelhttp.Config{})
	s.mux.Handle("/kept", s.ordering("kept", semelhttp.Options{StoreRequest: true, Headers: []string{"X-Pass"}}, created))
	s.route("plain", created)
	post := func(path, key, kind, body string) (stored string) {
		client := s.With("Idempotency-Key", key).With("Content-Type", kind).With("Authorization", "Bearer hunter2").With("X-Pass", "hunter2")
		s.want(client.Send(http.MethodPost, path, strings.NewReader(body)), http.StatusCreated, "")
		return testdb.Value[string](t, s.audit, `SELECT coalesce(request, '') FROM semel_receipts WHERE key = '`+key+`'`)
	}
	for key, c := range map[string]struct{ kind, body, want string }{
		"json":  {"application/json", `{"n": 9007199254740993}`, `"json":{"n":9007199254740993}`},
		"form":  {"application/x-www-form-urlencoded", "n=1&password=hunter2", `"form":{"n":["1"],"password":["[redacted]"]}`},
		"text":  {"text/plain", "a note", `"text":"a note"`},
		"bytes": {"image/png", "\xff", `"base64":"/w=="`},
	} {
		want := `{"method":"POST","path":"/kept","query":{"access_token":["[redacted]"],"q":["1"]},"content_type":"` + c.kind + `",` + c.want + `}`
		if got := post("/kept?q=1&access_token=hunter2", key, c.kind, c.body); got != want {
			t.Errorf("got  %s\nwant %s", got, want)
		}
	}
	if got := post("/ops/plain", "plain", "text/plain", "a note"); got != "" {
		t.Errorf("by default it stored %s", got)
	}
}
