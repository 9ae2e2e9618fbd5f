package sqlite_test

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/semel-go/semel/sqlite"
)

// load runs operations with the keys 1, 2, 3 and so on, and tells each that succeeds.
func load(t *testing.T, path string) {
	f := openFixture(t, sqlite.Config{MaxWAL: maxWAL}, path)
	var last atomic.Int64
	for range 16 {
		go func() {
			for n := last.Add(1); n < 10_000; n = last.Add(1) {
				f.is(f.do(fmt.Sprint(n), statement(fill, n%4*5000)), nil)
				tell(t, fmt.Sprint(n))
			}
		}()
	}
	awaitParent()
}

// Each child resends the keys of the one before, and is killed further on.
func TestKillUnderLoad(t *testing.T) {
	t.Parallel()
	path := tempFile(t)
	for round := 1; round <= 3; round++ {
		c := startChild(t, "load", path)
		var acknowledged []string
		for len(acknowledged) < 130*round {
			key := c.next()
			if key == "" {
				t.Fatalf("the child ended\n%s", &c.log)
			}
			acknowledged = append(acknowledged, key)
		}
		acknowledged = append(acknowledged, c.kill()...)

		f := openFixture(t, sqlite.Config{}, path)
		for _, key := range acknowledged {
			if n := f.committed(key); n != 1 {
				f.Errorf("key %s was acknowledged and has %d effects", key, n)
			}
		}
		f.holds(`PRAGMA integrity_check`, "ok")
		f.holds(`SELECT count(*) = count(DISTINCT key) AND count(*) = (SELECT count(*) FROM blobs)
			AND count(*) = (SELECT count(*) FROM semel_receipts) FROM effects`, "1")
		f.must(errors.Join(f.audit.Close(), f.db.Close()))
	}
}

// increment reads and then writes, which on a plain connection meets SQLITE_BUSY_SNAPSHOT.
func increment(_ context.Context, tx *sql.Tx) error {
	var n int
	if err := tx.QueryRow(`SELECT n FROM counter`).Scan(&n); err != nil {
		return err
	}
	return errorOf(tx.Exec(`UPDATE counter SET n = ?`, n+1))
}

// keepBusy keeps the writer's line from ever emptying, until stop is called.
func (f *fixture) keepBusy(name string) (stop func()) {
	var stopped atomic.Bool
	var running sync.WaitGroup
	for caller := range 8 {
		running.Go(func() {
			for i := 0; !stopped.Load() && !f.Failed(); i++ {
				f.is(f.do(fmt.Sprint(name, caller, "-", i), increment), nil)
			}
		})
	}
	return func() {
		stopped.Store(true)
		running.Wait()
	}
}

func contend(t *testing.T, path string) {
	f := openFixture(t, sqlite.Config{MaxWait: patience}, path)
	defer f.keepBusy("child")()
	for i := range 5 {
		f.is(f.do(fmt.Sprint("twin", i), increment), nil)
	}
	tell(t, "served")
	awaitParent()
}

// Each process must be served while the other writes without a break.
func TestTwoProcessesStarveNeither(t *testing.T) {
	f := newFixture(t, sqlite.Config{MaxWait: patience}, `CREATE TABLE counter AS SELECT 0 AS n`)
	stop := f.keepBusy("parent")
	defer stop()
	c := startChild(t, "contend", f.path)
	c.await("served")
	for i := range 10 {
		f.is(f.do(fmt.Sprint("twin", i), increment), nil)
	}
	c.finish()
	stop()
	f.holds(`SELECT count(*) FROM effects WHERE key LIKE 'twin%'`, "10")
	f.holds(`SELECT n = (SELECT count(*) FROM effects) AND n = (SELECT count(*) FROM semel_receipts) FROM counter`, "1")
	f.holds(`PRAGMA integrity_check`, "ok")
}
