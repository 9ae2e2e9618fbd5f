package console

import (
	"cmp"
	"context"
	"errors"

	"github.com/semel-go/semel"
	"github.com/semel-go/semel/internal/inspect"
	"github.com/semel-go/semel/runner"
)

// A list keeps its template beside an error, so that the form can be corrected.

func (v *visit) receipts(ctx context.Context) (view, error) {
	if v.Ledger == nil {
		return view{}, errNoLedger
	}
	page := view{template: "receipts", Title: "Receipts", Section: "receipts"}
	since, err := inspect.ParseTime(v.Query.Get("since"), v.Now)
	until, untilErr := inspect.ParseTime(v.Query.Get("until"), v.Now)
	if err = cmp.Or(err, untilErr); err == nil {
		page.Data, err = v.Ledger.List(ctx, inspect.Filter{
			Key: v.Query.Get("key"), Caller: v.Query.Get("caller"), Purpose: v.Query.Get("purpose"),
			Outcome: semel.Outcome(v.param("outcome")), Since: since, Until: until, After: v.param("after"),
		})
	}
	return page, err
}

func (v *visit) calls(ctx context.Context) (view, error) { return v.listCalls(ctx, "Calls") }

func (v *visit) queue(ctx context.Context) (view, error) {
	return v.listCalls(ctx, "Unknown and parked calls")
}

func (v *visit) listCalls(ctx context.Context, title string) (view, error) {
	if v.Journal == nil {
		return view{}, errNoJournal
	}
	calls, err := v.Journal.ListCalls(ctx, runner.CallFilter{
		Owner: v.param("owner"), Tool: v.param("name"),
		State: runner.State(v.param("state")), Outcome: runner.Outcome(v.param("outcome")), Stuck: v.Route == "queue",
	}, v.param("after"))
	return view{template: v.Route, Title: title, Section: v.Route, Data: calls}, err
}

func (v *visit) tasks(ctx context.Context) (view, error) {
	if v.Journal == nil {
		return view{}, errNoJournal
	}
	tasks, err := v.Journal.ListTasks(ctx, runner.TaskFilter{
		Owner: v.param("owner"), Name: v.param("name"), ID: v.param("id"), Status: runner.Status(v.param("status")),
	}, v.param("after"))
	return view{template: "tasks", Title: "Tasks", Section: "tasks", Data: tasks}, err
}

// hits is one group of a search's results.
type hits struct {
	Title string
	// All leads to the whole list, if this may not be all of it.
	All      string
	Receipts []inspect.Receipt
	Calls    []runner.Call
	Tasks    []runner.TaskRecord
}

const maxHits = 10

// search takes its text for a key or a task's id and, failing that, for a name.
func (v *visit) search(ctx context.Context) (view, error) {
	s := searcher{visit: v}
	if text := v.param("q"); text != "" {
		s.byKey(ctx, text)
		s.findReceipts(ctx, "Receipts with this key", "key", inspect.Filter{Key: v.Query.Get("q")})
		s.findTasks(ctx, "Tasks with this id", "id", runner.TaskFilter{ID: text})
		if len(s.found) == 0 {
			s.findReceipts(ctx, "Receipts of this caller", "caller", inspect.Filter{Caller: text})
			s.findReceipts(ctx, "Receipts with this purpose", "purpose", inspect.Filter{Purpose: text})
			s.findTasks(ctx, "Tasks with this name", "name", runner.TaskFilter{Name: text})
		}
	}
	return view{template: "search", Title: "Search", Data: s.found}, s.err
}

// searcher collects hits until its first error.
type searcher struct {
	*visit
	found []hits
	err   error
}

func (s *searcher) byKey(ctx context.Context, key string) {
	if s.Journal == nil {
		return
	}
	if s.err = checkKey(key); s.err != nil {
		return
	}
	call, err := s.Journal.Call(ctx, key)
	if err == nil {
		s.found = append(s.found, hits{Title: "The call with this key", Calls: []runner.Call{call}})
	} else if errors.Is(err, runner.ErrNotFound) {
		var task runner.TaskRecord
		if task, err = s.Journal.Task(ctx, key); err == nil {
			s.found = append(s.found, hits{Title: "The task with this key", Tasks: []runner.TaskRecord{task}})
		}
	}
	if !errors.Is(err, runner.ErrNotFound) {
		s.err = err
	}
}

func (s *searcher) findReceipts(ctx context.Context, title, field string, f inspect.Filter) {
	if s.Ledger == nil || s.err != nil {
		return
	}
	var page inspect.Page[inspect.Receipt]
	f.Limit = maxHits
	if page, s.err = s.Ledger.List(ctx, f); len(page.Rows) > 0 {
		s.found = append(s.found, hits{Title: title, Receipts: page.Rows, All: s.all("receipts", field, page.Next)})
	}
}

func (s *searcher) findTasks(ctx context.Context, title, field string, f runner.TaskFilter) {
	if s.Journal == nil || s.err != nil {
		return
	}
	var page inspect.Page[runner.TaskRecord]
	f.Limit = maxHits
	if page, s.err = s.Journal.ListTasks(ctx, f, ""); len(page.Rows) > 0 {
		s.found = append(s.found, hits{Title: title, Tasks: page.Rows, All: s.all("tasks", field, page.Next)})
	}
}

func (s *searcher) all(route, field, next string) string {
	if next == "" {
		return ""
	}
	return link(route, field, s.param("q"))
}
