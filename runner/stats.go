package runner

import (
	"context"
	"time"

	"github.com/semel-go/semel/internal/store"
)

// Stats counts the calls that have not ended. One call may be in several counts.
type Stats struct {
	// Backlog counts those that are due, under way, or waiting for a retry or their turn in a stream.
	Backlog int64 `json:"backlog"`
	// Parked counts those that wait for an operator.
	Parked int64 `json:"parked"`
	// Unknown counts the writes that an attempt has left unknown.
	Unknown int64 `json:"unknown"`
	// OldestUnknown is when the oldest of those was prepared, or zero if there is none.
	OldestUnknown time.Time `json:"oldest_unknown,omitzero"`
	// BacklogCapped is set if Backlog is a lower bound, and StuckCapped if Parked and Unknown are.
	BacklogCapped bool `json:"backlog_capped,omitempty"`
	StuckCapped   bool `json:"stuck_capped,omitempty"`
}

// maxCounted is how many rows Stats reads from each index.
const maxCounted int64 = 10_000

// Stats reads 30,000 calls at most, and none that is done.
func (r *Runner) Stats(ctx context.Context) (Stats, error) {
	var s Stats
	count := func(query string, each func(store.Row)) *store.Statement {
		return &store.Statement{SQL: r.journal.schema.SQL(query), Args: []any{maxCounted}, Each: func(row store.Row) error { each(row); return nil }}
	}
	backlog := func(row store.Row) {
		s.Backlog, s.BacklogCapped = s.Backlog+row.Int(1), s.BacklogCapped || row.Int(0) == maxCounted
	}
	err := r.journal.read(ctx,
		count(`SELECT count(*), count(*) FROM (SELECT 1`+fromCalls+`WHERE c.due IS NOT NULL ORDER BY c.tool, c.due LIMIT $1) AS due`, backlog),
		count(`SELECT count(*), count(*) FILTER (WHERE due IS NULL AND state = 'pending')
			FROM (SELECT c.due, c.state`+fromCalls+`WHERE c.stream IS NOT NULL ORDER BY c.stream, c.id LIMIT $1) AS queued`, backlog),
		// Quotes inside a JSON string are escaped, so only the field itself matches.
		count(`SELECT count(*), count(*) FILTER (WHERE state = 'parked'), count(doubted), min(doubted)
			FROM (SELECT c.state, CASE WHEN c.outcome = 'unknown' AND c.terms NOT LIKE '%"kind":"read-only"%' THEN c.created END AS doubted`+
			fromCalls+`WHERE c.stuck IS NOT NULL ORDER BY c.id LIMIT $1) AS stuck`, func(row store.Row) {
			s.StuckCapped, s.Parked, s.Unknown, s.OldestUnknown = row.Int(0) == maxCounted, row.Int(1), row.Int(2), timeAt(row, 3)
		}))
	if err != nil {
		return Stats{}, err
	}
	return s, nil
}
