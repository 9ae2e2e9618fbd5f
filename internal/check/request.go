package check

import (
	"bytes"
	"cmp"
	"net/http"
	"net/url"
	"strings"
)

// request is one intent: every attempt sends the same bytes.
type request struct {
	write
	key string
	as  headers
	raw []byte
}

// fill replaces the placeholders.
func (w write) fill(key, version string) write {
	plain := strings.NewReplacer(keyMark, key, versionMark, version)
	escaped := strings.NewReplacer(keyMark, key, versionMark, strings.ReplaceAll(url.QueryEscape(version), "+", "%20"))
	filled := write{w.Method, escaped.Replace(w.Path), headers{}, plain.Replace(w.Body)}
	for name, value := range w.Headers {
		filled.Headers[name] = plain.Replace(value)
	}
	return filled
}

// request encodes a filled write, or with no key a read.
func (f *File) request(w write, key string, as headers) (request, error) {
	r, err := http.NewRequest(w.Method, f.base.String()+w.Path, strings.NewReader(w.Body)) //nolint:noctx // It is only encoded.
	if err != nil {
		return request{}, err
	}
	own := headers{"User-Agent": "semel-check", "Accept": "application/json"}
	if key == "" {
		own["Cache-Control"] = "no-cache"
	} else {
		own[f.KeyHeader] = key
	}
	if w.Body != "" {
		own["Content-Type"] = f.contentType(w)
	}
	for name, value := range merge(own, f.Headers, w.Headers, as) {
		r.Header.Set(name, value)
	}
	r.Host = cmp.Or(r.Header.Get("Host"), r.Host)
	var raw bytes.Buffer
	err = r.Write(&raw)
	return request{w, key, as, raw.Bytes()}, err
}

// Places at which to stop sending, as a number of bytes.

func (r request) whole() int       { return len(r.raw) }
func (r request) beforeEnd() int   { return len(r.raw) - 1 }
func (r request) midBody() int     { return len(r.raw) - max(1, len(r.Body)/2) }
func (r request) requestLine() int { return bytes.IndexByte(r.raw, '\n') + 1 }
