package fingerprint

import (
	"bytes"
	"cmp"
	"encoding"
	"encoding/json"
	"fmt"
	"math"
	"reflect"
	"slices"
	"strings"
	"sync"

	"github.com/semel-go/semel/internal/strictjson"
)

// Value returns the fingerprint of a Go value. It is not that of the value's JSON, which
// drops hidden fields and repairs text that a handler can still tell apart. Unset struct
// fields are left out, so adding one changes nothing.
func Value(value any) (Sum, error) {
	if source, ok := value.(Source); ok {
		return source.Fingerprint(), nil
	}
	var err error
	sum := sumOf(func(f form) form {
		f, err = f.value(reflect.ValueOf(value), 0)
		return f
	})
	return sum, err
}

// maxDepth leaves room for the pointer or interface at each level of nesting.
const maxDepth = 3 * strictjson.MaxDepth

func (f form) value(v reflect.Value, depth int) (_ form, err error) {
	if depth > maxDepth {
		return nil, fmt.Errorf("the request is cyclic, or nests deeper than %d levels", strictjson.MaxDepth)
	}
	switch kind := v.Kind(); {
	case !v.IsValid(), canBeNil(kind) && v.IsNil():
		return append(f, '0'), nil
	case kind == reflect.Bool:
		return f.tree(v.Bool()), nil
	case v.CanInt():
		return f.number('i', uint64(v.Int())), nil
	case v.CanUint():
		return f.number('u', v.Uint()), nil
	case v.CanFloat():
		return f.number('.', math.Float64bits(v.Float())), nil
	case kind == reflect.String:
		return f.text('s', v.String()), nil
	case kind == reflect.Pointer:
		if canBeNil(v.Elem().Kind()) { // A pointer to nil is not nil.
			f = append(f, '*')
		}
		return f.value(v.Elem(), depth+1)
	case kind == reflect.Interface:
		return f.text('T', v.Elem().Type().String()).value(v.Elem(), depth+1)
	case v.Type() == reflect.TypeFor[json.RawMessage]():
		return f.json(v.Bytes()), nil
	case kind == reflect.Slice && v.Type().Elem().Kind() == reflect.Uint8:
		return f.bytes('b', v.Bytes()), nil
	case kind == reflect.Slice, kind == reflect.Array:
		f = f.number('[', uint64(v.Len()))
		for i := 0; i < v.Len() && err == nil; i++ {
			f, err = f.value(v.Index(i), depth+1)
		}
		return f, err
	case kind == reflect.Map:
		return f.entries(v, depth+1)
	case kind == reflect.Struct:
		return f.fields(v, depth+1)
	}
	return nil, fmt.Errorf("a request cannot hold a %s", v.Type())
}

func canBeNil(k reflect.Kind) bool {
	return k == reflect.Pointer || k == reflect.Interface || k == reflect.Map || k == reflect.Slice
}

func (f form) entries(v reflect.Value, depth int) (form, error) {
	entries := make([]form, 0, v.Len())
	for key, element := range v.Seq2() {
		entry, err := form(nil).value(key, depth)
		if err == nil {
			entry, err = entry.value(element, depth)
		}
		if err != nil {
			return nil, err
		}
		entries = append(entries, entry)
	}
	slices.SortFunc(entries, func(a, b form) int { return bytes.Compare(a, b) })
	f = f.number('{', uint64(len(entries)))
	for _, entry := range entries {
		f = append(f, entry...)
	}
	return f, nil
}

func (f form) fields(v reflect.Value, depth int) (_ form, err error) {
	l := layoutOf(v.Type())
	if l.hidden != "" {
		return f.opaque(v, l)
	}
	f = append(f, '(')
	for _, field := range l.fields {
		if value := v.Field(field.index); !value.IsZero() {
			if f, err = f.text('s', field.name).value(value, depth); err != nil {
				return nil, err
			}
		}
	}
	return append(f, ')'), nil
}

// opaque adds a struct with unexported fields, such as a time or a decimal, as it
// describes itself.
func (f form) opaque(v reflect.Value, l layout) (form, error) {
	if v.CanInterface() && !l.embedsMarshaler {
		pointer := reflect.New(v.Type())
		pointer.Elem().Set(v)
		switch m := pointer.Interface().(type) {
		case json.Marshaler:
			data, err := m.MarshalJSON()
			return f.json(data), err
		case encoding.TextMarshaler:
			data, err := m.MarshalText()
			return f.bytes('s', data), err
		case encoding.BinaryMarshaler:
			data, err := m.MarshalBinary()
			return f.bytes('b', data), err
		}
	}
	return nil, fmt.Errorf("%s has the unexported field %s, which a fingerprint cannot see: export it, or give the type a MarshalJSON method", v.Type(), l.hidden)
}

func marshals(t reflect.Type) bool {
	if t.Kind() != reflect.Pointer && t.Kind() != reflect.Interface {
		t = reflect.PointerTo(t)
	}
	return t.Implements(reflect.TypeFor[json.Marshaler]()) || t.Implements(reflect.TypeFor[encoding.TextMarshaler]()) ||
		t.Implements(reflect.TypeFor[encoding.BinaryMarshaler]())
}

type field struct {
	name  string
	index int
}

// layout is a struct's fields in order of name, or the name of an unexported one.
type layout struct {
	fields []field
	hidden string
	// embedsMarshaler is set if the struct's marshaler may be that of one embedded field,
	// and so say nothing of the others.
	embedsMarshaler bool
}

var layouts sync.Map // reflect.Type to layout

func layoutOf(t reflect.Type) layout {
	if l, ok := layouts.Load(t); ok {
		return l.(layout)
	}
	var l layout
	for f := range t.Fields() {
		if f.Name == "_" {
			continue
		}
		if !f.IsExported() && (!f.Anonymous || f.Type.Kind() != reflect.Struct) {
			l.hidden = f.Name
		}
		l.embedsMarshaler = l.embedsMarshaler || f.Anonymous && marshals(f.Type)
		// The JSON name is the one that survives a rename in Go.
		name, _, _ := strings.Cut(f.Tag.Get("json"), ",")
		if name == "" || name == "-" {
			name = f.Name
		}
		for slices.ContainsFunc(l.fields, func(other field) bool { return other.name == name }) {
			name += "'"
		}
		l.fields = append(l.fields, field{name, f.Index[0]})
	}
	slices.SortFunc(l.fields, func(a, b field) int { return cmp.Compare(a.name, b.name) })
	layouts.Store(t, l)
	return l
}
