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

// answer is what a handler said, in the form that is stored.
type answer struct {
	outcome Outcome
	result  []byte
	// undo is set if the handler's writes must go.
	undo bool
}

// answerOf returns an error only if the handler failed.
func answerOf(result []byte, err error) (answer, error) {
	if rejection, ok := errors.AsType[*Rejection](err); ok {
		if rejection == nil {
			return answer{}, errors.New("the handler returned a nil *semel.Rejection as its error")
		}
		result, err = json.Marshal(rejection)
		return answer{Rejected, result, !rejection.KeepWrites}, err
	}
	if result == nil {
		result = []byte{} // NULL means expired.
	}
	return answer{outcome: Applied, result: result}, err
}
