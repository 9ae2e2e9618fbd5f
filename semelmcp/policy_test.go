package semelmcp_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/semel-go/semel/runner"
)

// payer is an agent that pays bob 500 cents once for each memo of its input.
type payer struct {
	*upstream
	task *runner.Task[[]string, json.RawMessage]
	// seen is what the policy was last shown.
	seen []runner.Observation
}

func newPayer(u *upstream, tool string) *payer {
	p := &payer{upstream: u}
	runner.Register(u.runner, runner.Tool[transfer, json.RawMessage]{
		Name: "pay", Target: u.discover(tool), NoSeal: true,
		Intent: func(in transfer) string { return fmt.Sprintf("%d to %s", in.Cents, in.Payee) },
	})
	p.task = runner.DefineAgent(u.runner, runner.Agent[[]string]{
		Name: "payer", Tools: []string{"pay"}, Tolerant: true, Budget: runner.Budget{Attempts: 1},
		Policy: func(_ context.Context, memos []string, state runner.AgentState) (runner.Action, error) {
			if p.seen = state.Observations; len(p.seen) == len(memos) {
				return runner.Action{Tool: runner.Finish}, nil
			}
			params, err := json.Marshal(transfer{"bob", 500, memos[len(p.seen)]})
			return runner.Action{Tool: "pay", Params: params}, err
		},
	})
	return p
}

func (p *payer) run(id string, memos ...string) error {
	_, err := p.task.Run(p.t.Context(), "alice", id, memos)
	return err
}

// isHeld loses the answer to a payment, and returns its key once both repeats have been held back.
func (p *payer) isHeld(tool string) string {
	p.t.Helper()
	p.loseReply(tool, func() {})
	err := p.run("first", "rent", "the rent, again")
	stop, ok := errors.AsType[*runner.Error](err)
	if !ok || !errors.Is(err, runner.ErrUnknown) || p.seen[0].Outcome != runner.Unknown {
		p.t.Fatalf("the task ended with %v after %+v, want an unknown payment", err, p.seen)
	}
	inSameTask := p.seen[1]
	if err := p.run("second", "January's rent"); err != nil {
		p.t.Fatal(err)
	}
	for _, repeat := range []runner.Observation{inSameTask, p.seen[0]} {
		if repeat.Outcome != runner.Unsent || !strings.Contains(repeat.Problem, "semel calls settle "+stop.Call.Key) {
			p.t.Errorf("the repeat came to %+v, want it held and told how to settle the first", repeat)
		}
	}
	p.got(tool, 1)
	return stop.Call.Key
}

func TestRewordedUnknownPaymentIsHeld(t *testing.T) {
	p := newPayer(newUpstream(t), "transfer")
	key := p.isHeld("transfer")
	sure(p.runner.Ask(t.Context(), key, runner.Decision{By: "operator", Reason: "it holds the agent"}))
	if err := p.run("first", "rent", "the rent, again"); err != nil || p.seen[0].Outcome != runner.Applied || p.seen[1].Outcome != runner.Unsent {
		t.Errorf("after settling: error %v and %+v, want the first applied and the repeat still unsent", err, p.seen)
	}
	p.transferred(1)
}

func TestRewordedUnknownPaymentIsHeldForAForeignTool(t *testing.T) {
	u := newUpstream(t)
	addEcho(u.server, mcp.Tool{Name: "wire"})
	newPayer(u, "wire").isHeld("wire")
}

func TestRewordedAppliedPaymentGetsTheStoredResult(t *testing.T) {
	p := newPayer(newUpstream(t), "transfer")
	if err := p.run("first", "rent", "the rent, again"); err != nil {
		t.Fatal(err)
	}
	if repeat := p.seen[1]; !repeat.Repeat || repeat.Outcome != runner.Applied || string(repeat.Result) != `{"payee":"bob","cents":500,"memo":"rent"}` {
		t.Errorf("the repeat came to %+v, want the first payment's result", repeat)
	}
	p.got("transfer", 1)
	p.transferred(1)
}
