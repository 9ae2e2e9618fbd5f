package main

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"github.com/semel-go/semel/internal/httpcall"
	"github.com/semel-go/semel/internal/printable"
	"github.com/semel-go/semel/runner"
)

const exitUnknown = exit(5)

// outcomeExits has no entry for applied.
var outcomeExits = map[runner.Outcome]error{
	runner.Rejected: exit(3), runner.Unsent: exit(4), runner.Refused: exit(4), runner.Sealed: exit(4), runner.Unknown: exitUnknown,
}

// body is bytes in JSON. Base64 is set as well if they are not UTF-8, which Text cannot hold exactly.
type body struct {
	Text   string `json:"body"`
	Base64 []byte `json:"body_base64,omitempty"`
}

func bodyOf(data []byte) body {
	if utf8.Valid(data) {
		return body{Text: string(data)}
	}
	return body{Text: string(data), Base64: data}
}

// callReport is what semel call --json prints.
type callReport struct {
	Outcome  runner.Outcome `json:"outcome"`
	ID       string         `json:"id"`
	Key      string         `json:"key"`
	Attempts int            `json:"attempts"`
	Status   int            `json:"status"`
	body
	Code   string `json:"code,omitempty"`
	Detail string `json:"detail,omitempty"`
	// Stopped is why no more was sent, and Next what to do about it.
	Stopped string `json:"stopped,omitempty"`
	Next    string `json:"next,omitempty"`
}

// printReport ends with the exit code of the outcome.
func printReport(cmd *cobra.Command, id string, report httpcall.Report, asJSON bool) (err error) {
	answer := httpcall.AnswerOf(report.Call)
	r := callReport{
		Outcome: report.Outcome, ID: id, Key: report.Key, Attempts: report.Attempts, Status: answer.Status, body: bodyOf(answer.Body),
		Code: report.Code, Detail: report.Detail, Stopped: stopReason(report.Call), Next: nextStep(report.Call),
	}
	if answer.Lost != "" {
		r.Code, r.Detail = "body_lost", answer.Lost
	}
	if report.Obstacle != nil {
		r.Stopped = plainError(report.Obstacle)
	}
	if asJSON {
		err = printJSON(cmd.OutOrStdout(), r)
	} else {
		err = printBytes(cmd.OutOrStdout(), answer.Body)
	}
	summary := joinSet(", ", fmt.Sprintf("%s (attempts %d", r.Outcome, r.Attempts), labelled("status ", statusText(r.Status)), labelled("key ", r.Key)) + ")"
	for _, line := range []string{summary, joinSet(": ", r.Code, r.Detail), labelled("stopped: ", r.Stopped), labelled("next: ", r.Next)} {
		if line != "" && (r.Outcome != runner.Applied || r.Code != "") { // Cron mails whatever a job prints.
			cmd.PrintErrln("semel:", printable.Text(line))
		}
	}
	return cmp.Or(err, outcomeExits[r.Outcome])
}

func labelled(label, value string) string {
	if value == "" {
		return ""
	}
	return label + value
}

func statusText(status int) string {
	if status == 0 {
		return ""
	}
	return fmt.Sprint(status)
}

// plainError leaves out the part of a refusal that only a Go program needs.
func plainError(err error) string {
	return strings.TrimPrefix(err.Error(), runner.ErrState.Error()+": ")
}

// stopReason returns why a call that has no final outcome gave up, if it did.
func stopReason(c runner.Call) string {
	if c.Stop == runner.Cancelled {
		return "it was cancelled"
	} else if c.Stop == "" || c.State == runner.Done {
		return ""
	}
	for _, e := range slices.Backward(c.Events) {
		if e.Type == runner.EventStopped {
			return e.Reason
		}
	}
	return ""
}

// nextStep says what to do about a call of semel call that is neither applied nor rejected.
func nextStep(c runner.Call) string {
	const again = "run the same semel call again"
	const maybe = "it may have happened, so do not use a new --id; " + again
	switch {
	case c.Outcome == runner.Applied, c.Outcome == runner.Rejected:
		return ""
	case c.State == runner.Done:
		return "it had no effect and never will; to make the request after all, use a new --id"
	case c.Outcome != runner.Unknown:
		return "it has had no effect; mend the cause, and " + again
	case c.Kind == runner.ReadOnly:
		return again
	case c.Key == "", c.State == runner.Sending:
		return maybe + " to learn more"
	case c.Kind == runner.Sealable:
		return maybe + ", or ask the target with: semel calls settle " + c.Key
	case c.Kind == runner.Keyed && c.Stop != runner.Cancelled:
		return fmt.Sprintf("%s, which resends it only while the target keeps the key (%v from the first attempt). After that, %s",
			maybe, c.KeyTTL, howToDecide(c.Key))
	}
	return "it may have happened, and is not sent again; " + howToDecide(c.Key)
}

func howToDecide(key string) string {
	return "find out from the target what became of it, and record that in the same --journal with: semel calls settle " +
		key + " --as applied|rejected|sealed|unsent --reason TEXT"
}
