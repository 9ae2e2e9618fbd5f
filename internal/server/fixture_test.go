package server_test

import (
	"context"
	"database/sql"
	"log/slog"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/semel-go/semel"
	"github.com/semel-go/semel/internal/fault"
	"github.com/semel-go/semel/internal/server"
	"github.com/semel-go/semel/internal/server/servertest"
	"github.com/semel-go/semel/internal/service"
	"github.com/semel-go/semel/internal/testdb"
	"github.com/semel-go/semel/internal/wire"
	"github.com/semel-go/semel/runner"
)

func TestMain(m *testing.M) { testdb.Main(servertest.Twice{M: m}) }

// setup says what to serve. Its zero value is the bank on a new database.
type setup struct {
	file     string
	database testdb.Database
	// db, if set, is the server's handle on database.
	db  *sql.DB
	env fault.Env
}

// fixture is a server on a loopback socket.
type fixture struct {
	servertest.Client
	setup
	ledger *semel.Ledger
	// runner is nil without targets, and works only if a test says so.
	runner *runner.Runner
	audit  *sql.DB
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func serve(t *testing.T, s setup) fixture {
	t.Helper()
	if s.file == "" {
		s.file = servertest.Bank
	}
	if s.database.Address == "" {
		s.database = servertest.Database(t)
	}
	if s.db == nil {
		s.db = s.database.Open(t)
	}
	log := slog.New(slog.NewTextHandler(t.Output(), nil))
	file := must(service.Load(servertest.File(t, s.file)))
	tokens := must(file.Tokens())
	running := must(service.Start(fault.With(t.Context(), s.env), file, s.db, semel.Config{ManualPrune: true, Logger: log}))
	handler := must(server.New(server.Config{Service: running, Tokens: tokens, MaxBody: wire.DefaultMaxBody, Log: log}))
	listener := must(server.Listen(t.Context(), "127.0.0.1:0", len(tokens) > 0))
	ctx, stop := context.WithCancel(context.Background())
	stopped := make(chan error, 1)
	go func() { stopped <- server.Serve(ctx, listener, handler, log) }()
	t.Cleanup(func() {
		stop()
		if err := <-stopped; err != nil {
			t.Errorf("stopping the server: %v", err)
		}
		running.Ledger.Close()
	})
	return fixture{servertest.Client{T: t, URL: "http://" + listener.Addr().String()}, s, running.Ledger, running.Runner, s.database.Audit(t)}
}

// holds checks the number of the bank's effects and of receipts, through another handle.
func (f fixture) holds(effects, receipts int) {
	f.T.Helper()
	for table, want := range map[string]int{"entries": effects, "semel_receipts": receipts} {
		if got := testdb.Value[int](f.T, f.audit, "SELECT count(*) FROM "+table); got != want {
			f.T.Errorf("%s has %d rows, want %d", table, got, want)
		}
	}
}

// pause stops the first transaction that reaches a point.
type pause struct {
	env     fault.Env
	reached chan struct{}
	resume  func()
}

func pauseAt(t *testing.T, point fault.Point) pause {
	var taken atomic.Bool
	resumed := make(chan struct{})
	p := pause{reached: make(chan struct{}), resume: sync.OnceFunc(func() { close(resumed) })}
	context.AfterFunc(t.Context(), p.resume)
	p.env.Reach = func(at fault.Point) error {
		if at == point && !taken.Swap(true) {
			close(p.reached)
			<-resumed
		}
		return nil
	}
	return p
}

func background(call func() servertest.Answer) <-chan servertest.Answer {
	answer := make(chan servertest.Answer, 1)
	go func() { answer <- call() }()
	return answer
}
