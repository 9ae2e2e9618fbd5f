package strictjson

import (
	"bytes"
	"encoding/json"
	"iter"
)

// Kind is the type of a value.
type Kind uint8

// The kinds.
const (
	Null Kind = iota
	False
	True
	Number
	String
	Array
	Object
)

// document is JSON with an index of its values. The index holds no pointers, so it costs
// one allocation, and the collector does not walk it.
type document struct {
	data []byte
	// unescaped holds the characters of the strings that have escapes.
	unescaped []byte
	nodes     []node
}

// span is a range of data or, past its end, of unescaped.
type span struct{ start, end uint32 }

func (d *document) bytes(s span) []byte {
	if size := uint32(len(d.data)); s.start >= size {
		return d.unescaped[s.start-size : s.end-size]
	}
	return d.data[s.start:s.end]
}

type node struct {
	kind Kind
	// next is the node of the following member.
	next         uint32
	name, source span
	// content is the text of a string or a number. That of an array or an object starts at the
	// node of its first member, and is as long as it has members.
	content span
}

// Value is a part of JSON that Read has accepted. The bytes that it returns must not be changed.
type Value struct {
	document *document
	node     *node
}

// Kind returns the value's type.
func (v Value) Kind() Kind { return v.node.kind }

// Name returns the name of a field.
func (v Value) Name() []byte { return v.document.bytes(v.node.name) }

// Text returns the characters of a string, or a number as it was written.
func (v Value) Text() []byte { return v.document.bytes(v.node.content) }

// Source returns the value as it was written.
func (v Value) Source() []byte { return v.document.bytes(v.node.source) }

// Len returns the number of members of an array or an object.
func (v Value) Len() int { return int(v.node.content.end - v.node.content.start) }

// Members yields an array's elements, or an object's fields in order of name.
func (v Value) Members() iter.Seq[Value] {
	return func(yield func(Value) bool) {
		at := v.node.content.start
		for range v.Len() {
			member := &v.document.nodes[at]
			if !yield(Value{v.document, member}) {
				return
			}
			at = member.next
		}
	}
}

// Tree returns the value as nil, bool, json.Number, string, []any or map[string]any.
func (v Value) Tree() any {
	switch v.Kind() {
	case False, True:
		return v.Kind() == True
	case Number:
		return json.Number(v.Text())
	case String:
		return string(v.Text())
	case Array:
		array := make([]any, 0, v.Len())
		for element := range v.Members() {
			array = append(array, element.Tree())
		}
		return array
	case Object:
		object := make(map[string]any, v.Len())
		for field := range v.Members() {
			object[string(field.Name())] = field.Tree()
		}
		return object
	default:
		return nil
	}
}

// Fields returns an object as Tree does, except that the arrays and objects in it stay Values.
func (v Value) Fields() map[string]any {
	fields := make(map[string]any, v.Len())
	for field := range v.Members() {
		if field.Kind() == Array || field.Kind() == Object {
			fields[string(field.Name())] = field
		} else {
			fields[string(field.Name())] = field.Tree()
		}
	}
	return fields
}

// Marshal is json.Marshal without the escapes for HTML, which hide R&D from a search and can
// make a text six times as long.
func Marshal(value any) ([]byte, error) {
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(value)
	return bytes.TrimSuffix(out.Bytes(), []byte("\n")), err
}

// MarshalJSON returns what Marshal makes of the value's Tree. It never fails.
func (v Value) MarshalJSON() ([]byte, error) {
	return v.appendTo(make([]byte, 0, len(v.Source()))), nil
}

func (v Value) appendTo(out []byte) []byte {
	switch v.Kind() {
	case String:
		return appendQuoted(out, v.Text())
	case Array, Object:
		source := v.Source()
		out = append(out, source[0])
		start := len(out)
		for member := range v.Members() {
			if len(out) > start {
				out = append(out, ',')
			}
			if v.Kind() == Object {
				out = append(appendQuoted(out, member.Name()), ':')
			}
			out = member.appendTo(out)
		}
		return append(out, source[len(source)-1])
	default:
		return append(out, v.Source()...)
	}
}

func appendQuoted(out, text []byte) []byte {
	for _, c := range text {
		if !literal[c] || c == 0xE2 { // It starts U+2028 and U+2029, which are escaped too.
			quoted, _ := Marshal(string(text))
			return append(out, quoted...)
		}
	}
	return append(append(append(out, '"'), text...), '"')
}
