package inspect

import (
	"context"
	"encoding/json"
	"errors"

	"github.com/semel-go/semel"
	"github.com/semel-go/semel/internal/store"
)

// Show returns what is stored for a scope or, if that has no receipt, for the scope after Tidy.
// Without a receipt the outcome is absent or forgotten.
func (l *Ledger) Show(ctx context.Context, scope semel.Scope) (Detail, error) {
	d, err := l.show(ctx, scope)
	malformed := errors.Is(err, semel.ErrInvalid) || errors.Is(err, semel.ErrInvalidKey)
	if tidy := tidyScope(scope); tidy != scope && (malformed || d.Outcome == semel.Absent) {
		return l.show(ctx, tidy)
	}
	return d, err
}

func tidyScope(s semel.Scope) semel.Scope {
	return semel.Scope{Caller: Tidy(s.Caller), Purpose: Tidy(s.Purpose), Key: Tidy(s.Key)}
}

func (l *Ledger) show(ctx context.Context, scope semel.Scope) (Detail, error) {
	// The ledger checks the scope, and knows what a missing receipt means.
	found, err := l.ledger.Lookup(ctx, scope)
	if err != nil && !errors.Is(err, semel.ErrInProgress) {
		return Detail{}, err
	}
	d := Detail{Receipt: Receipt{scope.Caller, scope.Purpose, scope.Key, found.Outcome, found.Time}}
	if err != nil {
		d.Outcome = InProgress
	}
	err = l.read(ctx, l.query(`SELECT caller, purpose, key, outcome, created_ns, result, request FROM SCHEMA.semel_receipts
		WHERE key = $1 AND purpose = $2 AND caller = $3`, []any{scope.Key, scope.Purpose, scope.Caller}, func(r store.Row) {
		// Until its task ends, the result is a placeholder.
		if d.Receipt, d.Request = scanReceipt(r), r.Bytes(6); r[5] != nil && d.Outcome != InProgress {
			d.Result = append([]byte{}, r.Bytes(5)...) // Some drivers give nil for an empty one.
		}
	}))
	if err == nil && d.Outcome == semel.Sealed && d.Request != nil {
		err = json.Unmarshal(d.Request, &d.Decision)
		d.Request = nil
	}
	return d, err
}
