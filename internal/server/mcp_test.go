package server_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/semel-go/semel/internal/server/servertest"
	"github.com/semel-go/semel/internal/wire"
)

const depositAsK = `{"amount":5,"idempotency_key":"k"}`

func TestScopeIsOneOperationOverHTTPAndMCP(t *testing.T) {
	t.Parallel()
	f := serve(t, setup{})
	const balance = `{"balance":9007199254740993}`
	f.Call("deposit", `{"amount":9007199254740993,"note":"<é>","idempotency_key":"a"}`).Applied(balance)
	f.Write("deposit", "a", `{"note":"<é>","amount":9007199254740993}`).OK(balance).Has("Idempotent-Replayed", "true")
	f.Call("deposit", `{"amount":9007199254740992,"note":"<é>","idempotency_key":"a"}`).Problem("key_mismatch", "stop")
	f.Call("balance", `{}`).OK(balance).Outcome("", false)
	f.Call("balance", `{"account":"none"}`).Problem("unknown_account", "").Outcome("", false)

	rejected := f.Write("deposit", "b", `{"amount":1,"account":"none"}`).Rejected("unknown_account")
	if again := f.Call("deposit", `{"amount":1,"account":"none"}`, `"semel/key":"b",`).Outcome("rejected", true); again.JSON()+"\n" != rejected.Body {
		t.Errorf("over HTTP: %s, over MCP: %s", rejected.Body, again.JSON())
	}
	sealed := f.Seal("deposit", "k").Receipt("sealed")
	f.Call("semel_lookup", `{"purpose":"deposit","idempotency_key":"k"}`).OK(strings.TrimSpace(sealed.Body))
	f.Call("deposit", depositAsK).Problem("sealed", "use_new_key")
	f.Call("deposit", `{"amount":0,"idempotency_key":"c"}`).Refused("invalid_request").Says("at least 1")
	f.Call("semel_seal", `{"purpose":"balance","idempotency_key":"c"}`).Refused("unknown_operation")
	f.holds(1, 3)
}

func TestCallerSeesOnlyItsTools(t *testing.T) {
	for _, name := range []string{"TELLER", "CLERK", "AUDITOR"} {
		t.Setenv(name, strings.ToLower(name))
	}
	f := serve(t, setup{file: servertest.Bank + `
callers:
  teller: {token_env: TELLER}
  clerk: {token_env: CLERK, allow: [open]}
  auditor: {token_env: AUDITOR, allow: [balance]}
`})
	as := func(caller string) servertest.Client { return f.With("Authorization", "Bearer "+caller) }
	for caller, want := range map[string]string{
		"teller":  "{[{balance} {deposit} {open} {semel_lookup} {semel_seal}] private}",
		"clerk":   "{[{open} {semel_lookup} {semel_seal}] private}",
		"auditor": "{[{balance}] private}",
	} {
		var response struct {
			Result struct {
				Tools      []struct{ Name string }
				CacheScope string
			}
		}
		list := as(caller).MCP("tools/list", servertest.Message("tools/list", "", ""))
		if err := json.Unmarshal([]byte(list.Body), &response); err != nil || fmt.Sprint(response.Result) != want {
			t.Errorf("%s: got %v, want %s", caller, list, want)
		}
	}
	// With tokens, a proxy on this machine may pass on any host name.
	as("teller").With("Host", "bank.example").Call("deposit", depositAsK).Applied(`{"balance":5}`)
	if r := as("clerk").Call("deposit", depositAsK); !strings.Contains(r.Answer.Body, "unknown tool") {
		t.Errorf("a tool that is not allowed: %v", r.Answer)
	}
	as("clerk").Call("semel_seal", `{"purpose":"deposit","idempotency_key":"k"}`).Refused("unknown_operation")
	as("stranger").Call("deposit", depositAsK).Answer.Refused(401, "unauthenticated")
	f.Call("deposit", depositAsK).Answer.Refused(401, "unauthenticated")
	f.holds(1, 1)
}

func TestMCPKeepsTheGuards(t *testing.T) {
	t.Parallel()
	f := serve(t, setup{})
	for header, value := range map[string]string{"Origin": "https://page.example", "Sec-Fetch-Site": "cross-site", "Host": "page.example"} {
		f.With(header, value).Call("deposit", depositAsK).Answer.Refused(403, "forbidden")
	}
	f.Get("/mcp").Refused(405, "wrong_method")
	f.Send(http.MethodPost, "/mcp", strings.NewReader(" ["+servertest.Message("tools/list", "", "")+"]")).Refused(400, "invalid_request").Says("batch")
	f.AnnounceAt("/mcp", "k", wire.DefaultMaxBody+1).Answer().Refused(413, "too_large")
	f.holds(0, 0)
	// A large call takes a turn for the SDK and, within that, one for its arguments.
	f.Call("deposit", fmt.Sprintf(`{"amount":5,"note":%q,"idempotency_key":"k"}`, strings.Repeat("n", 64<<10))).Applied(`{"balance":5}`)
}
