package compat

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/uptrace/bun"
	"github.com/uptrace/bun/dialect/pgdialect"

	"github.com/semel-go/semel"
	"github.com/semel-go/semel/internal/testdb"
)

func TestBun(t *testing.T) {
	testdb.EachPostgres(t, func(t *testing.T, d testdb.Database) {
		s := newShop(t, d)
		s.check(t, Bun(s.ledger, bun.NewDB(s.db, pgdialect.New())))
	})
}

func TestBunInTx(t *testing.T) {
	testdb.EachPostgres(t, func(t *testing.T, d testdb.Database) {
		s := newShop(t, d)
		testdb.Exec(t, s.db, `CREATE TABLE history (note TEXT)`)
		s.effects = append(s.effects, "history")
		orm := bun.NewDB(s.db, pgdialect.New())
		op := Bun(s.ledger, orm)
		place := func(key string, in Order, failure error) (int64, error) {
			return BunInTx(t.Context(), orm, op, caller, key, in, func(ctx context.Context, tx bun.Tx) error {
				_, err := tx.ExecContext(ctx, `INSERT INTO history VALUES (?)`, key)
				return errors.Join(err, failure)
			})
		}

		if _, err := place("rejected", Order{tea, units + 1}, nil); !isOutOfStock(err) {
			t.Fatalf("too large an order: %v", err)
		}
		s.wantOutcome(t, op.Purpose(), "rejected", semel.Rejected)
		if _, err := place("failed", Order{broken, 1}, nil); !isInjected(err) {
			t.Fatalf("a failure in the handler: %v", err)
		}
		if _, err := place("key", Order{tea, 1}, errors.New("injected failure")); !isInjected(err) {
			t.Fatalf("a failure after the operation: %v", err)
		}
		s.wantOutcome(t, op.Purpose(), "key", semel.Absent)
		s.wantOrders(t, 0)

		for range 2 {
			id, err := place("key", Order{tea, 1}, nil)
			if err != nil || id != testdb.Value[int64](t, s.audit, `SELECT id FROM orders`) {
				t.Fatalf("order %d, %v", id, err)
			}
			s.wantOrders(t, 1)
		}
	})
}

func TestDoTxRefusesWrappersAndPools(t *testing.T) {
	testdb.EachPostgres(t, func(t *testing.T, d testdb.Database) {
		s := newShop(t, d)
		orm := bun.NewDB(s.db, pgdialect.New())
		op := Bun(s.ledger, orm)
		must(t, orm.RunInTx(t.Context(), nil, func(ctx context.Context, tx bun.Tx) error {
			for _, handle := range []any{tx, &tx, orm, s.db} {
				_, _, err := op.DoTx(ctx, handle, caller, "key", Order{tea, 1})
				if want := fmt.Sprintf("%T is not a transaction", handle); err == nil || !strings.Contains(err.Error(), want) {
					t.Errorf("got %v, want %q", err, want)
				}
			}
			return nil
		}))
		s.wantOrders(t, 0)
		s.wantOutcome(t, op.Purpose(), "key", semel.Absent)
	})
}
