package runner

import (
	"strconv"
	"strings"
	"testing"

	"github.com/semel-go/semel/internal/store"
	"github.com/semel-go/semel/internal/testdb"
)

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
