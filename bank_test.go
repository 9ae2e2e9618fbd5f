package semel_test

import (
	"context"
	"database/sql"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/semel-go/semel"
	"github.com/semel-go/semel/internal/fault"
	"github.com/semel-go/semel/internal/testdb"
)

// The tests of this package are the conformance suite: each runs on every kind of database and handle.
func TestMain(m *testing.M) { testdb.Main(m) }

type payment struct {
	Cents int64  `json:"cents"`
	Memo  string `json:"memo,omitempty"`
}

func (p payment) Validate() error {
	if p.Cents < 0 {
		return errors.New("cents must not be negative")
	}
	return nil
}

// bank is one process with a ledger. Each effect is a row of payments.
type bank struct {
	*testing.T
	testdb.Database
	db, audit *sql.DB
	ledger    *semel.Ledger
	pay       *semel.Operation[payment, payment]
	// runs counts the runs of handlers, and ahead is added to the ledger's clock.
	runs, ahead atomic.Int64
	reach       atomic.Pointer[func(fault.Point) error]
}

func eachBank(t *testing.T, config semel.Config, f func(*bank)) {
	t.Helper()
	testdb.Each(t, func(t *testing.T, d testdb.Database) { f(newBank(t, d, config)) })
}

func newBank(t *testing.T, d testdb.Database, config semel.Config) *bank {
	t.Helper()
	b := &bank{T: t, Database: d, db: d.Open(t), audit: d.Audit(t)}
	testdb.Exec(t, b.audit, `CREATE TABLE IF NOT EXISTS payments (cents BIGINT NOT NULL)`)
	env := fault.Env{
		Now: func() time.Time { return time.Now().Add(time.Duration(b.ahead.Load())) },
		Reach: func(p fault.Point) error {
			if reach := b.reach.Load(); reach != nil {
				return (*reach)(p)
			}
			return nil
		},
	}
	config.Logger = slog.New(slog.DiscardHandler)
	var err error
	if b.ledger, err = semel.Open(fault.With(t.Context(), env), b.db, config); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(b.ledger.Close)
	b.pay = b.then(func(context.Context, *sql.Tx) error { return nil })
	return b
}

// then returns the operation "pay" with a handler that inserts its row and goes on with after.
func (b *bank) then(after func(context.Context, *sql.Tx) error) *semel.Operation[payment, payment] {
	return semel.Define(b.ledger, "pay", func(ctx context.Context, tx *sql.Tx, in payment) (payment, error) {
		b.runs.Add(1)
		if _, err := tx.ExecContext(ctx, `INSERT INTO payments VALUES ($1)`, in.Cents); err != nil {
			return in, err
		}
		return in, after(ctx, tx)
	})
}

func (b *bank) failing(err error) *semel.Operation[payment, payment] {
	return b.then(func(context.Context, *sql.Tx) error { return err })
}

// do sends the usual payment.
func (b *bank) do(op *semel.Operation[payment, payment], key string) (semel.Receipt, error) {
	_, receipt, err := op.Do(b.Context(), "shop", key, payment{Cents: 5})
	return receipt, err
}

func scope(key string) semel.Scope { return semel.Scope{Caller: "shop", Purpose: "pay", Key: key} }

var verdicts = []error{
	semel.ErrNotApplied, semel.ErrUnknown, semel.ErrInProgress, semel.ErrOverloaded, semel.ErrMismatch, semel.ErrSealed,
	semel.ErrForgotten, semel.ErrResultExpired, semel.ErrForbidden, semel.ErrInvalidKey, semel.ErrInvalid,
}

// errRejected stands for any *semel.Rejection in wantError.
var errRejected = errors.New("a rejection")

// wantError checks that err has the verdict, and no other.
func wantError(t *testing.T, err, verdict error) {
	t.Helper()
	_, rejected := errors.AsType[*semel.Rejection](err)
	right := (err == nil) == (verdict == nil) && rejected == errors.Is(verdict, errRejected)
	for _, v := range verdicts {
		right = right && errors.Is(err, v) == errors.Is(verdict, v)
	}
	if !right {
		t.Fatalf("got the error %v, want exactly %v", err, verdict)
	}
}

// want sends the usual payment and checks the answer.
func (b *bank) want(op *semel.Operation[payment, payment], key string, verdict error, outcome semel.Outcome) semel.Receipt {
	b.Helper()
	receipt, err := b.do(op, key)
	wantError(b.T, err, verdict)
	equal(b.T, "outcome", receipt.Outcome, outcome)
	return receipt
}

func (b *bank) wantRows(payments, receipts int) {
	b.Helper()
	equal(b.T, "payments", testdb.Value[int](b.T, b.audit, `SELECT count(*) FROM payments`), payments)
	equal(b.T, "receipts", testdb.Value[int](b.T, b.audit, `SELECT count(*) FROM semel_receipts`), receipts)
}

func (b *bank) wantLookup(key string, outcome semel.Outcome) {
	b.Helper()
	receipt, err := b.ledger.Lookup(b.Context(), scope(key))
	wantError(b.T, err, nil)
	equal(b.T, "look-up", receipt.Outcome, outcome)
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("%s: got %v, want %v", what, got, want)
	}
}

func together(n int, f func(i int)) {
	var all sync.WaitGroup
	for i := range n {
		all.Go(func() { f(i) })
	}
	all.Wait()
}

// held starts a payment and returns once its handler has written. finish lets the handler
// return err, and gives the payment's error.
func (b *bank) held(key string) (finish func(err error) error) {
	entered, verdict, done := make(chan struct{}), make(chan error), make(chan error, 1)
	op := b.then(func(context.Context, *sql.Tx) error {
		close(entered)
		return <-verdict
	})
	go func() {
		_, err := b.do(op, key)
		done <- err
	}()
	<-entered
	return func(err error) error {
		verdict <- err
		return <-done
	}
}
