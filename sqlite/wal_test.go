package sqlite_test

import (
	"context"
	"database/sql"
	"fmt"
	"sync"
	"testing"

	"github.com/semel-go/semel/internal/testdb"
	"github.com/semel-go/semel/sqlite"
)

const maxWAL = 512 << 10

// churn writes 32 times maxWAL. The checkpointer runs beside the writer, so the log may
// pass its limit, but not by much.
func (f *fixture) churn() {
	const each = 32 << 10
	var peak int64
	for i := range 32 * maxWAL / each {
		// SQLite skips the pages of a row that stay the same, so the length differs.
		f.must(errorOf(f.db.Exec(`UPDATE blobs SET data = zeroblob(?) WHERE rowid = 1`, each+i)))
		peak = max(peak, f.walSize())
	}
	if f.Logf("the log reached %d bytes", peak); peak > 12*maxWAL {
		f.Error("the log outgrew its limit")
	}
}

func TestWALStaysBoundedUnderReads(t *testing.T) {
	f := newFixture(t, sqlite.Config{MaxWAL: maxWAL}, `INSERT INTO blobs VALUES (1)`)
	ctx, stop := context.WithCancel(f.Context())
	var reading sync.WaitGroup
	defer reading.Wait()
	defer stop()
	// Each snapshot opens before the last one ends, so the log is never without a reader.
	last := f.begin(&sql.TxOptions{ReadOnly: true})
	reading.Go(func() {
		for ctx.Err() == nil {
			next, err := f.db.BeginTx(context.Background(), &sql.TxOptions{ReadOnly: true})
			if f.is(err, nil); err != nil {
				break
			}
			_ = last.Rollback()
			last = next
		}
		_ = last.Rollback()
	})
	f.churn()
}

func TestWALStaysBoundedWithALeakedCursor(t *testing.T) {
	f := newFixture(t, sqlite.Config{MaxWAL: maxWAL}, `INSERT INTO blobs VALUES (1), (2)`)
	finish := f.leak(f.db.Query, `SELECT data FROM blobs`)
	f.churn()
	err := finish()
	f.is(err, sqlite.ErrOverloaded)
	f.says(err, "write-ahead log grew")
}

// A transaction that outgrows the cache has pages in the log before its COMMIT, which then
// overwrites some of them, reads them back and rewrites their checksums.
func TestGatheredWritesSurviveRecovery(t *testing.T) {
	for _, pageSize := range []int{512, 4096, 65536} {
		t.Run(fmt.Sprint(pageSize), func(t *testing.T) {
			t.Parallel()
			path := tempFile(t)
			plain, err := sql.Open("sqlite", path)
			if err != nil {
				t.Fatal(err)
			}
			testdb.Exec(t, plain, fmt.Sprint(`PRAGMA page_size = `, pageSize, `; CREATE TABLE first (id)`))
			_ = plain.Close()

			// The child is killed, so its commits must be recovered from the log's checksums.
			c := startChild(t, "spill", path)
			c.await("committed")
			c.kill()
			f := openFixture(t, sqlite.Config{}, path)
			f.holds(`PRAGMA page_size`, fmt.Sprint(pageSize))
			f.holds(`SELECT count(*) FROM blobs WHERE data = printf('%.*c', 5000, char(65 + rowid % 26))`, "300")
			f.stands("cached spilled")
		})
	}
}

func spill(t *testing.T, path string) {
	f := openFixture(t, sqlite.Config{}, path)
	f.exec(`PRAGMA cache_size = 12`)
	f.must(f.do("spilled", func(_ context.Context, tx *sql.Tx) error {
		before := f.walSize()
		_, err := tx.Exec(forever + `INSERT INTO blobs SELECT printf('%.*c', 5000, '-') FROM n LIMIT 300;
			UPDATE blobs SET data = printf('%.*c', 5000, char(65 + rowid % 26))`)
		if f.walSize() == before {
			f.Error("the transaction did not spill")
		}
		return err
	}))
	// This one stays in the cache, and fills the gatherer's buffer several times at COMMIT.
	f.exec(`PRAGMA cache_size = -8192`)
	f.must(f.do("cached", statement(fill, 1<<20)))
	tell(t, "committed")
	awaitParent()
}
