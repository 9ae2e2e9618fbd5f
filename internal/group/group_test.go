package group

import (
	"context"
	"errors"
	"runtime"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/semel-go/semel/internal/store"
)

// These tests cover the timings and failures that a real connection cannot be made to
// show. Package sqlite tests the rest.

type fakeConn struct {
	alive                   bool
	members                 int
	commits                 []int // The size of each group that committed.
	enter, refusal, failure error
	undo                    error
}

func (c *fakeConn) Interrupt()  {}
func (c *fakeConn) Alive() bool { return c.alive }

func (c *fakeConn) Begin(context.Context, time.Time, Mode) error {
	c.alive, c.members = true, 0
	return nil
}

func (c *fakeConn) Enter() error {
	c.members++
	return c.enter
}

func (c *fakeConn) Leave(keep bool) error {
	if keep {
		return c.refusal
	}
	c.alive = c.alive && c.undo == nil
	return c.undo
}

func (c *fakeConn) End(commit bool) error {
	if c.alive = false; commit && c.failure == nil {
		c.commits = append(c.commits, c.members)
	}
	return c.failure
}

var (
	limits   = Limits{Line: 100, Wait: time.Hour, Hold: time.Minute, Size: 3, Age: time.Second}
	errFault = errors.New("injected")
)

// start runs f until it returns or blocks.
func start(f func() error) <-chan error {
	done := make(chan error, 1)
	go func() { done <- f() }()
	synctest.Wait()
	return done
}

// member joins the line, and calls f in its turn.
func member(ctx context.Context, q *Queue, ask Ask, f func(*Member) error) <-chan error {
	return start(func() error {
		m, err := q.Take(ctx, ask)
		if err != nil {
			return err
		}
		return f(m)
	})
}

// commitAfter holds the turn until release is closed.
func commitAfter(release <-chan struct{}) func(*Member) error {
	return func(m *Member) error {
		<-release
		return m.Commit()
	}
}

func expect(t *testing.T, done <-chan error, want error) {
	t.Helper()
	if err := <-done; !errors.Is(err, want) {
		t.Errorf("got %v, want %v", err, want)
	}
}

func TestGroupLimits(t *testing.T) {
	for name, c := range map[string]struct {
		work  time.Duration
		modes []Mode
		want  []int
	}{
		"size": {0, make([]Mode, 7), []int{3, 3, 1}},
		"age":  {limits.Age / 2, make([]Mode, 5), []int{2, 2, 1}},
		"solo": {0, []Mode{Shared, Solo, Shared, Shared}, []int{1, 1, 2}},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				conn, release := &fakeConn{}, make(chan struct{})
				q := New(conn, limits)
				var all []<-chan error
				for _, mode := range c.modes {
					all = append(all, member(t.Context(), q, Ask{Mode: mode}, func(m *Member) error {
						<-release
						time.Sleep(c.work)
						return m.Commit()
					}))
				}
				close(release)
				for _, done := range all {
					expect(t, done, nil)
				}
				if !slices.Equal(conn.commits, c.want) {
					t.Errorf("groups of %v, want %v", conn.commits, c.want)
				}
			})
		})
	}
}

// However a member leaves without its work, what it read is not durable yet.
func TestLeaverWaitsForWhatItRead(t *testing.T) {
	for name, leave := range map[string]func(*fakeConn, *Member) error{
		"rolled back": func(_ *fakeConn, m *Member) error { return m.Rollback() },
		"revoked": func(_ *fakeConn, m *Member) error {
			m.Revoke(context.Canceled)
			return m.Rollback()
		},
		"refused": func(c *fakeConn, m *Member) error {
			c.refusal = errFault
			return m.Commit()
		},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				conn, begin, end := &fakeConn{failure: errFault}, make(chan struct{}), make(chan struct{})
				q := New(conn, limits)
				writer := member(t.Context(), q, Ask{}, commitAfter(begin))
				reader := member(t.Context(), q, Ask{}, func(m *Member) error { return leave(conn, m) })
				last := member(t.Context(), q, Ask{}, func(m *Member) error {
					<-end
					return m.Rollback()
				})
				close(begin)
				if synctest.Wait(); len(reader) > 0 {
					t.Error("it returned before the commit")
				}
				close(end)
				expect(t, writer, store.Unclear)
				expect(t, reader, store.Retry)
				expect(t, last, store.Retry)
			})
		})
	}
}

func TestFailedSavepointLosesTheGroup(t *testing.T) {
	for name, c := range map[string]struct {
		enter, undo, want error
	}{
		"enter": {enter: errFault, want: errFault},
		"undo":  {undo: errFault, want: store.Retry},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				conn, release := &fakeConn{}, make(chan struct{})
				q := New(conn, limits)
				innocent := member(t.Context(), q, Ask{}, commitAfter(release))
				conn.enter, conn.undo = c.enter, c.undo
				failing := member(t.Context(), q, Ask{}, (*Member).Rollback)
				close(release)
				expect(t, innocent, store.Retry)
				expect(t, failing, c.want)
				synctest.Wait()
				conn.enter, conn.undo = nil, nil
				expect(t, member(t.Context(), q, Ask{}, (*Member).Commit), nil)
				if !slices.Equal(conn.commits, []int{1}) {
					t.Errorf("groups of %v committed, want only the last member's", conn.commits)
				}
			})
		})
	}
}

// A waiter that is cancelled just as an open group is handed to it must not drop that group.
func TestCancelRacesTheTurn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q := New(&fakeConn{}, limits)
		for range 500 {
			ctx, cancel := context.WithCancel(t.Context())
			release := make(chan struct{})
			holder := member(t.Context(), q, Ask{}, commitAfter(release))
			waiter := member(ctx, q, Ask{}, (*Member).Commit)
			go cancel()
			close(release)
			expect(t, holder, nil)
			if err := <-waiter; err != nil && !errors.Is(err, context.Canceled) {
				t.Fatal(err)
			}
		}
	})
}

func TestTenure(t *testing.T) {
	for name, c := range map[string]struct {
		tenure Tenure
		works  bool
		waiter *Ask
		want   error
	}{
		"strict":                    {Strict, true, nil, store.Failed},
		"polite":                    {Polite, true, nil, nil},
		"polite and idle":           {Polite, false, nil, store.Failed},
		"polite with a waiter":      {Polite, true, &Ask{}, store.Failed},
		"polite with a background":  {Polite, true, &Ask{Background: true}, nil},
		"maintenance with a waiter": {Maintenance, true, &Ask{}, nil},
		"maintenance and idle":      {Maintenance, false, nil, store.Failed},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				q := New(&fakeConn{}, limits)
				holder := member(t.Context(), q, Ask{Tenure: c.tenure}, func(m *Member) error {
					for range 12 {
						if time.Sleep(limits.Hold / 4); c.works && m.Acquire() == nil {
							_ = m.Release(nil)
						}
					}
					return m.Commit()
				})
				if c.waiter != nil {
					expect(t, member(t.Context(), q, *c.waiter, (*Member).Commit), nil)
				}
				expect(t, holder, c.want)
			})
		})
	}
}

func TestGroupsFormOnOneProcessor(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	const members = 60
	conn := &fakeConn{}
	q := New(conn, Limits{Line: members, Wait: time.Hour, Hold: time.Hour, Size: members, Age: time.Hour})
	var all sync.WaitGroup
	for range members {
		all.Go(func() {
			m, err := q.Take(t.Context(), Ask{})
			if err == nil {
				err = m.Commit()
			}
			if err != nil {
				t.Error(err)
			}
		})
	}
	if all.Wait(); len(conn.commits) > members/2 {
		t.Errorf("the groups have the sizes %v", conn.commits)
	}
}
