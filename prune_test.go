package semel_test

import (
	"context"
	"database/sql"
	"fmt"
	"testing"
	"time"

	"github.com/semel-go/semel"
	"github.com/semel-go/semel/internal/fault"
	"github.com/semel-go/semel/internal/testdb"
)

const day = 24 * time.Hour

// keyAt returns the nth key with this date, made as the protocol describes it.
func keyAt(date time.Time, n int) string {
	ms := date.UnixMilli()
	return fmt.Sprintf("semel1_%08x-%04x-7000-8000-%012x", ms>>16, ms&0xffff, n)
}

func (b *bank) wantPruned(after time.Duration, want semel.Pruned) {
	b.Helper()
	b.ahead.Store(int64(after))
	pruned, err := b.ledger.Prune(b.Context())
	wantError(b.T, err, nil)
	equal(b.T, "pruned", pruned, want)
}

func TestRetention(t *testing.T) {
	eachBank(t, semel.Config{ManualPrune: true}, func(b *bank) {
		now := time.Now()
		old, dated, future := keyAt(now.Add(-90*day), 0), semel.NewKey(), keyAt(now.Add(10*day), 0)
		uuid := keyAt(now.Add(-90*day), 0)[len("semel1_"):]
		for _, key := range []string{old, dated, future, uuid} {
			b.want(b.pay, key, nil, semel.Applied)
		}
		b.want(b.failing(semel.Reject("no", "")), "rejected", errRejected, semel.Rejected)
		_, err := b.ledger.Seal(b.Context(), scope("sealed"))
		wantError(b.T, err, nil)

		b.wantPruned(29*day, semel.Pruned{})
		b.want(b.pay, old, nil, semel.Applied)

		b.wantPruned(31*day, semel.Pruned{Deleted: 2, Expired: 3})
		for _, key := range []string{old, dated, keyAt(now.Add(-day), 7)} {
			b.want(b.pay, key, semel.ErrForgotten, semel.Forgotten)
			b.wantLookup(key, semel.Forgotten)
			receipt, _ := b.ledger.Seal(b.Context(), scope(key))
			equal(b.T, "seal", receipt.Outcome, semel.Forgotten)
		}
		b.want(b.pay, future, semel.ErrResultExpired, semel.Applied)
		b.want(b.pay, uuid, semel.ErrResultExpired, semel.Applied)
		b.want(b.pay, "rejected", semel.ErrResultExpired, semel.Rejected)
		b.want(b.pay, "sealed", semel.ErrSealed, semel.Sealed)
		wantError(b.T, errorOf(b.pay.Do(b.Context(), "shop", uuid, payment{Cents: 6})), semel.ErrMismatch)
		b.wantRows(4, 4)

		// The horizon is the newest date deleted, and not the cutoff.
		b.want(b.pay, keyAt(now.Add(time.Hour), 0), nil, semel.Applied)
		b.wantPruned(41*day, semel.Pruned{Deleted: 1})
		b.want(b.pay, keyAt(now.Add(time.Hour), 0), nil, semel.Applied)
		b.want(b.pay, future, semel.ErrForgotten, semel.Forgotten)
	})
}

func TestPruneCrossesBatches(t *testing.T) {
	eachBank(t, semel.Config{ManualPrune: true}, func(b *bank) {
		const each = 520
		ctx, now := b.Context(), time.Now()
		tx, err := b.db.BeginTx(ctx, nil)
		wantError(b.T, err, nil)
		op := semel.Define(b.ledger, "pay", func(context.Context, *sql.Tx, int) (int, error) { return 0, nil })
		for i := range each {
			wantError(b.T, errorOf(op.DoTx(ctx, tx, "shop", keyAt(now.Add(-time.Duration(i)*time.Second), i), 0)), nil)
			wantError(b.T, errorOf(op.DoTx(ctx, tx, "shop", fmt.Sprint(i), 0)), nil)
		}
		wantError(b.T, tx.Commit(), nil)
		b.wantPruned(31*day, semel.Pruned{Deleted: each, Expired: each})
		b.wantPruned(31*day, semel.Pruned{})
		b.wantLookup(keyAt(now, 0), semel.Forgotten)
		b.wantRows(0, each)
	})
}

func TestClockThatWasAheadDoesNotStopRetention(t *testing.T) {
	eachBank(t, semel.Config{ManualPrune: true}, func(b *bank) {
		b.ahead.Store(int64(1000 * day))
		b.want(b.pay, "from the future", nil, semel.Applied)
		b.wantPruned(1031*day, semel.Pruned{Expired: 1})

		b.wantPruned(0, semel.Pruned{})
		b.want(b.pay, semel.NewKey(), nil, semel.Applied)
		b.want(b.pay, "k", nil, semel.Applied)
		b.wantPruned(31*day, semel.Pruned{Deleted: 1, Expired: 1})
	})
}

func TestFrozenClockKeepsReceiptsApart(t *testing.T) {
	testdb.Each(t, func(t *testing.T, d testdb.Database) {
		frozen := time.UnixMilli(1_800_000_000_000).UTC()
		for node := range 2 {
			ledger, err := semel.Open(fault.With(t.Context(), fault.Env{Now: func() time.Time { return frozen }}), d.Open(t), semel.Config{ManualPrune: true})
			wantError(t, err, nil)
			for i := range 3 {
				receipt, err := ledger.Seal(t.Context(), scope(fmt.Sprint(node, i)))
				wantError(t, err, nil)
				equal(t, "time", receipt.Time, frozen)
			}
		}
		equal(t, "receipts", testdb.Value[int](t, d.Audit(t), `SELECT count(*) FROM semel_receipts`), 6)
	})
}

func TestRetentionRunsByItself(t *testing.T) {
	eachBank(t, semel.Config{ManualPrune: true}, func(b *bank) {
		key := semel.NewKey()
		b.want(b.pay, key, nil, semel.Applied)

		asleep := make(chan struct{})
		ledger, err := semel.Open(fault.With(b.Context(), fault.Env{
			Now: func() time.Time { return time.Now().Add(31 * day) },
			Sleep: func(ctx context.Context, _ time.Duration) error {
				select {
				case asleep <- struct{}{}:
				case <-ctx.Done():
				}
				return ctx.Err()
			},
		}), b.db, semel.Config{})
		wantError(b.T, err, nil)
		<-asleep
		<-asleep // One pass lies between two sleeps.
		ledger.Close()
		b.wantLookup(key, semel.Forgotten)
	})
}
