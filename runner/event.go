package runner

import (
	"fmt"
	"slices"
	"time"

	"github.com/semel-go/semel"
)

// EventType names a change of a call or a task.
type EventType string

// The events of a call.
const (
	// EventPrepared: its key and bytes are stored.
	EventPrepared       EventType = "prepared"
	EventAttemptStarted EventType = "attempt_started"
	// EventIdentified: the target has named the scope that a sealable call acts in.
	EventIdentified EventType = "identified"
	// EventTransient: an attempt ended without a final answer.
	EventTransient EventType = "transient"
	// EventObserved: a final answer came.
	EventObserved EventType = "observed"
	// EventStopped: it gave up. It is an event of a task too.
	EventStopped EventType = "stopped"
	// EventProbed: a seal, a replay or a reconciliation started.
	EventProbed EventType = "probed"
	// EventUnsettled: that settled nothing.
	EventUnsettled EventType = "unsettled"
	// EventResumed: its task ran again. It is an event of a task too.
	EventResumed EventType = "resumed"
	// EventAbandoned: its task went on without it, so it is never sent.
	EventAbandoned EventType = "abandoned"

	// EventRetried and those after it are an operator's.
	EventRetried EventType = "retried"
	// EventAsked: the target is to be asked for the outcome.
	EventAsked   EventType = "asked"
	EventDecided EventType = "decided"
	// EventCancelled is an event of a task too.
	EventCancelled EventType = "cancelled"
)

// Event is one change. Its JSON is the stored form.
type Event struct {
	Time time.Time `json:"time"`
	Type EventType `json:"type"`
	// Outcome is, for EventTransient, that of the one attempt.
	Outcome Outcome `json:"outcome,omitempty"`
	Status  Status  `json:"status,omitempty"`
	Code    string  `json:"code,omitempty"`
	Detail  string  `json:"detail,omitempty"`
	// Until is the end of the wait or the lease that starts here.
	Until     time.Time `json:"until,omitzero"`
	Resumable bool      `json:"resumable,omitempty"`
	Caller    string    `json:"caller,omitempty"`
	Purpose   string    `json:"purpose,omitempty"`
	// By and Reason say who decided, and why.
	By     string `json:"by,omitempty"`
	Reason string `json:"reason,omitempty"`
	Budget Budget `json:"budget,omitzero"`
}

// from lists the states in which each event can happen. None leaves Done.
var from = map[EventType][]State{
	EventPrepared:       {""},
	EventAttemptStarted: {Pending},
	EventIdentified:     {Sending},
	EventTransient:      {Sending},
	EventObserved:       {Pending, Sending, Settling, Parked},
	EventStopped:        {Pending},
	EventProbed:         {Settling},
	EventUnsettled:      {Settling},
	EventResumed:        {Parked},
	EventAbandoned:      {Parked},
	EventRetried:        {Pending, Settling, Parked},
	EventAsked:          {Settling, Parked},
	EventDecided:        {Settling, Parked},
	EventCancelled:      {Pending, Sending, Settling, Parked},
}

// next returns a call after an event. It is the only way in which a call changes, both as it
// happens and when the journal is read.
func next(c Call, e Event) (Call, error) {
	if !slices.Contains(from[e.Type], c.State) {
		return c, fmt.Errorf("%w: a call that is %s cannot be %s", ErrState, c.State, e.Type)
	}
	if e.Code != "" || e.Type == EventObserved || e.Type == EventDecided {
		c.Code, c.Detail = e.Code, e.Detail
	}
	switch e.Type {
	case EventPrepared:
		c.State, c.Outcome, c.Due = Pending, Unsent, e.Time
		c.grant(c.Budget, e.Time)
	case EventAttemptStarted:
		c.started(e)
	case EventIdentified:
		c.as, c.Due = semel.Scope{Caller: e.Caller, Purpose: e.Purpose, Key: c.Key}, e.Until
	case EventTransient:
		c.doubt, c.arrived = c.doubt || e.Outcome == Unknown, c.arrived || e.Outcome != Unsent
		c.State, c.Outcome, c.Due = Pending, c.outcomeSoFar(), e.Until
		if c.Stop == Cancelled {
			c.giveUp(e.Time)
		}
	case EventObserved, EventDecided:
		c.State, c.Outcome, c.Due = Done, e.Outcome, time.Time{}
		if e.Outcome == Unsent {
			c.doubt, c.arrived, c.resumable = false, false, false
			c.giveUp(e.Time)
		}
	case EventStopped:
		c.Stop, c.resumable = e.Status, e.Resumable
		c.giveUp(e.Time)
	case EventProbed:
		c.Probes, c.Due = c.Probes+1, e.Until
	case EventUnsettled:
		if c.Due = e.Until; e.Until.IsZero() {
			c.State = Parked
		}
	case EventResumed, EventRetried:
		if c.State, c.Stop, c.Due = Pending, "", e.Time; e.Type == EventRetried {
			c.grant(e.Budget, e.Time)
		} else if e.Budget.Calls > 0 {
			c.budget.Calls = e.Budget.Calls
		}
	case EventAbandoned:
		c.State = Done
	case EventAsked:
		c.State, c.Due, c.probed, c.asked = Settling, e.Time, c.Probes, true
	case EventCancelled:
		if c.Stop, c.resumable = Cancelled, false; c.State != Sending {
			c.giveUp(e.Time)
		}
	}
	c.Events = append(c.Events, e)
	return c, nil
}

func (c *Call) grant(b Budget, at time.Time) {
	c.budget, c.granted, c.probed, c.deadline = b.filled(c.outbox()), c.Attempts, c.Probes, time.Time{}
	if !c.outbox() {
		c.deadline = c.budget.endFrom(at)
	}
}

func (c *Call) started(e Event) {
	if !c.arrived {
		c.keyed = e.Time
	}
	if c.outbox() && c.Attempts == c.granted { // Waiting for its turn in a stream costs it nothing.
		c.deadline = c.budget.endFrom(e.Time)
	}
	c.State, c.Outcome, c.Due = Sending, Unknown, e.Until
	c.Attempts++
}

func (c *Call) outcomeSoFar() Outcome {
	switch {
	case c.doubt:
		return Unknown
	case c.arrived:
		return Refused
	}
	return Unsent
}

// giveUp leaves the outcome as it is, whatever the reason.
func (c *Call) giveUp(at time.Time) {
	switch c.State, c.Due = Parked, (time.Time{}); {
	case c.InDoubt() && c.Settles:
		c.State, c.Due = Settling, at
	case !c.InDoubt() && c.Stop == Cancelled:
		c.State = Done
	}
}
