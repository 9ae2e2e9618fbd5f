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

func semelTools(ctx context.Context, s *system, database string) (http.Handler, error) {
	ledger, err := openLedger(ctx, s, openSemel, database, semel.Config{})
	if err != nil {
		return nil, err
	}
	return serveTools(s, func(server *mcp.Server) {
		receiver := semelmcp.New(server, ledger, semelmcp.Config{Caller: func(*mcp.RequestExtra) (string, error) { return caller, nil }})
		semelmcp.AddTool(receiver, define(ledger, s.handler, debitIn), nil)
		addRead(server, readerOf(s.db))
	}), nil
}

func byHandTools(ctx context.Context, s *system, database string) (http.Handler, error) {
	b, err := openByHand(ctx, s, database)
	return serveTools(s, func(server *mcp.Server) {
		addRawTool(server, purpose, func(ctx context.Context, in arguments) ([]byte, error) {
			if in.Amount < 1 || in.Key == "" {
				return nil, errors.New("bad arguments")
			}
			return b.write(ctx, in.Key, in.debit)
		})
		addRawTool(server, sealTool, func(ctx context.Context, in arguments) ([]byte, error) {
			return []byte("{" + sealedAnswer + "}"), b.seal(ctx, in.Key)
		})
		addRead(server, b.read)
	}), err
}

const readTool, sealTool = "balance", "semel_seal"

// arguments has what any of the tools takes.
type arguments struct {
	debit
	Key string `json:"idempotency_key"`
}

func addRead(server *mcp.Server, read func(context.Context, int64) (balance, error)) {
	addRawTool(server, readTool, func(ctx context.Context, in arguments) ([]byte, error) {
		b, err := read(ctx, in.Account)
		return toJSON(b), err
	})
}

// addRawTool uses the SDK's raw handler, which is faster than its typed one and checks no schema.
func addRawTool(server *mcp.Server, name string, do func(context.Context, arguments) ([]byte, error)) {
	server.AddTool(&mcp.Tool{Name: name, InputSchema: json.RawMessage(`{"type":"object"}`)}, func(ctx context.Context, call *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		var in arguments
		if err := json.Unmarshal(call.Params.Arguments, &in); err != nil {
			return nil, err
		}
		result, err := do(ctx, in)
		if err != nil {
			result = problemOf(err)
		}
		return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: string(result)}}, StructuredContent: json.RawMessage(result), IsError: err != nil}, nil
	})
}

// overMCP sends requests as a host does that knows nothing of Semel.
var overMCP = protocol{
	write: func(key string, _ int64, fields string) message {
		return toolCall(purpose, fields+`,"idempotency_key":"`+key+`"`, `"structuredContent":`+balanceAnswer)
	},
	seal: func(key string) message {
		return toolCall(sealTool, `"purpose":"`+purpose+`","idempotency_key":"`+key+`"`, sealedAnswer)
	},
	read: func(account int64) message {
		return toolCall(readTool, fmt.Sprintf(`"account":%d`, account), `"structuredContent":`+balanceAnswer)
	},
}

func toolCall(tool, fields, success string) message {
	return message{
		target:  "POST /mcp",
		headers: "Accept: application/json, text/event-stream\r\nMcp-Protocol-Version: 2026-07-28\r\nMcp-Method: tools/call\r\nMcp-Name: " + tool + "\r\n",
		body: `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"` + tool + `","arguments":{` + fields + `},` +
			`"_meta":{"io.modelcontextprotocol/protocolVersion":"2026-07-28","io.modelcontextprotocol/clientCapabilities":{}}}}`,
		success: success,
	}
}
