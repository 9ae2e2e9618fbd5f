package semelmcp_test

import (
	"bytes"
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/semel-go/semel"
	"github.com/semel-go/semel/internal/server/servertest"
	"github.com/semel-go/semel/internal/testdb"
	"github.com/semel-go/semel/runner"
	"github.com/semel-go/semel/semelmcp"
)

// beyondFloat is 2^53 + 1.
const beyondFloat = 9007199254740993

type transfer struct {
	Payee string `json:"payee"`
	Cents int64  `json:"cents"`
	Memo  string `json:"memo,omitempty"`
}

func sure[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// bankServer has the Semel write "transfer", which calls written before it commits.
func bankServer(ledger *semel.Ledger, caller func(*mcp.RequestExtra) (string, error), written func(context.Context)) *mcp.Server {
	server := mcp.NewServer(&mcp.Implementation{Name: "bank"}, &mcp.ServerOptions{PageSize: 3})
	op := semel.Define(ledger, "transfer", func(ctx context.Context, tx *sql.Tx, in transfer) (transfer, error) {
		if in.Payee == "nobody" {
			return in, semel.Reject("unknown_payee", "there is no such payee")
		}
		if _, err := tx.ExecContext(ctx, `INSERT INTO transfers VALUES ($1)`, in.Cents); err != nil {
			return in, err
		}
		written(ctx)
		return in, ctx.Err()
	})
	semelmcp.AddTool(semelmcp.New(server, ledger, semelmcp.Config{Caller: caller}), op, nil)
	return server
}

// upstream is an MCP server on loopback, and a runner with a client of it.
type upstream struct {
	t       *testing.T
	server  *mcp.Server
	handler atomic.Pointer[mcp.StreamableHTTPHandler]
	site    *httptest.Server
	client  *semelmcp.Client
	runner  *runner.Runner
	audit   *sql.DB
	// written runs inside a transfer's transaction.
	written func(context.Context)

	mu sync.Mutex
	// arrived counts the calls of each tool, and faults take the place of its next ones.
	arrived map[string]int
	faults  map[string][]http.HandlerFunc
}

func newRunner(t *testing.T) *runner.Runner {
	return sure(runner.Open(t.Context(), servertest.SQLite(t).Open(t), runner.Config{Logger: slog.New(slog.NewTextHandler(t.Output(), nil))}))
}

func bankDatabase(t *testing.T) (testdb.Database, *sql.DB) {
	database := servertest.SQLite(t)
	db := database.Open(t)
	testdb.Exec(t, db, `CREATE TABLE transfers (cents BIGINT NOT NULL)`)
	return database, db
}

func newUpstream(t *testing.T) *upstream {
	t.Parallel()
	database, db := bankDatabase(t)
	ledger := sure(semel.Open(t.Context(), db, semel.Config{ManualPrune: true}))
	t.Cleanup(ledger.Close)
	u := &upstream{t: t, runner: newRunner(t), audit: database.Audit(t), written: func(context.Context) {}}
	u.arrived, u.faults = map[string]int{}, map[string][]http.HandlerFunc{}
	u.server = bankServer(ledger, func(extra *mcp.RequestExtra) (string, error) { return extra.Header.Get("User"), nil },
		func(ctx context.Context) { u.written(ctx) })
	u.deploy(u.server, true)
	u.site = httptest.NewServer(u)
	t.Cleanup(u.site.Close)
	u.client = &semelmcp.Client{URL: u.site.URL, Header: http.Header{"User": {"alice"}}}
	t.Cleanup(u.client.Close)
	return u
}

// deploy replaces the server, which forgets its sessions. One with sessions speaks MCP 2025-11-25.
func (u *upstream) deploy(server *mcp.Server, stateless bool) {
	u.handler.Store(mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server },
		&mcp.StreamableHTTPOptions{Stateless: stateless, PropagateRequestCancellation: true}))
}

func (u *upstream) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body) // If that fails, so does the call.
	var message struct{ Params struct{ Name string } }
	_ = json.Unmarshal(body, &message) // Then it names no tool.
	r.Body = io.NopCloser(bytes.NewReader(body))
	tool, serve := message.Params.Name, http.HandlerFunc(u.handler.Load().ServeHTTP)
	u.mu.Lock()
	if u.arrived[tool]++; len(u.faults[tool]) > 0 {
		serve, u.faults[tool] = u.faults[tool][0], u.faults[tool][1:]
	}
	u.mu.Unlock()
	serve(w, r)
}

func (u *upstream) inject(tool string, fault http.HandlerFunc) {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.faults[tool] = append(u.faults[tool], fault)
}

// loseReply serves a call, runs then, and breaks the connection.
func (u *upstream) loseReply(tool string, then func()) {
	u.inject(tool, func(_ http.ResponseWriter, r *http.Request) {
		u.handler.Load().ServeHTTP(httptest.NewRecorder(), r)
		then()
		panic(http.ErrAbortHandler)
	})
}

func (u *upstream) got(tool string, calls int) {
	u.t.Helper()
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.arrived[tool] != calls || len(u.faults[tool]) > 0 {
		u.t.Errorf("%s got %d calls, want %d; %d faults never fired", tool, u.arrived[tool], calls, len(u.faults[tool]))
	}
}

func (u *upstream) transferred(want int) {
	u.t.Helper()
	if got := testdb.Value[int](u.t, u.audit, `SELECT count(*) FROM transfers`); got != want {
		u.t.Errorf("%d transfers, want %d", got, want)
	}
}

func (u *upstream) discover(tool string) *semelmcp.Target {
	return sure(u.client.Discover(u.t.Context(), tool))
}

// addEcho adds a tool that knows nothing of Semel, and answers with its arguments.
func addEcho(server *mcp.Server, tool mcp.Tool) {
	tool.InputSchema = json.RawMessage(`{"type":"object"}`)
	server.AddTool(&tool, func(_ context.Context, r *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		return &mcp.CallToolResult{StructuredContent: r.Params.Arguments}, nil
	})
}

// ended is a call that has come to rest.
type ended struct {
	t *testing.T
	runner.Call
}

type rawTool = runner.Tool[[]byte, []byte]

var toolNames atomic.Int64

// callOnce runs a task that makes one call, with three attempts.
func callOnce(t *testing.T, r *runner.Runner, tool rawTool, params string) ended {
	t.Helper()
	tool.Name = strconv.FormatInt(toolNames.Add(1), 10)
	registered := runner.Register(r, tool)
	task := runner.Define(r, "task "+tool.Name, runner.Budget{Attempts: 3, Backoff: time.Millisecond},
		func(ctx context.Context, run *runner.Run, in []byte) ([]byte, error) {
			return registered.Call(ctx, run, "step", in)
		})
	_, err := task.Run(t.Context(), "owner", "id", []byte(params))
	record, findErr := r.Task(t.Context(), runner.TaskID{Owner: "owner", Name: "task " + tool.Name, ID: "id"}.Key())
	if findErr != nil || len(record.Calls) != 1 {
		t.Fatalf("the task made no call: %v", errors.Join(err, findErr))
	}
	return ended{t, record.Calls[0]}
}

func (u *upstream) call(tool rawTool, params string) ended {
	u.t.Helper()
	return callOnce(u.t, u.runner, tool, params)
}

func (e ended) is(outcome runner.Outcome, code string, attempts int) ended {
	e.t.Helper()
	if e.Outcome != outcome || e.Attempts != attempts || code != "" && e.Code != code {
		e.t.Errorf("%s (%s: %s) after %d attempts, want %s (%s) after %d", e.Outcome, e.Code, e.Detail, e.Attempts, outcome, code, attempts)
	}
	return e
}

func (e ended) gives(result string) {
	e.t.Helper()
	if string(e.Result) != result {
		e.t.Errorf("the result is %.200s, want %s", e.Result, result)
	}
}
