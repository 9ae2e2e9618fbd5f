package semel

import (
	"time"

	"github.com/semel-go/semel/internal/dated"
	"github.com/semel-go/semel/internal/store"
)

// lanesFor returns the ledger's SQL for lanes. There the insert of the receipt is the claim, and
// comes last: a scope that was taken meanwhile fails it, and so undoes the handler's work.
func lanesFor(d store.Schema, timeout time.Duration) *store.Lanes {
	const claim = `n bigint, key text, purpose text, caller text, date bigint`
	return &store.Lanes{
		Idle: timeout,
		Screen: d.Bulk(claim, `SELECT @n FROM ROWS WHERE @date <= (`+horizon+`)
			OR (SELECT true FROM SCHEMA.semel_receipts AS r WHERE r.key = @key AND r.purpose = @purpose AND r.caller = @caller)`),
		Write: d.Bulk(`key text, purpose text, caller text, outcome text, fingerprint bytea, result bytea, created bigint, request bytea`,
			`INSERT INTO SCHEMA.semel_receipts (key, purpose, caller, outcome, fingerprint, result, created_ns, request) SELECT * FROM ROWS`),
		// Since the screen, a twin's receipt may have come and been pruned.
		Check: d.Bulk(claim, `SELECT @n FROM ROWS WHERE CASE WHEN @date IS NOT NULL THEN @date <= (`+lockedHorizon+`) END`),
	}
}

// ticket returns nil where a request that has a key and its own transaction cannot have a lane.
func (l *Ledger) ticket(req *request) *store.Ticket {
	if l.lanes == nil || req.lane == nil || req.invalid != nil || req.peers.noLane.Load() {
		return nil
	}
	t := &store.Ticket{Lanes: l.lanes, Name: req.lane(), Claim: [...]any{req.scope.Key, req.scope.Purpose, req.scope.Caller, nil}}
	if date, isDated := dated.Date(req.scope.Key); isDated {
		t.Claim[3], t.Checked = date, true
	}
	if t.Name == "" {
		return nil
	}
	return t
}
