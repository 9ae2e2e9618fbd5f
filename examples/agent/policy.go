package main

import (
	"context"
	"encoding/json"

	"github.com/semel-go/semel/runner"
)

// policy chooses the next action.
//
// A MODEL GOES HERE. Give it the request, the tools and state.Observations, and return its tool
// call as the action. It needs no key and no retry logic, and may answer differently each time.
func policy(_ context.Context, request Request, state runner.AgentState) (runner.Action, error) {
	var last runner.Observation
	if n := len(state.Observations); n > 0 {
		last = state.Observations[n-1]
	}
	switch {
	case last.Tool == "", last.Code == "stale_version":
		return action("stock", Query{request.Item})
	case last.Outcome != runner.Applied:
		return action(runner.Finish, map[string]string{"problem": last.Problem})
	case last.Tool == "stock":
		var stock Stock
		if err := json.Unmarshal(last.Result, &stock); err != nil {
			return runner.Action{}, err
		}
		return action("reserve", Reservation{request, stock.Version})
	}
	return action(runner.Finish, last.Result)
}

func action(tool string, params any) (runner.Action, error) {
	encoded, err := json.Marshal(params)
	return runner.Action{Tool: tool, Params: encoded}, err
}
