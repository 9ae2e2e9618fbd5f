package semelhttp

import (
	"bytes"
	"encoding/json"
	"errors"
	"net/http"
	"reflect"
	"strings"

	"github.com/semel-go/semel"
	"github.com/semel-go/semel/internal/strictjson"
	"github.com/semel-go/semel/internal/wire"
)

// Handle serves a typed operation. The body is its request as JSON, and the answer is 200
// with its result, or its rejection as problem details. An unknown field is refused.
//
// bind may be nil. It runs after the body is decoded, to fill the request from the path or
// from IfMatch; its error is a 400. Only what is in the request counts for the fingerprint.
func Handle[In, Out any](rc *Receiver, op *semel.Operation[In, Out], bind func(*http.Request, *In) error) http.Handler {
	isPointer := reflect.TypeFor[In]().Kind() == reflect.Pointer
	return rc.serveWrites(op.Purpose(), func(w http.ResponseWriter, r *http.Request, request write) error {
		if r.Method == http.MethodGet || r.Method == http.MethodHead || r.Method == http.MethodOptions {
			return wire.Allow(w, r, http.MethodPost)
		}
		if err := checkUnread(r, request.body); err != nil {
			return err
		}
		in, err := wire.Examine(r.Context(), request.body, func() (in In, err error) {
			err = decode(request.body, &in)
			return in, err
		})
		if isPointer && reflect.ValueOf(in).IsNil() { // No body, or null, is an empty request.
			reflect.ValueOf(&in).Elem().Set(reflect.New(reflect.TypeFor[In]().Elem()))
		}
		if err == nil && bind != nil {
			err = bind(r, &in)
		}
		if problem, ok := errors.AsType[*wire.Problem](err); ok {
			return problem
		} else if err != nil {
			return wire.InvalidRequest.New("%.300s", strings.TrimPrefix(err.Error(), "json: "))
		}
		out, receipt, err := run(r, op, request, in)
		if wire.Mark(w, receipt, err); err != nil {
			return err
		}
		result, err := json.Marshal(&out)
		if err != nil { // It has been applied, so this must not read as a failure.
			return wire.ResultExpired.New("the result cannot be sent as JSON")
		}
		wire.Send(w, http.StatusOK, "application/json", result)
		return nil
	})
}

func decode(body []byte, into any) error {
	if body = bytes.TrimPrefix(body, []byte("\uFEFF")); len(body) == 0 {
		return nil
	}
	if value, err := strictjson.Parse(body); err != nil {
		return err
	} else if strictjson.NamesCollide(value) {
		return errors.New("two fields differ only in letter case")
	}
	decoder := json.NewDecoder(bytes.NewReader(body))
	decoder.DisallowUnknownFields()
	decoder.UseNumber()
	return decoder.Decode(into)
}
