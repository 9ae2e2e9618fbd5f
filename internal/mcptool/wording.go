package mcptool

import (
	"fmt"
	"strings"
	"time"

	"github.com/semel-go/semel"
	"github.com/semel-go/semel/internal/wire"
)

// Everything that a model reads is in this file. Models make up another key when they are
// asked for a "unique" one or told to "try again", so neither is ever said, and only a final
// "no" speaks of a new key.
const (
	keyDescription = "Names this one action, so that it is carried out only once: up to 255 ASCII characters, " +
		"such as the id of the order or task that it is for. Whenever you repeat the call, after an error, a timeout " +
		"or no answer, send exactly the same key and arguments. Changing the key carries the action out a second time."
	lookupDescription = "Tells what became of an earlier call, and changes nothing. " +
		`The outcome "absent" is not final: that call may still arrive.`
	sealDescription = "Settles an earlier call whose outcome is unclear. If that call has an outcome, this returns it; " +
		"if not, this makes sure that it is never carried out. It undoes nothing."

	newKeyAllowed = "If the action is still wanted, that is a separate call with a new key."
	keepKey       = "Do not change the key: that could carry the action out twice."
	askUser       = "Do not work around this with other keys. Stop and tell the user."
)

// advice says what a write's next step is.
var advice = map[string]string{
	wire.RetrySameKey: "This settles nothing. Repeat the call with exactly the same arguments and the same key, or settle it with " + SealTool + ". " + keepKey,
	wire.FixRequest:   "This attempt did not run, which says nothing of earlier ones. Correct the call, and keep the key of any earlier attempt.",
	wire.UseNewKey:    "This is final: the action was not carried out, and never will be under this key. " + newKeyAllowed,
	wire.Stop:         askUser,
}

// findings says what the outcome of a look-up or a seal means.
var findings = map[semel.Outcome]string{
	semel.Applied:   "A call with this key was carried out. To get its result, repeat it with the same arguments and the same key. " + keepKey,
	semel.Rejected:  "A call with this key was rejected, and that is final. To get the reason, repeat it with the same arguments and the same key.",
	semel.Sealed:    advice[wire.UseNewKey],
	semel.Forgotten: "Whether it was carried out is no longer known. " + askUser,
	semel.Absent:    "The call has had no effect so far, but may still arrive. " + advice[wire.RetrySameKey],
}

// deliveries says how the calls stand that a write left in the outbox.
var deliveries = map[wire.Delivery]string{
	wire.Delivered:   "Its calls to other services have been delivered.",
	wire.Pending:     "Its calls to other services are saved, but not all delivered yet. They are sent without your help, and " + LookupTool + " shows how they stand.",
	wire.Stopped:     "Not all of its calls to other services are known to be delivered, and one is no longer being sent. " + askUser,
	wire.Unavailable: "Whether it has calls to other services that are not delivered yet cannot be read just now; " + LookupTool + " can tell later.",
}

// message returns the text for the model. problem is nil after a success.
func message(r role, a answer, problem *wire.Problem) string {
	var sentences []string
	say := func(format string, args ...any) { sentences = append(sentences, fmt.Sprintf(format, args...)) }
	switch outcome := a.receipt.Outcome; {
	case outcome != "" && a.receipt.Time.IsZero():
		say("The outcome for key %q is: %s.", a.key, outcome)
	case outcome != "":
		say("The outcome for key %q is: %s, at %s.", a.key, outcome, a.receipt.Time.Format(time.RFC3339))
	case r == writing && problem.Next == wire.RetrySameKey && a.key != "":
		say("The outcome for key %q is not known yet.", a.key)
	}
	if r == writing && wire.Replayed(a.receipt, a.err) {
		say("This is a replay of the answer from that time; nothing was done now.")
	}
	if problem != nil {
		say("Error %s.", strings.TrimSuffix(problem.Error(), ": "))
	}
	if step := nextStep(r, a, problem); step != "" {
		say("%s", step)
	}
	if a.calls.Delivery != "" {
		say("%s", deliveries[a.calls.Delivery])
	}
	return strings.Join(sentences, " ")
}

func nextStep(r role, a answer, problem *wire.Problem) string {
	receipt, done := a.receipt, "The action is done"
	if a.calls.Delivery != "" && a.calls.Delivery != wire.Delivered { // "Done" would be passed on as "the mail was sent".
		done = "The action is committed"
	}
	switch {
	case r == reading:
		return ""
	case r == asking && problem == nil:
		return findings[receipt.Outcome]
	case r == asking:
		return "This settles nothing about the earlier call. " + keepKey
	case problem == nil && receipt.Replayed:
		return done + ". If you meant a further action and not a repeat, tell the user that this key had been used."
	case problem == nil:
		return done + "."
	case receipt.Outcome == semel.Applied:
		return done + " all the same. " + keepKey
	case receipt.Outcome == "" && problem.Code == wire.KeyMismatch.Code:
		return "That request may have been carried out. If this was meant as a repeat, send its arguments unchanged. " + askUser
	}
	return advice[problem.Next]
}
