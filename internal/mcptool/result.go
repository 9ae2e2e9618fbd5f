package mcptool

import (
	"bytes"
	"context"
	"encoding/json"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/semel-go/semel"
	"github.com/semel-go/semel/internal/wire"
)

// role is what a tool does.
type role int

const (
	writing role = iota
	reading
	// asking is a look-up or a seal.
	asking
)

// answer is what became of a call.
type answer struct {
	// key is empty if the call was refused before it was read.
	key     string
	receipt semel.Receipt
	calls   wire.Calls
	// body is JSON, unless err is set.
	body []byte
	err  error
}

// result is the one path from an answer to what the model and the host get: a message,
// then the exact JSON as text, since clients round the numbers of structured content.
func (s *Set) result(ctx context.Context, tool string, r role, a answer) *mcp.CallToolResult {
	result := &mcp.CallToolResult{Meta: mcp.Meta{}, IsError: a.err != nil}
	if outcome := a.receipt.Outcome; outcome != "" {
		if result.Meta[MetaOutcome] = outcome; r == writing {
			result.Meta[MetaReplayed] = wire.Replayed(a.receipt, a.err)
		}
		if !a.receipt.Time.IsZero() {
			result.Meta[MetaTime] = a.receipt.Time.Format(time.RFC3339Nano)
		}
	}
	if a.calls.Delivery != "" {
		result.Meta[MetaDelivery] = a.calls.Delivery
	}
	if len(a.calls.List) > 0 {
		result.Meta[MetaCalls] = a.calls.List
	}
	var problem *wire.Problem
	if a.err != nil {
		problem = wire.Explain(ctx, s.Log, tool, a.err)
		if result.Meta[MetaCode] = problem.Code; problem.Next != "" {
			result.Meta[MetaNext] = problem.Next
		}
		a.body, _ = json.Marshal(problem) // Its Data was stored as JSON, and nothing else can fail.
	} else if bytes.HasPrefix(a.body, []byte("{")) { // Clients before 2026-07-28 refuse any other value.
		result.StructuredContent = json.RawMessage(a.body)
	}
	if text := message(r, a, problem); text != "" {
		result.Content = append(result.Content, &mcp.TextContent{Text: text})
	}
	result.Content = append(result.Content, &mcp.TextContent{Text: string(a.body)})
	return result
}
