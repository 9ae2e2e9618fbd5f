package wire

import (
	"net/http"
	"strings"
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

// Quote returns a name as a header's value: bare, unless HTTP would trim it or it looks quoted.
func Quote(name string) string {
	if strings.Trim(name, " ") == name && !strings.HasPrefix(name, `"`) {
		return name
	}
	return `"` + strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(name) + `"`
}

// CheckScope refuses a request that expects another caller or purpose than it has, so
// that a sender never seals one scope while its request lands in another.
func CheckScope(r *http.Request, caller, purpose string) error {
	for _, part := range [...]struct{ header, actual string }{{HeaderCaller, caller}, {HeaderPurpose, purpose}} {
		for _, expected := range r.Header[part.header] {
			if name, err := unquote(expected); err != nil || name != part.actual {
				return WrongScope.New("%s says %.80q, and this request has %q", part.header, expected, part.actual)
			}
		}
	}
	return nil
}
