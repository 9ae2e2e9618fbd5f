package semelmcp_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/semel-go/semel/runner"
)

// answering answers a call with a status and the members of a JSON-RPC response.
func answering(status int, members string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		var request struct{ ID json.RawMessage }
		_ = json.NewDecoder(r.Body).Decode(&request) // Then the answer is malformed.
		w.Header().Set("Content-Type", "application/json")
		w.Header().Set("Location", "/elsewhere")
		w.WriteHeader(status)
		fmt.Fprintf(w, `{"jsonrpc":"2.0","id":%s,%s}`, request.ID, members)
	}
}

func textResult(text, more string) string {
	return fmt.Sprintf(`"result":{"content":[{"type":"text","text":%q}]%s}`, text, more)
}

func TestForeignAnswers(t *testing.T) {
	u := newUpstream(t)
	const invalid = `"error":{"code":-32602,"message":"the output is invalid"}`
	for _, c := range []struct {
		name         string
		status       int
		members      string
		outcome      runner.Outcome
		code, result string
	}{
		{"structured", 200, textResult("ok", `,"structuredContent":`+largeTransfer), runner.Applied, "", largeTransfer},
		{"json", 200, textResult(largeTransfer, ""), runner.Applied, "", largeTransfer},
		{"text", 200, textResult("42", ""), runner.Applied, "", `"42"`},
		{"blocks", 200, `"result":{"content":[{"type":"hologram"}]}`, runner.Applied, "", `[{"type":"hologram"}]`},
		{"error", 200, textResult("no", `,"isError":true`), runner.Unknown, "tool_error", ""},
		{"passed_on", 200, textResult("no", `,"isError":true,"_meta":{"semel/outcome":"rejected"}`), runner.Unknown, "tool_error", ""},
		{"input", 200, `"result":{"resultType":"input_required","inputRequests":{},"requestState":"1"}`, runner.Unknown, "input_required", ""},
		{"task", 200, textResult("started", `,"resultType":"task"`), runner.Unknown, "invalid_result", ""},
		{"empty", 200, `"result":{}`, runner.Unknown, "invalid_result", ""},
		{"malformed", 200, `"result":`, runner.Unknown, "no_answer", ""},
		{"invalid", 200, invalid, runner.Unknown, "protocol_error", ""},
		{"400", 400, invalid, runner.Unknown, "http_400", ""},
		{"redirect", 307, invalid, runner.Unknown, "http_307", ""},
		{"503", 503, invalid, runner.Unknown, "http_503", ""},
		{"401", 401, invalid, runner.Refused, "http_401", ""},
		{"413", 413, invalid, runner.Refused, "http_413", ""},
		{"flood", 200, strings.Repeat(" ", 16<<20), runner.Unknown, "too_large", ""},
	} {
		t.Log(c.name)
		addEcho(u.server, mcp.Tool{Name: c.name})
		u.inject(c.name, answering(c.status, c.members))
		if call := u.call(rawTool{Target: u.discover(c.name)}, `{}`).is(c.outcome, c.code, 1); c.result != "" {
			call.gives(c.result)
		}
		u.got(c.name, 1)
		u.server.RemoveTools(c.name)
	}
}

func TestAnswersThatDependOnTheKind(t *testing.T) {
	u := newUpstream(t)
	addEcho(u.server, mcp.Tool{Name: "echo"})
	addEcho(u.server, mcp.Tool{Name: "read", Meta: mcp.Meta{"semel/kind": "read-only"}})
	u.inject("echo", answering(429, `"result":{}`))
	u.call(rawTool{Target: u.discover("echo")}, `{}`).is(runner.Applied, "", 2)
	u.inject("echo", answering(200, textResult("no such file", `,"isError":true`)))
	u.call(rawTool{Target: u.discover("echo"), Kind: runner.ReadOnly}, `{}`).is(runner.Rejected, "tool_error", 1)
	u.inject("read", answering(200, textResult(`{"type":"urn:semel:rejected","code":"unknown_item","next":"use_new_key"}`, `,"isError":true`)))
	u.call(rawTool{Target: u.discover("read")}, `{}`).is(runner.Rejected, "unknown_item", 1)
	u.inject("transfer", answering(200, textResult(`{"type":"urn:semel:result_expired","code":"result_expired"}`, `,"isError":true,"_meta":{"semel/outcome":"applied"}`)))
	u.call(rawTool{Target: u.discover("transfer")}, `{}`).is(runner.Applied, "result_expired", 1).gives("")
}

func TestCredentialsStayOutOfTheJournal(t *testing.T) {
	u := newUpstream(t)
	const secret = "0123456789abcdef"
	u.client.URL += "?token=" + secret
	u.client.Header.Set("Authorization", "Bearer "+secret)
	addEcho(u.server, mcp.Tool{Name: "echo"})
	u.inject("echo", answering(200, textResult("bad token "+secret, `,"isError":true`)))
	u.loseReply("echo", func() {})
	for range 2 {
		call := u.call(rawTool{Target: u.discover("echo")}, `{}`).is(runner.Unknown, "", 1)
		if stored := fmt.Sprint(call.Events, string(call.Result)); strings.Contains(stored, secret) {
			t.Errorf("the journal has the secret: %s", stored)
		}
	}
}

func TestAResultIsWholeOrWithheld(t *testing.T) {
	const result = `{"of":"acct_20240620"}`
	for _, notSecret := range [][]string{nil, {"X-Shop"}} {
		t.Run(fmt.Sprint(notSecret), func(t *testing.T) {
			u := newUpstream(t)
			u.client.NotSecret, u.client.Credentials = notSecret, func(_ context.Context, _ runner.Attempt, header http.Header) error {
				header.Set("X-Shop", "acct_20240620")
				return nil
			}
			addEcho(u.server, mcp.Tool{Name: "echo"})
			u.inject("echo", answering(200, textResult(result, "")))
			if call := u.call(rawTool{Target: u.discover("echo")}, `{}`); notSecret == nil {
				call.is(runner.Unknown, "secret_echoed", 1)
			} else {
				call.is(runner.Applied, "", 1).gives(result)
			}
		})
	}
}

func TestConcurrentCallsArriveOnceEachAsSessionsBreak(t *testing.T) {
	u := newUpstream(t)
	addEcho(u.server, mcp.Tool{Name: "echo"})
	target := u.discover("echo")
	const calls = 16
	for range calls / 4 {
		u.loseReply("echo", func() {})
	}
	var group sync.WaitGroup
	for i := range calls {
		group.Go(func() {
			params := fmt.Sprintf(`{"n":%d}`, i)
			for range 100 {
				result, err := target.Send(t.Context(), runner.Attempt{Kind: runner.Unsafe, Params: []byte(params)})
				if failure, ok := errors.AsType[*runner.Failure](err); ok && failure.Verdict == runner.NotSent {
					continue
				} else if err == nil && string(result) != params {
					t.Errorf("%s got the answer %s", params, result)
				}
				return
			}
		})
	}
	group.Wait()
	u.got("echo", calls)
}
