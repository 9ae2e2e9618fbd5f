package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/semel-go/semel/internal/payload"
)

// Tool is something that can be called with an In and gives an Out. Both are stored as JSON,
// or as they are if they are []byte, so neither may hold a credential. Pass it to Register.
type Tool[In, Out any] struct {
	// Name is stored with its calls, so it must stay the same across deploys.
	Name string
	// Kind defaults to Unsafe, unless the Target has a method "Kind() Kind".
	Kind Kind
	// KeyTTL is how long the target keeps keys. After it, a call is neither resent nor sealed.
	// Default 5 minutes for a Keyed tool, and for ever for a Sealable one.
	KeyTTL time.Duration

	// Func makes one attempt and must not retry by itself. It returns a result, a
	// *semel.Rejection for the target's final no to this key, or a *Failure such as Transient
	// gives. Any other error, or a panic, may have run.
	Func func(ctx context.Context, attempt Attempt, in In) (Out, error)
	// Target takes the place of Func.
	Target Target

	// Reconcile may be set for a target that can be queried. It is asked about a call that has
	// given up as unknown, and returns Applied with the result, or Sealed if the call did not
	// happen and never can. "Not found" is neither, but Unknown.
	Reconcile func(ctx context.Context, attempt Attempt, in In) (Out, Outcome, error)
	// NoSeal keeps a task's sealable call from being sealed when it gives up.
	NoSeal bool

	// Resource may name what a call changes. While a write on it is unknown, new
	// writes on it by its owner's tasks are held back, through any tool.
	Resource func(In) string
	// Intent may say what makes two of a policy's calls the same, such as the payee and the
	// amount but not the memo.
	Intent func(In) string
	// Delivery is the budget of each of its outbox calls.
	Delivery Budget

	core *tool
}

// tool is a Tool reduced to bytes.
type tool struct {
	*queue
	runner    *Runner
	kind      Kind
	keyTTL    time.Duration
	target    Target
	sealer    Sealer
	noSeal    bool
	reconcile func(context.Context, Attempt) ([]byte, Outcome, error)
	same      func(a, b []byte) bool
	// fits checks an operator's result.
	fits func(result []byte) error
	// propose checks a policy's parameters.
	propose func(params []byte) (proposal, error)
}

// Register returns t, ready for calls. It panics if t is malformed or its name is taken.
func Register[In, Out any](r *Runner, t Tool[In, Out]) *Tool[In, Out] {
	core := &tool{runner: r, kind: t.Kind, keyTTL: t.KeyTTL, target: t.Target, noSeal: t.NoSeal, same: same[In], fits: fits[Out], propose: t.propose}
	if t.Func != nil {
		core.target = funcTarget[In, Out](t.Func)
	}
	if own, ok := t.Target.(interface{ Kind() Kind }); ok && t.Kind == "" {
		core.kind = own.Kind()
	}
	core.kind = cmp.Or(core.kind, Unsafe)
	if core.sealer, _ = t.Target.(Sealer); core.kind == Keyed {
		core.keyTTL = cmp.Or(t.KeyTTL, 5*time.Minute)
	}
	if t.Reconcile != nil {
		core.reconcile = t.reconcile
	}
	if err := errors.Join(payload.CheckName("name", t.Name), t.Delivery.check(), core.check(t.Func != nil && t.Target != nil)); err != nil {
		panic(fmt.Sprintf("runner: tool %q: %v", t.Name, err))
	}
	core.queue = r.addQueue(&queue{name: t.Name, tool: core})
	t.core = core
	return &t
}

func (t *tool) check(both bool) error {
	switch {
	case t.target == nil || both:
		return errors.New("it needs either Func or Target")
	case t.kind != Unsafe && t.kind != Keyed && t.kind != Sealable && t.kind != ReadOnly:
		return fmt.Errorf("%q is not a kind", t.kind)
	case t.kind == Sealable && t.sealer == nil:
		return errors.New("a sealable tool needs a Target that is a Sealer")
	case t.keyTTL < 0, t.keyTTL > 0 && t.kind != Keyed && t.kind != Sealable:
		return errors.New("KeyTTL must be positive, and is for a keyed tool")
	}
	return nil
}

// terms returns what a new call takes from its tool.
func (t *tool) terms(outbox bool) Terms {
	return Terms{Kind: t.kind, KeyTTL: t.keyTTL, Settles: t.reconcile != nil || t.kind == Sealable && !t.noSeal && !outbox}
}

func (t *Tool[In, Out]) resource(in In) string {
	if t.Resource == nil {
		return ""
	}
	return string([]rune(t.Resource(in))) // As JSON stores it, or its hold would change when it is read back.
}

func (t *Tool[In, Out]) reconcile(ctx context.Context, a Attempt) ([]byte, Outcome, error) {
	in, err := decode[In](a.Params)
	if err != nil {
		return nil, Unknown, err
	}
	out, outcome, err := t.Reconcile(ctx, a, in)
	if err != nil || outcome != Applied {
		return nil, outcome, err
	}
	result, err := payload.Encode(out)
	return result, outcome, err
}

var errUnregistered = errors.New("the tool is unknown to this runner: call what Register returned")
