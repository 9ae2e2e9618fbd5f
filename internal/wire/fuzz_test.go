package wire_test

import (
	"errors"
	"net/http"
	"regexp"
	"strings"
	"testing"

	"github.com/semel-go/semel/internal/wire"
)

// The grammar of RFC 9651's strings. The ledger checks the range of their characters.
var (
	structured = regexp.MustCompile(`^"((?:[^"\\]|\\["\\])*)"$`)
	unescaper  = strings.NewReplacer(`\"`, `"`, `\\`, `\`)
	escaper    = strings.NewReplacer(`"`, `\"`, `\`, `\\`)
)

func keyByGrammar(value string) (key string, valid bool) {
	if match := structured.FindStringSubmatch(value); match != nil {
		return unescaper.Replace(match[1]), true
	}
	return value, !strings.HasPrefix(value, `"`)
}

func keyOf(values ...string) (string, error) {
	return wire.Key(&http.Request{Header: http.Header{wire.HeaderKey: values}})
}

// FuzzKey holds that two headers give a key exactly if the grammar reads the same one in
// both, and that quoting can carry any key.
func FuzzKey(f *testing.F) {
	for _, value := range []string{`k`, `"k"`, `"a\"\\b"`, `a"b`, `"`, `""`, `"a\"`, `"a"b"`, `"\n"`, `"k";p=1`, "\"\xff\""} {
		f.Add(value, value)
		f.Add(value, "k")
	}
	f.Fuzz(func(t *testing.T, first, second string) {
		want, valid := keyByGrammar(first)
		other, otherValid := keyByGrammar(second)
		got, err := keyOf(first, second)
		if valid && otherValid && want == other {
			if err != nil || got != want {
				t.Errorf("%q and %q: got %q, %v; want %q", first, second, got, err, want)
			}
		} else if problem, ok := errors.AsType[*wire.Problem](err); !ok || problem.Code != "invalid_key" {
			t.Errorf("%q and %q: got %q, %v; want invalid_key", first, second, got, err)
		}
		if got, err := keyOf(`"` + escaper.Replace(first) + `"`); err != nil || got != first {
			t.Errorf("%q, quoted, gives %q, %v", first, got, err)
		}
	})
}
