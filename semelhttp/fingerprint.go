package semelhttp

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"mime"
	"mime/multipart"
	"net/http"
	"net/textproto"
	"net/url"
	"strings"

	"github.com/semel-go/semel/internal/wire"
)

// meaning is all of a request that a handler is taken to read. Its fields are a stored format.
type meaning struct {
	Method, Host, Path string
	Query              fields
	Headers            map[string][]string
	MediaType          string
	// One of these holds the body.
	JSON  json.RawMessage
	Form  fields
	Parts []part
	Bytes []byte
}

// fields is a query or a form: its values by name or, if it is malformed, its text.
type fields struct {
	Values url.Values
	Text   string
}

func parseFields(text string) fields {
	if values, err := url.ParseQuery(text); err == nil && len(values) > 0 {
		return fields{Values: values}
	}
	return fields{Text: text}
}

type part struct {
	Header textproto.MIMEHeader
	Bytes  []byte
}

const formType = "application/x-www-form-urlencoded"

func meaningOf(r *http.Request, body []byte, options Options) (meaning, error) {
	m := meaning{Method: r.Method, Path: r.URL.EscapedPath(), Query: parseFields(r.URL.RawQuery)}
	// As it was sent, since a router may have stripped a prefix that tells two resources apart.
	if strings.HasPrefix(r.RequestURI, "/") {
		m.Path, _, _ = strings.Cut(r.RequestURI, "?")
	}
	if !options.AnyHost {
		m.Host = strings.ToLower(r.Host)
	}
	for _, names := range [][]string{{"If-Match", "If-None-Match", "Content-Encoding"}, options.Headers} {
		for _, name := range names {
			if values := r.Header.Values(name); values != nil {
				if m.Headers == nil {
					m.Headers = map[string][]string{}
				}
				m.Headers[http.CanonicalHeaderKey(name)] = values
			}
		}
	}
	m.readBody(r.Header.Get("Content-Type"), body)
	if len(body) == 0 && len(r.PostForm) > 0 && r.MultipartForm == nil {
		m.Form.Values = r.PostForm // Earlier middleware has parsed it, and the handler gets it so.
		return m, nil
	}
	return m, checkUnread(r, body)
}

// checkUnread refuses a body that earlier middleware may have read. Without their bodies,
// all requests would look alike.
func checkUnread(r *http.Request, body []byte) error {
	switch {
	case len(body) > 0 || r.ContentLength == 0:
		return nil
	case r.ContentLength < 0:
		return wire.InvalidRequest.New("the body is empty and has no stated length: send Content-Length")
	}
	return errors.New("the request's body was read before Semel saw it")
}

func (m *meaning) readBody(contentType string, body []byte) {
	kind, params, err := mime.ParseMediaType(contentType)
	if err != nil {
		m.MediaType, m.Bytes = contentType, body
		return
	}
	boundary := params["boundary"]
	delete(params, "boundary") // A client draws a new one for each attempt.
	if strings.EqualFold(params["charset"], "utf-8") {
		delete(params, "charset")
	}
	m.MediaType = mime.FormatMediaType(kind, params)
	switch {
	case len(body) == 0:
	// curl -d calls JSON a form, and as one, "a+b" would equal "a b".
	case kind == "application/json", strings.HasSuffix(kind, "+json"), kind == formType && json.Valid(body):
		m.JSON = body
	case kind == formType:
		m.Form = parseFields(string(body))
	default:
		if m.Parts = parseParts(body, boundary); m.Parts == nil {
			m.MediaType, m.Bytes = m.MediaType+boundary, body
		}
	}
}

// parseParts returns a multipart body's parts, or nil if it is no such thing.
func parseParts(body []byte, boundary string) (parts []part) {
	if boundary == "" {
		return nil
	}
	reader := multipart.NewReader(bytes.NewReader(body), boundary)
	for {
		p, err := reader.NextRawPart()
		if err == io.EOF { //nolint:errorlint // A body that is cut short gives a wrapped one.
			return parts
		} else if err != nil {
			return nil
		}
		content, err := io.ReadAll(p)
		if err != nil {
			return nil
		}
		parts = append(parts, part{p.Header, content})
	}
}
