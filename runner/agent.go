package runner

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"

	"github.com/semel-go/semel/internal/strictjson"
)

// Finish is the tool of the action that ends an agent's task. Its parameters are the result.
const Finish = "finish"

// PolicyTool is the tool under which decisions are stored, as steps that cost no call.
const PolicyTool = "policy"

// Action is what a policy proposes. It has no key and no step name: the runner gives it those.
type Action struct {
	Tool   string          `json:"tool"`
	Params json.RawMessage `json:"params,omitempty"`
}

// Agent is a task whose calls a policy chooses.
type Agent[In any] struct {
	Name string
	// Tools names the registered tools that the policy may use.
	Tools []string
	// Policy proposes the next action, and may be a model. A decision that is stored is never
	// asked for again. Its error stops the task with PolicyError, until it is run again.
	Policy func(ctx context.Context, in In, state AgentState) (Action, error)
	// Tolerant shows the policy a malformed, refused, rejected, held or unknown action as an
	// observation. By default that stops the task.
	Tolerant bool
	// Budget is the task's. Here Calls defaults to 100.
	Budget Budget
	// Decisions is how many actions the policy may propose. Default twice Budget.Calls.
	Decisions int
}

// decision is the stored form of an action.
type decision struct {
	Action
	Step     string `json:"step,omitempty"`
	Resource string `json:"resource,omitempty"`
	// Repeat is set if the step is an earlier one's, with the same intent.
	Repeat bool `json:"repeat,omitempty"`
	// Refusal is why it is not sent. It is stored, so that settling a hold does not send it later.
	Refusal string `json:"refusal,omitempty"`
	// vetted is set if it was made in this run.
	vetted bool
}

// DefineAgent returns the task that asks a policy for actions and runs them, until it proposes
// Finish. It panics as Define does, or if one of the tools is not registered.
//
// A write with an Intent is one step for each intent, so its repeat gets the stored result. A
// write without a Resource holds, while it is unknown, the owner's writes through its tool: those
// with the same intent or, with no Intent, all.
func DefineAgent[In any](r *Runner, a Agent[In]) *Task[In, json.RawMessage] {
	a.Budget.Calls = cmp.Or(a.Budget.Calls, 100)
	a.Decisions = cmp.Or(a.Decisions, 2*a.Budget.Calls)
	tools := map[string]*tool{}
	for _, name := range a.Tools {
		if tools[name], _ = r.named(name); tools[name] == nil {
			panic(fmt.Sprintf("runner: agent %q: the tool %q is not registered", a.Name, name))
		}
	}
	return Define(r, a.Name, a.Budget, func(ctx context.Context, run *Run, in In) (json.RawMessage, error) {
		run.waits = false // Its action may be the unknown one in other words.
		l := loop{Run: run, tools: tools, tolerant: a.Tolerant, limit: a.Decisions}
		return l.play(ctx, func(state AgentState) (Action, error) { return a.Policy(ctx, in, state) })
	})
}

// loop is one run of an agent.
type loop struct {
	*Run
	tools    map[string]*tool
	tolerant bool
	limit    int
	state    AgentState
}

func (l *loop) play(ctx context.Context, policy func(AgentState) (Action, error)) (json.RawMessage, error) {
	for {
		d, err := l.decision(ctx, policy)
		switch {
		case err != nil:
			return nil, err
		case d.Tool == Finish && d.Refusal == "":
			return d.Params, nil
		case d.Refusal != "" && !l.tolerant:
			return nil, &Error{Status: ToolError, cause: heldText(d.Refusal)}
		}
		var c *Call
		if d.Refusal == "" {
			if c, err = l.act(ctx, d); err != nil {
				return nil, err
			}
			if _, err = c.answer(); err != nil && !l.tolerant {
				return nil, err
			}
		}
		l.state.Observations = append(l.state.Observations, observe(d, c))
	}
}

// heldText is a hold as its decision stored it.
type heldText string

func (h heldText) Error() string { return string(h) }

func (heldText) Is(target error) bool { return target == ErrHeld }

func (l *loop) act(ctx context.Context, d decision) (*Call, error) {
	if d.Repeat {
		return l.steps[d.Step].Call, nil
	}
	t := l.tools[d.Tool]
	if t == nil {
		return nil, mistake("the stored action's tool %q is no longer among the agent's", d.Tool)
	}
	p, err := t.propose(d.Params)
	if err != nil {
		return nil, mistake("the stored action no longer fits %q: %w", d.Tool, err)
	}
	if !d.vetted { // The resource may have come to be held since it was stored.
		if err := l.admit(ctx, t, d.Step, d.Resource); err != nil {
			return nil, err
		}
	}
	return l.call(ctx, t, d.Step, p.params, d.Resource)
}

// decision returns the next one, from the journal or else from the policy.
func (l *loop) decision(ctx context.Context, policy func(AgentState) (Action, error)) (d decision, err error) {
	name := "decision " + strconv.Itoa(l.state.Decisions+1)
	defer func() { l.state.Decisions++ }()
	if stored := l.steps[name]; stored != nil {
		return d, json.Unmarshal(stored.Result, &d)
	}
	if l.state.Decisions >= l.limit {
		return d, &Error{Status: BudgetExhausted, cause: fmt.Errorf("the policy has made its %d decisions", l.limit)}
	}
	l.state.Calls = l.calls
	if d.Action, err = policy(l.state.clone()); err != nil {
		return d, mistake("the policy failed: %s", err.Error()) // Even its rejection is no final answer.
	}
	d.Params = bytes.TrimSpace(bytes.TrimPrefix(d.Params, []byte("\uFEFF")))
	if err = l.vet(ctx, &d); err != nil {
		stop, ok := errors.AsType[*Error](err)
		if !ok || ctx.Err() != nil { // A check that was cut short has refused nothing.
			return d, l.fail(cmp.Or(ctx.Err(), err))
		} else if !l.tolerant && !stop.held {
			return d, err
		}
		d = decision{Action: Action{Tool: clip(d.Tool)}, Refusal: err.Error()}
	} else if unknown := l.inDoubt(); d.Tool == Finish && unknown != nil {
		return d, stopOf(unknown) // Not stored: once that is settled, the policy may decide otherwise.
	}
	result, err := encode(d)
	if err != nil {
		return d, mistake("the action cannot be stored: %w", err)
	}
	c := l.prepare(PolicyTool, Terms{Step: name, Kind: ReadOnly}, []byte{}, l.runner.now())
	if err = l.moveOn(ctx, false); err == nil {
		err = l.runner.journal.saveCall(ctx, c, l.task, result, Event{Time: l.runner.now(), Type: EventObserved, Outcome: Applied})
	}
	if err != nil {
		return d, l.fail(err)
	}
	// Storing respells JSON, and the next run must send the same bytes as this one.
	d = decision{vetted: true}
	return d, json.Unmarshal(result, &d)
}

// vet validates and authorizes a proposed action, and names its step.
func (l *loop) vet(ctx context.Context, d *decision) (err error) {
	t, p := l.tools[d.Tool], proposal{params: d.Params}
	switch {
	case d.Tool == Finish && len(d.Params) == 0:
		d.Params = json.RawMessage("null")
	case d.Tool == Finish:
		_, err = strictjson.Parse(d.Params)
	case t == nil:
		err = errors.New("the agent has no such tool")
	default:
		p, err = t.propose(d.Params)
	}
	if err == nil {
		err = l.runner.authorize(ctx, Request{Owner: l.task.Owner, Task: l.task.Name, Tool: d.Tool, Params: p.params})
	}
	if err != nil {
		return mistake("the action %.80q is refused: %.300s", d.Tool, err.Error())
	}
	if d.Step = "action " + strconv.Itoa(l.state.Decisions+1); t == nil || t.kind == ReadOnly {
		return nil
	}
	if d.Resource = cmp.Or(p.resource, t.name+" "+p.intent); p.intent != "" {
		if l.nameByIntent(d, p.intent); d.Repeat {
			return nil
		}
	}
	if unknown := l.inDoubt(); unknown != nil {
		return heldBy(unknown)
	}
	return l.checkResource(ctx, t, d.Resource, true)
}

// nameByIntent gives d the step that applied its intent, or else the first that is free.
func (l *loop) nameByIntent(d *decision, intent string) {
	for try := 1; ; try++ {
		d.Step = fmt.Sprintf("intent %.12x, try %d", digest(d.Tool, intent), try)
		earlier := l.steps[d.Step]
		if d.Repeat = earlier != nil && earlier.Outcome == Applied; d.Repeat || earlier == nil {
			return
		}
	}
}

// proposal is a policy's parameters, as its tool reads them.
type proposal struct {
	params           []byte
	intent, resource string
}

func (t *Tool[In, Out]) propose(params []byte) (p proposal, err error) {
	var in In
	if raw, ok := any(&in).(*[]byte); ok {
		*raw = params
		_, err = strictjson.Parse(params)
	} else {
		err = strictjson.Decode(params, &in)
	}
	if v, ok := any(&in).(interface{ Validate() error }); ok && err == nil {
		err = v.Validate()
	}
	if err != nil {
		return p, err
	}
	if p.resource = t.resource(in); t.Intent != nil {
		p.intent = strconv.QuoteToASCII(t.Intent(in)) // It goes into keys, and Quote changes with Unicode.
	}
	p.params, err = encode(in)
	return p, err
}
