package runner

import (
	"encoding/json"
	"errors"
	"slices"

	"github.com/semel-go/semel"
)

// AgentState is what an agent's task has done so far.
type AgentState struct {
	// Pending is the stored action that has no final answer. A policy never sees one.
	Pending      *Action       `json:"pending,omitempty"`
	Observations []Observation `json:"observations"`
	Decisions    int           `json:"decisions"`
	// Calls counts the attempts of all actions, and Attempts those of the pending one.
	Calls    int `json:"calls"`
	Attempts int `json:"attempts"`
}

// Observation is what came of an action.
type Observation struct {
	Action
	Outcome Outcome         `json:"outcome"`
	Result  json.RawMessage `json:"result,omitempty"`
	// Repeat is set if nothing was sent, and the result is that of an earlier action.
	Repeat bool `json:"repeat,omitempty"`
	// Code is a rejection's. Problem says what went wrong, in words for a model.
	Code    string `json:"code,omitempty"`
	Problem string `json:"problem,omitempty"`
}

func observe(d decision, c *Call) Observation {
	o := Observation{Action: d.Action, Outcome: Unsent, Repeat: d.Repeat, Problem: d.Refusal}
	if c == nil {
		return o
	}
	result, err := c.answer()
	if o.Outcome, o.Result = c.Outcome, result; result != nil && !json.Valid(result) {
		o.Result, _ = json.Marshal(string(result))
	}
	if rejection, ok := errors.AsType[*semel.Rejection](err); ok {
		o.Code = rejection.Code
	}
	if err != nil {
		o.Problem = err.Error()
	}
	return o
}

func (s AgentState) clone() AgentState {
	s.Observations = slices.Clone(s.Observations)
	for i := range s.Observations {
		o := &s.Observations[i]
		o.Params, o.Result = slices.Clone(o.Params), slices.Clone(o.Result)
	}
	return s
}

// AgentState returns the state that the task's Calls add up to.
func (t TaskRecord) AgentState() (s AgentState) {
	steps := make(map[string]*Call, len(t.Calls))
	for i := range t.Calls {
		steps[t.Calls[i].Step], s.Calls = &t.Calls[i], s.Calls+t.Calls[i].Attempts
	}
	for _, stored := range t.Calls {
		var d decision
		if stored.Tool != PolicyTool || json.Unmarshal(stored.Result, &d) != nil {
			continue
		}
		switch c := steps[d.Step]; {
		case d.Refusal != "", c != nil && c.State == Done:
			s.Observations = append(s.Observations, observe(d, c))
		case c != nil:
			s.Pending, s.Attempts = &d.Action, c.Attempts
		case d.Tool != Finish:
			s.Pending, s.Attempts = &d.Action, 0
		}
		s.Decisions++
	}
	return s
}
