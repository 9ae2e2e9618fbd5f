package semelmcp_test

import (
	"context"
	"database/sql"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/semel-go/semel"
	"github.com/semel-go/semel/internal/server/servertest"
	"github.com/semel-go/semel/internal/testdb"
	"github.com/semel-go/semel/runner"
	"github.com/semel-go/semel/semelmcp"
)

func TestResultsSayWhetherCallsAreDelivered(t *testing.T) {
	t.Parallel()
	db, quiet := servertest.SQLite(t).Open(t), slog.New(slog.DiscardHandler)
	ledger, err := semel.Open(t.Context(), db, semel.Config{ManualPrune: true})
	if err != nil {
		t.Fatal(err)
	}
	r, err := runner.Open(t.Context(), db, runner.Config{Logger: quiet})
	if err != nil {
		t.Fatal(err)
	}
	mail := runner.Register(r, runner.Tool[string, string]{Name: "mail", Func: func(_ context.Context, _ runner.Attempt, memo string) (string, error) {
		if memo == "bounce" {
			return "", semel.Reject("private", "private")
		}
		return "private", nil
	}})
	server := mcp.NewServer(&mcp.Implementation{Name: "shop"}, nil)
	receiver := semelmcp.New(server, ledger, semelmcp.Config{Runner: r, Logger: quiet, Caller: func(*mcp.RequestExtra) (string, error) { return "ada", nil }})
	semelmcp.AddTool(receiver, semel.Define(ledger, "pay", func(ctx context.Context, tx *sql.Tx, in payment) (_ struct{}, err error) {
		if in.Memo != "" {
			_, err = mail.Enqueue(ctx, tx, runner.Message[string]{Params: in.Memo})
		}
		return struct{}{}, err
	}), nil)
	listening := httptest.NewServer(mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, &mcp.StreamableHTTPOptions{Stateless: true, JSONResponse: true}))
	defer listening.Close()
	s := &shop{Client: servertest.Client{T: t, URL: listening.URL}}

	// all checks a write or its replay, its look-up and its seal.
	all := func(memo, delivery, text, call string) {
		t.Helper()
		write := s.Call("pay", `{"cents":1,"memo":"`+memo+`","idempotency_key":"k`+memo+`"}`).OK(`{}`)
		if done := strings.Contains(write.Answer.Body, "action is done"); done != (delivery == "" || delivery == "delivered") {
			t.Errorf("%q, and %v", delivery, write.Answer)
		}
		for _, result := range []servertest.ToolResult{write, s.ask("semel_lookup", "k"+memo), s.ask("semel_seal", "k"+memo)} {
			result.Delivery(delivery).Says(text)
			if calls := string(result.Meta.Calls); result.IsError || result.Meta.Outcome != "applied" ||
				!strings.Contains(calls, call) || (calls == "") != (call == "") || strings.Contains(result.Answer.Body, "private") {
				t.Errorf("want the call %s, got %v", call, result.Answer)
			}
		}
	}
	all("", "", "applied", "")
	all("hello", "pending", "not all delivered yet", `"state":"pending","outcome":"unsent","attempts":0`)
	all("bounce", "pending", "not all delivered yet", `"tool":"mail"`)
	if n, err := r.WorkDue(t.Context()); n != 2 || err != nil {
		t.Fatalf("%d calls were due: %v", n, err)
	}
	all("hello", "delivered", "have been delivered", `"state":"done","outcome":"applied","attempts":1`)
	all("bounce", "stopped", "no longer being sent", `"outcome":"rejected"`)

	testdb.Exec(t, db, `ALTER TABLE semel_calls RENAME TO away`)
	all("hello", "unavailable", "cannot be read", "")
}
