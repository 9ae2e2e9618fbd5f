package runner

import (
	"time"

	"github.com/semel-go/semel"
)

// Kind says when a call may be sent again.
type Kind string

// The kinds.
const (
	// Unsafe is never sent again once an attempt may have run. It is the default.
	Unsafe Kind = "unsafe"
	// Keyed is sent again under the same key, for as long as the target keeps keys.
	Keyed Kind = "keyed"
	// Sealable is keyed, and its target can say for good what became of a key.
	Sealable Kind = "sealable"
	// ReadOnly is sent again freely.
	ReadOnly Kind = "read-only"
)

// Outcome is what a call did, as far as the sender knows.
type Outcome string

// The outcomes. The last three are final.
const (
	// Unsent: no attempt can have arrived.
	Unsent Outcome = "unsent"
	// Refused: every attempt was turned away before it ran.
	Refused Outcome = "refused"
	// Unknown: an attempt may have run.
	Unknown  Outcome = "unknown"
	Applied  Outcome = "applied"
	Rejected Outcome = "rejected"
	// Sealed: it had no effect, and never will.
	Sealed Outcome = "sealed"
)

// State is what is being done about a call.
type State string

// The states.
const (
	// Pending: it waits for its next attempt, or for its turn in a stream.
	Pending State = "pending"
	// Sending: an attempt is under way.
	Sending State = "sending"
	// Settling: it has given up as unknown, and the runner is asking its target.
	Settling State = "settling"
	// Parked: it has given up, and waits for an operator.
	Parked State = "parked"
	// Done: nothing about it changes any more.
	Done State = "done"
)

// Status is how a task stands, and also why a call gave up.
type Status string

// The statuses.
const (
	Running   Status = "running"
	Completed Status = "completed"
	// RetryExhausted: a call has used its attempts, or may not be sent again.
	RetryExhausted Status = "retry_exhausted"
	// BudgetExhausted: the task has used its calls or its time.
	BudgetExhausted Status = "budget_exhausted"
	// ToolError: a call was rejected, refused or held back.
	ToolError Status = "tool_error"
	// PolicyError: the policy or the task's own code failed.
	PolicyError Status = "policy_error"
	Cancelled   Status = "cancelled"
)

// Call is one intent, with its key and its bytes.
type Call struct {
	Key   string `json:"key"`
	Owner string `json:"owner"`
	Tool  string `json:"tool"`
	Terms
	// OriginKey is the key of the operation that enqueued it, if one did.
	OriginKey string `json:"origin_key,omitempty"`

	State   State   `json:"state"`
	Outcome Outcome `json:"outcome"`
	// Stop is why it gave up, if it did. That says nothing of what it did.
	Stop Status `json:"stop,omitempty"`
	// Code and Detail describe the latest failure or the rejection.
	Code   string `json:"code,omitempty"`
	Detail string `json:"detail,omitempty"`
	// Attempts counts the attempts, and Probes the requests made to settle it.
	Attempts int `json:"attempts"`
	Probes   int `json:"probes,omitempty"`
	// Due is when it is next taken up: for an attempt under way, the end of its lease.
	Due    time.Time `json:"due,omitzero"`
	Events []Event   `json:"events"`

	Params []byte `json:"-"`
	// Result is an applied call's result, or nil if that could not be had. For any other call
	// it is what came with the latest answer, as a semel.Rejection in JSON.
	Result []byte `json:"-"`
	// Position orders calls by their creation. It is for CallFilter.Before.
	Position int64 `json:"position,omitempty"`

	progress
	row
}

// Terms are fixed when a call is prepared.
type Terms struct {
	// Task, TaskID and Step place a task's call, and are empty in the outbox.
	Task   string `json:"task,omitempty"`
	TaskID string `json:"task_id,omitempty"`
	Step   string `json:"step,omitempty"`
	// OriginPurpose is the purpose of the operation that enqueued it, if one did.
	OriginPurpose string `json:"origin_purpose,omitempty"`

	Kind     Kind          `json:"kind"`
	KeyTTL   time.Duration `json:"key_ttl,omitempty"`
	Stream   string        `json:"stream,omitempty"`
	Resource string        `json:"resource,omitempty"`
	// Budget holds, for a task's call, what the task had left.
	Budget Budget `json:"budget,omitzero"`
	// Settles is set if the runner tries to settle it when it gives up.
	Settles bool `json:"settles,omitempty"`
	// Carried is what Config.Observer gave.
	Carried string `json:"carried,omitempty"`
}

// progress is what the events say beyond Call's exported fields.
type progress struct {
	// doubt is set once an attempt that has ended may have run, and arrived once one was turned away.
	doubt, arrived bool
	// keyed is when the target may first have seen the key.
	keyed time.Time
	// as is the scope that a sealable call acts in.
	as semel.Scope

	// budget holds from the counts granted and probed on.
	budget          Budget
	granted, probed int
	deadline        time.Time
	// resumable is set if it stopped for a refusal that may since have been lifted.
	resumable bool
	// asked is set once an operator has asked for settling, which allows a seal.
	asked bool
}

// row is what the journal needs to write a record again.
type row struct {
	// stamp is that of the stored row, or 0 if there is none yet.
	stamp int64
	// log is the stored form of the events.
	log []byte
}

func (c *Call) outbox() bool { return c.Task == "" }

func (c *Call) taskID() TaskID { return TaskID{c.Owner, c.Task, c.TaskID} }

// InDoubt reports a write whose outcome is unknown.
func (c *Call) InDoubt() bool { return c.Outcome == Unknown && c.Kind != ReadOnly }

// wrote reports a write that was applied.
func (c *Call) wrote() bool { return c.Outcome == Applied && c.Kind != ReadOnly }

// stuck reports a call that an operator should know of.
func (c *Call) stuck() bool {
	return c.State == Parked || c.State != Done && c.doubt && c.InDoubt()
}

// probing reports a probe under way.
func (c *Call) probing() bool { return c.Events[len(c.Events)-1].Type == EventProbed }

// blocks reports whether later calls of its stream must wait.
func (c *Call) blocks() bool {
	return c.Stream != "" && c.State != Done && (c.Stop != Cancelled || c.State == Sending)
}

// sendableUntil returns the time from which a tool of this kind must not send the call, or zero.
func (c *Call) sendableUntil(kind Kind, ttl time.Duration) time.Time {
	switch {
	case !c.doubt, kind == ReadOnly, kind == Sealable && ttl == 0:
		return time.Time{}
	case kind == Unsafe:
		return time.UnixMilli(0)
	}
	// The last tenth is for the way there, and for clocks that differ.
	return c.keyed.Add(ttl - ttl/10)
}

// reached reports whether t is at or past a limit that is set.
func reached(t, limit time.Time) bool { return !limit.IsZero() && !t.Before(limit) }
