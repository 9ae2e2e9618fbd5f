package runner

import (
	"context"
	"errors"
	"time"

	"github.com/semel-go/semel"
	"github.com/semel-go/semel/internal/fault"
)

// driver moves one call on, for its task or for a worker. Whoever wins a write may act on it.
type driver struct {
	*tool
	call *Call
	// holder is the call's task, if this process is running it.
	holder *TaskRecord
	// saved, if set, is called after each write.
	saved func()
}

func (d *driver) save(ctx context.Context, result []byte, events ...Event) error {
	err := d.runner.journal.saveCall(ctx, d.call, d.holder, result, events...)
	if d.saved != nil {
		d.saved()
	}
	if c := d.call; err == nil && c.State == Parked && d.holder == nil {
		d.runner.config.Logger.WarnContext(ctx, "runner: a call is parked", "key", c.Key, "tool", c.Tool, "outcome", c.Outcome, "code", c.Code)
	}
	return err
}

// advance does the one thing that the call is due for.
func (d *driver) advance(ctx context.Context) error {
	switch d.call.State {
	case Sending:
		return d.save(ctx, nil, d.call.afterSilence(d.runner.now(), d.runner.env.Random())...)
	case Settling:
		return d.probe(ctx)
	default:
		return d.attempt(ctx)
	}
}

// permit asks Config.Authorize. A refusal is Blocked, or NotSent if it may pass.
func (d *driver) permit(ctx context.Context) *Failure {
	c := d.call
	if d.runner.config.Authorize == nil {
		return nil
	}
	// A worker takes up no other call of the tool meanwhile.
	ctx, cancel := context.WithTimeout(ctx, c.budget.Timeout)
	defer cancel()
	err := d.runner.authorize(ctx, Request{Owner: c.Owner, Task: c.Task, Tool: c.Tool, Params: c.Params})
	if err == nil {
		return nil
	}
	if failure, ok := errors.AsType[*Failure](err); ok && failure.Verdict == Busy || ctx.Err() != nil {
		return &Failure{Verdict: NotSent, Code: "not_authorized_yet", Err: err}
	}
	return &Failure{Verdict: Blocked, Code: "forbidden", Err: err}
}

func (d *driver) attempt(ctx context.Context) error {
	r, c := d.runner, d.call
	refusal := d.permit(ctx)
	if err := ctx.Err(); err != nil {
		return err
	}
	now := r.now()
	if stop := d.stopAt(now, refusal); stop.Status != "" {
		return d.save(ctx, nil, stop)
	}
	if err := d.save(ctx, nil, Event{Time: now, Type: EventAttemptStarted, Until: now.Add(r.config.Lease)}); err != nil {
		return err
	}
	number, end := c.Attempts, earliest(now.Add(c.budget.Timeout), c.deadline, c.sendableUntil(c.Kind, c.KeyTTL), c.sendableUntil(d.kind, d.keyTTL))
	if r.config.Observer != nil {
		var ended func(Call)
		ctx, ended = r.config.Observer.Attempt(ctx, *c)
		defer func() { ended(*c) }()
	}
	if refusal == nil {
		refusal = d.identify(ctx, end)
	}
	var a answer
	if refusal == nil {
		a = answerOf(d.request(ctx, end, d.target.Send))
	} else {
		a = answerOf(nil, refusal)
	}
	return d.conclude(ctx, a, func(now time.Time) []Event {
		if c.State != Sending || c.Attempts != number {
			return nil
		}
		return c.after(a, now, r.env.Random())
	})
}

// stopAt returns the event that takes the place of an attempt. It has no status if none does.
func (d *driver) stopAt(now time.Time, refusal *Failure) Event {
	c, stop := d.call, Event{Time: now, Type: EventStopped}
	if stop.Status, stop.Reason = c.obstacle(c.Kind, c.KeyTTL, now); stop.Status != "" {
		return stop
	}
	switch {
	case refusal != nil && refusal.Verdict == Blocked:
		stop.Status, stop.Code, stop.Detail, stop.Resumable = ToolError, refusal.Code, clip(refusal.Error()), true
	case c.Kind == Sealable && d.sealer == nil:
		stop.Status, stop.Reason, stop.Resumable = ToolError, "the tool is no longer sealable", true
	default: // A deploy may have found that the target promises less.
		stop.Status, stop.Reason = c.obstacle(d.kind, d.keyTTL, now)
	}
	return stop
}

// identify records the scope that a sealable call acts in. Once an attempt may have run, that stays.
func (d *driver) identify(ctx context.Context, end time.Time) *Failure {
	c := d.call
	if c.Kind != Sealable || c.doubt {
		return nil
	}
	var as semel.Scope
	_, err := d.request(ctx, end, func(ctx context.Context, a Attempt) (_ []byte, err error) {
		if as, err = d.sealer.Identify(ctx, a); err == nil && as.Caller == "" {
			err = errors.New("the target named no caller")
		}
		return nil, err
	})
	if as.Key = c.Key; err == nil && as != c.as {
		err = d.save(ctx, nil, Event{Time: d.runner.now(), Type: EventIdentified, Caller: as.Caller, Purpose: as.Purpose, Until: d.runner.now().Add(d.runner.config.Lease)})
	}
	if err == nil {
		return nil
	}
	// Whatever it says is about the look-up. The call has not left.
	failure := Failure{Code: "not_identified", Err: err}
	if own, ok := errors.AsType[*Failure](err); ok {
		failure = *own
	}
	if failure.Verdict > Busy {
		failure.Verdict = Blocked
	} else {
		failure.Verdict = NotSent
	}
	return &failure
}

// gentle is a cause of cancellation that leaves an attempt under way this long to end, since
// cutting it would make its outcome unknown.
type gentle time.Duration

func (gentle) Error() string { return "the runner is letting go of this work" }

// request runs one recorded request, under a lease, until end at the latest.
func (d *driver) request(ctx context.Context, end time.Time, send func(context.Context, Attempt) ([]byte, error)) (result []byte, err error) {
	r, c := d.runner, d.call
	defer r.leases.hold(&lease{operation: renewCall, key: c.Key, stamp: c.stamp, ends: c.Due, limit: end})()
	if err = r.env.Reach(fault.Sending); err == nil && reached(r.now(), c.Due) {
		// While this process stood still, the call may have been settled as one that never happened.
		err = r.leases.extend(renewCall, c.Key, c.stamp, r.now().Add(r.config.Lease))
	}
	left := end.Sub(r.now())
	if _, spared := errors.AsType[gentle](context.Cause(ctx)); err != nil || left <= 0 || ctx.Err() != nil && !spared {
		return nil, &Failure{Verdict: NotSent, Code: "not_sent", Err: errors.New("its time was up before it left")}
	}
	own, cancel := context.WithTimeout(context.WithoutCancel(ctx), left)
	defer cancel()
	defer context.AfterFunc(ctx, func() {
		grace, _ := errors.AsType[gentle](context.Cause(ctx))
		time.AfterFunc(time.Duration(grace), cancel)
	})()
	attempt := Attempt{Key: c.Key, Owner: c.Owner, Kind: c.Kind, Number: c.Attempts, Params: c.Params, MayHaveRun: c.doubt, As: c.as}
	err = r.guard(c.Tool, func() (err error) { result, err = send(own, attempt); return err })
	return result, err
}

// conclude records an answer. follow returns its events, or nil if the call has moved on
// without it, and then only a final answer still counts.
func (d *driver) conclude(ctx context.Context, a answer, follow func(now time.Time) []Event) error {
	r, c := d.runner, d.call
	if err := r.env.Reach(fault.Answered); err != nil {
		return errors.Join(ErrJournal, err)
	}
	// The answer is all that stands between a known outcome and an unknown one.
	ctx = context.WithoutCancel(ctx)
	for start := r.now(); c.State != Done; {
		now := r.now()
		events := follow(now)
		if events == nil && a.final == "" {
			return nil
		} else if events == nil {
			events = []Event{a.event(EventObserved, a.final, now)}
		}
		err := d.save(ctx, a.result, events...)
		if err == nil {
			return nil
		}
		if errors.Is(err, errStale) {
			err = r.journal.reload(ctx, c)
		}
		if err != nil && (!errors.Is(err, ErrJournal) || now.Sub(start) >= r.config.Lease || r.env.Sleep(ctx, r.config.Poll) != nil) {
			return err
		}
	}
	if a.final != "" && (a.final == Applied) != (c.Outcome == Applied) && c.Kind != ReadOnly {
		r.config.Logger.ErrorContext(ctx, "runner: a late answer contradicts how a call was settled", "key", c.Key, "tool", c.Tool, "outcome", c.Outcome, "answer", a.final)
	}
	return nil
}

// earliest returns the first of the times that are set.
func earliest(first time.Time, others ...time.Time) time.Time {
	for _, t := range others {
		if reached(first, t) {
			first = t
		}
	}
	return first
}
