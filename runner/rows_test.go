package runner

import (
	"encoding/json"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/semel-go/semel/internal/store"
	"github.com/semel-go/semel/internal/testdb"
)

func TestEventsAreStoredAsTheirJSON(t *testing.T) {
	t.Parallel()
	whole := time.Date(2030, 1, 2, 3, 4, 5, 0, time.UTC)
	for _, at := range []time.Time{whole, whole.Add(120 * time.Millisecond), whole.Add(1).In(time.FixedZone("", -5400))} {
		for _, e := range []Event{
			{Type: EventAbandoned},
			{Type: EventAttemptStarted, Until: at.Add(time.Minute)},
			{Type: EventObserved, Outcome: Applied},
			{Type: EventEnded, Outcome: Applied, Status: Completed, Until: at},
			{Type: EventStopped, Status: `"odd"`},
			{Type: EventEnded, Status: Completed, Detail: "<\n>"},
			{Type: EventRetried, Budget: Budget{Calls: 1}},
		} {
			e.Time = at
			want, err := json.Marshal(e)
			if got := string(logged(nil, e)); err != nil || got != string(want)+"\n" {
				t.Errorf("got %s, want %s (%v)", got, want, err)
			}
		}
	}
}

func TestPromotionDoesNotScanAFreshBacklog(t *testing.T) {
	t.Parallel()
	db := testdb.Database{Postgres: true, Tuned: true, Address: testdb.PostgresURL(t)}.Open(t)
	r, err := Open(t.Context(), db, Config{})
	if err != nil {
		t.Fatal(err)
	}
	const streams = 500
	testdb.Exec(t, db, `INSERT INTO semel_calls (key, owner, tool, created, changed, stamp, state, outcome, due, stream, terms, events)
		SELECT i, '', 'mail', 1, 1, i, 'pending', 'unsent', 1, i % `+strconv.Itoa(streams)+`, '', '' FROM generate_series(1, 5000) AS i`, `ANALYZE semel_calls`)
	var rows [][]any
	for stream := range int64(streams) {
		rows = append(rows, []any{stream, int64(1)})
	}
	explain, plan := r.journal.sql.writes[promote].For(rows...)[0], ""
	explain.SQL, explain.Each = "EXPLAIN "+explain.SQL, func(row store.Row) error { plan += row.Text(0) + "\n"; return nil }
	if err := r.journal.transact(t.Context(), store.Options{}, explain); err != nil || !strings.Contains(plan, "Index Cond: (id = ") {
		t.Fatalf("the call is not found by its id: %v\n%s", err, plan)
	}
}
