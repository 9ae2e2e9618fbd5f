package check

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/semel-go/semel/internal/fault"
	"github.com/semel-go/semel/internal/printable"
)

const (
	// maxShown bounds each text in the evidence.
	maxShown  = 500
	firstWait = 20 * time.Millisecond
)

// probe is one check in progress.
type probe struct {
	*run
	ctx   context.Context //nolint:containedctx // A probe is one call.
	steps []Step
}

// decided unwinds a check that cannot pass.
type decided struct {
	verdict Verdict
	reason  string
}

// play runs a check, which returns its reason to pass unless it calls fail or giveUp.
func (r *run) play(ctx context.Context, c check) (result Result) {
	ctx, closeSockets := context.WithCancel(ctx)
	defer closeSockets()
	p := &probe{run: r, ctx: ctx}
	defer func() {
		if stop := recover(); stop != nil {
			d, ok := stop.(decided)
			if !ok {
				panic(stop)
			}
			result = Result{Verdict: d.verdict, Reason: d.reason}
		}
		if result.Name, result.Steps = c.name, p.steps; result.Verdict == Fail {
			result.Cause, result.Cure = c.cause, c.cure
		}
	}()
	return Result{Verdict: Pass, Reason: c.play(p)}
}

func (p *probe) fail(format string, args ...any)   { p.decide(Fail, format, args) }
func (p *probe) giveUp(format string, args ...any) { p.decide(Inconclusive, format, args) }

// decide cleans the arguments alone, so that a short secret does not blot out our own words.
func (p *probe) decide(verdict Verdict, format string, args []any) {
	for i, arg := range args {
		if _, isNumber := arg.(int); !isNumber {
			args[i] = p.show(fmt.Sprint(arg))
		}
	}
	panic(decided{verdict, fmt.Sprintf(format, args...)})
}

// show makes text from the server or the file fit for the evidence.
func (r *run) show(text string) string {
	if text = r.hide(strings.TrimSpace(text)); len(text) > maxShown {
		text = strings.ToValidUTF8(text[:maxShown], "") + "…"
	}
	return printable.Text(text)
}

func (p *probe) record(what string, r request, a answer) answer {
	step := Step{What: what, Request: p.show(r.Method + " " + r.Path), Key: r.key, Body: p.show(r.Body), Status: a.status, Answer: p.show(string(a.body))}
	if a.err != nil {
		step.Error = p.show(a.err.Error())
	}
	p.steps = append(p.steps, step)
	return a
}

func (p *probe) pause(d time.Duration) {
	if err := fault.Sleep(p.ctx, d); err != nil {
		p.giveUp("the run was stopped")
	}
}

// newKey is a plain UUID, the one form that nearly every API accepts.
func newKey() string { return uuid.NewString() }

func (p *probe) encode(w write, key string, as headers) request {
	r, err := p.file.request(w, key, as)
	if err != nil {
		p.giveUp("the request cannot be made: %v", err)
	}
	return r
}

func (p *probe) keyed(w write, key string, as headers) request {
	return p.encode(w.fill(key, ""), key, as)
}

// fresh is the file's write under a new key.
func (p *probe) fresh() request { return p.keyed(p.file.Write, newKey(), p.first) }

func (p *probe) send(what string, r request) answer {
	return p.record(what, r, p.target.exchange(p.ctx, r))
}

// hold sends the first n bytes of a request and leaves its socket open.
func (p *probe) hold(r request, n int) *attempt {
	a := p.target.begin(p.ctx, r, n)
	if a.err != nil {
		p.giveUp("the request could not be sent: %v", p.record("held request", r, answer{err: a.err}))
	}
	return a
}

// insist resends as a careful client does, until the answer is final or patience runs out.
func (p *probe) insist(what string, r request) answer {
	left := p.file.Patience
	for backOff := firstWait; ; backOff *= 2 {
		began := time.Now()
		a := p.send(what, r)
		if left -= time.Since(began); !a.temporary() || left <= 0 || a.retryAfter() > left {
			return a
		}
		wait := min(left, max(backOff, a.retryAfter()))
		p.pause(wait)
		left -= wait
	}
}

// must sends a write that is not under test.
func (p *probe) must(what string, r request) answer {
	a := p.send(what, r)
	if !a.success() {
		p.giveUp("the %s got %v instead of a success", what, a)
	}
	return a
}

// wantSuccess fails the check if a request was turned down because of its key. A control
// under a new key tells that from a server that is down or out of stock.
func (p *probe) wantSuccess(what string, a answer, control func() request) {
	switch {
	case a.success():
		return
	case a.silent():
		p.giveUp("the %s got %v", what, a)
	case a.retryAfter() > p.file.Patience:
		p.giveUp("the %s got %v with a Retry-After beyond the patience of %v", what, a, p.file.Patience)
	}
	p.must("control under a new key", control())
	p.fail("the %s ended with %v, although the write succeeds under a new key", what, a)
}
