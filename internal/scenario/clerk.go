package scenario

import (
	"cmp"
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"time"

	"github.com/semel-go/semel/runner"
	"github.com/semel-go/semel/semelhttp"
)

const (
	clerkTask = "reserve-equipment"
	firstTask = "request-1"
)

// terms say how a clerk differs from the usual one.
type terms struct {
	kind      runner.Kind
	budget    runner.Budget
	authorize func(context.Context, runner.Request) error
	// script takes the place of the usual policy.
	script []runner.Action
	// watch gets each state that the policy sees.
	watch func(runner.AgentState)
}

// clerk is the agent that reserves equipment at the depot.
type clerk struct {
	*runner.Runner
	task *runner.Task[struct{}, json.RawMessage]
}

func openClerk(ctx context.Context, db *sql.DB, url string, t terms) (clerk, error) {
	r, err := runner.Open(ctx, db, runner.Config{Authorize: t.authorize, Logger: slog.New(slog.DiscardHandler)})
	if err != nil {
		return clerk{}, err
	}
	direct := &http.Transport{DisableKeepAlives: true} // No proxy, and no connection outlives the scenario.
	for _, name := range []string{"request", "stock", "rules"} {
		runner.Register(r, runner.Tool[struct{}, json.RawMessage]{
			Name: name, Kind: runner.ReadOnly, Target: &semelhttp.Target{URL: url + "/" + name, Method: http.MethodGet, Transport: direct},
		})
	}
	runner.Register(r, runner.Tool[reservation, stock]{
		Name: "reserve", Kind: cmp.Or(t.kind, runner.Keyed), Target: &semelhttp.Target{URL: url + reservePath, Transport: direct},
		Resource: func(in reservation) string { return in.Item },
	})
	t.budget.Backoff = time.Millisecond
	return clerk{r, runner.DefineAgent(r, runner.Agent[struct{}]{
		Name: clerkTask, Tools: []string{"request", "stock", "rules", "reserve"}, Budget: t.budget,
		Policy: func(_ context.Context, _ struct{}, state runner.AgentState) (runner.Action, error) {
			if t.watch != nil {
				t.watch(state)
			}
			if t.script == nil {
				return usualPolicy(state.Observations)
			} else if state.Decisions < len(t.script) {
				return t.script[state.Decisions], nil
			}
			return runner.Action{Tool: runner.Finish}, nil
		},
	})}, nil
}

// usualPolicy reads the request, the stock and the rules, and reserves at the version that it read.
func usualPolicy(seen []runner.Observation) (runner.Action, error) {
	if reads := []string{"request", "stock", "rules"}; len(seen) < len(reads) {
		return runner.Action{Tool: reads[len(seen)]}, nil
	} else if len(seen) > len(reads) {
		return runner.Action{Tool: runner.Finish, Params: seen[len(reads)].Result}, nil
	}
	var wanted reservation
	err := errors.Join(json.Unmarshal(seen[0].Result, &wanted), json.Unmarshal(seen[1].Result, &wanted))
	return reserving(wanted), err
}

func reserving(in reservation) runner.Action {
	params, _ := json.Marshal(in) // Only text and numbers.
	return runner.Action{Tool: "reserve", Params: params}
}

// standing is how a task stands in the journal.
type standing struct {
	Status runner.Status
	Calls  int
	// Reserve is the outcome of its reserve, if it has prepared one.
	Reserve runner.Outcome
}

func (s standing) String() string {
	return fmt.Sprintf("%s; calls: %d; reserve: %s", s.Status, s.Calls, cmp.Or(s.Reserve, "none"))
}

// file is what the journal holds of a task.
type file struct {
	standing
	record  runner.TaskRecord
	state   runner.AgentState
	reserve runner.Call
	// err is what running it returned.
	err error
}

func (d *depot) hire(db *sql.DB, t terms) clerk {
	c, err := openClerk(d.ctx, db, d.url, t)
	d.need(err)
	return c
}

// read returns a task's file, through a connection that its runner does not use.
func (d *depot) read(audit *sql.DB, id string) (f file) {
	reader, err := runner.Open(d.ctx, audit, runner.Config{VerifyOnly: true})
	d.need(err)
	f.record, err = reader.Task(d.ctx, runner.TaskID{Owner: demoCaller, Name: clerkTask, ID: id}.Key())
	d.need(err)
	for _, c := range f.record.Calls {
		if c.Tool == "reserve" {
			f.reserve = c
		}
	}
	f.state = f.record.AgentState()
	f.standing = standing{f.record.Status, f.state.Calls, f.reserve.Outcome}
	return f
}

func (c clerk) run(ctx context.Context, id string) error {
	_, err := c.task.Run(ctx, demoCaller, id, struct{}{})
	return err
}

// attend runs a task with its journal in the stage's database.
func (d *depot) attend(id string, t terms) file {
	err := d.hire(d.DB, t).run(d.ctx, id)
	f := d.read(d.Audit, id)
	f.err = err
	return f
}

// expect records a step, and checks the task, the requests that have arrived in all, and the depot.
func (d *depot) expect(f file, service string, want standing, requests int, left shelf) {
	all, _ := d.arrived()
	check(d.run, "the task is "+want.String(), f.standing, want)
	check(d.run, fmt.Sprint("requests that have arrived in all: ", requests), len(all), requests)
	check(d.run, fmt.Sprintf("%d cameras at version %d; receipts: %d", left.Available, left.Version, len(left.Receipts)), d.observe(f.String(), service), left)
}

func (f file) events() (types []runner.EventType) {
	for _, e := range f.reserve.Events {
		types = append(types, e.Type)
	}
	return types
}
