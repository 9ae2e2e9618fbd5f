package group

import (
	"context"
	"sync"
	"sync/atomic"
	"time"
)

// Lease is the use of a connection, which another goroutine can end at any time.
type Lease struct {
	busy  sync.Mutex
	cause atomic.Pointer[error]
	uses  atomic.Int64
}

// Use runs f unless the lease has ended, and keeps the connection until f returns.
func (l *Lease) Use(f func() error) error {
	l.busy.Lock()
	defer l.busy.Unlock()
	if err := l.Err(); err != nil {
		return err
	}
	l.uses.Add(1)
	err := f()
	if cause := l.Err(); err != nil && cause != nil {
		return cause // It says more than "interrupted".
	}
	return err
}

// Err returns why the lease ended, or nil.
func (l *Lease) Err() error {
	if cause := l.cause.Load(); cause != nil {
		return *cause
	}
	return nil
}

// End ends the lease, interrupting a use in progress. It reports whether this call
// ended it, in which case the connection is idle and the caller must clean it up.
func (l *Lease) End(cause error, conn Interrupter) bool {
	if !l.cause.CompareAndSwap(nil, &cause) {
		return false
	}
	// Repeated, because an interrupt that lands just before a statement starts is lost.
	for l.inUse() {
		conn.Interrupt()
		time.Sleep(time.Millisecond)
	}
	return true
}

func (l *Lease) inUse() bool {
	if !l.busy.TryLock() {
		return true
	}
	l.busy.Unlock()
	return false
}

// Watch calls revoke if ctx ends during a use, until stop is called.
func (l *Lease) Watch(ctx context.Context, revoke func(cause error)) (stop func() bool) {
	return context.AfterFunc(ctx, func() {
		if l.inUse() {
			revoke(ctx.Err())
		}
	})
}

// Interrupter stops the statement that is running on a connection, from any goroutine.
type Interrupter interface{ Interrupt() }
