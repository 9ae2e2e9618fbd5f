// Package strictjson reads JSON that has exactly one meaning. It refuses what
// encoding/json would quietly merge or repair.
package strictjson

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"math"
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
	value, err := Read(data)
	if err != nil {
		return nil, err
	}
	return value.Tree(), nil
}

// Read checks data and indexes it, in one pass. The value refers to data.
func Read(data []byte) (Value, error) {
	if len(data) > math.MaxInt32 { // A span must reach the end of the unescaped strings too.
		return Value{}, errors.New("the JSON is 2 GiB or larger")
	}
	if !utf8.Valid(data) {
		return Value{}, errors.New("the JSON is not valid UTF-8")
	}
	// Each value but the outermost follows one of these.
	most := bytes.Count(data, []byte(",")) + bytes.Count(data, []byte("[")) + bytes.Count(data, []byte("{"))
	r := reader{document: &document{data: data, nodes: make([]node, 0, 1+min(most, len(data)/2))}}
	err := r.value(span{}, 0)
	if err == nil {
		if r.peek(); r.pos == len(data) {
			return Value{r.document, &r.nodes[0]}, nil
		}
		err = errSyntax
	}
	return Value{}, cmp.Or(CheckSyntax(data), err)
}

// CheckSyntax says where and why data is not JSON at all, in the words of encoding/json.
func CheckSyntax(data []byte) error {
	syntax, ok := errors.AsType[*json.SyntaxError](json.Unmarshal(data, new(json.RawMessage)))
	if !ok {
		return nil
	}
	// Of a pasted quotation mark or space it would name only the first byte, as a letter.
	at := data[max(syntax.Offset-1, 0):]
	cause := syntax.Error()
	if c, size := utf8.DecodeRune(at); size > 1 {
		cause = strings.Replace(cause, strconv.QuoteRune(rune(at[0])), strconv.QuoteRune(c), 1)
	}
	return fmt.Errorf("%w at byte %d: %s", errSyntax, syntax.Offset, cause)
}

var errSyntax = errors.New("malformed JSON")

type reader struct {
	*document
	pos int
}

// peek skips white space and returns the next byte, or 0 at the end.
func (r *reader) peek() byte {
	for ; r.pos < len(r.data); r.pos++ {
		if c := r.data[r.pos]; c > ' ' || c != ' ' && c != '\n' && c != '\t' && c != '\r' {
			return c
		}
	}
	return 0
}

// skip passes the next byte if it is c.
func (r *reader) skip(c byte) bool {
	if r.pos == len(r.data) || r.data[r.pos] != c {
		return false
	}
	r.pos++
	return true
}

func (r *reader) since(start int) span { return span{uint32(start), uint32(r.pos)} }

// value adds a node, and after it those of its members.
func (r *reader) value(name span, depth int) (err error) {
	c := r.peek()
	at, start := len(r.nodes), r.pos
	r.nodes = append(r.nodes, node{name: name})
	var kind Kind
	var content span
	switch c {
	case '{':
		kind = Object
		content, err = r.object(depth + 1)
	case '[':
		kind = Array
		content, err = r.array(depth + 1)
	case '"':
		kind = String
		content, err = r.text()
	case 't':
		kind, err = True, r.word("true")
	case 'f':
		kind, err = False, r.word("false")
	case 'n':
		kind, err = Null, r.word("null")
	default:
		kind, err = Number, r.number()
		content = r.since(start)
	}
	n := &r.nodes[at]
	n.kind, n.content, n.source = kind, content, r.since(start)
	return err
}

func (r *reader) word(word string) error {
	if !bytes.HasPrefix(r.data[r.pos:], []byte(word)) {
		return errSyntax
	}
	r.pos += len(word)
	return nil
}

var errDepth = fmt.Errorf("the JSON nests deeper than %d levels", MaxDepth)

// more passes the opening bracket or a comma, and reports that a member follows. Otherwise it
// passes the closing bracket.
func (r *reader) more(first bool, closing byte, depth int) (bool, error) {
	if depth > MaxDepth {
		return false, errDepth
	}
	if first {
		r.pos++
	}
	switch c := r.peek(); {
	case c == closing:
		r.pos++
		return false, nil
	case first || r.skip(','):
		return true, nil
	}
	return false, errSyntax
}

func (r *reader) array(depth int) (span, error) {
	first, last := uint32(len(r.nodes)), uint32(0)
	for count := uint32(0); ; count++ {
		if more, err := r.more(count == 0, ']', depth); !more {
			return span{first, first + count}, err
		}
		at := uint32(len(r.nodes))
		if err := r.value(span{}, depth); err != nil {
			return span{}, err
		}
		if count > 0 {
			r.nodes[last].next = at
		}
		last = at
	}
}

func (r *reader) object(depth int) (span, error) {
	fields := make([]uint32, 0, 16) // On the stack.
	for {
		if more, err := r.more(len(fields) == 0, '}', depth); err != nil {
			return span{}, err
		} else if !more {
			return r.link(fields)
		}
		if r.peek() != '"' {
			return span{}, errSyntax
		}
		name, err := r.text()
		if err != nil {
			return span{}, err
		}
		if r.peek(); !r.skip(':') {
			return span{}, errSyntax
		}
		fields = append(fields, uint32(len(r.nodes)))
		if err := r.value(name, depth); err != nil {
			return span{}, err
		}
	}
}

// link chains an object's fields in order of name.
func (r *reader) link(fields []uint32) (span, error) {
	if len(fields) == 0 {
		return span{}, nil
	}
	name := func(field uint32) []byte { return r.bytes(r.nodes[field].name) }
	slices.SortFunc(fields, func(a, b uint32) int { return bytes.Compare(name(a), name(b)) })
	for i, next := range fields[1:] {
		if bytes.Equal(name(fields[i]), name(next)) {
			return span{}, fmt.Errorf("the field %.80q appears twice", name(next))
		}
		r.nodes[fields[i]].next = next
	}
	return span{fields[0], fields[0] + uint32(len(fields))}, nil
}

// literal holds the bytes that stand for themselves in a string.
var literal = func() (set [256]bool) {
	for c := range set {
		set[c] = c >= ' ' && c != '"' && c != '\\'
	}
	return set
}()

// literals passes such bytes, and returns them.
func (r *reader) literals() []byte {
	rest, n := r.data[r.pos:], 0
	for n < len(rest) && literal[rest[n]] {
		n++
	}
	r.pos += n
	return rest[:n]
}

// text reads a string, and returns where its characters are.
func (r *reader) text() (span, error) {
	r.pos++
	start := r.pos
	run := r.literals()
	if characters := r.since(start); r.skip('"') {
		return characters, nil
	}
	start = len(r.data) + len(r.unescaped)
	for r.unescaped = append(r.unescaped, run...); !r.skip('"'); r.unescaped = append(r.unescaped, r.literals()...) {
		c, err := r.escape()
		if err != nil {
			return span{}, err
		}
		r.unescaped = utf8.AppendRune(r.unescaped, c)
	}
	return span{uint32(start), uint32(len(r.data) + len(r.unescaped))}, nil
}

func (r *reader) escape() (rune, error) {
	start := r.pos
	if c, ok := r.unit(); ok {
		if utf16.IsSurrogate(c) {
			low, _ := r.unit()
			if c = utf16.DecodeRune(c, low); c == utf8.RuneError {
				return 0, fmt.Errorf("the escape at byte %d is half of a surrogate pair", start+1)
			}
		}
		return c, nil
	}
	if r.skip('\\') && r.pos < len(r.data) {
		if i := strings.IndexByte(`"\/bfnrt`, r.data[r.pos]); i >= 0 {
			r.pos++
			return rune("\"\\/\b\f\n\r\t"[i]), nil
		}
	}
	return 0, errSyntax
}

// unit passes a \u escape, if one is next.
func (r *reader) unit() (rune, bool) {
	rest := r.data[r.pos:]
	if len(rest) < 6 || rest[0] != '\\' || rest[1] != 'u' {
		return 0, false
	}
	unit, err := strconv.ParseUint(string(rest[2:6]), 16, 16)
	if err != nil {
		return 0, false
	}
	r.pos += 6
	return rune(unit), true
}

// digits passes digits, and reports that there were some.
func (r *reader) digits() bool {
	start := r.pos
	for r.pos < len(r.data) && '0' <= r.data[r.pos] && r.data[r.pos] <= '9' {
		r.pos++
	}
	return r.pos > start
}

func (r *reader) number() error {
	start, exponent := r.pos, 0
	r.skip('-')
	if !r.skip('0') && !r.digits() || r.skip('.') && !r.digits() {
		return errSyntax
	}
	if r.skip('e') || r.skip('E') {
		_ = r.skip('+') || r.skip('-')
		from := r.pos
		if !r.digits() {
			return errSyntax
		}
		exponent, _ = strconv.Atoi(string(r.data[from:r.pos])) // Out of range, it gives the limit.
	}
	if r.pos-start > maxNumber || exponent > maxNumber {
		return fmt.Errorf("the number at byte %d has more than %d digits", start+1, maxNumber)
	}
	return nil
}
