// Package httpcall is semel call: one HTTP request as a runner's task of one step.
package httpcall

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"mime"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/semel-go/semel/internal/fingerprint"
	"github.com/semel-go/semel/internal/wire"
	"github.com/semel-go/semel/runner"
)

// MaxBody is the size in bytes of the largest request or response body. In base64 it still
// fits what the journal stores of a call.
const MaxBody = 2 << 20

// Request is what the journal holds of a request. Its JSON is the stored form.
type Request struct {
	URL         string      `json:"url"`
	Method      string      `json:"method"`
	ContentType string      `json:"content_type"`
	Body        []byte      `json:"body,omitempty"`
	Kind        runner.Kind `json:"kind"`
	KeyHeader   string      `json:"key_header"`
	Receipts    string      `json:"receipts,omitempty"`
	// Headers maps each header's name to the variable that holds its value, or to "".
	Headers map[string]string `json:"headers,omitempty"`
	// NotSecret is that of a semelhttp.Target.
	NotSecret []string `json:"not_secret,omitempty"`
}

var (
	token  = regexp.MustCompile("^[\\w!#$%&'*+.^`|~-]+$")
	opsURL = regexp.MustCompile(`^[^?]*/ops/[^/?]+$`)
	// credentialPair finds a credential of 8 bytes or more in a query. It spares the likes of page_token and sort_key.
	credentialPair = regexp.MustCompile(`(?i)(?:^|&)(key|token|auth|jwt|sig|[\w-]*(?:(?:api|access|auth|private)[-_]?(?:key|token)|secret|password|signature))=[^&]{8}`)
	// A semelhttp.Target would take braces for a field of the body.
	literal = strings.NewReplacer("{", "%7B", "}", "%7D", " ", "%20")
)

const maxURL = 8 << 10

// Normalize fills in the defaults and gives each field one spelling, or says why the request
// could never be sent.
func (q *Request) Normalize() (err error) {
	q.Method = strings.ToUpper(cmp.Or(q.Method, http.MethodPost))
	q.KeyHeader = http.CanonicalHeaderKey(cmp.Or(q.KeyHeader, wire.HeaderKey))
	q.ContentType = strings.TrimSpace(cmp.Or(q.ContentType, "application/json"))
	if q.URL, err = q.plainURL("the URL", q.URL); err != nil {
		return err
	}
	if q.Receipts != "" {
		if q.Receipts, err = q.plainURL("--receipts", q.Receipts); err != nil {
			return err
		}
	}
	_, keyGiven := q.Headers[q.KeyHeader]
	switch mediaType, _, typeErr := mime.ParseMediaType(q.ContentType); {
	case !isName(token, q.Method):
		return errors.New("--method takes an HTTP method, such as PUT")
	case !isName(token, q.KeyHeader) || slices.Contains(transportHeaders, q.KeyHeader) || q.KeyHeader == "Host":
		return errors.New("--key-header takes the name of a header that can carry a key, such as X-Request-Id")
	case keyGiven:
		return fmt.Errorf("the header %s carries the call's key, which follows from --id; leave it out", q.KeyHeader)
	case typeErr != nil || !strings.Contains(mediaType, "/") || !oneLine(q.ContentType):
		return errors.New("--content-type takes a media type, such as text/plain")
	case len(q.NotSecret) > maxHeaders || slices.ContainsFunc(q.NotSecret, func(name string) bool { return !isName(token, name) }):
		return fmt.Errorf("--not-secret takes the name of a header, a cookie or a query parameter, up to %d times", maxHeaders)
	case q.Kind != runner.Sealable && q.Receipts != "":
		return errors.New("--receipts is for --kind sealable")
	case q.Kind == runner.Sealable && q.Receipts == "" && !opsURL.MatchString(q.URL):
		return errors.New("--kind sealable needs --receipts, unless the URL ends in /ops/NAME")
	}
	return nil
}

// plainURL never repeats the text, which may hold a secret.
func (q *Request) plainURL(what, text string) (string, error) {
	u, err := url.Parse(literal.Replace(strings.TrimSpace(text)))
	switch {
	case len(text) > maxURL:
		return "", fmt.Errorf("%s is %d bytes long; the limit is %d", what, len(text), maxURL)
	case err != nil || u.Hostname() == "" || u.Scheme != "http" && u.Scheme != "https":
		return "", fmt.Errorf("%s must be well formed, and start with http:// or https:// and a host", what)
	case u.User != nil:
		return "", fmt.Errorf("%s has a user or a password, and would be stored in the journal; use --header-env Authorization=VARIABLE", what)
	}
	for _, pair := range credentialPair.FindAllStringSubmatch(u.RawQuery, -1) {
		if name := pair[1]; !slices.ContainsFunc(q.NotSecret, func(n string) bool { return strings.EqualFold(n, name) }) {
			return "", fmt.Errorf("%s has the query parameter %s, whose value would be stored in the journal; "+
				"send a credential with --header-env, or allow that with --not-secret %[2]s", what, name)
		}
	}
	u.Host, u.Fragment = strings.ToLower(u.Host), ""
	return u.String(), nil
}

// difference names a part in which two requests differ, or is "". Headers are not compared,
// since they may be supplied in another way each time.
func (q Request) difference(other Request) string {
	switch {
	case q.URL != other.URL:
		return "URL"
	case q.Method != other.Method:
		return "--method"
	case q.ContentType != other.ContentType:
		return "--content-type"
	case q.Kind != other.Kind:
		return "--kind"
	case q.KeyHeader != other.KeyHeader:
		return "--key-header"
	case q.Receipts != other.Receipts:
		return "--receipts"
	case !bytes.Equal(q.Body, other.Body) && (!strings.Contains(q.ContentType, "json") || !sameJSON(q.Body, other.Body)):
		return "--data"
	}
	return ""
}

func sameJSON(a, b json.RawMessage) bool {
	first, errFirst := fingerprint.Value(a)
	second, errSecond := fingerprint.Value(b)
	return errFirst == nil && errSecond == nil && bytes.Equal(first, second)
}

// RequestOf returns the request of a call that this package made.
func RequestOf(c runner.Call) (Request, error) { return decodeRequest(c.Params) }

func decodeRequest(stored []byte) (q Request, err error) {
	if err := json.Unmarshal(stored, &q); err != nil {
		return q, fmt.Errorf("the stored request is damaged: %w", err)
	}
	return q, nil
}
