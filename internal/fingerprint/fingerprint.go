// Package fingerprint hashes what a request means. Fingerprints are stored, so the
// bytes that are hashed may change only together with the version.
package fingerprint

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/json"
	"slices"
	"sync"

	"github.com/semel-go/semel/internal/strictjson"
)

const version = 1

// Sum is a fingerprint: the version, then a SHA-256.
type Sum []byte

// Source is a request that brings its own fingerprint.
type Source interface{ Fingerprint() Sum }

// form is the canonical form of a request. Every value in it starts with a tag and
// shows where it ends, so different values never give the same bytes.
type form []byte

// forms saves growing a large form anew for each request.
var forms = sync.Pool{New: func() any { return new(form) }}

// sumOf returns the fingerprint of what add puts in an empty form.
func sumOf(add func(form) form) Sum {
	room := forms.Get().(*form)
	defer forms.Put(room)
	*room = add((*room)[:0])
	hash := sha256.Sum256(*room)
	return append(append(make(Sum, 0, 1+len(hash)), version), hash[:]...)
}

func (f form) number(tag byte, n uint64) form { return binary.AppendUvarint(append(f, tag), n) }

func (f form) text(tag byte, s string) form { return append(f.number(tag, uint64(len(s))), s...) }

func (f form) bytes(tag byte, b []byte) form { return append(f.number(tag, uint64(len(b))), b...) }

// Tree returns the fingerprint of a value from strictjson's Tree or Fields. Field order, white
// space and escapes are gone by then; numbers count as they were written.
func Tree(value any) Sum {
	return sumOf(func(f form) form { return f.tree(value) })
}

func (f form) tree(value any) form {
	switch v := value.(type) {
	case strictjson.Value:
		return f.indexed(v)
	case bool:
		if v {
			return append(f, 't')
		}
		return append(f, 'f')
	case json.Number:
		return f.text('d', string(v))
	case string:
		return f.text('s', v)
	case []any:
		f = f.number('[', uint64(len(v)))
		for _, element := range v {
			f = f.tree(element)
		}
		return f
	case map[string]any:
		f = f.number('{', uint64(len(v)))
		names := make([]string, 0, 16) // On the stack.
		for name := range v {
			names = append(names, name)
		}
		slices.Sort(names)
		for _, name := range names {
			f = f.text('s', name).tree(v[name])
		}
		return f
	}
	return append(f, '0')
}

// indexed adds what tree would for v.Tree().
func (f form) indexed(v strictjson.Value) form {
	switch v.Kind() {
	case strictjson.Number:
		return f.bytes('d', v.Text())
	case strictjson.String:
		return f.bytes('s', v.Text())
	case strictjson.Array:
		f = f.number('[', uint64(v.Len()))
		for element := range v.Members() {
			f = f.indexed(element)
		}
		return f
	case strictjson.Object:
		f = f.number('{', uint64(v.Len()))
		for field := range v.Members() {
			f = f.bytes('s', field.Name()).indexed(field)
		}
		return f
	default:
		return f.tree(v.Tree())
	}
}

// json adds JSON that somebody else will decode. Where the order of its fields could
// change what they read, its bytes count as they are.
func (f form) json(data []byte) form {
	if value, err := strictjson.Read(data); err == nil && !value.NamesCollide() {
		return slices.Grow(f, len(data)).indexed(value)
	}
	return f.bytes('b', data)
}
