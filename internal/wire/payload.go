package wire

import (
	"bytes"
	"encoding/json"
	"errors"
	"reflect"
	"strings"

	"github.com/semel-go/semel/internal/strictjson"
)

var byteOrderMark = []byte("\uFEFF")

// Object reads a JSON object of parameters. No bytes are an empty one.
func Object(body []byte) (strictjson.Value, error) {
	if body = bytes.TrimPrefix(body, byteOrderMark); len(body) == 0 {
		body = []byte("{}")
	}
	value, err := strictjson.Read(body)
	if err != nil {
		return value, InvalidRequest.New("%v", err)
	}
	if value.Kind() != strictjson.Object {
		return value, InvalidRequest.New("the request must be a JSON object of parameters")
	}
	return value, nil
}

// Params returns the Fields of Object.
func Params(body []byte) (map[string]any, error) {
	object, err := Object(body)
	if err != nil {
		return nil, err
	}
	return object.Fields(), nil
}

// Decode reads a typed operation's request. Every transport uses it, so that the same JSON
// has the same fingerprint on each. No bytes, or null, are an empty request.
func Decode[In any](body []byte) (in In, err error) {
	err = strictjson.Decode(body, &in)
	if v := reflect.ValueOf(&in).Elem(); v.Kind() == reflect.Pointer && v.IsNil() {
		v.Set(reflect.New(v.Type().Elem()))
	}
	return in, err
}

// Invalid returns the problem for a request that could not be read.
func Invalid(err error) *Problem {
	if problem, ok := errors.AsType[*Problem](err); ok {
		return problem
	}
	return InvalidRequest.New("%.300s", strings.TrimPrefix(err.Error(), "json: "))
}

// Encode returns a typed operation's result as JSON.
func Encode[Out any](out Out) ([]byte, error) {
	result, err := json.Marshal(&out)
	if err != nil { // It has been applied, so this must not read as a failure.
		return nil, ResultExpired.New("the result cannot be sent as JSON")
	}
	return result, nil
}
