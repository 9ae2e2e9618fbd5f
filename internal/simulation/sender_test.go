package simulation

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/semel-go/semel"
	"github.com/semel-go/semel/runner"
)

const owner = "shop"

var (
	budget    = runner.Budget{Calls: 7, Attempts: 3, Timeout: timeout, Backoff: 20 * time.Minute, Settling: 1000}
	delivery  = runner.Budget{Attempts: 12, Timeout: timeout, Backoff: 20 * time.Minute, Deadline: 10 * retention}
	toolNames = []string{"sealable", "guarded", "keyed", "expiring", "unsafe", "reconciled"}
	operator  = runner.Decision{By: "simulation", Reason: "it knows the truth"}
)

// plan is a task's input: a step for each tool, and a compensation if one has no effect.
type plan struct {
	Name  string
	Tools []string
	// Refuse is the index of the step that is rejected, if there is such a step.
	Refuse int
}

func (p plan) step(i int) intent {
	return intent{Name: fmt.Sprint(p.Name, " step ", i), Refuse: i == p.Refuse}
}

// node is one life of a sending process.
type node struct {
	*run
	runner   *runner.Runner
	tools    map[string]*runner.Tool[intent, string]
	task     *runner.Task[plan, string]
	endpoint *semel.Operation[plan, string]
	notify   *semel.Operation[notice, bool]
}

// notice is an operation that puts a call in the outbox.
type notice struct {
	Tool string
	intent
}

// recorded holds each request of a target against the journal.
type recorded struct {
	runner.Sealer
	target runner.Target
	node   *node
}

func (r recorded) Send(ctx context.Context, a runner.Attempt) ([]byte, error) {
	n, name := r.node, paramsOf(a).Name
	if c, err := n.runner.Call(context.Background(), a.Key); err == nil {
		n.sent[name]++
		n.require(n.sent[name] <= c.Attempts+c.Probes, "unrecorded request: %s was sent %d times, with %d attempts and %d probes", name, n.sent[name], c.Attempts, c.Probes)
	}
	return r.target.Send(ctx, a)
}

func (r *run) boot() *node {
	r.current.dead = false
	n := &node{run: r, tools: map[string]*runner.Tool[intent, string]{}}
	var err error
	n.runner, err = runner.Open(r.env(context.Background()), r.db, runner.Config{Lease: lease, Poll: lease / 4, Retention: retention, Logger: slog.New(slog.DiscardHandler)})
	r.require(err == nil, "opening the journal: %v", err)
	for i, tool := range []runner.Tool[intent, string]{
		{Kind: runner.Sealable, Target: r.plain},
		{Kind: runner.Sealable, Target: r.guarded},
		{Kind: runner.Keyed, KeyTTL: 1000 * retention, Target: r.plain},
		{Kind: runner.Keyed, KeyTTL: keyTTL, Target: r.expiring},
		{Target: r.keyless},
		{Target: r.keyless, Reconcile: r.keyless.find},
	} {
		sealer, _ := tool.Target.(runner.Sealer)
		tool.Name, tool.Target, tool.Delivery = toolNames[i], recorded{sealer, tool.Target, n}, delivery
		n.tools[tool.Name] = runner.Register(n.runner, tool)
	}
	n.task = runner.Define(n.runner, "task", budget, n.carryOut)
	n.endpoint = runner.DefineOperation(n.runner, r.ledger, runner.Endpoint{Purpose: "endpoint", Budget: budget, Wait: time.Hour}, n.carryOut)
	n.notify = semel.Define(r.ledger, "notify", func(ctx context.Context, tx *sql.Tx, in notice) (bool, error) {
		call := in.intent
		call.Refuse = false
		if call.Stream != "" { // Only commits leave their place behind, and they are in order.
			r.places++
			call.Stream, call.Place = in.Tool+call.Stream, r.places
		}
		_, err := n.tools[in.Tool].Enqueue(ctx, tx, runner.Message[intent]{Params: call, Stream: call.Stream})
		if err == nil && in.Refuse {
			err = semel.Reject("refused", "")
		}
		return true, err
	})
	return n
}

// carryOut is the code of every task. Like careless code, it compensates after any error.
func (n *node) carryOut(ctx context.Context, run *runner.Run, p plan) (string, error) {
	for i, tool := range p.Tools {
		in := p.step(i)
		out, err := n.tools[tool].Call(ctx, run, fmt.Sprint(i), in)
		if err == nil || errors.Is(err, semel.ErrResultExpired) {
			n.told("a task", in.Name, true)
			n.require(err != nil || out == in.Name, "false final answer: %s got the result %q", in.Name, out)
			continue
		}
		_, undoErr := n.tools["sealable"].Call(ctx, run, "undo", intent{Name: p.Name + " undo"})
		if undoErr == nil {
			n.count("compensations")
			n.told("a task that compensates", in.Name, false)
		}
		return "", semel.Reject("failed", fmt.Sprint(i))
	}
	return p.Name, nil
}

// answered checks what the caller of a task heard.
func (n *node) answered(p plan, out string, err error) {
	rejection, rejected := errors.AsType[*semel.Rejection](err)
	switch {
	case err == nil:
		n.require(out == p.Name, "false final answer: %s got the result %q", p.Name, out)
		n.told("a task's caller", p.step(len(p.Tools)-1).Name, true)
	case rejected && rejection.Code == "cancelled":
		n.told("a cancelled task's caller", p.step(0).Name, false)
	case rejected:
		n.told("a task's caller", p.Name+" step "+rejection.Detail, false)
	}
}

// impatient runs f with a context that may end early.
func (n *node) impatient(f func(ctx context.Context)) {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	a := n.current
	a.hangUp, a.patience = cancel, n.now.Add(n.upTo(12*lease))
	f(ctx)
	a.hangUp = nil
}

// act does one thing that a sending process or its operator might.
func (n *node) act() {
	if len(n.plans) == 0 || n.rand.IntN(6) == 0 {
		p := plan{Name: fmt.Sprint("task ", len(n.plans)), Refuse: n.rand.IntN(12)}
		for range 1 + n.rand.IntN(4) {
			p.Tools = append(p.Tools, toolNames[n.rand.IntN(len(toolNames))])
		}
		n.plans = append(n.plans, p)
	}
	// Mostly a recent one, so that processes meet on it.
	ctx, p := context.Background(), n.plans[max(0, len(n.plans)-1-int(2*n.rand.ExpFloat64()*n.rand.ExpFloat64()))]
	switch roll := n.rand.IntN(20); {
	case roll < 5:
		n.impatient(func(ctx context.Context) { out, err := n.task.Run(ctx, owner, p.Name, p); n.answered(p, out, err) })
	case roll < 6:
		_ = n.task.Start(ctx, owner, p.Name, p)
	case roll < 8:
		p.Name += " behind an endpoint"
		n.count("operations")
		n.impatient(func(ctx context.Context) {
			out, _, err := n.endpoint.Do(ctx, owner, p.Name, p)
			n.answered(p, out, err)
		})
	case roll < 13:
		n.enqueue()
	case roll < 15:
		n.meddle(p)
	default:
		_, _ = n.runner.WorkDue(ctx)
	}
}

func (n *node) enqueue() {
	n.count("operations")
	in := notice{toolNames[n.rand.IntN(len(toolNames))], intent{Name: fmt.Sprint("notice ", len(n.notices)), Refuse: n.rand.IntN(8) == 0, Stream: []string{"", "a", "b"}[n.rand.IntN(3)]}}
	n.notices = append(n.notices, in)
	if _, receipt, _ := n.notify.Do(context.Background(), owner, in.Name, in); receipt.Outcome == semel.Rejected {
		n.told("a rejected operation", in.Name, false)
	}
}

// meddle is an operator who knows nothing, and whom the runner must keep from doing harm.
func (n *node) meddle(p plan) {
	ctx := context.Background()
	if n.rand.IntN(2) == 0 {
		id := []runner.TaskID{{Owner: owner, Name: "task", ID: p.Name}, {Owner: owner, Name: "endpoint", ID: p.Name + " behind an endpoint"}}[n.rand.IntN(2)]
		if n.runner.CancelTask(ctx, id.Key(), operator) == nil {
			n.count("cancelled tasks")
		}
	}
	stuck, _ := n.runner.Calls(ctx, runner.CallFilter{Stuck: true})
	if len(stuck) > 0 {
		if _, err := n.runner.Retry(ctx, stuck[n.rand.IntN(len(stuck))].Key, runner.Budget{}, operator); err == nil {
			n.count("operators' retries")
		}
	}
}
