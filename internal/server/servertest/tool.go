package servertest

import (
	"encoding/json"
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"sync/atomic"
)

// requestIDs gives every message an id of its own, as a resend has.
var requestIDs atomic.Int64

// Message returns an MCP 2026-07-28 request. params and meta are members of an object, as
// JSON with a comma after each, so that no encoder touches their numbers.
func Message(method, params, meta string) string {
	return fmt.Sprintf(`{"jsonrpc":"2.0","id":%d,"method":%q,"params":{%s"_meta":{%s`+
		`"io.modelcontextprotocol/protocolVersion":"2026-07-28","io.modelcontextprotocol/clientCapabilities":{}}}}`,
		requestIDs.Add(1), method, params, meta)
}

// MCP posts a message to /mcp.
func (c Client) MCP(method, message string) Answer {
	return c.With("Content-Type", "application/json").With("Accept", "application/json, text/event-stream").
		With("Mcp-Protocol-Version", "2026-07-28").With("Mcp-Method", method).Send(http.MethodPost, "/mcp", strings.NewReader(message))
}

// Call calls a tool. meta is as for Message.
func (c Client) Call(tool, arguments string, meta ...string) ToolResult {
	message := Message("tools/call", fmt.Sprintf(`"name":%q,"arguments":%s,`, tool, arguments), strings.Join(meta, ""))
	return c.With("Mcp-Name", tool).MCP("tools/call", message).Tool()
}

// ToolResult is the answer to a tool call. Its checks are like those of an Answer.
type ToolResult struct {
	Answer Answer `json:"-"`
	Meta   struct {
		Outcome  string          `json:"semel/outcome"`
		Replayed bool            `json:"semel/replayed"`
		Time     string          `json:"semel/time"`
		Code     string          `json:"semel/code"`
		Next     string          `json:"semel/next"`
		Delivery string          `json:"semel/delivery"`
		Calls    json.RawMessage `json:"semel/calls"`
	} `json:"_meta"`
	Content           []struct{ Text string }
	StructuredContent json.RawMessage
	IsError           bool
}

// invitation matches what makes a model choose another key.
var invitation = regexp.MustCompile(`(?i)unique|try again|(new|fresh|another|different)[ _]key\b`)

// Tool reads the answer as a tool's result. It checks, for every test, that only a final
// "no" speaks of a new key.
func (a Answer) Tool() ToolResult {
	a.t.Helper()
	var response struct{ Result ToolResult }
	_ = json.Unmarshal([]byte(a.Body), &response) // Then every check fails.
	r := response.Result
	r.Answer = a
	if r.Meta.Outcome != "rejected" && r.Meta.Outcome != "sealed" && Invites(fmt.Sprint(r.Content)) {
		a.t.Errorf("a result that is not a final no invites a new key: %v", r.Content)
	}
	return r
}

// Invites reports text that would make a model choose another key.
func Invites(text string) bool { return invitation.MatchString(text) }

// JSON returns the last text, which is the result or the problem.
func (r ToolResult) JSON() string {
	if len(r.Content) == 0 {
		return ""
	}
	return r.Content[len(r.Content)-1].Text
}

func (r ToolResult) check(ok bool, format string, args ...any) ToolResult {
	r.Answer.t.Helper()
	r.Answer.check(ok, format, args...)
	return r
}

// OK checks for a success with exactly this JSON object.
func (r ToolResult) OK(result string) ToolResult {
	r.Answer.t.Helper()
	return r.check(!r.IsError && r.JSON() == result && string(r.StructuredContent) == result, "the result %s", result)
}

// Outcome checks the outcome. An empty one stands for none.
func (r ToolResult) Outcome(outcome string, replayed bool) ToolResult {
	r.Answer.t.Helper()
	return r.check(r.Meta.Outcome == outcome && r.Meta.Replayed == replayed, "the outcome %q, replayed %v", outcome, replayed)
}

// Delivery checks how _meta sums up the calls. An empty one stands for none.
func (r ToolResult) Delivery(delivery string) ToolResult {
	r.Answer.t.Helper()
	return r.check(r.Meta.Delivery == delivery, "the delivery %q", delivery)
}

// Applied checks for a first success with exactly this result.
func (r ToolResult) Applied(result string) ToolResult {
	r.Answer.t.Helper()
	return r.OK(result).Outcome("applied", false)
}

// Replays checks for a marked copy of the first result.
func (r ToolResult) Replays(first ToolResult) ToolResult {
	r.Answer.t.Helper()
	return r.Outcome(first.Meta.Outcome, true).Says("a replay").
		check(r.JSON() == first.JSON() && r.IsError == first.IsError && r.Meta.Time == first.Meta.Time, "a copy of %v", first.Answer)
}

// Problem checks for an error, in _meta and in the text.
func (r ToolResult) Problem(code, next string) ToolResult {
	r.Answer.t.Helper()
	problem := Answer{Body: r.JSON()}
	return r.check(r.IsError && r.Meta.Code == code && r.Meta.Next == next && problem.Field("code") == code && problem.Field("next") == next,
		"code %q and next %q", code, next)
}

// Refused checks for an error that decides nothing, and that the caller must fix.
func (r ToolResult) Refused(code string) ToolResult {
	r.Answer.t.Helper()
	return r.Problem(code, "fix_request").Outcome("", false)
}

// Says checks the text for the model.
func (r ToolResult) Says(text string) ToolResult {
	r.Answer.t.Helper()
	return r.check(len(r.Content) == 2 && strings.Contains(r.Content[0].Text, text), "a message with %q", text)
}
