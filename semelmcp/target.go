package semelmcp

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/semel-go/semel"
	"github.com/semel-go/semel/internal/mcptool"
	"github.com/semel-go/semel/internal/wire"
	"github.com/semel-go/semel/runner"
)

// Target is an MCP server's tool as a runner's. A call's stored parameters are the tool's
// arguments, and each attempt calls the tool once at most.
//
// Client.Discover returns one that knows whether it is Semel's. One that is written as a literal
// needs no server to be up, and is unsafe unless its runner.Tool has a Kind.
type Target struct {
	Client *Client
	// Tool is its name on the server.
	Tool string
	// KeyArgument names the argument in which another server's tool takes a key, if it does.
	// The call's key replaces any value that the parameters have for it.
	KeyArgument string

	discovered runner.Kind
}

// Discover asks the server about a tool. A Semel write is sealable and a Semel read is
// read-only. Any other tool is unsafe, whatever its annotations say.
func (c *Client) Discover(ctx context.Context, tool string) (*Target, error) {
	t := &Target{Client: c, Tool: tool}
	_, kind, err := t.reach(ctx, runner.Attempt{}, true)
	if err != nil {
		return nil, fmt.Errorf("semelmcp: discovering %q: %w", tool, err)
	}
	t.discovered = kind
	return t, nil
}

// Kind returns what Discover found, which is the default of a runner.Tool's Kind.
func (t *Target) Kind() runner.Kind {
	if t.discovered == "" {
		return runner.Unsafe
	}
	return t.discovered
}

// reach returns a session whose server has the tool, and has it as the attempt's kind requires.
func (t *Target) reach(ctx context.Context, a runner.Attempt, anew bool) (*session, runner.Kind, error) {
	s, listed, err := t.Client.reach(ctx, a, t.Tool, anew)
	switch {
	case err != nil:
		return nil, "", err
	case listed == "":
		err = blocked("unknown_tool", "the server has no tool %q for this caller", t.Tool)
	case a.Kind == runner.Sealable && listed != runner.Sealable:
		err = blocked("not_sealable", "the server does not list %q as a Semel write", t.Tool)
	case a.Kind == runner.ReadOnly && listed == runner.Sealable:
		err = blocked("not_read_only", "the server lists %q as a write", t.Tool)
	case t.Kind() != runner.Unsafe && a.Kind != runner.Unsafe && listed == runner.Unsafe:
		err = blocked("tool_changed", "the server no longer lists %q as Semel's", t.Tool)
	}
	if err != nil && !anew { // The list may be old.
		return t.reach(ctx, a, true)
	}
	return s, listed, err
}

// Send implements runner.Target.
func (t *Target) Send(ctx context.Context, a runner.Attempt) ([]byte, error) {
	ctx = context.WithValue(ctx, attemptKey{}, a)
	arguments, err := argumentsOf(a.Params)
	if err != nil {
		return nil, blocked("invalid_params", "a tool's arguments must be a JSON object: %w", err)
	}
	// An unsafe call must not be spent on a dead session, nor a resend reach a tool that a deploy has replaced.
	s, listed, err := t.reach(ctx, a, a.Kind == runner.Unsafe || a.MayHaveRun)
	if err != nil {
		return nil, err
	}
	if a.Kind == runner.Sealable && a.MayHaveRun { // A gateway may drop the _meta that guards the scope.
		if _, err := t.ask(ctx, s, a, mcptool.LookupTool); err != nil {
			return nil, unsent(err)
		}
	}
	params, keyArgument := &mcp.CallToolParams{Name: t.Tool, Arguments: arguments}, t.KeyArgument
	if listed == runner.Sealable {
		keyArgument = mcptool.KeyArgument
	}
	if a.Kind != runner.ReadOnly {
		if params.Meta = metaOf(a); keyArgument != "" {
			arguments[keyArgument], _ = json.Marshal(a.Key) // A string cannot fail.
		}
	}
	r, err := s.call(ctx, params)
	switch {
	case err != nil:
		return nil, err
	case listed == runner.Unsafe:
		return r.judgeForeign(a.Kind)
	}
	return r.judgeSemels(listed)
}

// argumentsOf splits parameters without reading their values, so that numbers stay exact.
func argumentsOf(params []byte) (map[string]json.RawMessage, error) {
	arguments := map[string]json.RawMessage{}
	if len(params) == 0 || string(params) == "null" {
		return arguments, nil
	}
	if _, err := wire.Params(params); err != nil { // Unmarshal would merge duplicate names.
		return nil, err
	}
	return arguments, json.Unmarshal(params, &arguments)
}

func metaOf(a runner.Attempt) mcp.Meta {
	meta := mcp.Meta{mcptool.MetaKey: a.Key}
	if a.As.Caller != "" {
		meta[mcptool.MetaCaller], meta[mcptool.MetaPurpose] = a.As.Caller, a.As.Purpose
	}
	return meta
}

// Identify implements runner.Sealer. Its look-up is also the proof that the tool is Semel's:
// one that is only listed so is never called.
func (t *Target) Identify(ctx context.Context, a runner.Attempt) (semel.Scope, error) {
	a.As = semel.Scope{}
	receipt, err := t.receipt(ctx, a, mcptool.LookupTool)
	return receipt.Scope, err
}

// Seal implements runner.Sealer.
func (t *Target) Seal(ctx context.Context, a runner.Attempt) (semel.Outcome, error) {
	receipt, err := t.receipt(ctx, a, mcptool.SealTool)
	return receipt.Outcome, err
}

func (t *Target) receipt(ctx context.Context, a runner.Attempt, question string) (semel.Receipt, error) {
	ctx = context.WithValue(ctx, attemptKey{}, a)
	s, _, err := t.reach(ctx, a, a.MayHaveRun)
	if err != nil {
		return semel.Receipt{}, err
	}
	return t.ask(ctx, s, a, question)
}

// ask calls the look-up or the seal, and returns only a receipt of the attempt's own scope.
func (t *Target) ask(ctx context.Context, s *session, a runner.Attempt, question string) (semel.Receipt, error) {
	if listed, err := s.kindOf(ctx, question, false); err != nil {
		s.retire()
		return semel.Receipt{}, unsent(err)
	} else if listed == "" {
		return semel.Receipt{}, blocked("not_sealable", "the server has no tool %s", question)
	}
	r, err := s.call(ctx, &mcp.CallToolParams{
		Name: question, Meta: metaOf(a), Arguments: map[string]string{"purpose": t.Tool, mcptool.KeyArgument: a.Key},
	})
	var receipt semel.Receipt
	switch {
	case err != nil:
	case r.IsError:
		err = r.problem().Verdict("")
	case json.Unmarshal(r.lastText(), &receipt) != nil, receipt.Key != a.Key, receipt.Purpose != t.Tool, receipt.Outcome == "", receipt.Outcome != r.outcome():
		err = blocked("not_sealable", "the server's %s does not answer as Semel's does", question)
	case a.As.Caller != "" && receipt.Scope != a.As:
		err = blocked(wire.WrongScope.Code, "the call began as another caller or with another tool")
	default:
		return receipt, nil
	}
	return semel.Receipt{}, err
}
