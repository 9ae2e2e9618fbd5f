// Package strictjson reads JSON that has exactly one meaning. It refuses what
// encoding/json would quietly merge or repair.
package strictjson

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

// MaxDepth is how deeply arrays and objects may nest.
const MaxDepth = 100

// maxNumber bounds a number's length and its exponent, since checking 1e999999999
// exactly would take gigabytes.
const maxNumber = 400

// Parse returns data's value as nil, bool, json.Number, string, []any or map[string]any.
func Parse(data []byte) (any, error) {
	if !utf8.Valid(data) {
		return nil, errors.New("the JSON is not valid UTF-8")
	}
	if !json.Valid(data) {
		err := json.Unmarshal(data, new(json.RawMessage))
		if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
			return nil, fmt.Errorf("malformed JSON at byte %d: %w", syntax.Offset, err)
		}
		return nil, fmt.Errorf("malformed JSON: %w", err)
	}
	r := reader{data: data, copied: string(data)}
	return r.value(0)
}

// reader walks JSON whose syntax is known to be right.
type reader struct {
	data []byte
	// copied is data once more, for all values to share.
	copied string
	pos    int
}

// peek returns the next byte that matters. In valid JSON, commas and colons do not.
func (r *reader) peek() byte {
	for c := r.data[r.pos]; ; c = r.data[r.pos] {
		if c > ' ' && c != ',' && c != ':' {
			return c
		}
		r.pos++
	}
}

func (r *reader) value(depth int) (any, error) {
	switch c := r.peek(); c {
	case '{', '[':
		if depth == MaxDepth {
			return nil, fmt.Errorf("the JSON nests deeper than %d levels", MaxDepth)
		}
		r.pos++
		defer func() { r.pos++ }()
		if c == '{' {
			return r.object(depth + 1)
		}
		return r.array(depth + 1)
	case '"':
		return r.text()
	case 't':
		r.pos += len("true")
		return true, nil
	case 'f':
		r.pos += len("false")
		return false, nil
	case 'n':
		r.pos += len("null")
		return nil, nil
	}
	return r.number()
}

func (r *reader) object(depth int) (map[string]any, error) {
	object := map[string]any{}
	for r.peek() != '}' {
		name, err := r.text()
		if err != nil {
			return nil, err
		}
		if _, twice := object[name]; twice {
			return nil, fmt.Errorf("the field %.80q appears twice", name)
		}
		if object[name], err = r.value(depth); err != nil {
			return nil, err
		}
	}
	return object, nil
}

func (r *reader) array(depth int) ([]any, error) {
	array := []any{}
	for r.peek() != ']' {
		element, err := r.value(depth)
		if err != nil {
			return nil, err
		}
		array = append(array, element)
	}
	return array, nil
}

func (r *reader) text() (string, error) {
	start, escaped := r.pos, false
	for r.pos++; r.data[r.pos] != '"'; r.pos++ {
		if r.data[r.pos] != '\\' {
			continue
		}
		escaped = true
		if unit := r.escapeAt(r.pos); utf16.IsSurrogate(unit) {
			if utf16.DecodeRune(unit, r.escapeAt(r.pos+6)) == utf8.RuneError {
				return "", fmt.Errorf("the escape at byte %d is half of a surrogate pair", r.pos+1)
			}
			r.pos += 6
		}
		r.pos++
	}
	r.pos++
	if !escaped {
		return r.copied[start+1 : r.pos-1], nil
	}
	var s string
	err := json.Unmarshal(r.data[start:r.pos], &s)
	return s, err
}

// escapeAt returns the value of the \u escape at pos, or 0 if none is there.
func (r *reader) escapeAt(pos int) rune {
	if !bytes.HasPrefix(r.data[pos:], []byte(`\u`)) {
		return 0
	}
	unit, _ := strconv.ParseUint(string(r.data[pos+2:pos+6]), 16, 16)
	return rune(unit)
}

func (r *reader) number() (json.Number, error) {
	start := r.pos
	for r.pos < len(r.data) && strings.IndexByte("0123456789+-.eE", r.data[r.pos]) >= 0 {
		r.pos++
	}
	number, exponent := r.copied[start:r.pos], 0
	if i := strings.IndexAny(number, "eE"); i >= 0 {
		exponent, _ = strconv.Atoi(number[i+1:]) // Out of range, it gives the nearest limit.
	}
	if len(number) > maxNumber || exponent > maxNumber || exponent < -maxNumber {
		return "", fmt.Errorf("the number at byte %d has more than %d digits", start+1, maxNumber)
	}
	return json.Number(number), nil
}

// NamesCollide reports, in a value from Parse, two fields of one object that encoding/json takes for the same.
func NamesCollide(value any) bool {
	switch v := value.(type) {
	case []any:
		return slices.ContainsFunc(v, NamesCollide)
	case map[string]any:
		var changed map[string]bool // Most names are folded as they are.
		for name, element := range v {
			if NamesCollide(element) {
				return true
			}
			if folded := fold(name); folded != name {
				if _, taken := v[folded]; taken || changed[folded] {
					return true
				} else if changed == nil {
					changed = map[string]bool{}
				}
				changed[folded] = true
			}
		}
	}
	return false
}

func fold(name string) string {
	if !strings.ContainsFunc(name, func(r rune) bool { return r >= utf8.RuneSelf }) {
		return strings.ToLower(name)
	}
	return strings.ToLower(strings.ToUpper(strings.ToLower(name)))
}
