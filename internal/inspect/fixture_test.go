package inspect_test

import (
	"context"
	"database/sql"
	"errors"
	"reflect"
	"sync/atomic"
	"testing"
	"time"

	"github.com/semel-go/semel"
	"github.com/semel-go/semel/internal/deferred"
	"github.com/semel-go/semel/internal/fault"
	"github.com/semel-go/semel/internal/inspect"
	"github.com/semel-go/semel/internal/testdb"
)

func TestMain(m *testing.M) { testdb.Main(m) }

const (
	day    = 24 * time.Hour
	window = 8
)

type payment struct {
	Cents int    `json:"cents"`
	Memo  string `json:"memo,omitempty"`
	Card  string `json:"-"`
}

// shop is an application and an operator on one database, with a clock that stands still.
type shop struct {
	*testing.T
	*inspect.Ledger
	db     *sql.DB
	ledger *semel.Ledger
	// pay stores its requests, and rejects one for nothing.
	pay   *semel.Operation[payment, int]
	start time.Time
	ahead atomic.Int64
}

func newShop(t *testing.T, d testdb.Database) *shop {
	t.Helper()
	s := &shop{T: t, db: d.Open(t), start: time.Now().Truncate(time.Hour).Add(time.Hour).UTC()}
	ctx := fault.With(t.Context(), fault.Env{Now: s.now})
	var err error
	s.ledger, err = semel.Open(ctx, s.db, semel.Config{ManualPrune: true, MaxResult: 100})
	must(t, err)
	s.pay = semel.Define(s.ledger, "pay", func(_ context.Context, _ *sql.Tx, in payment) (int, error) {
		if in.Cents == 0 {
			return 0, semel.Reject("nothing", "")
		}
		return in.Cents, nil
	})
	s.pay.StoreRequest = true
	view, err := inspect.Open(ctx, s.db, inspect.Config{Window: window})
	must(t, err)
	s.Ledger = view.Ledger
	return s
}

func tuned(d testdb.Database) bool { return d.Tuned && !d.Bounced }

func (s *shop) now() time.Time { return s.start.Add(time.Duration(s.ahead.Load())) }

func scope(key string) semel.Scope { return semel.Scope{Caller: "ada", Purpose: "pay", Key: key} }

func (s *shop) send(caller, key string, cents int) {
	s.Helper()
	if _, receipt, err := s.pay.Do(s.Context(), caller, key, payment{Cents: cents, Card: "4242"}); receipt.Outcome == "" {
		s.Fatal(err)
	}
}

// begin leaves a receipt in progress, and returns the function that ends it.
func (s *shop) begin(key string) (finish func(result []byte, no error)) {
	s.Helper()
	op := semel.Define(s.ledger, "pay", func(context.Context, *sql.Tx, payment) (int, error) { return 0, nil })
	end := deferred.Answer(op, func(context.Context, string, string) {})
	op.StoreRequest = true
	_, _, err := op.Do(s.Context(), "ada", key, payment{Cents: 1})
	wantError(s.T, err, semel.ErrInProgress)
	return func(result []byte, no error) { must(s.T, end(s.Context(), "ada", key, result, no)) }
}

func (s *shop) show(key string) inspect.Detail {
	s.Helper()
	d, err := s.Show(s.Context(), scope(key))
	must(s.T, err)
	return d
}

func (s *shop) wantStored(key string, outcome semel.Outcome, request, result string) {
	s.Helper()
	d := s.show(key)
	equal(s.T, key, []string{string(d.Outcome), string(d.Request), string(d.Result)}, []string{string(outcome), request, result})
}

func must(t *testing.T, err error) {
	t.Helper()
	wantError(t, err, nil)
}

func wantError(t *testing.T, got, want error) {
	t.Helper()
	if !errors.Is(got, want) {
		t.Fatalf("got %v, want %v", got, want)
	}
}

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Fatalf("%s: got %+v, want %+v", what, got, want)
	}
}
