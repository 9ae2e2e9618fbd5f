// Package semelmcp makes MCP tools safe to retry at both ends, on the official SDK.
//
// A [Receiver] serves operations as tools:
//
//	receiver := semelmcp.New(server, ledger, semelmcp.Config{Caller: userOf})
//	semelmcp.AddTool(receiver, reserve, &mcp.Tool{Description: "Set equipment aside."})
//
// A call brings its key in _meta under "semel/key", or else in the argument idempotency_key.
// The tools semel_lookup and semel_seal come with the first operation.
//
// A [Client] is the way to any MCP server. [Client.Discover] returns one of its tools as the
// Target of a runner's tool, which is unsafe unless Semel serves it or you declare otherwise.
package semelmcp

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"reflect"

	"github.com/google/jsonschema-go/jsonschema"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/semel-go/semel"
	"github.com/semel-go/semel/internal/mcptool"
	"github.com/semel-go/semel/internal/wire"
	"github.com/semel-go/semel/runner"
)

// Config adjusts a Receiver.
type Config struct {
	// Caller is required. It names the authenticated caller, tenant included, from the token
	// or the headers of the request that brought the call; over stdio both are nil. An error
	// or an empty name refuses the call.
	Caller func(*mcp.RequestExtra) (string, error)
	// Runner, if set, has the outbox. Results then say whether a write's calls are delivered
	// yet, at the cost of one indexed read for each answer that has an outcome.
	Runner *runner.Runner
	// Logger gets the causes of failures, which callers are not shown. Default slog.Default().
	Logger *slog.Logger
}

// Receiver serves the operations of one ledger as tools. It is safe for concurrent use.
type Receiver struct{ tools mcptool.Set }

// New returns a Receiver that adds its tools to server, which can have only one. It panics
// if config has no Caller.
func New(server *mcp.Server, ledger *semel.Ledger, config Config) *Receiver {
	if config.Caller == nil {
		panic("semelmcp: Config.Caller is not set")
	}
	return &Receiver{mcptool.Set{Server: server, Ledger: ledger, Runner: config.Runner, Caller: config.Caller, Log: cmp.Or(config.Logger, slog.Default())}}
}

// AddTool serves an operation of the Receiver's ledger as the tool that is named after its
// purpose. The arguments are read as semelhttp.Handle reads a body, so a scope is one
// operation over both.
//
// tool describes it, and may be nil. Its InputSchema is by default derived from In. That
// informs the model and is not enforced: give In a Validate method for rules.
//
// Like mcp.AddTool, it panics on a tool that cannot be served: one with another name or an
// OutputSchema, or whose request is no JSON object or has a field idempotency_key.
func AddTool[In, Out any](rc *Receiver, op *semel.Operation[In, Out], tool *mcp.Tool) {
	described, err := describe(*cmp.Or(tool, new(mcp.Tool)), op.Purpose(), reflect.TypeFor[In]())
	if err == nil {
		err = rc.tools.AddWrite(described, func(caller string, arguments mcptool.Arguments) (mcptool.Write, error) {
			in, err := wire.Decode[In](arguments.JSON())
			if err != nil {
				return nil, wire.Invalid(err)
			}
			return func(ctx context.Context, key string) ([]byte, semel.Receipt, error) {
				out, receipt, err := op.Do(ctx, caller, key, in)
				if err != nil {
					return nil, receipt, err
				}
				result, err := wire.Encode(out)
				return result, receipt, err
			}, nil
		})
	}
	if err != nil {
		panic(fmt.Sprintf("semelmcp: adding %q: %v", op.Purpose(), err))
	}
}

// encodings corrects the schemas that would be derived from what these types are in Go.
var encodings = map[reflect.Type]*jsonschema.Schema{
	reflect.TypeFor[json.RawMessage](): {},
	reflect.TypeFor[json.Number]():     {Type: "number"},
	reflect.TypeFor[[]byte]():          {Type: "string", ContentEncoding: "base64"},
}

func describe(tool mcp.Tool, purpose string, request reflect.Type) (_ mcp.Tool, err error) {
	switch {
	case tool.Name != "" && tool.Name != purpose:
		return tool, errors.New("a tool's name is its operation's purpose")
	case tool.OutputSchema != nil:
		return tool, errors.New("a client that checks an OutputSchema can report a failure for a call that was applied")
	case tool.InputSchema == nil:
		if request.Kind() == reflect.Pointer {
			request = request.Elem()
		}
		tool.InputSchema, err = jsonschema.ForType(request, &jsonschema.ForOptions{TypeSchemas: encodings})
	}
	tool.Name = purpose
	return tool, err
}
