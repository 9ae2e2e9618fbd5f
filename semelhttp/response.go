package semelhttp

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"unicode"

	"golang.org/x/text/encoding/charmap"

	"github.com/semel-go/semel/internal/store"
	"github.com/semel-go/semel/internal/wire"
)

// response is a handler's answer.
type response struct {
	Status int         `json:"status"`
	Header http.Header `json:"header,omitempty"`
	Body   []byte      `json:"-"`
}

// encode returns the stored form: a line of JSON without the secrets, and then the body.
func (r response) encode() ([]byte, error) {
	for name := range r.Header {
		if isSecret(name) {
			r.Header = maps.Clone(r.Header)
			maps.DeleteFunc(r.Header, func(name string, _ []string) bool { return isSecret(name) })
			break
		}
	}
	r.Header = recode(r.Header, charmap.ISO8859_1.NewDecoder().String)
	head, err := json.Marshal(r)
	return slices.Concat(head, []byte{'\n'}, r.Body), err
}

func decodeResponse(stored []byte) (r response, err error) {
	head, body, _ := bytes.Cut(stored, []byte{'\n'})
	if json.Unmarshal(head, &r) != nil || r.Status < http.StatusOK || r.Status > 999 {
		return r, wire.ResultExpired.New("the outcome is in Semel-Outcome; what is stored is no HTTP response")
	}
	r.Header, r.Body = recode(r.Header, charmap.ISO8859_1.NewEncoder().String), body
	return r, nil
}

// recode converts the values that are not ASCII. They are stored as if they were Latin-1, since
// JSON would replace bytes that are not UTF-8.
func recode(header http.Header, convert func(string) (string, error)) http.Header {
	recoded, shared := header, true
	for name, values := range header {
		for i, value := range values {
			if strings.ContainsFunc(value, func(r rune) bool { return r > unicode.MaxASCII }) {
				if shared {
					recoded, shared = header.Clone(), false
				}
				recoded[name][i], _ = convert(value) // Only a damaged receipt holds anything else.
			}
		}
	}
	return recoded
}

func (r response) send(w http.ResponseWriter) {
	maps.Copy(w.Header(), r.Header)
	w.WriteHeader(r.Status)
	_, _ = w.Write(r.Body) // A caller that has gone away will ask again.
}

// recorder holds a response back. It has no Unwrap and no Hijack, through which bytes
// could leave before the commit.
type recorder struct {
	response response
	header   http.Header
	outer    http.Header
	limit    int
	err      error
}

func newRecorder(outer http.Header, limit int) *recorder {
	return &recorder{header: outer.Clone(), outer: outer, limit: limit}
}

func (r *recorder) Header() http.Header { return r.header }

func (r *recorder) WriteHeader(status int) {
	if status < 100 || status > 999 {
		panic(fmt.Sprintf("invalid WriteHeader code %d", status)) // As net/http would, but before the commit.
	}
	if status >= http.StatusBadRequest && r.contradicts(status) {
		// net/http would ignore it, but the handler has failed, perhaps halfway through its writes.
		r.err = &store.Error{Class: store.Failed, Reason: fmt.Sprintf("the handler answered %d and then %d", r.response.Status, status)}
	}
	if r.response.Status != 0 || status < http.StatusOK && status != http.StatusSwitchingProtocols {
		return
	}
	r.response.Status, r.response.Header = status, make(http.Header, len(r.header))
	for name, values := range r.header {
		// What earlier middleware set, it sets afresh for a replay.
		if !slices.Equal(values, r.outer[name]) && !slices.Contains(ownHeaders, http.CanonicalHeaderKey(name)) {
			r.response.Header[name] = slices.Clone(values)
		}
	}
}

// contradicts reports that the status so far would be saved, and this one decides otherwise.
func (r *recorder) contradicts(status int) bool {
	first := wire.OutcomeOf(r.response.Status)
	return first != "" && first != wire.OutcomeOf(status)
}

// ownHeaders are those that only Semel or the server may set.
var ownHeaders = []string{wire.HeaderOutcome, wire.HeaderReplayed, "Content-Length", "Transfer-Encoding", "Connection", "Trailer", "Date"}

func (r *recorder) Write(p []byte) (int, error) {
	r.WriteHeader(http.StatusOK)
	if len(r.response.Body)+len(p) > r.limit {
		r.err = &store.Error{Class: store.Failed, Reason: fmt.Sprintf("the response is larger than %d bytes", r.limit)}
		return 0, r.err
	}
	r.response.Body = append(r.response.Body, p...)
	return len(p), nil
}

// Flush sends nothing. Some routers insist on having it.
func (r *recorder) Flush() { r.WriteHeader(http.StatusOK) }

// secretStems count anywhere in a name, since X-AccessToken has no hyphen before its last word.
var secretStems = []string{
	"cookie", "authorization", "authenticat", "token", "secret", "session", "password", "credential", "apikey", "jwt", "csrf", "xsrf",
}

// isSecret reports a header whose name suggests a cookie or a credential.
func isSecret(name string) bool {
	if name = strings.ToLower(name); name == "access-control-allow-credentials" {
		return false
	}
	for word := range strings.FieldsFuncSeq(name, func(r rune) bool { return r == '-' || r == '_' }) {
		if word == "auth" || word == "key" {
			return true
		}
	}
	return slices.ContainsFunc(secretStems, func(stem string) bool { return strings.Contains(name, stem) })
}
