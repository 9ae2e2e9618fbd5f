package semelmcp

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/semel-go/semel"
	"github.com/semel-go/semel/internal/mcptool"
	"github.com/semel-go/semel/internal/wire"
	"github.com/semel-go/semel/runner"
)

// reply is a tool's complete result, with its numbers as they came.
type reply struct {
	Type       string                     `json:"resultType"`
	Content    []json.RawMessage          `json:"content"`
	Structured json.RawMessage            `json:"structuredContent"`
	IsError    bool                       `json:"isError"`
	Meta       map[string]json.RawMessage `json:"_meta"`
	Requests   map[string]json.RawMessage `json:"inputRequests"`
}

func readReply(data []byte) (r reply, err error) {
	err = json.Unmarshal(data, &r)
	if string(r.Structured) == "null" {
		r.Structured = nil
	}
	switch {
	case err != nil:
	case r.Type == "input_required", r.Requests != nil:
		return r, &runner.Failure{Code: "input_required", Err: errors.New("the tool asks for more input, which a runner cannot give")}
	case r.Type != "" && r.Type != "complete":
		err = fmt.Errorf("its type is %.40q", r.Type)
	case r.Content == nil && r.Structured == nil:
		err = errors.New("it has no content")
	default:
		return r, nil
	}
	return r, &runner.Failure{Code: "invalid_result", Err: fmt.Errorf("the answer is not a tool's result: %w", err)}
}

// texts returns the blocks of content that are text.
func (r reply) texts() (texts []string) {
	for _, raw := range r.Content {
		var block struct{ Type, Text string }
		if json.Unmarshal(raw, &block) == nil && block.Type == "text" {
			texts = append(texts, block.Text)
		}
	}
	return texts
}

// lastText returns what a Semel tool puts there: its result or its problem, as exact JSON.
func (r reply) lastText() []byte {
	if texts := r.texts(); len(texts) > 0 {
		return []byte(texts[len(texts)-1])
	}
	return nil
}

func (r reply) outcome() (outcome semel.Outcome) {
	_ = json.Unmarshal(r.Meta[mcptool.MetaOutcome], &outcome) // Then it has none.
	return outcome
}

// problem returns what an error says, in Semel's words or else in its own.
func (r reply) problem() *wire.Problem {
	if problem := new(wire.Problem); json.Unmarshal(r.lastText(), problem) == nil && problem.IsSemels() {
		return problem
	}
	return r.plainProblem()
}

func (r reply) plainProblem() *wire.Problem {
	return &wire.Problem{Code: "tool_error", Detail: cmp.Or(strings.Join(r.texts(), "\n"), "the tool gave no reason"), Data: r.Structured}
}

// judgeSemels reads the answer of a tool that is listed as Semel's, with this kind.
func (r reply) judgeSemels(listed runner.Kind) ([]byte, error) {
	outcome := r.outcome()
	if !r.IsError && (outcome == "" || outcome == semel.Applied) {
		return r.lastText(), nil
	}
	problem := r.problem()
	if listed == runner.ReadOnly && problem.Next == wire.UseNewKey { // A read's no has no receipt.
		outcome = semel.Rejected
	}
	if err := problem.Verdict(outcome); err != nil {
		return nil, err
	}
	return nil, &runner.Failure{Verdict: runner.ResultLost, Code: problem.Code, Err: errors.New(problem.Detail)}
}

// judgeForeign reads the answer of any other tool. Even an outcome in its _meta does not count,
// since it may be passing on the answer to only one part of what it did.
func (r reply) judgeForeign(declared runner.Kind) ([]byte, error) {
	if r.IsError {
		problem := r.plainProblem()
		failure := &runner.Failure{Code: problem.Code, Err: errors.New(problem.Detail), Data: problem.Data}
		if declared == runner.ReadOnly { // A write may fail after its effect.
			failure.Verdict = runner.Declined
		}
		return nil, failure
	}
	if r.Structured != nil {
		return r.Structured, nil
	}
	texts := r.texts()
	if len(texts) != 1 || len(r.Content) != 1 {
		return json.Marshal(r.Content)
	}
	if text := strings.TrimSpace(texts[0]); strings.IndexAny(text, "{[") == 0 && json.Valid([]byte(text)) {
		return []byte(text), nil
	}
	return json.Marshal(texts[0])
}
