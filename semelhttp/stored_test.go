package semelhttp_test

import (
	"net/http"
	"strconv"
	"strings"
	"testing"

	"github.com/semel-go/semel/internal/testdb"
	"github.com/semel-go/semel/semelhttp"
)

func TestStoreRequest(t *testing.T) {
	s := onSQLite(t, semelhttp.Config{})
	s.mux.Handle("/eu/kept", http.StripPrefix("/eu", s.ordering("kept", semelhttp.Options{StoreRequest: true, Headers: []string{"X-Pass"}}, created)))
	s.route("plain", created)
	posts := 0
	post := func(path, kind, body string) (stored string) {
		posts++
		key := strconv.Itoa(posts)
		client := s.With("Idempotency-Key", key).With("Content-Type", kind).With("Authorization", "Bearer hunter2").With("X-Pass", "hunter2")
		s.want(client.Send(http.MethodPost, path, strings.NewReader(body)), http.StatusCreated, "")
		return testdb.Value[string](t, s.audit, `SELECT coalesce(request, '') FROM semel_receipts WHERE key = '`+key+`'`)
	}
	const asJSON, asForm = "application/json", "application/x-www-form-urlencoded"
	part := func(disposition, content string) string {
		return "--b\r\nContent-Disposition: form-data; " + disposition + "\r\n\r\n" + content + "\r\n"
	}
	for _, c := range []struct{ kind, body, want string }{
		{asJSON, `{"n": 9007199254740993, "to": "R&D"}`, `"json":{"n":9007199254740993,"to":"R&D"}`},
		{asJSON, `{"users":[{"monkey":1,"password":"hunter2"}],"accessKey":{"a":"hunter2"}}`, `"json":{"accessKey":"[redacted]","users":[{"monkey":1,"password":"[redacted]"}]}`},
		{"text/plain", "\uFEFF" + `{"pwd":"hunter2"}`, `"json":{"pwd":"[redacted]"}`},
		{asJSON, `{"n":1,}`, `"text":"{\"n\":1,}"`},
		{asForm, `{"password":"hunter2",}`, `"text":"[redacted]"`},
		{asForm, "n=1&password=hunter2&user[key]=hunter2", `"form":{"n":["1"],"password":["[redacted]"],"user[key]":["[redacted]"]}`},
		{asForm, "note=a+key&payload=%7B%22token%22:%22hunter2%22%7D", `"form":{"note":["a key"],"payload":["[redacted]"]}`},
		{asForm, "n=1&off=5%", `"text":"n=1&off=5%"`},
		{asForm, "n=1;passwd=hunter2", `"text":"[redacted]"`},
		{
			"multipart/form-data; boundary=b", part("name=n", "1") + part("name=password", "hunter2") + part("name=f; filename=id.pem", "hunter2") + "--b--",
			`"form":{"f":["[file id.pem, 7 bytes]"],"n":["1"],"password":["[redacted]"]}`,
		},
		{"text/plain", "a note", `"text":"a note"`},
		{"text/xml", "<Password>hunter2</Password>", `"text":"[redacted]"`},
		{"image/png", "\xffPNG", `"text":"[4 bytes]"`},
		{"application/x-tar", strings.Repeat("\x00", 1000), `"text":"[1000 bytes]"`},
	} {
		want := `{"method":"POST","path":"/eu/kept","query":{"access_token":["[redacted]"],"q":["1"],"sig":["[redacted]"]},"content_type":"` + c.kind + `",` + c.want + `}`
		if got := post("/eu/kept?q=1&access_token=hunter2&sig=hunter2", c.kind, c.body); got != want {
			t.Errorf("got  %.300s\nwant %.300s", got, want)
		}
	}
	if got := post("/eu/kept?q=1;token=hunter2", "", ""); got != `{"method":"POST","path":"/eu/kept","query":"[redacted]"}` {
		t.Errorf("of a malformed query it stored %s", got)
	}
	if got := post("/ops/plain", "text/plain", "a note"); got != "" {
		t.Errorf("by default it stored %s", got)
	}
}
