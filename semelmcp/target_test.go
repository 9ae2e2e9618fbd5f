package semelmcp_test

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/semel-go/semel/internal/server/servertest"
	"github.com/semel-go/semel/internal/testdb"
	"github.com/semel-go/semel/runner"
	"github.com/semel-go/semel/semelmcp"
)

var largeTransfer = fmt.Sprintf(`{"payee":"bob","cents":%d}`, beyondFloat)

func TestTargetResendsASemelWrite(t *testing.T) {
	u := newUpstream(t)
	tool := rawTool{Target: u.discover("transfer")}
	u.loseReply("transfer", func() {})
	u.call(tool, largeTransfer).is(runner.Applied, "", 2).gives(largeTransfer)
	u.got("transfer", 2)
	if cents := testdb.Value[int64](t, u.audit, `SELECT sum(cents) FROM transfers`); cents != beyondFloat {
		t.Errorf("%d cents were transferred", cents)
	}
	u.call(tool, `{"payee":"nobody"}`).is(runner.Rejected, "unknown_payee", 1)
	u.call(tool, `{"payer":"bob"}`).is(runner.Refused, "invalid_request", 1)
	u.call(tool, `{"cents":1,"cents":2}`).is(runner.Unsent, "invalid_params", 1)
	u.call(tool, `[1]`).is(runner.Unsent, "invalid_params", 1)
	u.call(tool, `{"payee":"bob","idempotency_key":7}`).is(runner.Applied, "", 1)
	u.transferred(2)
}

func TestTargetSettlesByASeal(t *testing.T) {
	u := newUpstream(t)
	for range 3 {
		u.loseReply("transfer", func() {})
	}
	u.call(rawTool{Target: u.discover("transfer")}, largeTransfer).is(runner.Applied, "", 3).gives(largeTransfer)
	u.got("semel_seal", 1)
	u.transferred(1)
}

func TestHangUpInATransactionCommitsNothing(t *testing.T) {
	u := newUpstream(t)
	var hangUps atomic.Int64
	u.written = func(ctx context.Context) {
		hangUps.Add(1)
		u.site.CloseClientConnections()
		servertest.Await(t, ctx.Done())
	}
	target := u.discover("transfer")
	call := u.call(rawTool{Target: target}, largeTransfer)
	if call.is(runner.Sealed, "sealed", 3); hangUps.Load() == 0 {
		t.Error("no call got as far as its INSERT")
	}
	_, late := target.Send(t.Context(), runner.Attempt{Key: call.Key, Kind: runner.Sealable, Params: call.Params})
	if failure, ok := errors.AsType[*runner.Failure](late); !ok || failure.Verdict != runner.KeySealed {
		t.Errorf("a late request got %v, want its key sealed", late)
	}
	u.transferred(0)
}

// The protocol's own headers are added at send time, as credentials are, and are no secrets.
func TestResultMayRepeatTheProtocolsHeaders(t *testing.T) {
	u := newUpstream(t)
	const memo = "a transfer by tools/call, due on 2025-11-25 or 2026-07-28"
	call := u.call(rawTool{Target: u.discover("transfer")}, `{"payee":"bob","cents":1,"memo":"`+memo+`"}`)
	if !strings.Contains(string(call.Result), memo) {
		t.Errorf("the result is %s", call.Result)
	}
}

func TestDiscoverTrustsNoAnnotation(t *testing.T) {
	u := newUpstream(t)
	addEcho(u.server, mcp.Tool{Name: "hinted", Annotations: &mcp.ToolAnnotations{ReadOnlyHint: true, IdempotentHint: true}})
	addEcho(u.server, mcp.Tool{Name: "renamed", Meta: mcp.Meta{"semel/kind": "sealable", "semel/purpose": "transfer"}})
	addEcho(u.server, mcp.Tool{Name: "read", Meta: mcp.Meta{"semel/kind": "read-only"}})
	for tool, want := range map[string]runner.Kind{"transfer": runner.Sealable, "read": runner.ReadOnly, "hinted": runner.Unsafe, "renamed": runner.Unsafe} {
		if got := u.discover(tool).Kind(); got != want {
			t.Errorf("%s is %s, want %s", tool, got, want)
		}
	}
	if _, err := u.client.Discover(t.Context(), "missing"); err == nil {
		t.Error("a missing tool was discovered")
	}
	u.loseReply("hinted", func() {})
	u.call(rawTool{Target: u.discover("hinted")}, `{}`).is(runner.Unknown, "no_answer", 1)
	u.got("hinted", 1)
}

func TestWrongKindSendsNothing(t *testing.T) {
	u := newUpstream(t)
	lookalike := mcp.Tool{Name: "lookalike", Meta: mcp.Meta{"semel/kind": "sealable", "semel/purpose": "lookalike"}}
	addEcho(u.server, lookalike)
	addEcho(u.server, mcp.Tool{Name: "plain"})
	u.call(rawTool{Target: u.discover("lookalike")}, `{}`).is(runner.Unsent, "unknown_operation", 1)
	u.call(rawTool{Target: u.discover("plain"), Kind: runner.Sealable}, `{}`).is(runner.Unsent, "not_sealable", 1)
	u.call(rawTool{Target: u.discover("transfer"), Kind: runner.ReadOnly}, `{}`).is(runner.Unsent, "not_read_only", 1)
	u.call(rawTool{Target: &semelmcp.Target{Client: u.client, Tool: "missing"}}, `{}`).is(runner.Unsent, "unknown_tool", 1)

	addEcho(u.server, mcp.Tool{Name: "semel_lookup"})
	u.call(rawTool{Target: u.discover("lookalike")}, `{}`).is(runner.Unsent, "not_sealable", 1)
	u.server.RemoveTools("semel_lookup")
	u.call(rawTool{Target: u.discover("lookalike")}, `{}`).is(runner.Unsent, "not_sealable", 1)
	for _, tool := range []string{"lookalike", "plain", "transfer", "missing"} {
		u.got(tool, 0)
	}
}

func TestReplacedToolGetsNoResend(t *testing.T) {
	u := newUpstream(t)
	addEcho(u.server, mcp.Tool{Name: "read", Meta: mcp.Meta{"semel/kind": "read-only"}})
	for _, tool := range []string{"transfer", "read"} {
		u.loseReply(tool, func() { addEcho(u.server, mcp.Tool{Name: tool}) })
		u.call(rawTool{Target: u.discover(tool)}, largeTransfer).is(runner.Unknown, "", 2)
		u.got(tool, 1)
	}
}

func TestAnotherCallerNeitherResendsNorSeals(t *testing.T) {
	u := newUpstream(t)
	var rotated atomic.Bool
	u.client.Credentials = func(_ context.Context, a runner.Attempt, header http.Header) error {
		if rotated.Load() && a.Owner == "owner" {
			header.Set("User", "carol")
		}
		return nil
	}
	u.loseReply("transfer", func() { rotated.Store(true) })
	u.call(rawTool{Target: u.discover("transfer")}, largeTransfer).is(runner.Unknown, "", 2)
	u.got("transfer", 1)
	if receipts := testdb.Value[int](t, u.audit, `SELECT count(*) FROM semel_receipts`); receipts != 1 {
		t.Errorf("%d receipts, want only alice's", receipts)
	}
}

func TestDeclaredKeyGoesInItsArgument(t *testing.T) {
	u := newUpstream(t)
	addEcho(u.server, mcp.Tool{Name: "charge"})
	u.loseReply("charge", func() {})
	target := &semelmcp.Target{Client: u.client, Tool: "charge", KeyArgument: "request_id"}
	call := u.call(rawTool{Target: target, Kind: runner.Keyed}, fmt.Sprintf(`{"cents":%d,"request_id":"the model's"}`, beyondFloat))
	call.is(runner.Applied, "", 2).gives(fmt.Sprintf(`{"cents":%d,"request_id":%q}`, beyondFloat, call.Key))
}

func TestExpiredSessionCostsNoAttempt(t *testing.T) {
	u := newUpstream(t)
	addEcho(u.server, mcp.Tool{Name: "echo"})
	u.deploy(u.server, false)
	target := u.discover("echo")
	u.deploy(u.server, false)
	u.inject("echo", func(w http.ResponseWriter, r *http.Request) {
		if version := r.Header.Get("Mcp-Protocol-Version"); version != "2025-11-25" || r.Header.Get("Mcp-Session-Id") == "" {
			t.Errorf("the call has the version %q, or no session", version)
		}
		u.handler.Load().ServeHTTP(w, r)
	})
	u.call(rawTool{Target: target}, largeTransfer).is(runner.Applied, "", 1)
	u.got("echo", 1)
}

func TestFailureToConnectIsNotSent(t *testing.T) {
	u := newUpstream(t)
	addEcho(u.server, mcp.Tool{Name: "echo"})
	var up atomic.Bool
	u.client.Transport = &http.Transport{DialContext: func(ctx context.Context, network, address string) (net.Conn, error) {
		if !up.Load() {
			return nil, net.ErrClosed
		}
		return new(net.Dialer).DialContext(ctx, network, address)
	}}
	tool := rawTool{Target: &semelmcp.Target{Client: u.client, Tool: "echo"}}
	u.call(tool, `{}`).is(runner.Unsent, "unreachable", 3)
	up.Store(true)
	u.call(tool, `{}`).is(runner.Applied, "", 1)
	u.client.Close()
	u.call(tool, `{}`).is(runner.Unsent, "unreachable", 3)
	u.call(rawTool{Target: &semelmcp.Target{Client: &semelmcp.Client{}, Tool: "echo"}}, `{}`).is(runner.Unsent, "invalid_client", 1)
	u.got("echo", 1)
}
