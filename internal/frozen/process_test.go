package frozen

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/semel-go/semel"
	"github.com/semel-go/semel/internal/fault"
	"github.com/semel-go/semel/runner"
)

// frozenAt is when the databases were written, by their own clock.
var frozenAt = time.Date(2026, 1, 1, 12, 0, 0, 0, time.UTC)

const (
	day = 24 * time.Hour
	// longAgo is past the default retention.
	longAgo = -60 * day
)

var (
	quiet    = slog.New(slog.DiscardHandler)
	operator = runner.Decision{By: "ops", Reason: "ticket 7"}

	errLost   = errors.New("the answer was lost")
	errDenied = &runner.Failure{Verdict: runner.Denied, Code: "denied"}
	errKilled = errors.New("the process was killed")
	errLeft   = errors.New("the process left instead of waiting")
)

// process is one program on the database, with a clock and an outside world of its own.
type process struct {
	*testing.T
	db *sql.DB
	// elapsed is the clock, as a time.Duration since frozenAt.
	elapsed atomic.Int64
	// patient makes a wait move the clock. Otherwise it ends the run, and leaves its work pending.
	patient bool
	// faults holds the errors of tools, by their parameters.
	faults map[string]error
	killed bool
	// targetAddress is where every HTTP request goes.
	targetAddress string

	mu   sync.Mutex
	runs []string
}

func newProcess(t *testing.T, db *sql.DB, elapsed time.Duration) *process {
	p := &process{T: t, db: db}
	p.at(elapsed)
	return p
}

func (p *process) at(elapsed time.Duration) { p.elapsed.Store(int64(elapsed)) }

func (p *process) ctx() context.Context {
	return fault.With(context.WithValue(p.Context(), targetKey{}, p.targetAddress), fault.Env{
		Now: func() time.Time { return frozenAt.Add(time.Duration(p.elapsed.Load())) },
		Sleep: func(_ context.Context, d time.Duration) error {
			if !p.patient || p.elapsed.Add(int64(d)) > int64(30*day) {
				return errLeft
			}
			return nil
		},
		Reach: func(point fault.Point) error {
			if point == fault.Answered && p.killed {
				p.killed = false
				return errKilled
			}
			return nil
		},
	})
}

func (p *process) ledger() *semel.Ledger {
	ledger, err := semel.Open(p.ctx(), p.db, semel.Config{ManualPrune: true, Logger: quiet})
	must(p.T, err)
	p.Cleanup(ledger.Close)
	return ledger
}

func (p *process) runner() *runner.Runner {
	r, err := runner.Open(p.ctx(), p.db, runner.Config{Logger: quiet, Observer: carrier{}})
	must(p.T, err)
	return r
}

// carrier gives calls and tasks something to carry.
type carrier struct{}

func (carrier) Carry(context.Context) string { return "trace-1" }

func (carrier) Resume(ctx context.Context, _ string) context.Context { return ctx }

func (carrier) Attempt(ctx context.Context, _ runner.Call) (context.Context, func(runner.Call)) {
	return ctx, func(runner.Call) {}
}

// work does all that is due.
func (p *process) work(r *runner.Runner) {
	p.Helper()
	for range 20 {
		n, err := r.WorkDue(p.ctx())
		if must(p.T, err); n == 0 {
			return
		}
	}
	p.Fatal("the work does not end")
}

// note records a run of a handler, a policy or a target.
func (p *process) note(format string, args ...any) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.runs = append(p.runs, fmt.Sprintf(format, args...))
}

// ran checks all that was noted since it was last called.
func (p *process) ran(want ...string) {
	p.Helper()
	p.mu.Lock()
	defer p.mu.Unlock()
	p.want(strings.Join(p.runs, "\n"), want...)
	p.runs = nil
}

func (p *process) want(got string, lines ...string) {
	p.Helper()
	if want := strings.Join(lines, "\n"); got != want {
		p.Errorf("got:\n%s\nwant:\n%s", got, want)
	}
}

// send is a tool's function.
func (p *process) send(_ context.Context, a runner.Attempt, in string) (string, error) {
	p.note("send %s, attempt %d, key %s", in, a.Number, a.Key)
	p.killed = errors.Is(p.faults[in], errKilled)
	return in + " done", p.faults[in]
}

// steps returns a task's code, which makes one call for each word of its input. It goes on
// without one that has a question mark and has no effect.
func steps(tool *runner.Tool[string, string]) func(context.Context, *runner.Run, string) (string, error) {
	return func(ctx context.Context, run *runner.Run, in string) (string, error) {
		var results []string
		for word := range strings.FieldsSeq(in) {
			result, err := tool.Call(ctx, run, word, word)
			if errors.Is(err, runner.ErrNoEffect) && strings.HasSuffix(word, "?") {
				continue
			} else if err != nil {
				return "", err
			}
			results = append(results, result)
		}
		return strings.Join(results, ", "), nil
	}
}

type targetKey struct{}

// dialOnlyTargets leads each request to its process's target, since a stored URL cannot know a free port.
func dialOnlyTargets() {
	http.DefaultTransport = &http.Transport{DialContext: func(ctx context.Context, network, _ string) (net.Conn, error) {
		address, _ := ctx.Value(targetKey{}).(string)
		return new(net.Dialer).DialContext(ctx, network, address)
	}}
}

// target serves the process's HTTP requests, with 200 unless statuses has their path.
func (p *process) target(statuses map[string]int) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		p.note("%s %s %s, key %s", r.Method, r.URL, body, r.Header.Get("Idempotency-Key"))
		if status := statuses[r.URL.Path]; status != 0 {
			w.WriteHeader(status)
		}
		fmt.Fprintf(w, `{"from":%q}`, r.URL.Path)
	}))
	p.Cleanup(server.Close)
	p.targetAddress = server.Listener.Addr().String()
}
