package runner

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/semel-go/semel"
)

// answer is how an attempt or a probe ended.
type answer struct {
	// final is set if that decides the call. Otherwise the Failure's verdict counts.
	final Outcome
	Failure
	// result is what to store as Call.Result.
	result []byte
}

// maxDetail is the length in characters of the longest stored error.
const maxDetail = 300

func answerOf(result []byte, err error) (a answer) {
	if err == nil && len(result) <= maxSize {
		return answer{final: Applied, result: append([]byte{}, result...)} // nil would mean lost.
	}
	if err == nil {
		err = &Failure{Verdict: ResultLost, Code: "too_large", Err: fmt.Errorf("the result is %d bytes long; the limit is %d", len(result), maxSize)}
	}
	said := &semel.Rejection{}
	if failure, ok := errors.AsType[*Failure](err); ok && failure != nil {
		a.Failure = *failure
		said.Code, said.Detail, said.Data = a.Code, failure.Error(), a.Data
	} else if rejection, ok := errors.AsType[*semel.Rejection](err); ok && rejection != nil {
		a.final, a.Code, *said = Rejected, rejection.Code, *rejection
	} else {
		said.Detail = fmt.Sprint(err)
	}
	a.Code, a.Err = clip(cmp.Or(a.Code, "failed")), errors.New(clip(said.Detail))
	switch a.Verdict {
	case ResultLost:
		a.final = Applied
		return a
	case KeySealed:
		a.final = Sealed
	default:
	}
	if a.result, err = json.Marshal(said); err != nil || len(a.result) > maxSize {
		a.result, _ = json.Marshal(semel.Rejection{Code: a.Code, Detail: a.Error()})
	}
	return a
}

func clip(text string) string { return fmt.Sprintf("%.*s", maxDetail, text) }

func (a answer) event(t EventType, outcome Outcome, now time.Time) Event {
	e := Event{Time: now, Type: t, Outcome: outcome, Code: a.Code}
	if a.Err != nil {
		e.Detail = a.Err.Error()
	}
	return e
}

// afterSilence returns the events that follow from the end of an attempt's lease.
func (c *Call) afterSilence(now time.Time, jitter float64) []Event {
	a := answer{Failure: Failure{Code: "lease_expired", Err: errors.New("the process that made the attempt went silent")}}
	if c.Kind == Sealable && c.as.Caller == "" { // It must record its scope before it sends, and now cannot.
		a.Verdict = NotSent
	}
	return c.after(a, now, jitter)
}

// after returns the events that follow from the answer to the attempt under way.
func (c *Call) after(a answer, now time.Time, jitter float64) []Event {
	// An outbox call is meant to arrive, so a mere no parks it where an operator sees it.
	if a.Verdict == Declined && (!c.doubt || c.Kind == ReadOnly) && !c.outbox() {
		a.final = Rejected
	}
	if a.final != "" {
		return []Event{a.event(EventObserved, a.final, now)}
	}
	failed := a.event(EventTransient, Unknown, now)
	switch a.Verdict {
	case NotSent, Blocked:
		failed.Outcome = Unsent
	case Busy, Denied, Declined:
		failed.Outcome = Refused
	default:
	}
	failed.Until = now.Add(c.budget.wait(c.Attempts-c.granted, jitter, a.RetryAfter)).Truncate(time.Millisecond)
	then, _ := next(*c, failed)
	stop := Event{Time: now, Type: EventStopped, Status: ToolError}
	switch {
	case then.State != Pending:
		return []Event{failed}
	case a.Verdict == Declined, a.Verdict == Unanswerable:
	case (a.Verdict == Denied || a.Verdict == Blocked) && !c.outbox():
		stop.Resumable = true
	default:
		if stop.Status, stop.Reason = then.obstacle(then.Kind, then.KeyTTL, failed.Until); stop.Status == "" {
			return []Event{failed}
		}
	}
	failed.Until = time.Time{}
	return []Event{failed, stop}
}

// obstacle returns why a tool of this kind may make no attempt at this time, if there is a reason.
func (c *Call) obstacle(kind Kind, ttl time.Duration, at time.Time) (Status, string) {
	used := c.Attempts - c.granted
	switch unsafe := c.hazard(kind, ttl, at); {
	case unsafe != "":
		return RetryExhausted, unsafe
	case used >= c.budget.Attempts, c.Attempts >= maxAttempts:
		return RetryExhausted, "it has used its attempts"
	case used >= c.budget.Calls:
		return BudgetExhausted, "the task has used its calls"
	case reached(at, c.deadline):
		return BudgetExhausted, "the next attempt would come after the deadline"
	}
	return "", ""
}

// hazard returns why an attempt at this time could have a second effect, or "".
func (c *Call) hazard(kind Kind, ttl time.Duration, at time.Time) string {
	switch {
	case !reached(at, c.sendableUntil(kind, ttl)):
		return ""
	case kind == Unsafe:
		return "an attempt may have run, and the tool is unsafe"
	}
	return "an attempt may have run, and the target may have dropped the key"
}

// afterProbe returns the event that follows from the answer to a probe.
func (c *Call) afterProbe(a answer, now time.Time, jitter float64) Event {
	if a.final != "" {
		return a.event(EventObserved, a.final, now)
	}
	e := a.event(EventUnsettled, "", now)
	if used := c.Probes - c.probed; a.Verdict != Unanswerable && used < c.budget.Settling && c.Probes < maxAttempts {
		e.Until = now.Add(c.budget.wait(used, jitter, a.RetryAfter)).Truncate(time.Millisecond)
	}
	return e
}
