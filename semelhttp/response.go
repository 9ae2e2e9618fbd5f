package semelhttp

import (
	"bytes"
	"encoding/json"
	"maps"
	"net/http"
	"slices"
	"strings"
	"unicode"

	"golang.org/x/text/encoding/charmap"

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
