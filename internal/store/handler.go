package store

import (
	"context"
	"database/sql"
	"errors"
	"sync/atomic"
)

// ErrNested refuses a write that would wait for, or commit apart from, the handler
// that makes it.
var ErrNested = errors.New("a handler cannot start a second transaction: write through the transaction that it was given")

// Handler is an operation whose handler is running.
type Handler struct {
	Caller, Purpose, Key string
	Tx                   Tx
}

// handlerKey finds the innermost handler on a database or, with none, on any.
type handlerKey struct{ db *sql.DB }

type handlerContext struct {
	context.Context //nolint:containedctx // It is one.
	db              *sql.DB
	handler         Handler
	left            atomic.Bool
}

func (c *handlerContext) Value(key any) any {
	if k, ok := key.(handlerKey); ok && (k.db == nil || k.db == c.db) {
		return c
	}
	return c.Context.Value(key)
}

// EnterHandler marks ctx as h's on db, until leave is called.
func EnterHandler(ctx context.Context, db *sql.DB, h Handler) (_ context.Context, leave func()) {
	c := &handlerContext{Context: ctx, db: db, handler: h}
	return c, func() { c.left.Store(true) }
}

// InHandler reports whether ctx belongs to a handler that is running on db.
func InHandler(ctx context.Context, db *sql.DB) bool {
	c, ok := ctx.Value(handlerKey{db}).(*handlerContext)
	return ok && !c.left.Load()
}

// HandlerOf returns the running handler that ctx belongs to.
func HandlerOf(ctx context.Context) (Handler, bool) {
	if c, ok := ctx.Value(handlerKey{}).(*handlerContext); ok && !c.left.Load() {
		return c.handler, true
	}
	return Handler{}, false
}
