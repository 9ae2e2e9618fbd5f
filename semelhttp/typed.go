package semelhttp

import (
	"net/http"

	"github.com/semel-go/semel"
	"github.com/semel-go/semel/internal/wire"
)

// Handle serves a typed operation. The body is its request as JSON, and the answer is 200
// with its result, or its rejection as problem details. An unknown field is refused.
//
// bind may be nil. It runs after the body is decoded, to fill the request from the path or
// from IfMatch; its error is a 400. Only what is in the request counts for the fingerprint.
func Handle[In, Out any](rc *Receiver, op *semel.Operation[In, Out], bind func(*http.Request, *In) error) http.Handler {
	return rc.serveWrites(op.Purpose(), func(w http.ResponseWriter, r *http.Request, request write) error {
		if r.Method == http.MethodGet || r.Method == http.MethodHead || r.Method == http.MethodOptions {
			return wire.Allow(w, r, http.MethodPost)
		}
		if err := checkUnread(r, request.body); err != nil {
			return err
		}
		in, err := wire.Examine(r.Context(), request.body, func() (In, error) { return wire.Decode[In](request.body) })
		if err == nil && bind != nil {
			err = bind(r, &in)
		}
		if err != nil {
			return wire.Invalid(err)
		}
		out, receipt, err := run(r, op, request, in)
		if wire.Mark(w, receipt, err); err != nil {
			return err
		}
		result, err := wire.Encode(out)
		if err == nil {
			wire.Send(w, http.StatusOK, "application/json", result)
		}
		return err
	})
}
