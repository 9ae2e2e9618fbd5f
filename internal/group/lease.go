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

// Acquire keeps the connection until Release, unless the lease has ended.
func (l *Lease) Acquire() error {
	l.busy.Lock()
	if err := l.Err(); err != nil {
		l.busy.Unlock()
		return err
	}
	l.uses.Add(1)
	return nil
}

// Release ends a use whose result was err, and returns the error to report for it.
func (l *Lease) Release(err error) error {
	l.busy.Unlock()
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
