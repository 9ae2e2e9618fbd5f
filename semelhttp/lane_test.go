package semelhttp_test

import (
	"database/sql"
	"fmt"
	"net/http"
	"testing"

	"github.com/semel-go/semel/internal/testdb"
	"github.com/semel-go/semel/semelhttp"
)

// The handler answers with its limit on a lock wait, which shows whether it ran in a lane.
func TestLane(t *testing.T) {
	testdb.Where(t, func(d testdb.Database) bool { return d.Postgres && d.Tuned }, func(t *testing.T, d testdb.Database) {
		s := newSite(t, d, semelhttp.Config{})
		options := semelhttp.Options{Lane: func(r *http.Request) string { return r.PathValue("account") }}
		s.mux.Handle("/ops/{account}", s.ordering("order", options, func(w http.ResponseWriter, r *http.Request) {
			var wait string
			err := semelhttp.Tx[*sql.Tx](r.Context()).QueryRowContext(r.Context(), `SELECT current_setting('lock_timeout')`).Scan(&wait)
			if err != nil || r.PathValue("account") == "closed" {
				w.WriteHeader(http.StatusBadRequest)
			}
			fmt.Fprint(w, "waits ", wait)
		}))
		s.want(s.Write("open", "1", ""), http.StatusOK, "waits 250ms").Fresh("applied")
		s.want(s.Write("open", "1", ""), http.StatusOK, "waits 250ms").Has("Idempotent-Replayed", "true")
		s.want(s.Write("closed", "2", ""), http.StatusBadRequest, "waits 250ms").Fresh("rejected")
		s.wantRows(1, 2)

		// The 400 that hides the end of a lane's wait must not be saved.
		holder, err := s.audit.BeginTx(t.Context(), nil)
		if err != nil {
			t.Fatal(err)
		}
		defer holder.Rollback()
		if _, err := holder.ExecContext(t.Context(), `SELECT FROM orders FOR UPDATE`); err != nil {
			t.Fatal(err)
		}
		s.mux.Handle("/ops/locked", s.ordering("locked", semelhttp.Options{Lane: func(*http.Request) string { return "one" }}, func(w http.ResponseWriter, r *http.Request) {
			if _, err := semelhttp.Tx[*sql.Tx](r.Context()).ExecContext(r.Context(), `SELECT FROM orders FOR UPDATE`); err != nil {
				http.Error(w, fmt.Sprint(err, holder.Rollback()), http.StatusBadRequest)
			}
		}))
		before := s.runs.Load()
		s.want(s.Write("locked", "3", ""), http.StatusOK, "").Fresh("applied")
		if runs := s.runs.Load() - before; runs != 2 {
			t.Errorf("the handler ran %d times, want once in its lane and once alone", runs)
		}
		s.wantRows(2, 3)
	})
}
