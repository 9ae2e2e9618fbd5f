package runner_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/semel-go/semel"
	"github.com/semel-go/semel/runner"
)

type payment struct {
	Payee string `json:"payee"`
	Memo  string `json:"memo"`
}

func paying(payee, memo string) runner.Action {
	return runner.Action{Tool: "pay", Params: fmt.Appendf(nil, `{"payee": %q, "memo": %q}`, payee, memo)}
}

// agent proposes the actions of its script, and then finishes.
type agent struct {
	node
	script []runner.Action
	task   *runner.Task[string, json.RawMessage]
	// asked counts the policy's decisions, and seen is the last state that it got.
	asked int
	seen  runner.AgentState
}

func byPayee(p payment) string { return p.Payee }

func (n node) payer(bank *remote, intent func(payment) string, a runner.Agent[string]) *agent {
	runner.Register(n.Runner, runner.Tool[payment, payment]{Name: "pay", Target: bank, Intent: intent})
	return n.agent(a)
}

func (n node) agent(definition runner.Agent[string]) *agent {
	a := &agent{node: n}
	definition.Name, definition.Tools = "task", []string{"pay"}
	definition.Policy = func(_ context.Context, _ string, state runner.AgentState) (runner.Action, error) {
		if a.asked, a.seen = a.asked+1, state; state.Decisions < len(a.script) {
			return a.script[state.Decisions], nil
		}
		return runner.Action{Tool: runner.Finish}, nil
	}
	a.task = runner.DefineAgent(n.Runner, definition)
	return a
}

func (a *agent) play(id string, script ...runner.Action) error {
	a.script = script
	_, err := a.task.Run(a.t.Context(), owner, id, "")
	return err
}

// payment returns the call that the first decision of the task "1" led to.
func (a *agent) payment() runner.Call { return a.node.task("task", "1").Calls[1] }

func TestRepeatedIntentGetsTheStoredResult(t *testing.T) {
	bank := new(remote)
	a := onFile(t).payer(bank, byPayee, runner.Agent[string]{})
	must(t, a.play("1", paying("bob", "rent"), paying("bob", "the rent"), paying("eve", "rent")))
	equal(t, "requests", bank.count(), 2)
	first, repeat := a.seen.Observations[0], a.seen.Observations[1]
	equal(t, "repeats", []bool{first.Repeat, repeat.Repeat}, []bool{false, true})
	equal(t, "result", repeat.Result, first.Result)
	equal(t, "stored observations", a.node.task("task", "1").AgentState().Observations, a.seen.Observations)
}

func TestRewordedWriteIsHeld(t *testing.T) {
	t.Parallel()
	for _, intent := range []func(payment) string{byPayee, nil} {
		bank, script := failing(errLost), []runner.Action{paying("bob", "rent"), paying("bob", "rent, second try")}
		a := open(t.Context(), t, file(t), runner.Config{}).payer(bank, intent, runner.Agent[string]{Tolerant: true})
		wantError(t, a.play("1", script...), runner.ErrUnknown)
		equal(t, "outcomes", []runner.Outcome{a.seen.Observations[0].Outcome, a.seen.Observations[1].Outcome}, []runner.Outcome{runner.Unknown, runner.Unsent})

		must(t, a.play("2", script[1]))
		wantText(t, errors.New(a.seen.Observations[0].Problem), a.payment().Key)
		equal(t, "requests", bank.count(), 1)

		// Settling must not release what was held.
		a.settle(a.payment().Key, runner.Applied)
		must(t, a.play("1", script...))
		equal(t, "outcomes", []runner.Outcome{a.seen.Observations[0].Outcome, a.seen.Observations[1].Outcome}, []runner.Outcome{runner.Applied, runner.Unsent})
		equal(t, "requests", bank.count(), 1)
	}
}

func TestHoldStopsAStrictAgentAndSparesOtherIntents(t *testing.T) {
	bank := failing(errLost)
	a := onFile(t).payer(bank, byPayee, runner.Agent[string]{})
	wantError(t, a.play("1", paying("bob", "rent")), runner.ErrUnknown)
	wantError(t, a.play("2", paying("bob", "the rent")), runner.ErrHeld)
	must(t, a.play("3", paying("eve", "rent")))
	equal(t, "requests", bank.count(), 2)
}

func TestStoredDecisionMeetsALaterHold(t *testing.T) {
	t.Parallel()
	ctx, leave := context.WithCancel(t.Context())
	asked, bank := 0, failing(errLost)
	a := open(t.Context(), t, file(t), runner.Config{Authorize: func(context.Context, runner.Request) error {
		if asked++; asked == 2 { // The decision is stored, and its call is not.
			leave()
		}
		return nil
	}}).payer(bank, byPayee, runner.Agent[string]{})
	a.script = []runner.Action{paying("bob", "rent")}
	_, err := a.task.Run(ctx, owner, "early", "")
	wantError(t, err, context.Canceled)
	wantError(t, a.play("1", paying("bob", "the rent")), runner.ErrUnknown)
	wantError(t, a.play("early"), runner.ErrHeld)
	equal(t, "requests", bank.count(), 1)
}

func TestTolerantPolicySeesItsMistakes(t *testing.T) {
	bank := failing(semel.Reject("no_funds", ""), errDenied)
	a := onFile(t).payer(bank, byPayee, runner.Agent[string]{Tolerant: true})
	marked := paying("bob", "rent")
	marked.Params = append([]byte("\uFEFF"), marked.Params...)
	must(t, a.play("1",
		runner.Action{Tool: "steal"},
		runner.Action{Tool: "pay", Params: []byte(`{"payee": "bob"`)},
		runner.Action{Tool: "pay", Params: []byte(`{"payee": "bob", "key": "mine"}`)},
		runner.Action{Tool: runner.Finish, Params: []byte(`done`)},
		paying("bob", "rent"), paying("bob", "rent"), marked))
	var outcomes []runner.Outcome
	for _, o := range a.seen.Observations {
		equal(t, "a problem is named", o.Problem != "", o.Outcome != runner.Applied)
		outcomes = append(outcomes, o.Outcome)
	}
	equal(t, "outcomes", outcomes, []runner.Outcome{runner.Unsent, runner.Unsent, runner.Unsent, runner.Unsent, runner.Rejected, runner.Refused, runner.Applied})
	got := bank.attempts()
	equal(t, "a new key after each no", got[0].Key != got[1].Key && got[1].Key != got[2].Key, true)
	wantError(t, a.retry(got[1].Key), runner.ErrState)
}

func TestStoredDecisionIsNotAskedForAgain(t *testing.T) {
	n, bank := onFile(t), failing(errDenied)
	runner.Register(n.Runner, runner.Tool[[]byte, []byte]{Name: "pay", Target: bank})
	a := n.agent(runner.Agent[string]{})
	wantStop(t, a.play("1", paying("<bob>", "rent")), runner.ToolError)
	must(t, a.play("1", paying("eve", "a change of mind")))
	equal(t, "decisions", a.asked, 2)
	equal(t, "the second request", bank.params()[1], bank.params()[0])
}

func TestPolicyThatLoopsRunsOutOfDecisions(t *testing.T) {
	a := onFile(t).payer(new(remote), byPayee, runner.Agent[string]{Decisions: 3})
	pay := paying("bob", "rent")
	for range 2 {
		wantStop(t, a.play("1", pay, pay, pay, pay), runner.BudgetExhausted)
		equal(t, "decisions", a.asked, 3)
	}
}

func TestPolicysRejectionIsNoFinalAnswer(t *testing.T) {
	n := onFile(t)
	_, err := runner.DefineAgent(n.Runner, runner.Agent[string]{Name: "task", Policy: func(context.Context, string, runner.AgentState) (runner.Action, error) {
		return runner.Action{}, semel.Reject("model_refused", "")
	}}).Run(t.Context(), owner, "1", "")
	wantStop(t, err, runner.PolicyError)
	equal(t, "final", n.task("task", "1").Final, false)
}

func TestRewordedWriteIsHeldWhileTheFirstIsRetried(t *testing.T) {
	t.Parallel()
	d, bank := file(t), failing(errLost)
	slow := runner.Agent[string]{Name: "task", Tools: []string{"pay"}, Budget: runner.Budget{Backoff: time.Hour}}
	var agents []*agent
	for range 2 {
		n := open(t.Context(), t, d, runner.Config{})
		runner.Register(n.Runner, runner.Tool[payment, string]{Name: "pay", Kind: runner.Keyed, KeyTTL: 24 * time.Hour, Target: bank, Intent: byPayee})
		agents = append(agents, n.agent(slow))
	}
	agents[0].script = []runner.Action{paying("bob", "rent")}
	ctx, leave := context.WithCancel(t.Context())
	left := make(chan error)
	go func() { _, err := agents[0].task.Run(ctx, owner, "1", ""); left <- err }()
	eventually(t, "the first attempt", func() bool { return bank.count() == 1 })
	wantError(t, agents[1].play("2", paying("bob", "the rent")), runner.ErrHeld)
	equal(t, "requests", bank.count(), 1)
	leave()
	wantError(t, <-left, context.Canceled)
}
