package semelhttp

import (
	"bytes"
	"errors"
	"math/big"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/semel-go/semel/internal/wire"
)

var versionTag = regexp.MustCompile(`^"(0|-?[1-9][0-9]*)"$`)

// FuzzIfMatch holds that only the very tag of a version is read as that version.
func FuzzIfMatch(f *testing.F) {
	for _, tag := range []string{`"7"`, ` "-7" `, `W/"7"`, `7`, `"07"`, `"+7"`, `"-0"`, `""7""`, `*`, ``, `"1", "2"`, `"9223372036854775808"`} {
		f.Add(tag, int64(-1<<63))
	}
	read := func(tag string) (int64, error) { return IfMatch(&http.Request{Header: http.Header{"If-Match": {tag}}}) }
	f.Fuzz(func(t *testing.T, header string, version int64) {
		if got, err := read(ETag(version)); err != nil || got != version {
			t.Errorf("the tag of %d gives %d, %v", version, got, err)
		}
		got, err := read(header)
		tag, status := strings.TrimSpace(header), http.StatusPreconditionFailed
		if want, ok := new(big.Int).SetString(strings.Trim(tag, `"`), 10); ok && want.IsInt64() && versionTag.MatchString(tag) {
			if err != nil || got != want.Int64() {
				t.Errorf("%q gives %d, %v", header, got, err)
			}
			return
		}
		if tag == "" || tag == "*" || strings.Contains(tag, ",") {
			status = http.StatusPreconditionRequired
		}
		if problem, ok := errors.AsType[*wire.Problem](err); !ok || problem.Status != status {
			t.Errorf("%q gives %d, %v; want a %d", header, got, err, status)
		}
	})
}

var validHeaderName = regexp.MustCompile("^[-!#$%&'*+.^_`|~0-9A-Za-z]+$")

// FuzzResponseRoundTrip holds that a replay has the status, the body and all headers but the secret ones.
func FuzzResponseRoundTrip(f *testing.F) {
	f.Add(uint8(1), "Location", "/orders/1", []byte("{}\n\n"))
	f.Add(uint8(0), "Set-Cookie", "a=b", []byte(nil))
	f.Add(uint8(204), "X-Note", "a\n\"é<", []byte("\xff\x00"))
	f.Fuzz(func(t *testing.T, offset uint8, name, value string, body []byte) {
		if !validHeaderName.MatchString(name) { // net/http would not send it.
			return
		}
		first := response{Status: http.StatusOK + int(offset), Header: http.Header{name: {value, "second"}}, Body: body}
		stored, err := first.encode()
		if err != nil {
			t.Fatal(err)
		}
		want := first.Header[name]
		if len(want) != 2 {
			t.Fatalf("storing took %s from the first response", name)
		} else if isSecret(name) {
			want = nil
		}
		replay, err := decodeResponse(stored)
		if err != nil || replay.Status != first.Status || !bytes.Equal(replay.Body, body) || !slices.Equal(replay.Header[name], want) {
			t.Errorf("%+v is replayed as %+v, %v", first, replay, err)
		}
	})
}

// FuzzDecodeResponse holds that any result, such as a typed operation's under the same
// purpose, is either refused as expired or sent as it is stored.
func FuzzDecodeResponse(f *testing.F) {
	for _, stored := range []string{"{\"status\":201,\"header\":{\"A\":[\"b\"]}}\nbody\n", `{"status":404}`, `{"status":100}`, `{"status":"paid"}`, `null`, ``} {
		f.Add([]byte(stored))
	}
	f.Fuzz(func(t *testing.T, stored []byte) {
		r, err := decodeResponse(stored)
		if err != nil {
			if problem, ok := errors.AsType[*wire.Problem](err); !ok || problem.Code != "result_expired" {
				t.Errorf("%q gives %v", stored, err)
			}
			return
		}
		w := httptest.NewRecorder()
		r.send(w) // It panics on a status that net/http cannot send.
		if _, body, _ := bytes.Cut(stored, []byte("\n")); w.Code < http.StatusOK || !bytes.Equal(r.Body, body) {
			t.Errorf("%q is sent as %d %q", stored, w.Code, r.Body)
		}
	})
}
