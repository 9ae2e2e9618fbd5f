package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"runtime"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/semel-go/semel"
	"github.com/semel-go/semel/semelmcp"
	"github.com/semel-go/semel/sqlite"
)

// serveTools gives this program's MCP servers the transport options of semel serve, and its
// pace of garbage collection.
func serveTools(s *system, add func(*mcp.Server)) http.Handler {
	ballast := make([]byte, 24<<20)
	s.onClose(func() error { runtime.KeepAlive(ballast); return nil })
	server := mcp.NewServer(&mcp.Implementation{Name: "bench", Version: "1"}, nil)
	add(server)
	return mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server },
		&mcp.StreamableHTTPOptions{Stateless: true, JSONResponse: true, PropagateRequestCancellation: true})
}

func semelTools(ctx context.Context, s *system, database string, stored int) (http.Handler, error) {
	ledger, err := openLedger(ctx, s, sqlite.Open, database, stored)
	if err != nil {
		return nil, err
	}
	return serveTools(s, func(server *mcp.Server) {
		receiver := semelmcp.New(server, ledger, semelmcp.Config{Caller: func(*mcp.RequestExtra) (string, error) { return caller, nil }})
		semelmcp.AddTool(receiver, semel.Define(ledger, purpose, debitIn), nil)
	}), nil
}

const debitSchema = `{"type":"object","required":["account","amount","idempotency_key"],
	"properties":{"account":{"type":"integer"},"amount":{"type":"integer"},"idempotency_key":{"type":"string"}}}`

// byHandTools uses the SDK's raw handler, which is faster than its typed one.
func byHandTools(ctx context.Context, s *system, database string, stored int) (http.Handler, error) {
	h, err := openByHand(ctx, s, database, stored)
	return serveTools(s, func(server *mcp.Server) {
		server.AddTool(&mcp.Tool{Name: purpose, InputSchema: json.RawMessage(debitSchema)}, func(ctx context.Context, call *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
			var in struct {
				debit
				Key string `json:"idempotency_key"`
			}
			if err := json.Unmarshal(call.Params.Arguments, &in); err != nil || in.Amount < 1 || in.Key == "" {
				return nil, errors.New("bad arguments")
			}
			result, err := h.do(ctx, in.Key, in.debit)
			if err != nil {
				return nil, err
			}
			return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: string(result)}}, StructuredContent: json.RawMessage(result)}, nil
		})
	}), err
}

// overMCP sends a debit as a host does that knows nothing of Semel.
var overMCP = protocol{
	request: func(key string, d debit) (path, headers, body string) {
		return "/mcp", "Accept: application/json, text/event-stream\r\nMcp-Protocol-Version: 2026-07-28\r\nMcp-Method: tools/call\r\nMcp-Name: debit",
			fmt.Sprintf(`{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"debit","arguments":{"account":%d,"amount":%d,"idempotency_key":%q},`+
				`"_meta":{"io.modelcontextprotocol/protocolVersion":"2026-07-28","io.modelcontextprotocol/clientCapabilities":{}}}}`, d.Account, d.Amount, key)
	},
	success: []byte(`"structuredContent":{"balance":`),
}
