package server

import (
	"bytes"
	"context"
	"io"
	"log/slog"
	"net/http"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/semel-go/semel"
	"github.com/semel-go/semel/internal/mcptool"
	"github.com/semel-go/semel/internal/service"
	"github.com/semel-go/semel/internal/wire"
)

// toolServer returns an MCP server that acts as one caller, with the tools that it may use.
func toolServer(s *service.Service, caller string, log *slog.Logger) (*mcp.Server, error) {
	server := mcp.NewServer(&mcp.Implementation{Name: s.Title(), Version: "1"}, &mcp.ServerOptions{
		// The tools never change, so no client holds a stream open to hear of that.
		Capabilities: &mcp.ServerCapabilities{Tools: &mcp.ToolCapabilities{}},
		// By default a shared cache may give one caller's list to another.
		SetCacheable: func(_ context.Context, _ mcp.Request, c *mcp.Cacheable) { c.CacheScope = "private" },
	})
	tools := &mcptool.Set{
		Server: server, Ledger: s.Ledger, Runner: s.Runner, Log: log,
		Caller: func(*mcp.RequestExtra) (string, error) { return caller, nil },
		Silent: func(purpose string) bool { return !s.Operation(purpose).Sends() },
	}
	for _, op := range s.Operations {
		if s.Authorize(caller, op.Name) != nil {
			continue
		}
		if err := addTool(tools, s, op); err != nil {
			return nil, err
		}
	}
	return server, nil
}

func addTool(tools *mcptool.Set, s *service.Service, op *service.Operation) error {
	tool := mcp.Tool{Name: op.Name, Description: op.Description, InputSchema: describeParams(op)}
	if !op.Writes {
		return tools.AddRead(tool, func(ctx context.Context, caller string, params map[string]any) ([]byte, error) {
			return runRead(ctx, s, op, caller, params)
		})
	}
	return tools.AddWrite(tool, func(caller string, arguments mcptool.Arguments) (mcptool.Write, error) {
		request := s.NewRequest(op, caller, arguments.Params)
		return func(ctx context.Context, key string) ([]byte, semel.Receipt, error) {
			return s.Write(ctx, key, request)
		}, nil
	})
}

// toolHandlers returns each caller's handler of /mcp.
func toolHandlers(config Config) (map[string]http.Handler, error) {
	handlers := map[string]http.Handler{}
	for _, caller := range config.Service.CallerNames() {
		server, err := toolServer(config.Service, caller, config.Log)
		if err != nil {
			return nil, err
		}
		handlers[caller] = mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, &mcp.StreamableHTTPOptions{
			Stateless: true, JSONResponse: true, PropagateRequestCancellation: true, MaxRequestBodyBytes: config.MaxBody,
			// refuseForgery has that job. The SDK would also refuse a proxy on this machine that brings a token.
			DisableLocalhostProtection: true,
		})
	}
	return handlers, nil
}

// mcp hands a request to the SDK, within the limits that the other routes have.
func (h *handler) mcp(w http.ResponseWriter, r *http.Request, caller string) error {
	if err := wire.Allow(w, r, http.MethodPost); err != nil {
		return err
	}
	body, err := h.bodies.Read(w, r)
	if err != nil {
		return err
	}
	defer h.bodies.Release(body)
	// One body could start thousands of calls, whose results would all be held until the last.
	if bytes.HasPrefix(bytes.TrimSpace(body), []byte("[")) {
		return wire.InvalidRequest.New("send one message in each request, not a batch")
	}
	r.Body = io.NopCloser(bytes.NewReader(body))
	return h.largeCalls.Take(r.Context(), body, func() error { // The SDK parses it before any tool can take a turn.
		h.tools[caller].ServeHTTP(w, r)
		return nil
	})
}
