package strictjson_test

import (
	"bytes"
	"encoding/json"
	"reflect"
	"regexp"
	"strings"
	"testing"

	"github.com/semel-go/semel/internal/strictjson"
)

func nested(depth int) string { return strings.Repeat("[", depth) + strings.Repeat("]", depth) }

var accepted = []string{
	`null`, `true`, ` false `, `0`, `-0`, `1.10`, `9007199254740993`, `1E+400`, `-1e-400`, strings.Repeat("9", 400),
	`""`, `"é😀"`, `"\"\\\/\b\f\n\r\t\u0000"`, `"\ud83d\uDE00"`, `"\\ud800"`, `"\\"`, `"\ufffd"`, `",:]}"`,
	`[]`, `{}`, "[ 1 ,\t[ ] ,\r\n{ } , null,true,false,\"\"]", `{"":{"":1}}`, `{"a":1,"A":2}`, `[{"a":1},{"a":2}]`,
	`{"<b>":"a&b","a":["\u2028€", "\u007f"],"\u0062\n":{}}`, nested(strictjson.MaxDepth),
}

var refused = map[string]string{
	``:                              "malformed JSON",
	`{"a":1,}`:                      "malformed JSON at byte 8",
	`{“a”:1}`:                       "at byte 2: invalid character '“' looking",
	"{\"a\":\u00a01}":               `at byte 6: invalid character '\u00a0' looking`,
	`[1 2]`:                         "malformed JSON at byte 4",
	`{} {}`:                         "malformed JSON at byte 4",
	`01`:                            "malformed JSON",
	`NaN`:                           "malformed JSON",
	"\"a\nb\"":                      "malformed JSON",
	"\"\xff\"":                      "not valid UTF-8",
	"\"\xed\xa0\x80\"":              "not valid UTF-8",
	`{"a":null,"a":null}`:           `"a" appears twice`,
	`[{"b":{"a":1,"\u0061":2}}]`:    `"a" appears twice`,
	`"\ud800"`:                      "byte 2 is half of a surrogate pair",
	`"\udc00\ud800"`:                "half of a surrogate pair",
	`"\ud800\u0041"`:                "half of a surrogate pair",
	`{"\ud83d\ude00\ude00":1}`:      "byte 15 is half of a surrogate pair",
	`1e401`:                         "more than 400 digits",
	`[1e-99999999999999999999]`:     "byte 2 has more than 400 digits",
	strings.Repeat("9", 401):        "more than 400 digits",
	nested(strictjson.MaxDepth + 1): "deeper than 100",
	nested(10_001):                  "depth",
}

func standard(data []byte) (value any, ok bool) {
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	ok = json.Valid(data) && decoder.Decode(&value) == nil
	return value, ok
}

func TestAccepted(t *testing.T) {
	for _, text := range accepted {
		want, _ := standard([]byte(text))
		if got, err := strictjson.Parse([]byte(text)); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%.60s: got %#v and error %v, want %#v", text, got, err, want)
		}
	}
}

func TestRefused(t *testing.T) {
	for text, cause := range refused {
		if _, err := strictjson.Parse([]byte(text)); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("%.60q: got error %v, want %q", text, err, cause)
		}
	}
}

var stricter = regexp.MustCompile(`UTF-8|appears twice|surrogate pair|digits|nests deeper`)

// FuzzParse holds that Parse reads what encoding/json reads, or refuses it for a reason of its own,
// and that a Value is encoded as its tree is.
func FuzzParse(f *testing.F) {
	for _, text := range accepted {
		f.Add([]byte(text))
	}
	for text := range refused {
		f.Add([]byte(text))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		want, valid := standard(data)
		got, err := strictjson.Parse(data)
		switch {
		case err == nil && (!valid || !reflect.DeepEqual(got, want)):
			t.Errorf("got %#v; encoding/json gives %#v, valid: %v", got, want, valid)
		case err != nil && valid && !stricter.MatchString(err.Error()):
			t.Errorf("valid JSON was refused: %v", err)
		case err == nil:
			value, _ := strictjson.Read(data)
			encoded, _ := value.MarshalJSON()
			if marshaled, _ := strictjson.Marshal(want); !bytes.Equal(encoded, marshaled) {
				t.Errorf("encoded as %s; encoding/json gives %s", encoded, marshaled)
			}
		}
	})
}

// Each byte of each sample is dropped, made the last, replaced and preceded by others.
func TestNearlyRightSyntax(t *testing.T) {
	for _, text := range []string{`{"a":[-10.5e+1,0,true],"b" : {"":null,"c":false}}`, `["\ud83d\ude00\n\u00e9",{},[]]`, `0`} {
		for i := range len(text) {
			changed := []string{text[:i], text[:i] + text[i+1:]}
			for _, c := range "\x00\x1f\t\f ,:[]{}\"\\+-.01_aeEux" {
				changed = append(changed, text[:i]+string(c)+text[i:], text[:i]+string(c)+text[i+1:], text+string(c))
			}
			for _, data := range changed {
				if _, err := strictjson.Read([]byte(data)); (err == nil) != acceptable([]byte(data)) {
					t.Fatalf("%q: got the error %v", data, err)
				}
			}
		}
	}
}
