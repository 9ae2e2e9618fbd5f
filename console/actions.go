package console

import (
	"context"
	"encoding/json"
	"net/http"
	"strconv"
	"strings"

	"github.com/semel-go/semel/internal/inspect"
	"github.com/semel-go/semel/runner"
)

// action is something that an operator can do to a record.
type action struct {
	// Subject is the route of the record's page.
	Subject      string
	Label, Means string
	take         func(*visit, context.Context, runner.Decision) error
}

var actions = map[string]action{
	"seal": {"receipt", "Seal", "Closes this scope for good: a request that arrives later is refused, and has no effect. " +
		"If an attempt lands first, its outcome stands.", (*visit).seal},
	"settle": {"call", "Settle", "Records what you have found out. The runner takes your word for it, and the call's task goes on.", (*visit).settle},
	"ask": {"call", "Ask the target", "Has a worker ask the target what became of the call. A sealable target seals the key if it has not seen it.",
		func(v *visit, ctx context.Context, d runner.Decision) error {
			return errorOf(v.Journal.Ask(ctx, v.param("key"), d))
		}},
	"retry": {"call", "Retry", "Has a worker send the call again, with the same key and a fresh budget. It is refused if that could have a second effect.",
		func(v *visit, ctx context.Context, d runner.Decision) error {
			return errorOf(v.Journal.Retry(ctx, v.param("key"), runner.Budget{}, d))
		}},
	"cancel": {"call", "Cancel the call", "Ends its attempts for good, and lets its stream go on. It undoes nothing: an unknown call stays unknown.",
		func(v *visit, ctx context.Context, d runner.Decision) error {
			return errorOf(v.Journal.Cancel(ctx, v.param("key"), d))
		}},
	"resume": {"task", "Resume", "Hands the task to a worker. Its finished steps are not sent again.",
		func(v *visit, ctx context.Context, d runner.Decision) error {
			return v.Journal.ResumeTask(ctx, v.param("key"), d)
		}},
	"cancel-task": {"task", "Cancel the task", "Ends the task for good, and cancels its open calls. It undoes none of its steps.",
		func(v *visit, ctx context.Context, d runner.Decision) error {
			return v.Journal.CancelTask(ctx, v.param("key"), d)
		}},
}

func errorOf[T any](_ T, err error) error { return err }

// offer is the link to an action's confirmation.
type offer struct{ Label, Link string }

func offerOf(name string, pairs ...string) offer {
	return offer{actions[name].Label, link("act", append(pairs, "do", name)...)}
}

// confirmation is the form that comes before an action. One of its records is set.
type confirmation struct {
	action
	// Back is the record's page.
	Back    string
	Receipt *receiptPage
	Call    *callPage
	Task    *taskPage
}

var errReadOnly = &problem{http.StatusForbidden, "The console is read-only", "It has no name for you to record with an action. " +
	"Whoever runs it can allow actions with semel console --operator, or with Config.Operator in Go."}

func (v *visit) confirm(ctx context.Context) (view, error) {
	a, known := actions[v.Query.Get("do")]
	switch {
	case v.Operator == "":
		return view{}, errReadOnly
	case !known:
		return view{}, notFound("The console has no such action.")
	}
	c := confirmation{action: a, Back: link(a.Subject, "key", v.param("key"))}
	var err error
	switch a.Subject {
	case "receipt":
		c.Receipt = new(receiptPage)
		*c.Receipt, err = v.loadReceipt(ctx)
		c.Back = receiptLink(c.Receipt.Receipt)
	case "call":
		c.Call = new(callPage)
		*c.Call, err = v.loadCall(ctx)
	default:
		c.Task = new(taskPage)
		*c.Task, err = v.loadTask(ctx)
	}
	if err != nil {
		return view{}, err
	}
	return view{template: "confirm", Title: a.Label, Section: a.Subject + "s", Data: c}, nil
}

const maxForm = 1 << 20

func (v *visit) readForm(w http.ResponseWriter, r *http.Request) error {
	if v.Operator == "" {
		return errReadOnly
	}
	r.Body = http.MaxBytesReader(w, r.Body, maxForm)
	if err := r.ParseForm(); err != nil {
		return badInput("The form cannot be read, or is larger than 1 MiB.")
	}
	v.Query = r.Form
	return nil
}

// act takes the action and returns its record's address, or else the form again with what was typed.
func (v *visit) act(ctx context.Context) (page view, next string, err error) {
	if page, err = v.confirm(ctx); err != nil {
		return page, "", err
	}
	c := page.Data.(confirmation)
	// Since the form was shown, the call may have been sent again. What the operator knows may
	// not cover that attempt.
	if v.Query.Get("do") == "settle" && v.Query.Get("attempts") != strconv.Itoa(c.Call.Attempts) {
		return page, "", &problem{http.StatusConflict, "The call has changed", "It has made another attempt since you opened this form. Check again what became of it."}
	}
	if err := c.take(v, ctx, runner.Decision{By: v.Operator, Reason: strings.TrimSpace(v.Query.Get("reason"))}); err != nil {
		return page, "", err
	}
	return page, c.Back, nil
}

func (v *visit) seal(ctx context.Context, d runner.Decision) error {
	return errorOf(v.Ledger.Seal(ctx, v.scope(), inspect.Decision(d)))
}

func (v *visit) settle(ctx context.Context, d runner.Decision) error {
	var result []byte
	if text := strings.TrimSpace(v.Query.Get("result")); text != "" {
		// A final result that its task cannot read could never be corrected.
		if err := json.Unmarshal([]byte(text), new(json.RawMessage)); err != nil {
			return badInput("The result is not JSON: " + err.Error() + ". Text needs double quotes around it.")
		}
		result = []byte(text)
	}
	return errorOf(v.Journal.Settle(ctx, v.param("key"), runner.Outcome(v.Query.Get("outcome")), result, d))
}
