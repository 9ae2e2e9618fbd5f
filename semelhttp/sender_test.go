package semelhttp_test

import (
	"context"
	"database/sql"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/semel-go/semel/internal/server/servertest"
	"github.com/semel-go/semel/internal/testdb"
	"github.com/semel-go/semel/runner"
	"github.com/semel-go/semel/semelhttp"
)

type tool = runner.Tool[[]byte, []byte]

var operator = runner.Decision{By: "on-call", Reason: "a test"}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// sender is a runner with a journal of its own.
type sender struct {
	*runner.Runner
	t     *testing.T
	db    *sql.DB
	names atomic.Int64
}

func newSender(t *testing.T) *sender {
	t.Parallel()
	return senderOn(t, servertest.SQLite(t).Open(t))
}

func senderOn(t *testing.T, db *sql.DB) *sender {
	config := runner.Config{Poll: 5 * time.Millisecond, Drain: 20 * time.Millisecond, Logger: slog.New(slog.DiscardHandler)}
	return &sender{Runner: must(runner.Open(t.Context(), db, config)), t: t, db: db}
}

func (s *sender) tool(kind runner.Kind, target *semelhttp.Target) *tool {
	return runner.Register(s.Runner, tool{Name: fmt.Sprint("tool-", s.names.Add(1)), Kind: kind, Target: target, Delivery: runner.Budget{Backoff: time.Millisecond}})
}

// task returns a function that runs a task of one call, or runs it again, and returns that call.
func (s *sender) task(kind runner.Kind, target *semelhttp.Target, attempts int, params string) func() runner.Call {
	send := s.tool(kind, target)
	budget := runner.Budget{Attempts: attempts, Backoff: time.Millisecond, Deadline: 10 * time.Minute, Settling: 3}
	task := runner.Define(s.Runner, send.Name, budget, func(ctx context.Context, run *runner.Run, in []byte) ([]byte, error) {
		return send.Call(ctx, run, "step", in)
	})
	return func() runner.Call {
		_, _ = task.Run(s.t.Context(), "ada", "id", []byte(params)) // The call tells more than the error.
		return must(s.Task(s.t.Context(), runner.TaskID{Owner: "ada", Name: send.Name, ID: "id"}.Key())).Calls[0]
	}
}

func (s *sender) call(kind runner.Kind, target *semelhttp.Target, attempts int, params string) runner.Call {
	return s.task(kind, target, attempts, params)()
}

func (s *sender) enqueue(send *tool, stream, params string) (key string) {
	tx := must(s.db.BeginTx(s.t.Context(), nil))
	defer tx.Rollback()
	return must(must(send.Enqueue(s.t.Context(), tx, runner.Message[[]byte]{Stream: stream, Params: []byte(params)}))[0], tx.Commit())
}

func (s *sender) work() {
	var working sync.WaitGroup
	working.Go(func() { s.Work(s.t.Context()) })
	s.t.Cleanup(working.Wait)
}

// await returns a call once it holds.
func (s *sender) await(key string, holds func(runner.Call) bool) (c runner.Call) {
	s.t.Helper()
	servertest.Eventually(s.t, func() bool { c = must(s.Call(s.t.Context(), key)); return holds(c) })
	return c
}

func isDone(c runner.Call) bool { return c.State == runner.Done }

func (s *sender) want(what string, c runner.Call, outcome runner.Outcome, attempts int) runner.Call {
	s.t.Helper()
	if c.Outcome != outcome || c.Attempts != attempts {
		s.t.Errorf("%s: %s after %d attempts (%s: %s), want %s after %d", what, c.Outcome, c.Attempts, c.Code, c.Detail, outcome, attempts)
	}
	return c
}

// journal returns everything that is stored of the calls and tasks.
func (s *sender) journal() string {
	return testdb.Value[string](s.t, s.db, `SELECT group_concat(concat(terms, events, params, result)) FROM
		(SELECT terms, events, params, result FROM semel_calls UNION ALL SELECT terms, events, input, result FROM semel_tasks)`)
}

// seen is a request that a peer has received.
type seen struct {
	*http.Request
	body string
}

// peer is a server that gives each request to the next handler of its script, and the rest to the last.
type peer struct {
	*httptest.Server
	mu   sync.Mutex
	seen []seen
}

func unstartedPeer(t *testing.T, script ...http.HandlerFunc) *peer {
	p := &peer{}
	p.Server = httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body) // The tests compare it.
		p.mu.Lock()
		p.seen = append(p.seen, seen{r, string(body)})
		next := script[min(len(p.seen), len(script))-1]
		p.mu.Unlock()
		next(w, r)
	}))
	p.Config.ErrorLog = slog.NewLogLogger(slog.DiscardHandler, slog.LevelError)
	t.Cleanup(p.Close)
	return p
}

func newPeer(t *testing.T, script ...http.HandlerFunc) *peer {
	p := unstartedPeer(t, script...)
	p.Start()
	return p
}

func (p *peer) requests() []seen {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Clone(p.seen)
}

func (p *peer) target() *semelhttp.Target { return &semelhttp.Target{URL: p.URL} }

// reply answers with a status and a body. headers holds each name and its value.
func reply(status int, body string, headers ...string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		for pair := range slices.Chunk(headers, 2) {
			w.Header().Set(pair[0], pair[1])
		}
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body)
	}
}

var fine = reply(http.StatusOK, `{"fine":true}`)

func hangUp(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }

// cutShort promises a longer body than it sends.
func cutShort(status int, headers ...string) http.HandlerFunc {
	return reply(status, `{"type":"urn:se`, append(headers, "Content-Length", "500")...)
}

func endless(status int) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(status)
		for chunk, err := make([]byte, 32<<10), error(nil); err == nil; {
			_, err = w.Write(chunk)
		}
	}
}
