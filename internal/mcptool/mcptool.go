// Package mcptool is Semel's MCP protocol on the receiving side, for package semelmcp and
// for semel serve.
//
// It registers raw handlers. The SDK's typed ones round integers above 2^53, and check a
// result against its schema after the effect has committed.
package mcptool

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"maps"
	"runtime/debug"
	"slices"
	"sync"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/semel-go/semel"
	"github.com/semel-go/semel/internal/wire"
	"github.com/semel-go/semel/runner"
)

// The protocol's names in _meta: of a call, of a result and of a tool.
const (
	MetaKey     = "semel/key"
	MetaCaller  = "semel/caller"
	MetaPurpose = "semel/purpose"

	MetaOutcome  = "semel/outcome"
	MetaReplayed = "semel/replayed"
	MetaTime     = "semel/time"
	MetaCode     = "semel/code"
	MetaNext     = "semel/next"
	MetaDelivery = "semel/delivery"
	MetaCalls    = "semel/calls"

	MetaKind = "semel/kind"
)

// The key's argument, and the tools that come with every write.
const (
	KeyArgument = "idempotency_key"
	LookupTool  = "semel_lookup"
	SealTool    = "semel_seal"
)

// Set is the tools of one ledger on one server. Server, Ledger, Caller and Log are required.
type Set struct {
	Server *mcp.Server
	Ledger *semel.Ledger
	// Caller names the authenticated caller. Its argument is never nil.
	Caller func(*mcp.RequestExtra) (string, error)
	Log    *slog.Logger
	// Runner has the outbox, if there is one.
	Runner *runner.Runner
	// Silent, if set, reports a write that never enqueues, whose result needs no read of the journal.
	Silent func(purpose string) bool

	mu       sync.Mutex
	purposes []string
}

// Prepare reads a write's arguments, ahead of its transaction. It must not keep them.
type Prepare func(caller string, arguments Arguments) (Write, error)

// Write sends a request to the ledger, and returns its result as JSON.
type Write func(ctx context.Context, key string) ([]byte, semel.Receipt, error)

// Read runs a read, and returns its result as JSON.
type Read func(ctx context.Context, caller string, params map[string]any) ([]byte, error)

// AddWrite serves a write whose purpose is the tool's name. The key's argument is added to its schema.
func (s *Set) AddWrite(tool mcp.Tool, prepare Prepare) (err error) {
	if err = checkName(tool.Name); err != nil {
		return err
	}
	if tool.InputSchema, err = withKey(tool.InputSchema); err != nil {
		return fmt.Errorf("tool %q: %w", tool.Name, err)
	}
	var hints mcp.ToolAnnotations
	if tool.Annotations != nil {
		hints = *tool.Annotations
	}
	// Equal arguments have one effect only because the key is a required one of them.
	hints.IdempotentHint, hints.ReadOnlyHint = true, false
	meta := mcp.Meta{}
	maps.Copy(meta, tool.Meta)
	meta[MetaKind], meta[MetaPurpose] = "sealable", tool.Name
	tool.Annotations, tool.Meta = &hints, meta

	s.add(&tool, writing, func(ctx context.Context, c call) (a answer) {
		if a.err = c.checkScope(tool.Name); a.err != nil {
			return a
		}
		write, err := wire.Examine(ctx, c.Arguments, func() (Write, error) {
			arguments, key, err := c.parse()
			if err != nil {
				return nil, err
			}
			a.key = key
			return prepare(c.caller, arguments)
		})
		if a.err = err; err == nil {
			a.body, a.receipt, a.err = write(ctx, a.key)
		}
		if s.Silent == nil || !s.Silent(tool.Name) {
			a.calls = s.callsOf(ctx, a.receipt)
		}
		return a
	})
	return s.addReceipts(tool.Name)
}

// AddRead serves a read.
func (s *Set) AddRead(tool mcp.Tool, read Read) error {
	if err := checkName(tool.Name); err != nil {
		return err
	}
	schema, err := json.Marshal(tool.InputSchema)
	if err != nil {
		return err
	}
	tool.InputSchema = json.RawMessage(schema)
	tool.Annotations, tool.Meta = &mcp.ToolAnnotations{ReadOnlyHint: true}, mcp.Meta{MetaKind: "read-only"}
	s.add(&tool, reading, func(ctx context.Context, c call) (a answer) {
		params, err := wire.Examine(ctx, c.Arguments, c.params)
		if a.err = err; err == nil {
			a.body, a.err = read(ctx, c.caller, params)
		}
		return a
	})
	return nil
}

func (s *Set) callsOf(ctx context.Context, receipt semel.Receipt) wire.Calls {
	return wire.Outbox{Runner: s.Runner, Log: s.Log}.Of(ctx, receipt)
}

func checkName(name string) error {
	if slices.Contains([]string{LookupTool, SealTool}, name) {
		return fmt.Errorf("the name %q is taken by one of Semel's own tools", name)
	}
	return nil
}

// add serves a tool to authenticated callers. Every answer is a tool's result and none a
// protocol error, which a host may keep from its model.
func (s *Set) add(tool *mcp.Tool, r role, serve func(context.Context, call) answer) {
	s.Server.AddTool(tool, func(ctx context.Context, request *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		return s.result(ctx, tool.Name, r, s.attempt(ctx, request, serve)), nil
	})
}

func (s *Set) attempt(ctx context.Context, request *mcp.CallToolRequest, serve func(context.Context, call) answer) (a answer) {
	defer func() { // Unlike net/http, the SDK lets a panic in a hook end the process.
		if recover() != nil {
			s.Log.ErrorContext(ctx, "semel: a tool call panicked", "tool", request.Params.Name, "stack", string(debug.Stack()))
			a = answer{err: wire.Unknown.New("this attempt may have been applied: the server's log has the cause")}
		}
	}()
	extra := request.Extra
	if extra == nil {
		extra = new(mcp.RequestExtra)
	}
	caller, err := s.Caller(extra)
	if err != nil || caller == "" {
		return answer{err: wire.Unauthenticated.New("the call is not authenticated")}
	}
	return serve(ctx, call{request.Params, caller})
}
