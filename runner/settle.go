package runner

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/semel-go/semel"
)

// probe asks the target, once, what became of a call that has given up as unknown.
func (d *driver) probe(ctx context.Context) error {
	r, c := d.runner, d.call
	ask := d.reconciled
	// A target that has dropped the key would seal it afresh, whatever it once did.
	if c.Kind == Sealable && d.sealer != nil && (c.asked || !c.outbox() && !d.noSeal) && !reached(r.now(), d.keyEnd()) {
		ask = d.sealed
	}
	refusal := d.permit(ctx)
	if err := ctx.Err(); err != nil {
		return err
	}
	if err := d.startProbe(ctx); err != nil {
		return err
	}
	var a answer
	if refusal == nil {
		a = ask(ctx)
	} else if a = answerOf(nil, refusal); refusal.Verdict == Blocked {
		a.Verdict = Unanswerable
	}
	if a.final == "" {
		a.result = nil // What the last attempt heard stays.
	}
	number := c.Probes
	return d.conclude(ctx, a, func(now time.Time) []Event {
		if c.State != Settling || c.Probes != number {
			return nil
		}
		return []Event{c.afterProbe(a, now, r.env.Random())}
	})
}

func (d *driver) startProbe(ctx context.Context) error {
	now := d.runner.now()
	return d.save(ctx, nil, Event{Time: now, Type: EventProbed, Until: now.Add(d.runner.config.Lease)})
}

// keyEnd returns when a sealable call's target may drop its key, or zero.
func (d *driver) keyEnd() time.Time {
	ttl := d.call.KeyTTL
	if ttl == 0 || d.keyTTL > 0 && d.keyTTL < ttl {
		ttl = d.keyTTL
	}
	return d.call.sendableUntil(Sealable, ttl)
}

func (d *driver) probeEnd() time.Time { return d.runner.now().Add(d.call.budget.Timeout) }

// sealed seals the call's scope. A receipt that is there may be another request's, so only a
// replay of the call's own bytes makes it the answer.
func (d *driver) sealed(ctx context.Context) answer {
	var outcome semel.Outcome
	_, err := d.request(ctx, earliest(d.probeEnd(), d.keyEnd()), func(ctx context.Context, a Attempt) (_ []byte, err error) {
		outcome, err = d.sealer.Seal(ctx, a)
		return nil, err
	})
	if err != nil {
		return unsettled("seal_failed", err)
	}
	switch outcome {
	case semel.Sealed:
		return answerOf(nil, &Failure{Verdict: KeySealed, Code: "sealed", Err: errors.New("the key was sealed before any attempt ran")})
	case semel.Applied, semel.Rejected:
		if refusal := d.permit(ctx); refusal != nil {
			return answerOf(nil, refusal)
		}
		if err := d.startProbe(ctx); err != nil {
			return unsettled("replay_failed", err)
		}
		return answerOf(d.request(ctx, earliest(d.probeEnd(), d.keyEnd()), d.target.Send))
	case semel.Forgotten:
		return answerOf(nil, &Failure{Verdict: Unanswerable, Code: "forgotten", Err: errors.New("the target no longer knows the key's outcome")})
	default:
		return unsettled("seal_failed", fmt.Errorf("the seal said %q, which settles nothing", outcome))
	}
}

func (d *driver) reconciled(ctx context.Context) answer {
	if d.reconcile == nil {
		return answerOf(nil, &Failure{Verdict: Unanswerable, Code: "cannot_settle", Err: errors.New("the key cannot be sealed, or no longer, and the tool has no Reconcile")})
	}
	outcome := Unknown
	result, err := d.request(ctx, d.probeEnd(), func(ctx context.Context, a Attempt) (result []byte, err error) {
		result, outcome, err = d.reconcile(ctx, a)
		return result, err
	})
	switch {
	case err != nil:
		return unsettled("reconcile_failed", err)
	case outcome == Applied:
		return answerOf(result, nil)
	case outcome == Sealed:
		return answerOf(nil, &Failure{Verdict: KeySealed, Code: "never", Err: errors.New("the target says that it did not happen and never will")})
	}
	return unsettled("absent", errors.New("the target has no trace of it so far"))
}

// unsettled is the failure of a question about the call. No verdict of its own is the call's.
func unsettled(code string, err error) answer {
	failure := &Failure{Code: code, Err: err}
	if own, ok := errors.AsType[*Failure](err); ok {
		failure.RetryAfter = own.RetryAfter
	}
	return answerOf(nil, failure)
}
