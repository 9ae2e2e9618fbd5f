package check

import (
	"fmt"
	"slices"
	"time"
)

// The checks that race, cut and hold requests, and kill the server.

const (
	twins      = 8
	twinRounds = 3
	// inFlight is how many writes are under way at the kill.
	inFlight = 4
	poll     = 5 * time.Millisecond
)

// together completes requests within microseconds of each other, by holding each one's last byte.
func (p *probe) together(requests []request) []*attempt {
	var attempts []*attempt
	for _, r := range requests {
		attempts = append(attempts, p.hold(r, r.beforeEnd()))
	}
	p.pause(p.file.Quiet)
	for _, a := range attempts {
		a.release()
	}
	return attempts
}

func concurrentTwins(p *probe) string {
	m := p.meter(p.first, p.unit)
	for range twinRounds {
		r, heard := p.fresh(), 0
		var refused *answer
		for _, twin := range p.together(slices.Repeat([]request{r}, twins)) {
			a := p.record("twin", r, twin.await())
			if !a.silent() {
				heard++
			}
			if a.refusal() && !a.temporary() {
				refused = &a
			}
		}
		m.retry(r, 0)
		if refused != nil {
			p.fail("a twin got the final %v for a write that took effect", refused)
		}
		if heard < 2 {
			p.giveUp("only %d of %d twins were heard, so there was no race", heard, twins)
		}
	}
	return fmt.Sprintf("one effect in each of %d rounds of %d twins", twinRounds, twins)
}

func lostReply(p *probe) string {
	m, r := p.meter(p.first, p.unit), p.fresh()
	first := p.hold(r, r.whole())
	p.record("first attempt; reset unread once its effect shows", r, answer{})
	deadline := time.Now().Add(p.file.Timeout)
	for wait := poll; p.number(p.look("count", p.file.Count, p.first)).Cmp(m.start) == 0; wait *= 2 {
		if time.Now().After(deadline) {
			p.giveUp("the first attempt had no effect within %v, so there was no reply to lose", p.file.Timeout)
		}
		p.pause(min(wait, time.Second))
	}
	first.reset()
	m.retry(r, m.effects())
	return "one effect, and the retry succeeded"
}

func hangUp(p *probe) string {
	m := p.meter(p.first, p.unit)
	for _, cut := range []func(request) int{request.midBody, request.whole} {
		r := p.fresh()
		first := p.hold(r, cut(r))
		first.hangUp()
		p.record(fmt.Sprintf("first attempt; closed after %d of %d bytes", first.sent, r.whole()), r, answer{})
		m.retry(r, m.effects())
	}
	return "one effect after a hang-up in the request, and one after a hang-up at its end"
}

func lateFirstAttempt(p *probe) string {
	m, overtaken := p.meter(p.first, p.unit), false
	// A server that locks the key on seeing the headers rightly lets no retry past the first
	// cut. The second keeps the key from it.
	for _, cut := range []func(request) int{request.midBody, request.requestLine} {
		r := p.fresh()
		first := p.hold(r, cut(r))
		p.record(fmt.Sprintf("first attempt; held after %d of %d bytes", first.sent, r.whole()), r, answer{})
		p.pause(p.file.Quiet)
		early := p.send("retry", r)
		first.release()
		late := p.record("first attempt; released", r, first.await())
		overtaken = overtaken || early.success() && !late.silent()
		m.retry(r, 0)
	}
	if !overtaken {
		p.giveUp("the server never took a first attempt after its retry had succeeded")
	}
	return "one effect, although the first attempt arrived after its retry"
}

func restart(p *probe) string {
	if p.server == nil {
		p.giveUp("the file has no start command, and only a server that was started here is killed")
	}
	m, answered := p.meter(p.first, p.unit), p.fresh()
	m.apply(answered)
	var requests []request
	for range inFlight {
		requests = append(requests, p.fresh())
	}
	// By the first answer the others are likely to be somewhere between claim and commit.
	attempts := p.together(requests)
	answers := []answer{p.record("write before the kill", requests[0], attempts[0].await())}
	if err := p.server.kill(p.ctx); err != nil {
		p.giveUp("%v", err)
	}
	p.steps = append(p.steps, Step{What: "server killed"})
	for _, a := range attempts[1:] {
		answers = append(answers, p.record("write during the kill", a.request, a.await()))
	}
	if err := p.server.start(p.ctx); err != nil {
		p.giveUp("%v", err)
	}
	p.steps = append(p.steps, Step{What: "server started again"})

	survived := 1 + m.effects()
	if promised := 1 + len(slices.DeleteFunc(answers, func(a answer) bool { return !a.success() })); survived < promised {
		p.fail("the restart lost the effects of %d answered writes", promised-survived)
	}
	answers = nil
	for _, r := range append(requests, answered) {
		answers = append(answers, p.insist("retry", r))
	}
	n := survived + m.effects()
	if n <= len(answers) {
		for _, a := range answers {
			p.wantSuccess("retry", a, p.fresh)
		}
	}
	if n != len(answers) {
		p.fail("%d keys had %d effects", len(answers), n)
	}
	return fmt.Sprintf("%d keys had %d effects across a kill", len(answers), n)
}
