package strictjson_test

import (
	"bytes"
	"encoding/json"
	"math/big"
	"regexp"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"github.com/semel-go/semel/internal/strictjson"
)

// escape matches a whole surrogate pair, half of one as its group, or any other escape.
var escape = regexp.MustCompile(`(?i)\\ud[89ab]..\\ud[c-f]..|(\\ud[89a-f]..)|\\.`)

// acceptable restates the package's rules over the tokens of encoding/json.
func acceptable(data []byte) bool {
	if !json.Valid(data) || !utf8.Valid(data) {
		return false
	}
	for _, match := range escape.FindAllSubmatch(data, -1) {
		if match[1] != nil {
			return false
		}
	}
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	return acceptableValue(decoder, 1)
}

func acceptableValue(decoder *json.Decoder, depth int) bool {
	token, _ := decoder.Token() // The syntax is right.
	switch token := token.(type) {
	case json.Number:
		_, digits, _ := strings.Cut(strings.ToLower(token.String()), "e")
		exponent, has := new(big.Int).SetString(digits, 10)
		return len(token) <= 400 && (!has || exponent.CmpAbs(big.NewInt(400)) <= 0)
	case json.Delim:
		for names := map[json.Token]bool{}; decoder.More(); {
			if token == '{' {
				name, _ := decoder.Token()
				if names[name] {
					return false
				}
				names[name] = true
			}
			if !acceptableValue(decoder, depth+1) {
				return false
			}
		}
		_, _ = decoder.Token()
		return depth <= strictjson.MaxDepth
	}
	return true
}

// FuzzRefusals holds that Parse refuses all that its rules name, and nothing else.
func FuzzRefusals(f *testing.F) {
	for _, text := range accepted {
		f.Add([]byte(text))
	}
	for text := range refused {
		f.Add([]byte(text))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		if _, err := strictjson.Parse(data); (err == nil) != acceptable(data) {
			t.Errorf("%q: got the error %v, and acceptable is %v", data, err, err != nil)
		}
	})
}

func collide(a, b string) bool {
	data, _ := json.Marshal([]any{map[string]any{"outer": map[string]any{a: nil, b: nil}}})
	value, err := strictjson.Read(data)
	return err == nil && value.NamesCollide()
}

// encoding/json matches names as strings.EqualFold does, letter by letter.
func TestEveryFoldedLetterCollides(t *testing.T) {
	for r := range rune(unicode.MaxRune) {
		if other := unicode.SimpleFold(r); other != r && !collide(string(r), string(other)) {
			t.Errorf("%q and %q do not collide", r, other)
		}
	}
}
