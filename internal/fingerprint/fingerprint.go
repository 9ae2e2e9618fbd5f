// Package fingerprint hashes what a request means. Fingerprints are stored, so the
// bytes that are hashed may change only together with the version.
package fingerprint

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/json"
	"slices"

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

func (f form) sum() Sum {
	hash := sha256.Sum256(f)
	return append(append(make(Sum, 0, 1+len(hash)), version), hash[:]...)
}

func (f form) number(tag byte, n uint64) form { return binary.AppendUvarint(append(f, tag), n) }

func (f form) text(tag byte, s string) form { return append(f.number(tag, uint64(len(s))), s...) }

// Tree returns the fingerprint of a value from strictjson.Parse. Field order, white
// space and escapes are gone by then; numbers count as they were written.
func Tree(value any) Sum { return make(form, 0, 256).tree(value).sum() }

func (f form) tree(value any) form {
	switch v := value.(type) {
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

// json adds JSON that somebody else will decode. Where the order of its fields could
// change what they read, its bytes count as they are.
func (f form) json(data []byte) form {
	if value, err := strictjson.Parse(data); err == nil && !strictjson.NamesCollide(value) {
		return slices.Grow(f, len(data)).tree(value)
	}
	return f.text('b', string(data))
}
