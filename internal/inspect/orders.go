package inspect

import (
	"context"
	"encoding/json"
	"strings"

	"github.com/semel-go/semel"
	"github.com/semel-go/semel/internal/inspect/manual"
	"github.com/semel-go/semel/internal/payload"
)

// Decision says who seals a scope, and why. Both are required. Its JSON is a stored format.
type Decision struct {
	By     string `json:"by"`
	Reason string `json:"reason"`
}

const maxReason = 2000

// Seal closes a scope that has no outcome, and stores the decision in the same commit. A scope
// that has one is left as it is. Either way it returns what stands.
func (l *Ledger) Seal(ctx context.Context, scope semel.Scope, d Decision) (Detail, error) {
	if err := payload.CheckName("operator's name", d.By); err != nil {
		return Detail{}, invalid("%w", err)
	}
	if strings.TrimSpace(d.Reason) == "" || len(d.Reason) > maxReason {
		return Detail{}, invalid("a decision needs a reason, of %d bytes at most", maxReason)
	}
	// Sealing the wrong one of the two would say "it never happened" of something that did.
	if tidyScope(scope) != scope {
		return Detail{}, invalid("the caller, the purpose or the key has spaces or quotes around it: remove them, or have its caller seal it")
	}
	record, _ := json.Marshal(d) // Only text.
	if _, err := l.ledger.Seal(manual.WithDecision(ctx, record), scope); err != nil {
		return Detail{}, err
	}
	return l.Show(ctx, scope)
}

type (
	// Pruning adjusts Prune.
	Pruning = manual.Pruning
	// Pruned counts what Prune removed or, in a dry run, would remove.
	Pruned = manual.Pruned
)

// Prune applies Config.Retention now. After an error, the totals are of the batches that committed.
func (l *Ledger) Prune(ctx context.Context, p Pruning) (total Pruned, err error) {
	if p.Undated != 0 && p.Undated < l.retention {
		return total, invalid("undated receipts can be deleted only past the retention of %v, and %v is less", l.retention, p.Undated)
	}
	report := p.Progress
	p.Progress = func(sofar Pruned) {
		if total = sofar; report != nil {
			report(sofar)
		}
	}
	_, err = l.ledger.Prune(manual.WithPruning(ctx, p))
	return total, err
}
