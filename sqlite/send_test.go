package sqlite_test

import (
	"context"
	"math"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/semel-go/semel"
	"github.com/semel-go/semel/internal/store"
	"github.com/semel-go/semel/sqlite"
)

// onSeam runs an operation whose handler sends statements as Semel's own adapters do.
func (f *fixture) onSeam(key string, handle func(context.Context, store.Tx) error) error {
	op := semel.Define(f.ledger, "seam", func(ctx context.Context, tx store.Tx, _ int) (int, error) { return 0, handle(ctx, tx) })
	_, _, err := op.Do(f.Context(), "caller", key, 0)
	return err
}

func TestSendKeepsValues(t *testing.T) {
	f := newFixture(t, sqlite.Config{})
	long := strings.Repeat("é", 100_000)
	f.is(f.onSeam("a", func(ctx context.Context, tx store.Tx) error {
		for _, c := range []struct{ args, want store.Row }{
			{store.Row{long, []byte{0, 255}, "a\x00b"}, store.Row{long, []byte{0, 255}, "a\x00b"}},
			{store.Row{"", []byte{}, []byte(nil)}, store.Row{"", []byte{}, nil}},
			{store.Row{int64(math.MinInt64), 0.1, true}, store.Row{int64(math.MinInt64), 0.1, int64(1)}},
			{store.Row{nil, "2026-01-02 03:04:05", false}, store.Row{nil, "2026-01-02 03:04:05", int64(0)}},
		} {
			var got store.Row
			err := tx.Send(ctx, &store.Statement{SQL: `SELECT ?, ?, ?`, Args: c.args, Each: func(r store.Row) error { got = slices.Clone(r); return nil }})
			if err != nil || !reflect.DeepEqual(got, c.want) {
				f.Errorf("got %.40v, %v; want %.40v", got, err, c.want)
			}
		}
		f.says(tx.Send(ctx, &store.Statement{SQL: `SELECT ?, ?, ?`, Args: []any{"one"}}), "3 parameters and 1 values")
		f.says(tx.Send(ctx, &store.Statement{SQL: `SELECT ?, ?`, Args: []any{"one", 2}}), "cannot bind a int")
		f.is(tx.Send(ctx, &store.Statement{SQL: fill, Args: []any{int64(1)}, MustChange: true}), nil)
		f.is(tx.Send(ctx, &store.Statement{SQL: `SELECT 1`, MustChange: true}), store.ErrUnchanged)
		return nil
	}), nil)
}

func TestSendFinishesAWriteThatIsCutShort(t *testing.T) {
	f := newFixture(t, sqlite.Config{}, traps)
	send := func(key, sql string, each func(store.Row) error) error {
		return f.onSeam(key, func(ctx context.Context, tx store.Tx) error {
			return tx.Send(ctx, &store.Statement{SQL: sql, Args: []any{key}, Each: each})
		})
	}
	const insert = `INSERT INTO blobs VALUES (?), (2) RETURNING data`
	enough := func(store.Row) error { return store.ErrEnough }
	f.says(send("panic", insert, func(store.Row) error { panic("on purpose") }), "on purpose")
	f.is(send("error", insert, func(store.Row) error { return errHandler }), errHandler)
	f.says(send("orphan", `INSERT INTO children VALUES (?) RETURNING parent`, enough), "FOREIGN KEY")
	f.is(send("enough", insert, enough), nil)
	f.holds(`SELECT group_concat(data) FROM blobs`, "enough,2")
}

func TestSendFollowsTheSchema(t *testing.T) {
	f := newFixture(t, sqlite.Config{}, `INSERT INTO blobs VALUES (1)`)
	var columns []store.Column
	read := func(ctx context.Context, tx store.Tx) error {
		return tx.Send(ctx, &store.Statement{SQL: `SELECT * FROM blobs`, Columns: &columns, Each: func(store.Row) error { return nil }})
	}
	f.must(f.onSeam("before", read))
	f.exec(`ALTER TABLE blobs ADD COLUMN done boolean`)
	f.must(f.onSeam("after", read))
	if want := []store.Column{{Name: "data", Type: "BLOB"}, {Name: "done", Type: "BOOLEAN"}}; !slices.Equal(columns, want) {
		f.Errorf("the columns are %v, want %v", columns, want)
	}
}

func TestSeamLooksAhead(t *testing.T) {
	f := newFixture(t, sqlite.Config{}, traps)
	f.is(f.onSeam("a", func(ctx context.Context, tx store.Tx) error {
		d, err := tx.(store.Describer).Describe(ctx, `INSERT INTO late_children VALUES (1) RETURNING parent`)
		if err != nil || !d.Writes || len(d.Columns) != 1 {
			f.Errorf("the description is %+v, %v", d, err)
		}
		f.is(tx.CheckDeferred(ctx), nil)
		f.is(tx.Send(ctx, &store.Statement{SQL: `INSERT INTO late_children VALUES (1)`}), nil)
		f.is(tx.CheckDeferred(ctx), store.Constraint)
		return nil
	}), store.Constraint)
	f.holds(`SELECT count(*) FROM late_children`, "0")
}
