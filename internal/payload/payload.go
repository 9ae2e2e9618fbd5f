// Package payload is the stored form of the values that users hand to the engines.
package payload

import (
	"bytes"
	"encoding/json"
	"reflect"
)

// Encode returns a value as JSON, or as it is if it is []byte.
func Encode[Out any](out Out) ([]byte, error) { return EncodeWith(json.Marshal, out) }

// EncodeWith is Encode with another way to write JSON.
func EncodeWith[Out any](marshal func(any) ([]byte, error), out Out) ([]byte, error) {
	if raw, ok := any(&out).(*[]byte); ok {
		return *raw, nil
	}
	return marshal(&out)
}

// Decode reverses Encode. plain may be what IsPlain says of Out, or false.
func Decode[Out any](data []byte, plain bool) (out Out, err error) {
	if raw, ok := any(&out).(*[]byte); ok {
		*raw = data
		return out, nil
	}
	if plain {
		err = json.Unmarshal(data, &out)
		return out, err
	}
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber() // Or a large integer in an interface would be rounded.
	err = decoder.Decode(&out)
	return out, err
}

// IsPlain reports a type whose JSON always decodes again, which saves trying that while
// the transaction holds its locks. In doubt it says no.
func IsPlain(t reflect.Type) bool { return isPlain(t, 0) }

func isPlain(t reflect.Type, depth int) bool {
	if depth > 8 || reflect.PointerTo(t).NumMethod() > 0 {
		return false
	}
	switch t.Kind() {
	case reflect.Interface:
		return false
	case reflect.Map:
		return isPlain(t.Key(), depth+1) && isPlain(t.Elem(), depth+1)
	case reflect.Pointer, reflect.Slice, reflect.Array:
		return isPlain(t.Elem(), depth+1)
	case reflect.Struct:
		for field := range t.Fields() {
			if field.Anonymous || !isPlain(field.Type, depth+1) {
				return false
			}
		}
	default:
	}
	return true
}
