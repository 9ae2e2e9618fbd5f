package semel

import (
	"context"
	"time"

	"github.com/semel-go/semel/internal/dated"
	"github.com/semel-go/semel/internal/store"
)

// read returns a scope's record as of now, without waiting for anybody.
func (l *Ledger) read(ctx context.Context, scope Scope) (record, error) {
	r, forgotten := record{Receipt: Receipt{Scope: scope, Outcome: Absent}}, false
	err := store.Read(ctx, l.store, append([]*store.Statement{find(l.sql.find, &r)}, l.checkHorizon(l.sql.horizon, scope, &forgotten)...)...)
	if r.Outcome == Absent && forgotten {
		r.Outcome = Forgotten
	}
	return r, err
}

// find returns the statement that fills r, if its scope has a receipt.
func find(text string, r *record) *store.Statement {
	return &store.Statement{SQL: text, Args: []any{r.Key, r.Purpose, r.Caller}, Each: func(row store.Row) error {
		r.Outcome, r.fingerprint = Outcome(row.Text(0)), row.Bytes(1)
		r.Time = time.UnixMilli(row.Int(2) / int64(time.Millisecond)).UTC()
		r.locked = len(row) > 4 && row[4] != nil
		if row[3] != nil {
			r.result = append([]byte{}, row.Bytes(3)...) // Some drivers give nil for an empty one.
		}
		return store.ErrEnough
	}}
}

// checkHorizon returns, for a dated key, the statement that tells whether its receipt
// may have been deleted.
func (l *Ledger) checkHorizon(text string, scope Scope, forgotten *bool) []*store.Statement {
	date, isDated := dated.Date(scope.Key)
	if !isDated {
		return nil
	}
	return []*store.Statement{{SQL: text, Each: func(row store.Row) error {
		*forgotten = date <= row.Int(0)
		return store.ErrEnough
	}}}
}
