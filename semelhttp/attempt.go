package semelhttp

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"reflect"
	"sync/atomic"

	"github.com/semel-go/semel"
	"github.com/semel-go/semel/internal/store"
	"github.com/semel-go/semel/internal/wire"
)

// attempt is what a handler finds in its context.
type attempt struct {
	*exchange
	tx         store.Tx
	recorder   *recorder
	keepWrites bool
	tookTx     atomic.Bool
	// One of these holds what the handler passed to Error.
	problem *wire.Problem
	failure error
	// late is set if a response had been started by then.
	late bool
}

type attemptKey struct{}

// Tx returns the transaction of the Middleware that ctx came through. T is *sql.Tx or, on
// package postgres, pgx.Tx. Tx panics if there is none, so that no write can go round it.
func Tx[T any](ctx context.Context) T {
	var tx T
	a, ok := ctx.Value(attemptKey{}).(*attempt)
	if !ok || !a.tx.Lend(&tx) {
		panic(fmt.Sprintf("semelhttp: this request has no %s: is its handler behind Middleware, on a database that has one?", reflect.TypeFor[T]()))
	}
	a.tookTx.Store(true)
	return tx
}

// KeepWrites makes a handler's rejection commit its writes, such as a declined charge's row.
func KeepWrites(ctx context.Context) {
	if a, ok := ctx.Value(attemptKey{}).(*attempt); ok {
		a.keepWrites = true
	}
}

// Error answers with err as problem details. A *semel.Rejection is a 409, or a 412 if it is
// a version conflict under If-Match; an error from IfMatch keeps its status. Any other error
// is a failure whose text the caller is not shown. Behind Middleware it replaces any response
// written so far, and a mere collision with another transaction runs the handler again.
func Error(w http.ResponseWriter, r *http.Request, err error) {
	// One beneath a verdict of the ledger is another handler's, and decided nothing.
	if problem, ok := errors.AsType[*wire.Problem](err); ok && !errors.Is(err, semel.ErrNotApplied) && !errors.Is(err, semel.ErrUnknown) {
		err = problem
	}
	a, inside := r.Context().Value(attemptKey{}).(*attempt)
	if !inside {
		problemFor(r, slog.Default(), "", err).Send(w)
		return
	}
	if rejection, ok := errors.AsType[*semel.Rejection](err); ok {
		a.keepWrites = a.keepWrites || rejection.KeepWrites
	} else if _, ok := err.(*wire.Problem); !ok { //nolint:errorlint // As wire.Explain tells them.
		a.failure = err
		w.WriteHeader(http.StatusInternalServerError) // The Middleware explains it, after the rollback.
		return
	}
	a.problem, a.late = problemFor(r, a.log, a.purpose, err), a.recorder.response.Status != 0
	a.problem.Send(w)
}
