package semelhttp

import (
	"bytes"
	"cmp"
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"io"
	"log/slog"
	"net/http"

	"github.com/semel-go/semel"
	"github.com/semel-go/semel/internal/fingerprint"
	"github.com/semel-go/semel/internal/store"
	"github.com/semel-go/semel/internal/wire"
)

// Options adjust one Middleware.
type Options struct {
	// Isolation is the transaction's level on PostgreSQL; zero is the database's default.
	Isolation sql.IsolationLevel
	// Lane is semel.Operation.Lane. It must not read the request's body.
	Lane func(*http.Request) string
	// Headers lists the request headers that the handler reads, beside Content-Type, If-Match
	// and If-None-Match. A repeat that differs in one of them is a mismatch.
	Headers []string
	// AnyHost lets a repeat come under another host name. Leave it off if the host
	// selects a tenant.
	AnyHost bool
	// StoreRequest is semel.Operation.StoreRequest, for the method, path, query and body.
	// Fields that have a credential's name are blanked.
	StoreRequest bool
}

// Middleware runs a handler as the operation with this purpose. GET, HEAD and OPTIONS pass
// through, with no transaction.
//
// The handler's status decides. A 2xx or 303 is applied. A 4xx other than 401, 403, 408,
// 425 and 429 is rejected: it is saved, and the handler's writes are undone. Anything else,
// or a panic, rolls back and saves nothing.
//
// The handler may run more than once for one request, so it must touch nothing but its
// transaction. A replay skips it, so authorization belongs outside, or in the ledger's hook.
// A router that renders errors after its handlers return needs an adapter: see docs/recipes.md.
func (rc *Receiver) Middleware(purpose string, options Options) func(http.Handler) http.Handler {
	op := semel.Define(rc.ledger, purpose, func(ctx context.Context, tx store.Lending, x *exchange) ([]byte, error) {
		return x.run(ctx, tx)
	})
	op.Isolation, op.StoreRequest = options.Isolation, options.StoreRequest
	if options.Lane != nil {
		op.Lane = func(x *exchange) string { return options.Lane(x.request) }
	}
	rc.purposes.Store(purpose, true)
	return func(next http.Handler) http.Handler {
		writes := rc.serveWrites(purpose, func(w http.ResponseWriter, r *http.Request, in write) (err error) {
			x := &exchange{next: next, request: r, body: in.body, outer: w.Header(), log: rc.config.Logger, purpose: purpose}
			x.sum, err = wire.Examine(r.Context(), in.body, func() (fingerprint.Sum, error) {
				m, err := meaningOf(r, in.body, options)
				if err != nil {
					return nil, err
				}
				if options.StoreRequest {
					x.stored = storedForm(m, r.Header, in.body)
				}
				return fingerprint.Value(m)
			})
			if err != nil {
				return err
			}
			x.prepare()
			stored, receipt, err := run(r, op, in, x)
			return x.respond(w, stored, receipt, err)
		})
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.Method == http.MethodGet || r.Method == http.MethodHead || r.Method == http.MethodOptions {
				next.ServeHTTP(w, r)
			} else {
				writes(w, r)
			}
		})
	}
}

// exchange is one request on its way through a handler.
type exchange struct {
	next    http.Handler
	request *http.Request
	body    []byte
	sum     fingerprint.Sum
	// stored is what Options.StoreRequest keeps.
	stored []byte
	// outer holds the response headers that earlier middleware has set.
	outer   http.Header
	log     *slog.Logger
	purpose string

	// fresh is a copy of the request that no run has touched, or nil.
	fresh *http.Request
	// last is the handler's latest run.
	last *recorder
	// tookTx is set if that run asked for its transaction.
	tookTx bool
}

func (x *exchange) Fingerprint() fingerprint.Sum { return x.sum }

func (x *exchange) MarshalJSON() ([]byte, error) { return x.stored, nil }

// errUnsaved rolls back under a response that goes to the client as it is.
var errUnsaved = errors.New("the handler's status saves nothing")

// responseCode marks a rejection whose Data is a stored response, in base64.
const responseCode = "http_response"

// prepare copies the request. For the first run that is done before any lock is held.
func (x *exchange) prepare() {
	x.fresh = x.request.Clone(x.request.Context())
	x.fresh.Body = io.NopCloser(bytes.NewReader(x.body))
	x.fresh.Header.Del("Accept-Encoding") // The client of a replay may not accept the same.
}

func (x *exchange) run(ctx context.Context, tx store.Lending) ([]byte, error) {
	if x.fresh == nil {
		x.prepare()
	}
	x.last = newRecorder(x.outer, tx.MaxResult)
	a := &attempt{exchange: x, tx: tx, recorder: x.last}
	r := x.fresh.WithContext(context.WithValue(ctx, attemptKey{}, a))
	x.fresh = nil
	defer func() {
		// The server removes the files of its own request only, and this is a copy.
		if r.MultipartForm != nil && x.request.MultipartForm == nil {
			_ = r.MultipartForm.RemoveAll()
		}
	}()
	x.next.ServeHTTP(x.last, r)
	if x.tookTx && !a.tookTx.Load() {
		// A router's chain that cannot start over gives a 404 or an empty 200, and no effect.
		return nil, &store.Error{Class: store.Failed, Reason: "it collided with another request, and its handler could not be run again"}
	}
	x.tookTx = a.tookTx.Load()
	if a.problem != nil && (a.late || x.last.response.Status != a.problem.Status) { // It overrides what was written before it.
		x.last = newRecorder(x.outer, tx.MaxResult)
		a.problem.Send(x.last)
	}

	x.last.WriteHeader(http.StatusOK)
	outcome := wire.OutcomeOf(x.last.response.Status)
	// With the handler's own failure, the ledger can tell a collision and run it again.
	if err := cmp.Or(a.failure, x.last.err); err != nil {
		return nil, err
	} else if outcome == "" {
		return nil, errUnsaved
	}
	stored, err := x.last.response.encode()
	if err != nil || outcome == semel.Applied {
		return stored, err
	}
	data, _ := json.Marshal(stored)
	return nil, &semel.Rejection{Code: responseCode, Data: data, KeepWrites: a.keepWrites}
}

// respond sends the handler's response, or returns the error to send in its place.
func (x *exchange) respond(w http.ResponseWriter, stored []byte, receipt semel.Receipt, err error) error {
	wire.Mark(w, receipt, err)
	if rejection, ok := errors.AsType[*semel.Rejection](err); ok && rejection.Code == responseCode {
		err = json.Unmarshal(rejection.Data, &stored)
	}
	switch {
	case err == nil && receipt.Replayed:
		replay, err := decodeResponse(stored)
		if err != nil {
			return err
		}
		replay.send(w)
	case err == nil, errors.Is(err, semel.ErrNotApplied) && errors.Is(err, errUnsaved):
		x.last.response.send(w) // With the cookies, which are not stored.
	default:
		return err
	}
	return nil
}
