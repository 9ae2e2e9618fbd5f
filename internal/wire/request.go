package wire

import (
	"errors"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
)

// Key returns the request's idempotency key, not yet checked for its length.
func Key(r *http.Request) (string, error) {
	values := r.Header[HeaderKey]
	if len(values) == 0 {
		return "", MissingKey.New("a write needs an %s header, with the same value on every retry", HeaderKey)
	}
	return oneKey(values)
}

func oneKey(values []string) (key string, err error) {
	for i, value := range values {
		if value, err = unquote(value); err != nil {
			return "", err
		}
		if i > 0 && value != key {
			return "", InvalidKey.New("the request has two different keys")
		}
		key = value
	}
	return key, nil
}

// unquote reads a structured string (RFC 9651), and returns any other value as it is.
func unquote(value string) (string, error) {
	if !strings.HasPrefix(value, `"`) {
		return value, nil
	}
	var key []byte
	for i := 1; i < len(value); i++ {
		c := value[i]
		if c == '"' && i == len(value)-1 {
			return string(key), nil
		}
		if c == '\\' && i+1 < len(value) && (value[i+1] == '"' || value[i+1] == '\\') {
			i++
		} else if c == '"' || c == '\\' {
			break
		}
		key = append(key, value[i])
	}
	return "", InvalidKey.New(`a key that starts with a quote must end with one, and escape only \" and \\ between them`)
}

// CheckScope refuses a request that expects another caller or purpose than it has, so
// that a sender never seals one scope while its request lands in another.
func CheckScope(r *http.Request, caller, purpose string) error {
	for _, part := range [...]struct{ header, actual string }{{HeaderCaller, caller}, {HeaderPurpose, purpose}} {
		for _, expected := range r.Header[part.header] {
			if expected != part.actual {
				return WrongScope.New("%s says %.80q, and this request has %q", part.header, expected, part.actual)
			}
		}
	}
	return nil
}

// DefaultMaxBody is the size of the largest request body, unless it is configured.
const DefaultMaxBody = 1 << 20

// bodiesAtOnce is how many bodies of the largest size may be in memory together.
const bodiesAtOnce = 128

// Bodies reads request bodies, within a limit for each and one for all together.
type Bodies struct {
	Max  int64
	held atomic.Int64
}

// Read returns the whole body, so that a slow upload never holds a transaction. Pass it
// to Release when the request has ended.
func (b *Bodies) Read(w http.ResponseWriter, r *http.Request) ([]byte, error) {
	if r.ContentLength > b.Max {
		return nil, b.tooLarge()
	}
	// Memory is taken as bytes arrive, and not on the word of Content-Length.
	body, err := io.ReadAll(metered{http.MaxBytesReader(w, r.Body, b.Max), b})
	if err == nil {
		return body, nil
	}
	b.Release(body)
	if _, ok := errors.AsType[*http.MaxBytesError](err); ok {
		return nil, b.tooLarge()
	}
	if p, ok := errors.AsType[*Problem](err); ok {
		return nil, p
	}
	return nil, InvalidRequest.New("the body did not arrive in full")
}

// Release gives back the memory of a body.
func (b *Bodies) Release(body []byte) { b.held.Add(-int64(len(body))) }

func (b *Bodies) tooLarge() error { return TooLarge.New("the body is larger than %d bytes", b.Max) }

type metered struct {
	io.Reader
	bodies *Bodies
}

func (m metered) Read(p []byte) (int, error) {
	n, err := m.Reader.Read(p)
	if m.bodies.held.Add(int64(n))/bodiesAtOnce > max(m.bodies.Max, DefaultMaxBody) {
		return n, Overloaded.New("this attempt changed nothing: too many large requests are waiting")
	}
	return n, err
}
