package mcptool

import (
	"context"
	"slices"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/semel-go/semel"
	"github.com/semel-go/semel/internal/wire"
)

const purposeArgument = "purpose"

// addReceipts serves the look-up and the seal for one more purpose.
func (s *Set) addReceipts(purpose string) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !slices.Contains(s.purposes, purpose) {
		s.purposes = append(s.purposes, purpose)
	}
	schema, err := receiptSchema(s.purposes)
	if err != nil {
		return err
	}
	s.add(&mcp.Tool{
		Name: LookupTool, Description: lookupDescription, InputSchema: schema,
		Annotations: &mcp.ToolAnnotations{ReadOnlyHint: true, OpenWorldHint: new(false)},
	}, asking, s.askWith(s.purposes, s.Ledger.Lookup))
	s.add(&mcp.Tool{
		Name: SealTool, Description: sealDescription, InputSchema: schema,
		Annotations: &mcp.ToolAnnotations{IdempotentHint: true, DestructiveHint: new(false), OpenWorldHint: new(false)},
	}, asking, s.askWith(s.purposes, s.Ledger.Seal))
	return nil
}

func (s *Set) askWith(purposes []string, ask func(context.Context, semel.Scope) (semel.Receipt, error)) func(context.Context, call) answer {
	return func(ctx context.Context, c call) (a answer) {
		scope, err := wire.Examine(ctx, c.Arguments, func() (semel.Scope, error) { return c.scope(purposes) })
		if err == nil {
			a.receipt, err = ask(ctx, scope)
		}
		if err == nil {
			a.calls = s.callsOf(ctx, a.receipt)
			a.body, err = wire.ReceiptJSON(a.receipt, a.calls)
		}
		a.key, a.err = scope.Key, err
		return a
	}
}

// scope returns what a look-up or a seal asks about. A "sealed" for any scope but the one
// that is meant would be taken as leave to send the write anew, so every doubt is refused.
func (c call) scope(purposes []string) (scope semel.Scope, err error) {
	params, err := c.params()
	if err != nil {
		return scope, err
	}
	argument, given := params[KeyArgument]
	key, err := c.takeKey(params)
	purpose, named := params[purposeArgument].(string)
	switch {
	case err != nil:
		return scope, err
	case given && argument != key:
		return scope, wire.InvalidKey.New("the call has two different keys, in %s and in %s", KeyArgument, MetaKey)
	case !named || len(params) > 1:
		return scope, wire.InvalidRequest.New("the arguments are %s and %s, both strings", purposeArgument, KeyArgument)
	case !slices.Contains(purposes, purpose):
		return scope, wire.UnknownOperation.New("no write is served as %.80q", purpose)
	}
	return semel.Scope{Caller: c.caller, Purpose: purpose, Key: key}, c.checkScope(purpose)
}
