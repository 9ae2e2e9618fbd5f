package semelhttp_test

import (
	"context"
	"database/sql"
	"net/http"
	"testing"

	"github.com/semel-go/semel"
	"github.com/semel-go/semel/internal/testdb"
	"github.com/semel-go/semel/semelhttp"
)

type edit struct {
	Amount  int64 `json:"amount"`
	Version int64 `json:"-"`
}

func TestTypedOperation(t *testing.T) {
	eachSite(t, func(s *site) {
		testdb.Exec(s.T, s.audit, `INSERT INTO orders VALUES (1)`)
		op := semel.Define(s.ledger, "edit", func(ctx context.Context, tx *sql.Tx, in edit) (edit, error) {
			result, err := tx.ExecContext(ctx, `UPDATE orders SET n = n + 1 WHERE n = $1`, in.Version)
			return in, semel.Guard(result, err, in.Version, nil)
		})
		s.mux.Handle("/ops/edit", semelhttp.Handle(s.receiver, op, func(r *http.Request, in *edit) (err error) {
			in.Version, err = semelhttp.IfMatch(r)
			return err
		}))
		const body = `{"amount":9007199254740993}`
		current := s.With("If-Match", `"1"`)

		for bad, cause := range map[string]string{
			`{"amount":1,"amount":2}`: "twice", `{"amount":1,"Amount":2}`: "letter case", `{"amuont":1}`: "amuont", `{"amount":"1"}`: "amount", `{} {}`: "malformed",
		} {
			current.Write("edit", "k", bad).Refused(400, "invalid_request").Says(cause)
		}
		current.Get("/ops/edit").Refused(400, "missing_key")
		current.With("Idempotency-Key", "k").Get("/ops/edit").Refused(405, "wrong_method")
		s.Write("edit", "k", body).Problem(428, "precondition_required", "use_new_key")
		for tag, status := range map[string]int{`*`: 428, `"1", "2"`: 428, `W/"1"`: 412, `1`: 412, `"01"`: 412} {
			s.want(s.With("If-Match", tag).Write("edit", "k", body), status, "If-Match")
		}
		s.wantRows(1, 0)

		first := current.Write("edit", "k", body).Applied(body)
		current.Write("edit", "k", body).Replays(first)
		s.With("If-Match", `"2"`).Write("edit", "k", body).Problem(422, "key_mismatch", "stop")
		stale := current.Write("edit", "late", body).Problem(412, "version_conflict", "use_new_key").Fresh("rejected")
		current.Write("edit", "late", body).Replays(stale)
		s.Lookup("edit", "late").Receipt("rejected")

		if _, receipt, err := op.Do(s.T.Context(), "user .", "k", edit{9007199254740993, 1}); err != nil || !receipt.Replayed {
			s.T.Errorf("the same request from Go: %+v, %v", receipt, err)
		}
		s.wantRows(1, 2)
	})
}

func TestPointerRequestIsNeverNil(t *testing.T) {
	s := onSQLite(t, semelhttp.Config{})
	op := semel.Define(s.ledger, "edit", func(_ context.Context, _ *sql.Tx, in *edit) (int64, error) { return in.Version, nil })
	s.mux.Handle("/ops/edit", semelhttp.Handle(s.receiver, op, func(_ *http.Request, in **edit) error {
		(*in).Version = 7
		return nil
	}))
	first := s.Write("edit", "k", "").Applied("7")
	s.Write("edit", "k", "null").Replays(first)
	s.Write("edit", "k", "{}").Replays(first)
}
