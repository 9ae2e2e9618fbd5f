package check

import (
	"reflect"
	"strings"
	"testing"
)

func TestMistakesNameLineAndCause(t *testing.T) {
	t.Parallel()
	const body = `'{"amount":1,"note":"a"}'`
	for _, c := range []struct{ from, to, says string }{
		{"write:", "wirte:", `line 2: unknown field "wirte"; known here are url, key_header,`},
		{"pointer: /balance", "poitner: /balance", `line 9: unknown field "poitner"; known here are path, pointer, header`},
		{"  path: /account", "\tpath: /account", "line 8: found character that cannot start any token: indent with spaces"},
		{"url:", "```yaml\nurl:", "line 1: found character"},
		{"quiet: 1ms", "url: x", `line 10: mapping key "url" already defined at line 1`},
		{"quiet: 1ms", "---\nquiet: 1ms", "line 10: a second document"},
		{"URL", "127.0.0.1:8080", "line 1: url must be like http://"},
		{"URL", "http://me:secret@127.0.0.1", "line 1: url must not hold credentials"},
		{"  path: /deposit\n", "", "line 2: write.path is missing"},
		{"/deposit", "@other.invalid/deposit", "line 3: "},
		{"/deposit", "http://other.invalid/deposit", "line 3: write.path must start with /"},
		{"path: /deposit", "method: post", "line 3: write.method must be a method in capitals"},
		{body, `{"amount":1}`, "line 4: this must be text"},
		{body, `'{amount:1}'`, "line 4: write.body must be JSON"},
		{body, `'{{version}}'`, "line 4: write.body has {{version}}, which nothing replaces"},
		{`"amount":2`, `"amount":1`, "line 5: changed must differ"},
		{"/balance", "$.balance", "line 9: count.pointer must be a JSON pointer"},
		{"  pointer: /balance\n", "", "line 7: count needs either a pointer"},
		{"1ms", "1", "line 10: this must be a time with its unit"},
		{"1ms", "0s", "line 10: quiet must be above zero"},
		{"quiet: 1ms", "skip: restart", "line 10: this must be a list"},
		{"quiet: 1ms", "skip: [kill]", `line 10: skip has the unknown check "kill"; known are retry,`},
		{"quiet: 1ms", "key_header: a b", "line 10: key_header must be the name"},
		{"quiet: 1ms", "headers: [a]", "line 10: this must be a mapping"},
		{"quiet: 1ms", "headers:\n  authorization: secret", "line 11: headers.authorization is a credential"},
		{"quiet: 1ms", "headers:\n  idempotency-key: a", "line 11: headers.idempotency-key is set by semel check"},
		{"quiet: 1ms", "headers:\n  X-Key: ${KEY}", "line 11: headers.X-Key has ${KEY}"},
		{"quiet: 1ms", `headers: {A: "b\r\nC: d"}`, "line 10: headers.A must be one line"},
		{"CHECK_ALICE", "pasted_secret", "line 12: caller.token_env must be the name of an environment variable that is set"},
		{"{token_env: CHECK_ALICE}", "{headers_env: {authorization: CHECK_BOB}}", "line 13: other_caller has the same credentials"},
		{"{{version}}", "1", "line 15: versioned.write must have {{version}}"},
		{complete, "# Nothing.", "the file is empty"},
		{"URL", strings.Repeat("x", maxFile), "1 MiB at most"},
	} {
		path := save(t, strings.Replace(strings.Replace(complete, c.from, c.to, 1), "URL", "http://127.0.0.1", 1))
		f, err := Load(path)
		if err == nil {
			_, err = f.credentials()
		}
		if err == nil || !strings.HasPrefix(err.Error(), path+": ") || !strings.Contains(err.Error(), c.says) || strings.Contains(err.Error(), "secret") {
			t.Errorf("%.60q: got %v, want %q", c.to, err, c.says)
		}
	}
}

func TestFileAsEditorsSaveIt(t *testing.T) {
	t.Parallel()
	const url = "http://127.0.0.1"
	wanted := load(t, complete, url).spec
	for _, text := range []string{"\ufeff" + complete, strings.ReplaceAll(complete, "\n", "\r\n"), "---\n" + complete + "---\n"} {
		if got := load(t, text, url).spec; !reflect.DeepEqual(got, wanted) {
			t.Errorf("%q gives %+v", text, got)
		}
	}
}

func TestRequestBytes(t *testing.T) {
	t.Parallel()
	f := load(t, required+"key_header: X-Key\nheaders: {host: shop.invalid, x-a: all, content-type: text/plain}", "http://127.0.0.1/v1/")
	w := write{"PUT", "/a/{{key}}?v={{version}}", headers{"X-A": "{{version}}"}, "id={{key}}"}
	r, err := f.request(w.fill("k", "a &b"), "k", headers{"Authorization": "t"})
	const wanted = "PUT /v1/a/k?v=a%20%26b HTTP/1.1\r\nHost: shop.invalid\r\nUser-Agent: semel-check\r\nContent-Length: 4\r\n" +
		"Accept: application/json\r\nAuthorization: t\r\nContent-Type: text/plain\r\nX-A: a &b\r\nX-Key: k\r\n\r\nid=k"
	if err != nil || string(r.raw) != wanted {
		t.Errorf("got %q, %v", r.raw, err)
	}
}
