package store_test

import (
	"errors"
	"testing"

	"github.com/semel-go/semel/internal/store"
	"github.com/semel-go/semel/internal/testdb"
)

func TestMain(m *testing.M) { testdb.Main(m) }

func TestCommitSaysWhatHappened(t *testing.T) {
	testdb.Each(t, func(t *testing.T, d testdb.Database) {
		ctx, audit := t.Context(), d.Audit(t)
		testdb.Exec(t, audit, `CREATE TABLE parent (id BIGINT PRIMARY KEY)`, `CREATE TABLE child (parent BIGINT REFERENCES parent DEFERRABLE INITIALLY DEFERRED)`)
		s, err := store.Open(ctx, d.Open(t))
		if err != nil {
			t.Fatal(err)
		}
		for _, c := range []struct {
			last store.Statement
			want error
		}{
			{store.Statement{SQL: `INSERT INTO child VALUES (2)`}, store.Constraint},
			{store.Statement{SQL: `INSERT INTO parent VALUES (1)`}, store.Constraint},
			{store.Statement{SQL: `INSERT INTO child VALUES (1)`, MustChange: true}, nil},
		} {
			tx, err := s.Begin(ctx, store.Options{}, &store.Statement{SQL: `INSERT INTO parent VALUES (1)`})
			if err != nil {
				t.Fatal(err)
			}
			seen := -1
			tx.AfterCommit(func() { seen = testdb.Value[int](t, audit, `SELECT count(*) FROM parent`) })
			if err = tx.Commit(ctx, &c.last); err != nil {
				err = store.Classify(err)
			}
			if !errors.Is(err, c.want) || (seen == 1) != (c.want == nil) || seen == 0 {
				t.Errorf("%s: got %v, want %v; the callback saw %d rows", c.last.SQL, err, c.want, seen)
			}
			if err := tx.Rollback(); err != nil {
				t.Errorf("a rollback after the end: %v", err)
			}
		}
	})
}

func TestReadIsOneSnapshot(t *testing.T) {
	testdb.Each(t, func(t *testing.T, d testdb.Database) {
		ctx, audit := t.Context(), d.Audit(t)
		testdb.Exec(t, audit, `CREATE TABLE samples (n BIGINT)`)
		s, err := store.Open(ctx, d.Open(t))
		if err != nil {
			t.Fatal(err)
		}
		var counts []int64
		count := &store.Statement{SQL: `SELECT count(*) FROM samples`, Each: func(r store.Row) error {
			counts = append(counts, r.Int(0))
			return nil
		}}
		tx, err := s.Begin(ctx, store.Options{ReadOnly: true}, count)
		if err != nil {
			t.Fatal(err)
		}
		testdb.Exec(t, audit, `INSERT INTO samples VALUES (1)`)
		err = errors.Join(tx.Send(ctx, count), tx.Rollback(), store.Read(ctx, s, count))
		if err != nil || [3]int64(counts) != [3]int64{0, 0, 1} {
			t.Errorf("counts %v, %v", counts, err)
		}
	})
}
