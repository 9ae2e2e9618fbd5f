package main

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/semel-go/semel/internal/server/servertest"
	"github.com/semel-go/semel/internal/testdb"
)

func TestMain(m *testing.M) { testdb.Main(m) }

func TestRename(t *testing.T) {
	testdb.Each(t, func(t *testing.T, d testdb.Database) {
		handler, ledger, err := newService(t.Context(), d.Open(t), "secret")
		if err != nil {
			t.Fatal(err)
		}
		defer ledger.Close()
		server := httptest.NewServer(handler)
		defer server.Close()
		stranger := servertest.Client{T: t, URL: server.URL}
		owner := stranger.With("Authorization", "Bearer secret")
		tag := owner.Get("/notes/tea").Has("ETag", `"1"`).Header.Get("ETag")
		rename := func(c servertest.Client, key, title string) servertest.Answer {
			return c.With("Idempotency-Key", key).With("If-Match", tag).Send(http.MethodPut, "/notes/tea", strings.NewReader(`{"title":"`+title+`"}`))
		}

		const updated = `{"id":"tea","title":"Updated note","version":2}` + "\n"
		first := rename(owner, "request-a", "Updated note").Fresh("applied").Has("ETag", `"2"`)
		again := rename(owner, "request-a", "Updated note").Has("Idempotent-Replayed", "true").Has("ETag", `"2"`)
		rename(owner, "request-a", "Different note title").Problem(422, "key_mismatch", "stop")
		rename(owner, "request-b", "Coffee note").Problem(412, "version_conflict", "use_new_key").Says("expected version 1, found 2")
		rename(stranger, "request-a", "Updated note").Refused(401, "unauthenticated")
		owner.Lookup("rename-public-note", "request-a").Receipt("applied")
		for _, a := range []servertest.Answer{first, again, owner.Get("/notes/tea")} {
			if a.Status != http.StatusOK || a.Body != updated {
				t.Errorf("got %v, want %s", a, updated)
			}
		}
	})
}
