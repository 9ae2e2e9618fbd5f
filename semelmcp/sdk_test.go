package semelmcp_test

import (
	"context"
	"database/sql"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/google/jsonschema-go/jsonschema"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/semel-go/semel"
	"github.com/semel-go/semel/internal/server/servertest"
	"github.com/semel-go/semel/semelmcp"
)

// visitor is a transport whose user can change in the course of a session.
type visitor struct{ user atomic.Pointer[string] }

func (v *visitor) RoundTrip(r *http.Request) (*http.Response, error) {
	r = r.Clone(r.Context())
	r.Header.Set("User", *v.user.Load())
	return http.DefaultTransport.RoundTrip(r)
}

// connect opens a session of the SDK's client, as alice.
func (s *shop) connect() (*mcp.ClientSession, *visitor) {
	s.T.Helper()
	stateful := httptest.NewServer(mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return s.server }, nil))
	s.T.Cleanup(stateful.Close)
	v := new(visitor)
	v.user.Store(new("alice"))
	session, err := mcp.NewClient(&mcp.Implementation{Name: "host"}, nil).Connect(s.T.Context(),
		&mcp.StreamableClientTransport{Endpoint: stateful.URL, HTTPClient: &http.Client{Transport: v}, DisableStandaloneSSE: true}, nil)
	if err != nil {
		s.T.Fatal(err)
	}
	s.T.Cleanup(func() { _ = session.Close() })
	return session, v
}

func TestCallerIsNotTheSession(t *testing.T) {
	s := newShop(t)
	pay := func(session *mcp.ClientSession, replayed bool) {
		t.Helper()
		r, err := session.CallTool(t.Context(), &mcp.CallToolParams{Name: "pay", Arguments: json.RawMessage(fiveAsK)})
		if err != nil || session.ID() == "" || r.Meta["semel/outcome"] != "applied" || r.Meta["semel/replayed"] != replayed {
			t.Errorf("in session %q: %+v, %v", session.ID(), r, err)
		}
	}
	one, v := s.connect()
	two, _ := s.connect()
	pay(one, false)
	pay(two, true)
	v.user.Store(new("bob"))
	pay(one, false)
	s.holds(2, 2)
}

// The SDK's client gives a nil error for each of these, so only _meta tells them apart.
func TestErrorsArriveAsResults(t *testing.T) {
	session, _ := newShop(t).connect()
	for memo, outcome := range map[string]any{"error": nil, "decline": "rejected"} {
		r, err := session.CallTool(t.Context(), &mcp.CallToolParams{Meta: mcp.Meta{"semel/key": memo}, Name: "pay", Arguments: payment{5, memo}})
		if err != nil || !r.IsError || r.Meta["semel/outcome"] != outcome {
			t.Errorf("%s: %+v, %v", memo, r, err)
		}
	}
}

func define[In any](s *shop, purpose string) *semel.Operation[In, int] {
	return semel.Define(s.ledger, purpose, func(context.Context, *sql.Tx, In) (int, error) { return 0, nil })
}

func TestListedTools(t *testing.T) {
	s := newShop(t)
	own := &mcp.Tool{Description: "Refund.", Annotations: &mcp.ToolAnnotations{Title: "Refund"}, InputSchema: json.RawMessage(`{"type":"object"}`)}
	semelmcp.AddTool(s.receiver, define[payment](s, "refund"), own)
	if own.Name != "" || own.Annotations.IdempotentHint {
		t.Errorf("the caller's tool was changed: %+v", own)
	}
	listing := s.MCP("tools/list", servertest.Message("tools/list", "", "")).Body
	var response struct {
		Result struct {
			Tools []struct {
				mcp.Tool
				InputSchema jsonschema.Schema `json:"inputSchema"`
			}
		}
	}
	if err := json.Unmarshal([]byte(listing), &response); err != nil || servertest.Invites(listing) {
		t.Fatalf("the list is malformed or invites new keys: %v: %s", err, listing)
	}
	var got []string
	for _, tool := range response.Result.Tools {
		schema := tool.InputSchema
		got = append(got, fmt.Sprintln(tool.Name, schema.Required, tool.Annotations.IdempotentHint, tool.Annotations.ReadOnlyHint, tool.Meta))
		if purpose := schema.Properties["purpose"]; purpose != nil && fmt.Sprint(purpose.Enum) != "[pay refund]" {
			t.Errorf("%s takes the purposes %v", tool.Name, purpose.Enum)
		}
	}
	// The hint is true only beside a key that is required.
	if want := []string{
		"pay [cents idempotency_key] true false map[semel/kind:sealable semel/purpose:pay]\n",
		"refund [idempotency_key] true false map[semel/kind:sealable semel/purpose:refund]\n",
		"semel_lookup [purpose idempotency_key] false true map[]\n",
		"semel_seal [purpose idempotency_key] true false map[]\n",
	}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
	for text, want := range map[string]bool{"The amount.": true, `"title":"Refund"`: true, "exactly the same key": true, "outputSchema": false} {
		if strings.Contains(listing, text) != want {
			t.Errorf("want %q in the list to be %v: %s", text, want, listing)
		}
	}
}

func TestToolsThatCannotBeServed(t *testing.T) {
	s := newShop(t)
	type keyed struct {
		Key string `json:"Idempotency_Key"`
	}
	for cause, add := range map[string]func(){
		"Caller":      func() { semelmcp.New(s.server, s.ledger, semelmcp.Config{}) },
		"JSON object": func() { semelmcp.AddTool(s.receiver, define[int](s, "a"), nil) },
		"reserved":    func() { semelmcp.AddTool(s.receiver, define[keyed](s, "a"), nil) },
		"taken":       func() { semelmcp.AddTool(s.receiver, define[payment](s, "semel_seal"), nil) },
		"purpose":     func() { semelmcp.AddTool(s.receiver, define[payment](s, "a"), &mcp.Tool{Name: "b"}) },
		"OutputSchema": func() {
			semelmcp.AddTool(s.receiver, define[payment](s, "a"), &mcp.Tool{OutputSchema: new(jsonschema.Schema)})
		},
	} {
		func() {
			defer func() {
				if got := fmt.Sprint(recover()); !strings.Contains(got, cause) {
					t.Errorf("want a panic about %q, got %s", cause, got)
				}
			}()
			add()
		}()
	}
}

// A server may ask the user first. That answer decides nothing, and what the user said is no
// part of the request.
func TestInputRequiredIsNoOutcome(t *testing.T) {
	s := newShop(t)
	s.server.AddReceivingMiddleware(func(next mcp.MethodHandler) mcp.MethodHandler {
		return func(ctx context.Context, method string, request mcp.Request) (mcp.Result, error) {
			if call, ok := request.(*mcp.CallToolRequest); ok && call.Params.Name == "pay" && call.Params.InputResponses == nil {
				question := new(mcp.CallToolResult) // Only JSON can set its type from outside the SDK.
				return question, json.Unmarshal([]byte(`{"resultType":"input_required","inputRequests":{"sure":{"method":"elicitation/create","params":{"message":"Pay?"}}}}`), question)
			}
			return next(ctx, method, request)
		}
	})
	if asked := s.Call("pay", fiveAsK).Outcome("", false); !strings.Contains(asked.Answer.Body, `"resultType":"input_required"`) {
		t.Errorf("got %v", asked.Answer)
	}
	s.ask("semel_lookup", "k").Outcome("absent", false)
	s.holds(0, 0)
	confirmed := func(state string) servertest.ToolResult {
		params := fmt.Sprintf(`"name":"pay","arguments":%s,"inputResponses":{"sure":{"action":"accept"}},"requestState":%q,`, fiveAsK, state)
		return s.With("Mcp-Name", "pay").MCP("tools/call", servertest.Message("tools/call", params, "")).Tool()
	}
	first := confirmed("one").Applied(five)
	confirmed("two").Replays(first)
	s.holds(1, 1)
}
