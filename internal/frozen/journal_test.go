package frozen

import (
	"context"
	"database/sql"
	"encoding/json"
	"fmt"
	"time"

	"github.com/semel-go/semel"
	"github.com/semel-go/semel/runner"
)

// task defines a task of steps through tool, and returns what runs it.
func (p *process) task(name string, budget runner.Budget, tool runner.Tool[string, string]) (*runner.Runner, func(id, in string) string) {
	r := p.runner()
	task := runner.Define(r, name, budget, steps(runner.Register(r, tool)))
	return r, func(id, in string) string { return answer(task.Run(p.ctx(), "acme", id, in)) }
}

func (p *process) shipments(budget runner.Budget) (*runner.Runner, func(id, in string) string) {
	return p.task("ship", budget, runner.Tool[string, string]{Name: "carrier", Kind: runner.Keyed, KeyTTL: day, Func: p.send})
}

func writeTasks(p *process) {
	r, run := p.shipments(runner.Budget{Calls: 9, Attempts: 5, Timeout: time.Minute, Deadline: 2 * day, Backoff: time.Second, Settling: 3})
	p.faults = map[string]error{"label": errLost, "stamp": errKilled, "crate": semel.Reject("too_heavy", "30 kg at most")}
	p.at(longAgo)
	run("pruned", "pack")
	p.at(0)
	p.want(answer(r.Prune(p.ctx())), "{Tasks:1}")
	run("finished", "pack weigh")
	run("rejected", "crate")
	p.want(run("pending", "pack label post"), "error: left")
	p.want(run("killed", "stamp"), "error: killed")
	p.want(run("late", "label"), "error: left")
}

func checkTasks(p *process) {
	r, run := p.shipments(runner.Budget{})
	p.patient = true
	p.want(run("finished", "pack weigh"), "pack done, weigh done")
	p.want(run("finished", "pack"), "error: mismatch")
	p.want(run("rejected", "crate"), "rejection {Code:too_heavy Detail:30 kg at most}")
	p.want(run("pruned", "pack"), "error: result expired")
	p.want(p.taskHistory(r, "ship", "pruned"), "completed, final true", "{Time:-1440h0m0s Type:ended Status:completed}", "{Time:0s Type:pruned}")
	p.ran()

	p.want(p.history(r, "d2928f0460955d570a9073447d03-f235ee132026a8e7"),
		"carrier of acme: pending, unknown",
		"{Task:ship TaskID:pending Step:label Kind:keyed KeyTTL:24h0m0s Budget:{Calls:8 Attempts:5 Timeout:1m0s Deadline:48h0m0s Backoff:1s Settling:3} Carried:trace-1}",
		"{Time:0s Type:prepared}",
		"{Time:0s Type:attempt_started Until:10s}",
		"{Time:0s Type:transient Outcome:unknown Code:failed Detail:the answer was lost}")
	p.want(run("pending", "pack label post"), "pack done, label done, post done")
	p.ran("send label, attempt 2, key d2928f0460955d570a9073447d03-f235ee132026a8e7", "send post, attempt 1, key d2928f0460955d570a9073447d03-aab82ded0af08dce")
	// A new step takes what is left of the task's stored budget.
	c, err := r.Call(p.ctx(), "d2928f0460955d570a9073447d03-aab82ded0af08dce")
	p.want(answer(c.Terms, err),
		"{Task:ship TaskID:pending Step:post Kind:keyed KeyTTL:24h0m0s Budget:{Calls:6 Attempts:5 Timeout:1m0s Deadline:47h59m0s Backoff:1s Settling:3} Carried:trace-1}")

	p.want(run("killed", "stamp"), "stamp done")
	p.ran("send stamp, attempt 2, key 92b95fc9e99a1efe10c7ce20cb83-21ec3e4a17dbab3e")

	p.at(day) // The target may have dropped the key.
	p.want(run("late", "label"), "error: unknown")
}

func (p *process) payouts() (*runner.Runner, func(id, in string) string) {
	return p.task("payout", runner.Budget{Calls: 20}, runner.Tool[string, string]{Name: "wire", Func: p.send, Resource: func(in string) string { return "account " + in }})
}

func writeUnsafe(p *process) {
	_, run := p.payouts()
	p.faults = map[string]error{"rent": errLost, "wages": errKilled, "tax": errDenied, "tip?": errDenied}
	p.want(run("parked", "rent"), "error: unknown")
	p.want(run("killed", "wages"), "error: killed")
	p.want(run("went-on", "tip? fee"), "fee done")
	for range 2 { // The second run resumes it.
		p.want(run("refused", "tax"), "error: its call is refused")
	}
}

func checkUnsafe(p *process) {
	const parked = "4539a072c12fb6c49a192476c15c-fb1b0263d4cbea33"
	r, run := p.payouts()
	p.work(r)
	p.want(run("parked", "rent"), "error: unknown")
	p.want(run("killed", "wages"), "error: unknown")
	p.want(run("again", "rent"), "error: held")
	p.want(answer(r.Retry(p.ctx(), parked, runner.Budget{}, operator)), "error: not possible")
	p.want(p.history(r, parked),
		"wire of acme: parked, unknown",
		"{Task:payout TaskID:parked Step:rent Kind:unsafe Resource:account rent Budget:{Calls:20} Carried:trace-1}",
		"{Time:0s Type:prepared}",
		"{Time:0s Type:attempt_started Until:10s}",
		"{Time:0s Type:transient Outcome:unknown Code:failed Detail:the answer was lost}",
		"{Time:0s Type:stopped Status:retry_exhausted}")
	p.want(p.history(r, "30276d1006ef61d3d935abfced87-6403a39cf1875307"),
		"wire of acme: done, refused",
		"{Task:payout TaskID:went-on Step:tip? Kind:unsafe Resource:account tip? Budget:{Calls:20} Carried:trace-1}",
		"{Time:0s Type:prepared}",
		"{Time:0s Type:attempt_started Until:10s}",
		"{Time:0s Type:transient Outcome:refused Code:denied Detail:denied}",
		"{Time:0s Type:stopped Status:tool_error Resumable:true}",
		"{Time:0s Type:abandoned}")

	_, err := r.Settle(p.ctx(), parked, runner.Applied, []byte(`"on the statement"`), operator)
	must(p.T, err)
	p.want(run("parked", "rent"), "on the statement")
	p.ran()

	p.want(run("refused", "tax"), "tax done")
	p.ran("send tax, attempt 3, key 43542fa3116b3dffd7fe2b34166f-6610cbda67e711cb")
}

// bank is a sealable target.
type bank struct {
	*process
	caller string
}

func (b bank) Identify(context.Context, runner.Attempt) (semel.Scope, error) {
	return semel.Scope{Caller: b.caller, Purpose: "debit"}, nil
}

func (b bank) Send(_ context.Context, a runner.Attempt) ([]byte, error) {
	b.note("send %s", a.Params)
	return nil, errLost
}

func (b bank) Seal(_ context.Context, a runner.Attempt) (semel.Outcome, error) {
	b.note("seal %s", describe(a.As))
	return semel.Sealed, b.faults["seal"]
}

func (p *process) debits(caller string) (*runner.Runner, func(id, in string) string) {
	return p.task("collect", runner.Budget{Calls: 20, Attempts: 1}, runner.Tool[string, string]{Name: "bank", Kind: runner.Sealable, Target: bank{p, caller}})
}

func writeSealable(p *process) {
	r, run := p.debits("first-token")
	p.faults = map[string]error{"seal": errLost}
	p.want(run("settling", "fee"), "error: unknown")
	_, err := r.Ask(p.ctx(), "f72c0d25cde720f4530a40e68bd8-b29db68c2afb979d", operator)
	must(p.T, err)
}

func checkSealable(p *process) {
	r, run := p.debits("second-token")
	p.want(p.history(r, "f72c0d25cde720f4530a40e68bd8-b29db68c2afb979d"),
		"bank of acme: settling, unknown",
		"{Task:collect TaskID:settling Step:fee Kind:sealable Budget:{Calls:20 Attempts:1} Settles:true Carried:trace-1}",
		"{Time:0s Type:prepared}",
		"{Time:0s Type:attempt_started Until:10s}",
		"{Time:0s Type:identified Until:10s Caller:first-token Purpose:debit}",
		"{Time:0s Type:transient Outcome:unknown Code:failed Detail:the answer was lost}",
		"{Time:0s Type:stopped Status:retry_exhausted}",
		"{Time:0s Type:probed Until:10s}",
		"{Time:0s Type:unsettled Code:seal_failed Detail:the answer was lost}",
		"{Time:0s Type:asked By:ops Reason:ticket 7}",
		"{Time:0s Type:probed Until:10s}",
		"{Time:0s Type:unsettled Code:seal_failed Detail:the answer was lost}")
	p.work(r)
	p.ran("seal {Caller:first-token Purpose:debit Key:f72c0d25cde720f4530a40e68bd8-b29db68c2afb979d}")
	p.want(run("settling", "fee"), "error: its call is sealed")
}

// agent runs an agent whose policy proposes the purchases.
func (p *process) agent() string {
	r := p.runner()
	runner.Register(r, runner.Tool[string, string]{Name: "look", Kind: runner.ReadOnly, Func: p.send})
	runner.Register(r, runner.Tool[string, string]{Name: "buy", Kind: runner.Keyed, Func: p.send, Intent: func(in string) string { return in }})
	task := runner.DefineAgent(r, runner.Agent[string]{Name: "buyer", Tools: []string{"look", "buy"}, Tolerant: true,
		Policy: func(_ context.Context, _ string, s runner.AgentState) (runner.Action, error) {
			p.note("decision %d", s.Decisions+1)
			action := purchases[s.Decisions]
			if action.Tool == runner.Finish {
				for _, o := range s.Observations {
					p.note("%s %s: %s %s, repeat %t, problem %t", o.Tool, o.Params, o.Outcome, o.Result, o.Repeat, o.Problem != "")
				}
			}
			return action, nil
		}})
	return answer(task.Run(p.ctx(), "acme", "supplies", "restock"))
}

func action(tool, word string) runner.Action {
	return runner.Action{Tool: tool, Params: json.RawMessage(fmt.Sprintf("%q", word))}
}

var purchases = []runner.Action{
	action("look", "shelf"), action("sell", "ink"), action("buy", "ink"), action("buy", "ink"), action("buy", "paper"),
	action("buy", "ink"), action("look", "bill"), action(runner.Finish, "stocked"),
}

func writeAgent(p *process) {
	p.faults = map[string]error{"paper": errLost}
	p.want(p.agent(), "error: left")
}

func checkAgent(p *process) {
	p.want(p.agent(), `"stocked"`)
	p.ran(
		"send paper, attempt 2, key 99dadabb1d40f43f26681c814f5f-06fafee3aa1aa2d8",
		"decision 6",
		"decision 7",
		"send bill, attempt 1, key 99dadabb1d40f43f26681c814f5f-221d1a4213233964",
		"decision 8",
		`look "shelf": applied "shelf done", repeat false, problem false`,
		"sell : unsent , repeat false, problem true",
		`buy "ink": applied "ink done", repeat false, problem false`,
		`buy "ink": applied "ink done", repeat true, problem false`,
		`buy "paper": applied "paper done", repeat false, problem false`,
		`buy "ink": applied "ink done", repeat true, problem false`,
		`look "bill": applied "bill done", repeat false, problem false`)
}

func (p *process) outbox() (*runner.Runner, func(key, stream string, messages ...string) []string) {
	r := p.runner()
	mail := runner.Register(r, runner.Tool[string, string]{Name: "mail", Kind: runner.Keyed, KeyTTL: day, Func: p.send, Delivery: runner.Budget{Backoff: time.Hour}})
	op := semel.Define(p.ledger(), "notify", func(ctx context.Context, tx *sql.Tx, in []runner.Message[string]) ([]string, error) {
		p.note("notify %s", in[0].Params)
		return mail.Enqueue(ctx, tx, in...)
	})
	return r, func(key, stream string, words ...string) []string {
		var messages []runner.Message[string]
		for _, word := range words {
			messages = append(messages, runner.Message[string]{Params: word, Stream: stream})
		}
		keys, _, err := op.Do(p.ctx(), "acme", key, messages)
		must(p.T, err)
		return keys
	}
}

func writeOutbox(p *process) {
	r, notify := p.outbox()
	p.faults = map[string]error{"second": errLost, "bounced": &runner.Failure{Verdict: runner.Declined, Code: "no_mailbox"}}
	notify("in-order", "order 1", "first", "second", "third")
	p.work(r)
	bounced := notify("bounced", "", "bounced")[0]
	p.work(r)
	_, err := r.Retry(p.ctx(), bounced, runner.Budget{Attempts: 2}, operator)
	must(p.T, err)
	p.work(r)
	_, err = r.Settle(p.ctx(), bounced, runner.Unsent, nil, operator)
	must(p.T, err)
	_, err = r.Cancel(p.ctx(), bounced, operator)
	must(p.T, err)
}

func checkOutbox(p *process) {
	r, notify := p.outbox()
	calls, err := r.Outbox(p.ctx(), semel.Scope{Caller: "acme", Purpose: "notify", Key: "in-order"})
	must(p.T, err)
	for _, c := range calls {
		p.note("%s is %s, %s", c.Key, c.State, c.Outcome)
	}
	keys := notify("in-order", "order 1", "first", "second", "third")
	p.ran(keys[0]+" is done, applied", keys[1]+" is pending, unknown", keys[2]+" is pending, unsent")
	p.want(p.history(r, notify("bounced", "", "bounced")[0]),
		"mail of acme: done, unsent",
		"{OriginPurpose:notify Kind:keyed KeyTTL:24h0m0s Budget:{Backoff:1h0m0s} Carried:trace-1}",
		"{Time:0s Type:prepared}",
		"{Time:0s Type:attempt_started Until:10s}",
		"{Time:0s Type:transient Outcome:refused Code:no_mailbox Detail:no_mailbox}",
		"{Time:0s Type:stopped Status:tool_error}",
		"{Time:0s Type:retried By:ops Reason:ticket 7 Budget:{Attempts:2}}",
		"{Time:0s Type:attempt_started Until:10s}",
		"{Time:0s Type:transient Outcome:refused Code:no_mailbox Detail:no_mailbox}",
		"{Time:0s Type:stopped Status:tool_error}",
		"{Time:0s Type:decided Outcome:unsent By:ops Reason:ticket 7}",
		"{Time:0s Type:cancelled By:ops Reason:ticket 7}")

	fourth := notify("new", "order 1", "fourth")[0]
	p.work(r)
	p.ran("notify fourth") // The second is not due, and holds up the stream.
	p.at(time.Hour)
	p.work(r)
	p.ran("send second, attempt 2, key "+keys[1], "send third, attempt 1, key "+keys[2], "send fourth, attempt 1, key "+fourth)
}
