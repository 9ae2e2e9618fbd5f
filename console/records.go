package console

import (
	"context"
	"slices"

	"github.com/semel-go/semel"
	"github.com/semel-go/semel/internal/inspect"
	"github.com/semel-go/semel/internal/payload"
	"github.com/semel-go/semel/runner"
)

// maxRelated is how many of a task's or a receipt's calls a page lists.
const maxRelated = 100

// related holds the latest of some calls.
type related struct {
	Calls   []runner.Call
	Omitted int64
}

func latest(calls []runner.Call) related {
	omitted := max(0, len(calls)-maxRelated)
	return related{calls[omitted:], int64(omitted)}
}

// checkKey refuses what PostgreSQL could not even compare.
func checkKey(key string) error {
	if err := payload.CheckName("key", key); err != nil {
		return badInput(sentence(err.Error()))
	}
	return nil
}

func (v *visit) scope() semel.Scope {
	return semel.Scope{Caller: v.Query.Get("caller"), Purpose: v.Query.Get("purpose"), Key: v.Query.Get("key")}
}

type receiptPage struct {
	inspect.Detail
	// Others have the same key in another scope.
	Others []inspect.Receipt
	Outbox related
	// Task is the key of the task that the operation waits for.
	Task    string
	Actions []offer
}

func (v *visit) receipt(ctx context.Context) (view, error) {
	p, err := v.loadReceipt(ctx)
	if err == nil && v.Journal != nil {
		var calls []runner.Call
		calls, err = v.Journal.Outbox(ctx, p.Scope())
		if p.Outbox = latest(calls); p.Outcome == inspect.InProgress {
			p.Task = runner.TaskID{Owner: p.Caller, Name: p.Purpose, ID: p.Key}.Key()
		}
	}
	if err != nil {
		return view{}, err
	}
	return view{template: "receipt", Title: "Receipt", Section: "receipts", Data: p}, nil
}

func (v *visit) loadReceipt(ctx context.Context) (p receiptPage, err error) {
	if v.Ledger == nil {
		return p, errNoLedger
	}
	if p.Detail, err = v.Ledger.Show(ctx, v.scope()); err != nil {
		return p, err
	}
	if p.Outcome == semel.Absent {
		p.Actions = []offer{offerOf("seal", "caller", p.Caller, "purpose", p.Purpose, "key", p.Key)}
	}
	all, err := v.receiptsWith(ctx, p.Key)
	p.Others = slices.DeleteFunc(all, func(r inspect.Receipt) bool { return r == p.Receipt })
	return p, err
}

func (v *visit) receiptsWith(ctx context.Context, key string) ([]inspect.Receipt, error) {
	if v.Ledger == nil {
		return nil, nil
	}
	page, err := v.Ledger.List(ctx, inspect.Filter{Key: key, Limit: maxHits})
	return page.Rows, err
}

type callPage struct {
	runner.Call
	// Receipts have the call's key, which is evidence if its target keeps them in this database.
	Receipts []inspect.Receipt
	Timeline timeline
	Actions  []offer
}

func (v *visit) call(ctx context.Context) (view, error) {
	p, err := v.loadCall(ctx)
	if err != nil {
		return view{}, err
	}
	p.Timeline = timelineOf(nil, p.Call)
	return view{template: "call", Title: "Call", Section: "calls", Data: &p}, nil
}

func (v *visit) journalKey() (string, error) {
	if v.Journal == nil {
		return "", errNoJournal
	}
	return v.param("key"), checkKey(v.param("key"))
}

func (v *visit) loadCall(ctx context.Context) (p callPage, err error) {
	key, err := v.journalKey()
	if err != nil {
		return p, err
	}
	if p.Call, err = v.Journal.Call(ctx, key); err != nil {
		return p, err
	}
	// The runner has the last word. These only leave out what it would certainly refuse.
	abandoned := p.State == runner.Sending && p.Due.Before(v.Now)
	gaveUp := p.State == runner.Parked || p.State == runner.Settling || abandoned
	for _, a := range []struct {
		name     string
		possible bool
	}{
		{"settle", gaveUp},
		{"ask", gaveUp && p.InDoubt() && (p.Kind == runner.Sealable || p.Settles)},
		{"retry", (gaveUp || p.State == runner.Pending) && p.Stop != runner.Cancelled && (!p.InDoubt() || p.Kind != runner.Unsafe)},
		{"cancel", p.State != runner.Done && p.Stop != runner.Cancelled},
	} {
		if a.possible {
			p.Actions = append(p.Actions, offerOf(a.name, "key", key))
		}
	}
	p.Receipts, err = v.receiptsWith(ctx, key)
	return p, err
}

type taskPage struct {
	runner.TaskRecord
	Steps    related
	Timeline timeline
	Actions  []offer
}

func (v *visit) task(ctx context.Context) (view, error) {
	p, err := v.loadTask(ctx)
	if err != nil {
		return view{}, err
	}
	p.Steps = latest(p.Calls)
	p.Timeline = timelineOf(p.Events, p.Steps.Calls...)
	return view{template: "task", Title: "Task", Section: "tasks", Data: p}, nil
}

func (v *visit) loadTask(ctx context.Context) (p taskPage, err error) {
	key, err := v.journalKey()
	if err != nil {
		return p, err
	}
	if p.TaskRecord, err = v.Journal.Task(ctx, key); err != nil || p.Final {
		return p, err
	}
	if i := slices.IndexFunc(p.Calls, func(c runner.Call) bool { return c.State == runner.Parked }); i >= 0 {
		p.Actions = append(p.Actions, offer{"Open the parked call", link("call", "key", p.Calls[i].Key)})
	}
	if p.Status != runner.Running {
		p.Actions = append(p.Actions, offerOf("resume", "key", key))
	}
	p.Actions = append(p.Actions, offerOf("cancel-task", "key", key))
	return p, nil
}
