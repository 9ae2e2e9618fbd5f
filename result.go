package semel

import (
	"bytes"
	"encoding/json"
	"errors"
	"reflect"
)

func encode[Out any](out Out) ([]byte, error) {
	if raw, ok := any(&out).(*[]byte); ok {
		return *raw, nil
	}
	return json.Marshal(&out)
}

func decode[Out any](data []byte, plain bool) (out Out, err error) {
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

// isPlain reports a type whose JSON always decodes again, which saves trying that while
// the transaction holds its locks. In doubt it says no.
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

// saved returns a handler's answer as it is stored, or an error if it is a failure.
func saved(result []byte, err error) (Outcome, []byte, error) {
	if rejection, ok := errors.AsType[*Rejection](err); ok && rejection != nil {
		result, err = json.Marshal(rejection)
		return Rejected, result, err
	}
	if result == nil {
		result = []byte{} // NULL means expired.
	}
	return Applied, result, err
}
