package semelmcp_test

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/semel-go/semel"
	"github.com/semel-go/semel/internal/fault"
	"github.com/semel-go/semel/internal/server/servertest"
	"github.com/semel-go/semel/internal/testdb"
	"github.com/semel-go/semel/semelhttp"
	"github.com/semel-go/semel/semelmcp"
)

type payment struct {
	Cents int64  `json:"cents" jsonschema:"The amount."`
	Memo  string `json:"memo,omitempty"`
}

func (p payment) Validate() error {
	if p.Cents < 1 {
		return errors.New("cents must be at least 1")
	}
	return nil
}

// paid is a result that cannot be encoded if its memo says so.
type paid payment

func (p paid) MarshalJSON() ([]byte, error) {
	if p.Memo == "unencodable" {
		return nil, errors.New("a secret cause")
	}
	return json.Marshal(payment(p))
}

// shop serves the operation "pay" over MCP and HTTP. Its own Client is the caller alice.
type shop struct {
	servertest.Client
	ledger   *semel.Ledger
	server   *mcp.Server
	receiver *semelmcp.Receiver
	web      *semelhttp.Receiver
	mux      *http.ServeMux
	audit    *sql.DB
	// writes counts the handler's INSERTs, committed or not.
	writes atomic.Int64
}

func openShop(t *testing.T, config semel.Config, env fault.Env) *shop {
	t.Helper()
	d := servertest.SQLite(t)
	db := d.Open(t)
	testdb.Exec(t, db, `CREATE TABLE payments (cents BIGINT NOT NULL)`)
	config.ManualPrune, config.Logger = true, slog.New(slog.NewTextHandler(t.Output(), nil))
	ledger, err := semel.Open(fault.With(t.Context(), env), db, config)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(ledger.Close)
	s := &shop{ledger: ledger, server: mcp.NewServer(&mcp.Implementation{Name: "shop"}, nil), mux: http.NewServeMux(), audit: d.Audit(t)}
	s.receiver = semelmcp.New(s.server, ledger, semelmcp.Config{Logger: config.Logger, Caller: func(extra *mcp.RequestExtra) (string, error) {
		return extra.Header.Get("User"), nil
	}})
	s.web = semelhttp.New(ledger, semelhttp.Config{Caller: func(r *http.Request) (string, error) { return r.Header.Get("User"), nil }})
	serveBoth(s, semel.Define(ledger, "pay", s.pay))
	s.mux.Handle("/mcp", mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return s.server },
		&mcp.StreamableHTTPOptions{Stateless: true, JSONResponse: true}))
	listening := httptest.NewServer(s.mux)
	t.Cleanup(listening.Close)
	s.T, s.URL = t, listening.URL
	s.Client = s.as("alice")
	return s
}

func newShop(t *testing.T) *shop { return openShop(t, semel.Config{}, fault.Env{}) }

func serveBoth[In, Out any](s *shop, op *semel.Operation[In, Out]) {
	semelmcp.AddTool(s.receiver, op, nil)
	s.mux.Handle("/ops/"+op.Purpose(), semelhttp.Handle(s.web, op, nil))
}

// pay writes first, and then does as its memo says.
func (s *shop) pay(ctx context.Context, tx *sql.Tx, in payment) (paid, error) {
	if _, err := tx.ExecContext(ctx, `INSERT INTO payments VALUES ($1)`, in.Cents); err != nil {
		return paid{}, err
	}
	s.writes.Add(1)
	switch in.Memo {
	case "error":
		return paid{}, errors.New("a secret cause")
	case "panic":
		panic("a secret cause")
	case "decline":
		return paid{}, &semel.Rejection{Code: "declined", Detail: "no funds", Data: fmt.Appendf(nil, `{"short":%d}`, in.Cents)}
	}
	return paid(in), nil
}

func (s *shop) as(user string) servertest.Client {
	return servertest.Client{T: s.T, URL: s.URL}.With("User", user)
}

// ask calls the look-up or the seal for a payment.
func (s *shop) ask(tool, key string) servertest.ToolResult {
	s.T.Helper()
	return s.Call(tool, fmt.Sprintf(`{"purpose":"pay","idempotency_key":%q}`, key))
}

// holds checks the number of effects and of receipts, through another handle.
func (s *shop) holds(payments, receipts int) {
	s.T.Helper()
	for table, want := range map[string]int{"payments": payments, "semel_receipts": receipts} {
		if got := testdb.Value[int](s.T, s.audit, "SELECT count(*) FROM "+table); got != want {
			s.T.Errorf("%s has %d rows, want %d", table, got, want)
		}
	}
}
