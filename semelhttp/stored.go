package semelhttp

import (
	"bytes"
	"fmt"
	"maps"
	"mime/multipart"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/semel-go/semel/internal/strictjson"
)

// storedRequest is what Options.StoreRequest keeps. Any header that it leaves out may be a credential.
type storedRequest struct {
	Method string `json:"method"`
	Path   string `json:"path"`
	// Query holds url.Values or, if it is malformed, text.
	Query       any    `json:"query,omitempty"`
	ContentType string `json:"content_type,omitempty"`
	IfMatch     string `json:"if_match,omitempty"`
	// One of these holds the body.
	JSON any        `json:"json,omitempty"`
	Form url.Values `json:"form,omitempty"`
	Text string     `json:"text,omitempty"`
}

func storedForm(m meaning, header http.Header, body []byte) []byte {
	s := storedRequest{Method: m.Method, Path: m.Path, ContentType: header.Get("Content-Type"), IfMatch: header.Get("If-Match")}
	if m.Query.Values != nil {
		s.Query = blankForm(m.Query.Values)
	} else if m.Query.Text != "" {
		s.Query = blankText([]byte(m.Query.Text))
	}
	body = bytes.TrimPrefix(body, []byte("\uFEFF"))
	switch tree, err := strictjson.Parse(body); {
	case err == nil: // Whatever its Content-Type.
		s.JSON = blankJSON(tree)
	case m.Parts != nil:
		s.Form = blankForm(formOf(m.Parts))
	case m.Form.Values != nil && !bytes.ContainsAny(body, `{"`): // Broken JSON from curl -d would be one long name.
		s.Form = blankForm(m.Form.Values)
	default:
		s.Text = blankText(body)
	}
	data, _ := strictjson.Marshal(s) // It holds only what JSON can.
	return data
}

func formOf(parts []part) url.Values {
	form := url.Values{}
	for _, p := range parts {
		named := multipart.Part{Header: p.Header}
		if file := named.FileName(); file != "" || !isText(p.Bytes) {
			form.Add(named.FormName(), fmt.Sprintf("[file %s, %d bytes]", file, len(p.Bytes)))
		} else {
			form.Add(named.FormName(), string(p.Bytes))
		}
	}
	return form
}

func blankForm(form url.Values) url.Values {
	form = maps.Clone(form) // The fingerprint and the handler need the original.
	// A field may hold JSON.
	holdsSecret := func(value string) bool { return strings.HasPrefix(value, "{") && mentionsSecret(value) }
	for name, values := range form {
		if mentionsSecret(name) || slices.ContainsFunc(values, holdsSecret) {
			form.Set(name, redacted)
		}
	}
	return form
}

func blankJSON(tree any) any {
	switch v := tree.(type) {
	case []any:
		for _, element := range v {
			blankJSON(element)
		}
	case map[string]any:
		for name, field := range v {
			if mentionsSecret(name) {
				v[name] = redacted
			} else {
				blankJSON(field)
			}
		}
	}
	return tree
}

// blankText is for what has no fields that could be blanked one by one.
func blankText(text []byte) string {
	switch {
	case !isText(text):
		return fmt.Sprintf("[%d bytes]", len(text))
	case mentionsSecret(string(text)):
		return redacted
	}
	return string(text)
}

func isText(data []byte) bool {
	return utf8.Valid(data) && !bytes.ContainsFunc(data, func(r rune) bool { return r < ' ' && !unicode.IsSpace(r) })
}

// secretWords name credentials in fields, beside the words that do in headers.
var secretWords = []string{"pass", "passwd", "pwd", "passphrase", "passcode", "pin", "otp", "cvc", "cvv", "sig", "signature"}

var capitalized = regexp.MustCompile(`[A-Z][a-z]`)

// mentionsSecret finds a credential's name also in accessKey and user[key].
func mentionsSecret(text string) bool {
	text = strings.ToLower(capitalized.ReplaceAllString(text, " $0"))
	for word := range strings.FieldsFuncSeq(text, func(r rune) bool { return !unicode.IsLetter(r) }) {
		if isSecret(word) || slices.Contains(secretWords, word) {
			return true
		}
	}
	return false
}
