package wire

import (
	"context"
	"errors"
	"io"
	"net/http"
	"runtime"
	"sync/atomic"
)

// DefaultMaxBody is the size of the largest request body, unless it is configured.
const DefaultMaxBody = 1 << 20

// bodiesAtOnce is how many bodies of the largest size may be in memory together.
const bodiesAtOnce = 128

// Bodies reads request bodies, within a limit for each and one for all together.
type Bodies struct {
	Max  int64
	held atomic.Int64
}

// Read returns the whole body, so that a slow upload never holds a transaction. Pass it
// to Release when the request has ended.
func (b *Bodies) Read(w http.ResponseWriter, r *http.Request) ([]byte, error) {
	if r.ContentLength > b.Max {
		return nil, b.tooLarge()
	}
	// Memory is taken as bytes arrive, and not on the word of Content-Length.
	body, err := io.ReadAll(metered{http.MaxBytesReader(w, r.Body, b.Max), b})
	if err == nil {
		return body, nil
	}
	b.Release(body)
	if _, ok := errors.AsType[*http.MaxBytesError](err); ok {
		return nil, b.tooLarge()
	}
	if p, ok := errors.AsType[*Problem](err); ok {
		return nil, p
	}
	return nil, InvalidRequest.New("the body did not arrive in full")
}

// Release gives back the memory of a body.
func (b *Bodies) Release(body []byte) { b.held.Add(-int64(len(body))) }

func (b *Bodies) tooLarge() error { return TooLarge.New("the body is larger than %d bytes", b.Max) }

type metered struct {
	io.Reader
	bodies *Bodies
}

func (m metered) Read(p []byte) (int, error) {
	n, err := m.Reader.Read(p)
	if m.bodies.held.Add(int64(n))/bodiesAtOnce > max(m.bodies.Max, DefaultMaxBody) {
		return n, Overloaded.New("this attempt changed nothing: too many large requests are waiting")
	}
	return n, err
}

// largeBody is the size from which bodies take turns to be parsed.
const largeBody = 16 << 10

// Turns lets no more large bodies be worked on at once than there are processors, since
// parsed JSON can take forty times the room of its text.
type Turns chan struct{}

// NewTurns returns Turns of which none is taken.
func NewTurns() Turns { return make(Turns, runtime.GOMAXPROCS(0)) }

// Take runs work, which reads body.
func (t Turns) Take(ctx context.Context, body []byte, work func() error) error {
	if len(body) >= largeBody {
		select {
		case t <- struct{}{}:
			defer func() { <-t }()
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return work()
}

var parsers = NewTurns()

// Examine runs parse, which reads body, in one of the process's Turns.
func Examine[T any](ctx context.Context, body []byte, parse func() (T, error)) (parsed T, err error) {
	err = parsers.Take(ctx, body, func() (err error) {
		parsed, err = parse()
		return err
	})
	return parsed, err
}
