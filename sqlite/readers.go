package sqlite

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/semel-go/semel/internal/group"
	"github.com/semel-go/semel/internal/store"
)

// readers is the pool of read-only connections.
type readers struct {
	path   string
	config Config
	// slots holds a token for each snapshot that is open or being opened.
	slots chan struct{}

	mu     sync.Mutex
	idle   []*native
	open   map[*snapshot]struct{}
	closed bool
}

func newReaders(path string, c Config) *readers {
	return &readers{path: path, config: c, slots: make(chan struct{}, c.MaxReaders), open: map[*snapshot]struct{}{}}
}

// snapshot is the use of one reader. It implements turn.
type snapshot struct {
	group.Lease
	pool   *readers
	native *native
	taken  time.Time
	expiry *time.Timer
}

func (r *readers) take(ctx context.Context) (*snapshot, error) {
	select {
	case r.slots <- struct{}{}:
	default:
		select {
		case r.slots <- struct{}{}:
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-time.After(r.config.MaxWait):
			return nil, &store.Error{Class: store.Unavailable, Reason: fmt.Sprintf(
				"all %d readers stayed busy for %v; are rows being left open?", r.config.MaxReaders, r.config.MaxWait)}
		}
	}
	s, err := r.lease()
	if err != nil {
		<-r.slots
	}
	return s, err
}

func (r *readers) lease() (s *snapshot, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.closed {
		return nil, group.ErrClosed
	}
	s = &snapshot{pool: r, taken: time.Now()}
	if last := len(r.idle) - 1; last >= 0 {
		s.native, r.idle = r.idle[last], r.idle[:last]
	} else if s.native, err = openNative(r.path, r.config.MaxWait,
		"query_only = ON", "cache_size = -1024", fmt.Sprint("busy_timeout = ", r.config.MaxWait.Milliseconds())); err != nil {
		return nil, err
	}
	r.open[s] = struct{}{}
	s.expiry = time.AfterFunc(r.config.MaxSnapshot, func() {
		s.Revoke(&store.Error{Class: store.Failed, Reason: fmt.Sprintf("the snapshot was open for over %v and was ended", r.config.MaxSnapshot)})
	})
	return s, nil
}

// revoke ends the snapshots that have been open for at least age.
func (r *readers) revoke(age time.Duration, cause error) {
	r.mu.Lock()
	open := slices.Collect(maps.Keys(r.open))
	r.mu.Unlock()
	for _, s := range open {
		if time.Since(s.taken) >= age {
			s.Revoke(cause)
		}
	}
}

func (r *readers) close() (err error) {
	r.mu.Lock()
	r.closed = true
	r.mu.Unlock()
	r.revoke(0, group.ErrClosed)
	// Holding every slot proves that each connection is back.
	for range cap(r.slots) {
		r.slots <- struct{}{}
	}
	for _, n := range r.idle {
		err = errors.Join(err, n.close())
	}
	for range cap(r.slots) {
		<-r.slots
	}
	return err
}

// pin makes the snapshot last across statements, starting now: BEGIN alone would start
// it at the first read.
func (s *snapshot) pin() error {
	return use(s, func() error {
		if err := s.native.do("BEGIN"); err != nil {
			return err
		}
		return s.native.do("SELECT 1 FROM sqlite_schema LIMIT 1")
	})
}

func (s *snapshot) Watch(ctx context.Context) (stop func() bool) {
	return s.Lease.Watch(ctx, s.Revoke)
}

func (s *snapshot) Commit() error {
	err := s.Err()
	s.Revoke(sql.ErrTxDone)
	return err
}

func (s *snapshot) Rollback() error {
	s.Revoke(sql.ErrTxDone)
	return nil
}

func (s *snapshot) Revoke(cause error) {
	n, r := s.native, s.pool
	if !s.End(cause, n) {
		return
	}
	n.closeCursors()
	sound := !n.inTransaction() || n.do("ROLLBACK") == nil
	r.mu.Lock()
	s.expiry.Stop()
	delete(r.open, s)
	if sound {
		r.idle = append(r.idle, n)
	} else {
		_ = n.close() // It is being thrown away.
	}
	r.mu.Unlock()
	<-r.slots
}
