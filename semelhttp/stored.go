package semelhttp

import (
	"encoding/json"
	"mime"
	"net/url"
	"unicode/utf8"
)

// storedRequest is what Options.StoreRequest keeps. Any header that it leaves out may be a credential.
type storedRequest struct {
	Method      string     `json:"method"`
	Path        string     `json:"path"`
	Query       url.Values `json:"query,omitempty"`
	ContentType string     `json:"content_type,omitempty"`
	IfMatch     string     `json:"if_match,omitempty"`
	// One of these holds the body.
	JSON  json.RawMessage `json:"json,omitempty"`
	Form  url.Values      `json:"form,omitempty"`
	Text  string          `json:"text,omitempty"`
	Bytes []byte          `json:"base64,omitempty"`
}

// MarshalJSON returns the stored form of the request.
func (x *exchange) MarshalJSON() ([]byte, error) {
	r := x.request
	s := storedRequest{
		Method: r.Method, Path: r.URL.EscapedPath(), Query: withoutSecrets(r.URL.RawQuery),
		ContentType: r.Header.Get("Content-Type"), IfMatch: r.Header.Get("If-Match"),
	}
	kind, _, _ := mime.ParseMediaType(s.ContentType) // A malformed one is no form.
	switch {
	case len(x.body) == 0: // Earlier middleware may have parsed it.
		s.Form = withoutSecrets(r.PostForm.Encode())
	case json.Valid(x.body) && utf8.Valid(x.body):
		s.JSON = x.body
	case kind == formType:
		s.Form = withoutSecrets(string(x.body))
	case utf8.Valid(x.body):
		s.Text = string(x.body)
	default:
		s.Bytes = x.body
	}
	return json.Marshal(s)
}

// withoutSecrets reads a query or a form, and blanks each field that has a credential's name.
func withoutSecrets(text string) url.Values {
	values, _ := url.ParseQuery(text) // It returns the pairs that it could read.
	for name := range values {
		if isSecret(name) {
			values.Set(name, redacted)
		}
	}
	return values
}
