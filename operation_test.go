package semel_test

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/semel-go/semel"
	"github.com/semel-go/semel/internal/testdb"
)

func TestRepeatIsReplayedByAnotherProcess(t *testing.T) {
	eachBank(t, semel.Config{}, func(b *bank) {
		in := payment{Cents: math.MaxInt64, Memo: "nul \x00, quote ', snowman ☃"}
		first, receipt, err := b.pay.Do(b.Context(), "shop", "k", in)
		wantError(b.T, err, nil)
		equal(b.T, "result", first, in)
		equal(b.T, "receipt", receipt, semel.Receipt{Scope: scope("k"), Outcome: semel.Applied, Time: receipt.Time})
		equal(b.T, "a recent time", time.Since(receipt.Time) < time.Hour, true)

		other := newBank(b.T, b.Database, semel.Config{})
		again, replay, err := other.pay.Do(b.Context(), "shop", "k", in)
		wantError(b.T, err, nil)
		receipt.Replayed = true
		equal(b.T, "replayed result", again, in)
		equal(b.T, "replayed receipt", replay, receipt)
		equal(b.T, "runs of the handler", other.runs.Load(), 0)
		b.wantRows(1, 1)
	})
}

func TestRejectionIsSavedWithoutItsWrites(t *testing.T) {
	eachBank(t, semel.Config{}, func(b *bank) {
		no := &semel.Rejection{Code: "declined", Detail: "no funds", Data: json.RawMessage(`{"short":9007199254740993}`)}
		b.want(b.failing(fmt.Errorf("wrapped: %w", no)), "k", errRejected, semel.Rejected)

		receipt, err := b.do(b.pay, "k")
		replayed, _ := errors.AsType[*semel.Rejection](err)
		equal(b.T, "the twin hears the same no", reflect.DeepEqual(replayed, no) && receipt.Replayed, true)
		b.wantRows(0, 1)

		b.want(b.failing(&semel.Rejection{Code: "declined", KeepWrites: true}), "kept", errRejected, semel.Rejected)
		b.wantRows(1, 2)
	})
}

func TestRejectionAfterFailedStatement(t *testing.T) {
	eachBank(t, semel.Config{}, func(b *bank) {
		b.want(b.then(func(ctx context.Context, tx *sql.Tx) error {
			if _, err := tx.ExecContext(ctx, `INSERT INTO payments VALUES (NULL)`); err != nil {
				return semel.Reject("incomplete", "")
			}
			return nil
		}), "k", errRejected, semel.Rejected)
		b.wantRows(0, 1)
	})
}

func TestFailureSavesNothing(t *testing.T) {
	eachBank(t, semel.Config{}, func(b *bank) {
		cause := errors.New("out of paper")
		_, err := b.do(b.failing(cause), "k")
		wantError(b.T, err, semel.ErrNotApplied)
		equal(b.T, "the cause can be matched", errors.Is(err, cause), true)

		b.want(b.then(func(context.Context, *sql.Tx) error { panic("boom") }), "k", semel.ErrNotApplied, "")
		// A verdict on another scope is not one on this.
		for _, verdict := range verdicts {
			b.want(b.failing(verdict), "k", semel.ErrNotApplied, "")
		}
		b.wantRows(0, 0)
		b.wantLookup("k", semel.Absent)
		b.want(b.pay, "k", nil, semel.Applied)
	})
}

func TestCancelledRequestSavesNothing(t *testing.T) {
	eachBank(t, semel.Config{}, func(b *bank) {
		for _, answer := range []error{nil, semel.Reject("not_found", "its read was cut short")} {
			ctx, cancel := context.WithCancel(b.Context())
			_, _, err := b.then(func(context.Context, *sql.Tx) error { cancel(); return answer }).Do(ctx, "shop", "k", payment{})
			wantError(b.T, err, semel.ErrNotApplied)
			equal(b.T, "the cause", errors.Is(err, context.Canceled), true)
		}
		b.wantRows(0, 0)
		b.want(b.pay, "k", nil, semel.Applied)
	})
}

func TestTimeoutEndsARequest(t *testing.T) {
	eachBank(t, semel.Config{Timeout: time.Second}, func(b *bank) {
		_, err := b.do(b.then(func(ctx context.Context, _ *sql.Tx) error { <-ctx.Done(); return nil }), "k")
		wantError(b.T, err, semel.ErrNotApplied)
		equal(b.T, "the cause", errors.Is(err, context.DeadlineExceeded), true)
		b.wantRows(0, 0)
	})
}

// giving returns an operation that pays and answers with result.
func giving[Out any](b *bank, result Out) *semel.Operation[payment, Out] {
	return semel.Define(b.ledger, "pay", func(ctx context.Context, tx *sql.Tx, _ payment) (Out, error) {
		_, err := tx.ExecContext(ctx, `INSERT INTO payments VALUES (1)`)
		return result, err
	})
}

func errorOf[Out any](_ Out, _ semel.Receipt, err error) error { return err }

func TestResultThatCannotBeStoredUndoesTheEffect(t *testing.T) {
	eachBank(t, semel.Config{MaxResult: 100}, func(b *bank) {
		ctx := b.Context()
		for cause, err := range map[string]error{
			"NaN":              errorOf(giving(b, math.NaN()).Do(ctx, "shop", "k", payment{})),
			"cannot unmarshal": errorOf(giving(b, struct{ S fmt.Stringer }{time.Second}).Do(ctx, "shop", "k", payment{})),
			"the limit is 100": errorOf(giving(b, strings.Repeat("x", 99)).Do(ctx, "shop", "k", payment{})),
			"limit is 100":     errorOf(b.failing(semel.Reject("long", strings.Repeat("x", 99))).Do(ctx, "shop", "k", payment{})),
		} {
			wantError(b.T, err, semel.ErrNotApplied)
			equal(b.T, fmt.Sprintf("%q in %q", cause, err), strings.Contains(err.Error(), cause), true)
		}
		b.wantRows(0, 0)
	})
}

func TestFirstAnswerEqualsReplay(t *testing.T) {
	eachBank(t, semel.Config{}, func(b *bank) {
		for range 2 {
			loose, _, err := giving[any](b, int64(1<<53+1)).Do(b.Context(), "shop", "any", payment{})
			wantError(b.T, err, nil)
			equal(b.T, "a large integer", loose, any(json.Number("9007199254740993")))
			for key, want := range map[string][]byte{"empty": nil, "binary": {0, 0xff}} {
				raw, _, err := giving(b, want).Do(b.Context(), "shop", key, payment{})
				wantError(b.T, err, nil)
				equal(b.T, key, string(raw), string(want))
			}
		}
		b.wantRows(3, 3)

		_, receipt, err := giving(b, payment{}).Do(b.Context(), "shop", "any", payment{})
		wantError(b.T, err, semel.ErrResultExpired)
		equal(b.T, "the outcome beside a result of another type", receipt.Outcome, semel.Applied)
	})
}

// strictPayment is payment after a deploy that adds a field and a rule.
type strictPayment struct {
	Reference string `json:"reference"`
	Amount    int64  `json:"cents"`
}

func (p *strictPayment) Validate() error {
	if p.Reference == "" {
		return errors.New("reference is required")
	}
	return nil
}

func TestRetriedSuccessSurvivesADeploy(t *testing.T) {
	eachBank(t, semel.Config{}, func(b *bank) {
		wantError(b.T, errorOf(b.pay.Do(b.Context(), "shop", "k", payment{Cents: -1})), semel.ErrInvalid)
		b.want(b.pay, "k", nil, semel.Applied)

		strict := semel.Define(b.ledger, "pay", func(context.Context, *sql.Tx, strictPayment) (payment, error) {
			return payment{}, errors.New("it must not run")
		})
		result, _, err := strict.Do(b.Context(), "shop", "k", strictPayment{Amount: 5})
		wantError(b.T, err, nil)
		equal(b.T, "result", result, payment{Cents: 5})
		wantError(b.T, errorOf(strict.Do(b.Context(), "shop", "new", strictPayment{Amount: 5})), semel.ErrInvalid)
		b.wantRows(1, 1)
	})
}

func TestScopePartsStayApart(t *testing.T) {
	eachBank(t, semel.Config{}, func(b *bank) {
		scopes := [][3]string{{"a:b", "c", "k"}, {"a", "b:c", "k"}, {"a", "b", "c:k"}, {"a", "b", "C:K"}, {"a", "b", "c:k "}, {"a'; --", "b", "1"}, {"a'; --", "b", "01"}}
		for _, s := range scopes {
			op := semel.Define(b.ledger, s[1], func(context.Context, *sql.Tx, int) (int, error) { return 0, nil })
			_, receipt, err := op.Do(b.Context(), s[0], s[2], 0)
			wantError(b.T, err, nil)
			equal(b.T, fmt.Sprint(s, " is a replay"), receipt.Replayed, false)
		}
		b.wantRows(0, len(scopes))
	})
}

func TestMalformedScopeIsRefused(t *testing.T) {
	eachBank(t, semel.Config{}, func(b *bank) {
		for _, key := range []string{"", strings.Repeat("k", 256), "a\n", "é", "a\x00", "semel1_order", strings.Replace(semel.NewKey(), "-7", "-4", 4)} {
			b.want(b.pay, key, semel.ErrInvalidKey, "")
			_, err := b.ledger.Seal(b.Context(), scope(key))
			wantError(b.T, err, semel.ErrInvalidKey)
			_, err = b.ledger.Lookup(b.Context(), scope(key))
			wantError(b.T, err, semel.ErrInvalidKey)
		}
		for _, caller := range []string{"", strings.Repeat("c", 256), "a\x00", "\xff"} {
			wantError(b.T, errorOf(b.pay.Do(b.Context(), caller, "k", payment{})), semel.ErrInvalid)
		}
		b.wantRows(0, 0)
		b.want(b.pay, strings.Repeat("k", 255), nil, semel.Applied)
	})
}

func TestAuthorizeComesFirst(t *testing.T) {
	eachBank(t, semel.Config{}, func(b *bank) {
		b.want(b.pay, "k", nil, semel.Applied)
		revoked := newBank(b.T, b.Database, semel.Config{Authorize: func(context.Context, semel.Scope) error { return semel.Reject("no", "") }})
		revoked.want(revoked.pay, "k", semel.ErrForbidden, "")
		_, err := revoked.ledger.Lookup(b.Context(), scope("k"))
		wantError(b.T, err, semel.ErrForbidden)
		_, err = revoked.ledger.Seal(b.Context(), scope("new"))
		wantError(b.T, err, semel.ErrForbidden)
		_, err = revoked.pay.DoKeyless(b.Context(), "shop", payment{})
		wantError(b.T, err, semel.ErrForbidden)
		b.wantRows(1, 1)
	})
}

func TestKeylessRequestGetsATransactionAndNoReceipt(t *testing.T) {
	eachBank(t, semel.Config{}, func(b *bank) {
		for range 2 {
			result, err := b.pay.DoKeyless(b.Context(), "shop", payment{Cents: 1})
			wantError(b.T, err, nil)
			equal(b.T, "result", result.Cents, 1)
		}
		_, err := b.failing(semel.Reject("no", "")).DoKeyless(b.Context(), "shop", payment{})
		wantError(b.T, err, errRejected)
		_, err = b.failing(errors.New("broken")).DoKeyless(b.Context(), "shop", payment{})
		wantError(b.T, err, semel.ErrNotApplied)
		b.wantRows(2, 0)
	})
}

func TestHandlerOfAnotherTransactionType(t *testing.T) {
	eachBank(t, semel.Config{}, func(b *bank) {
		op := semel.Define(b.ledger, "pay", func(context.Context, *sql.DB, int) (int, error) { return 1, nil })
		err := errorOf(op.Do(b.Context(), "shop", "k", 0))
		wantError(b.T, err, semel.ErrNotApplied)
		equal(b.T, "the error names the type", strings.Contains(err.Error(), "*sql.DB"), true)
	})
}

type atEnd func(semel.Event)

func (f atEnd) Observe(ctx context.Context, _ semel.Event) (context.Context, func(semel.Event)) {
	return ctx, f
}

func TestObserverSeesEachRequest(t *testing.T) {
	testdb.Each(t, func(t *testing.T, d testdb.Database) {
		var seen []string
		b := newBank(t, d, semel.Config{Observer: atEnd(func(e semel.Event) {
			seen = append(seen, fmt.Sprint(e.Receipt.Key, " ", e.Receipt.Outcome, " ", e.Receipt.Replayed, e.Transactions, e.Err != nil, e.Duration > 0))
		})})
		b.want(b.pay, "k", nil, semel.Applied)
		b.want(b.pay, "k", nil, semel.Applied)
		b.want(b.failing(errors.New("broken")), "bad", semel.ErrNotApplied, "")
		equal(t, "events", strings.Join(seen, "; "), "k applied false 1 false true; k applied true 0 false true; bad  false 1 true true")
	})
}

func TestNilRejectionIsAFailure(t *testing.T) {
	eachBank(t, semel.Config{}, func(b *bank) {
		var none *semel.Rejection
		_, err := b.do(b.failing(none), "k")
		wantError(b.T, err, semel.ErrNotApplied)
		equal(b.T, "the error names the mistake", strings.Contains(err.Error(), "nil *semel.Rejection"), true)
		b.wantRows(0, 0)
	})
}

func TestValidateThatPanicsRefusesOnlyNewRequests(t *testing.T) {
	eachBank(t, semel.Config{}, func(b *bank) {
		lax := semel.Define(b.ledger, "pay", func(context.Context, *sql.Tx, *int) (int, error) { return 1, nil })
		strict := semel.Define(b.ledger, "pay", func(context.Context, *sql.Tx, *payment) (int, error) { return 2, nil })
		wantError(b.T, errorOf(lax.Do(b.Context(), "shop", "old", nil)), nil)

		result, _, err := strict.Do(b.Context(), "shop", "old", nil)
		wantError(b.T, err, nil)
		equal(b.T, "replayed result", result, 1)
		wantError(b.T, errorOf(strict.Do(b.Context(), "shop", "new", nil)), semel.ErrInvalid)
		b.wantRows(0, 1)
	})
}

// A ledger that has answered a scope only reads it, and any other claims it. Both must agree.
func TestRepeatOnAnotherLedgerGetsTheSameAnswer(t *testing.T) {
	testdb.Each(t, func(t *testing.T, d testdb.Database) {
		runs, db := 0, d.Open(t)
		var ops []*semel.Operation[string, string]
		for range 3 {
			ledger, err := semel.Open(t.Context(), db, semel.Config{ManualPrune: true})
			if err != nil {
				t.Fatal(err)
			}
			ops = append(ops, semel.Define(ledger, "echo", func(_ context.Context, _ *sql.Tx, in string) (string, error) {
				if runs++; in == "no" {
					return "", semel.Reject("no", "")
				}
				return in, nil
			}))
		}
		for _, key := range []string{"yes", "no"} {
			_, _, _ = ops[0].Do(t.Context(), "shop", key, key)
			for i, in := range []string{key, "changed"} {
				equal(t, "the answers to "+in, fmt.Sprint(ops[0].Do(t.Context(), "shop", key, in)), fmt.Sprint(ops[1+i].Do(t.Context(), "shop", key, in)))
			}
		}
		equal(t, "runs", runs, 2)
	})
}
