package sqlite_test

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/semel-go/semel"
	"github.com/semel-go/semel/sqlite"
)

func TestOpenNamesWhatIsWrong(t *testing.T) {
	f := newFixture(t, sqlite.Config{})
	junk := tempFile(t)
	f.must(os.WriteFile(junk, []byte(strings.Repeat("not a database ", 100)), 0o600))
	for path, want := range map[string]string{
		"": "needs a file", ":memory:": "needs a file", "file:x.db": "plain file name", "x.db?mode=ro": "plain file name",
		junk: "not a database", t.TempDir(): "unable to open", filepath.Join(t.TempDir(), "missing", "x.db"): "no such file or directory",
	} {
		f.says(errorOf(sqlite.Open(path)), want)
	}
	f.says(errorOf(sqlite.Config{MaxWait: -1}.Open(f.path)), "negative")

	odd := filepath.Join(t.TempDir(), "a b#%41é.db")
	db, err := sqlite.Open(odd)
	f.must(err)
	f.must(db.Close())
	f.is(errorOf(os.Stat(odd)), nil)
}

func TestFullQueue(t *testing.T) {
	f := newFixture(t, sqlite.Config{MaxQueue: 1})
	release := sqlite.HoldWriter(f.db)
	ctx, cancel := context.WithCancel(f.Context())
	var waiter sync.WaitGroup
	waiter.Go(func() { f.is(errorOf(f.doContext(ctx, "cancelled", nil)), context.Canceled) })
	f.eventually("the queue is full", func() bool { return sqlite.Waiting(f.db) == 1 })
	err := f.do("refused", nil)
	f.is(err, semel.ErrOverloaded)
	f.says(err, "queue is full")
	f.is(errorOf(f.db.Exec(fill, 1)), sqlite.ErrOverloaded)
	f.is(f.db.Ping(), nil)
	cancel()
	waiter.Wait()
	release()
	f.together(f.applies("a"))
	f.stands("a")
}

const shortWait = 200 * time.Millisecond

func TestWaitForTheWriterRunsOut(t *testing.T) {
	f := newFixture(t, sqlite.Config{MaxWait: shortWait})
	release := sqlite.HoldWriter(f.db)
	err := f.do("a", nil)
	release()
	f.is(err, semel.ErrOverloaded)
	f.says(err, "stayed busy")
	f.stands("")
}

func TestLockedFile(t *testing.T) {
	f := newFixture(t, sqlite.Config{MaxWait: shortWait}, `PRAGMA busy_timeout = 3600000`)
	lock, err := f.audit.Begin()
	f.must(err)
	f.must(errorOf(lock.Exec(fill, 1)))
	err = f.do("a", nil)
	f.is(err, semel.ErrOverloaded)
	f.says(err, "locked")
	f.is(errorOf(f.db.Exec(`VACUUM`)), sqlite.ErrOverloaded)
	f.gives(f.db.QueryRow(`SELECT count(*) FROM blobs`), "0")

	patient, err := sqlite.Config{MaxWait: time.Hour}.Open(f.path)
	f.must(err)
	defer patient.Close()
	ctx, cancel := context.WithTimeout(f.Context(), shortWait)
	defer cancel()
	f.is(errorOf(patient.ExecContext(ctx, fill, 1)), context.DeadlineExceeded)

	f.must(lock.Rollback())
	f.applies("a")()
	f.stands("a")
}

func TestContextEndsARunawayStatement(t *testing.T) {
	f := newFixture(t, sqlite.Config{})
	for _, sql := range []string{runaway, forever + `INSERT INTO blobs SELECT i FROM n WHERE i = 1`} {
		ctx, cancel := context.WithTimeout(f.Context(), shortWait)
		f.is(errorOf(f.db.ExecContext(ctx, sql)), context.DeadlineExceeded)
		cancel()
	}
	ctx, cancel := context.WithCancel(f.Context())
	defer cancel()
	rows, err := f.db.QueryContext(ctx, runaway)
	f.must(err)
	time.AfterFunc(shortWait, cancel)
	for rows.Next() {
		continue
	}
	f.is(rows.Err(), context.Canceled)
	f.applies("a")()
	f.gives(f.db.QueryRow(`SELECT count(*) FROM blobs`), "0")
}

// database/sql usually sees the cancel first, so only the driver's own rows show this race.
func TestCancelBetweenRows(t *testing.T) {
	f := newFixture(t, sqlite.Config{})
	conn, err := f.db.Driver().Open("")
	f.must(err)
	ctx, cancel := context.WithCancel(f.Context())
	defer cancel()
	rows, err := conn.(driver.QueryerContext).QueryContext(ctx, runaway, nil)
	f.must(err)
	defer rows.Close()
	cancel()
	f.is(rows.Next(make([]driver.Value, 1)), context.Canceled)
}

func TestAllReadersBusy(t *testing.T) {
	f := newFixture(t, sqlite.Config{MaxReaders: 1, MaxWait: shortWait})
	finish := f.leak(f.db.Query, `VALUES (1), (2)`)
	f.is(f.db.Ping(), sqlite.ErrOverloaded)
	f.is(finish(), nil)
	f.is(f.db.Ping(), nil)
}

func TestOldSnapshotIsEnded(t *testing.T) {
	f := newFixture(t, sqlite.Config{MaxReaders: 1, MaxSnapshot: shortHold})
	finish := f.leak(f.db.Query, `VALUES (1), (2)`)
	f.is(f.db.Ping(), nil) // It waits for the one reader.
	f.says(finish(), "was open for over")
}

func TestCloseFinishesWorkInFlight(t *testing.T) {
	f := newFixture(t, sqlite.Config{})
	finish := f.leak(f.db.Query, `VALUES (1), (2)`)
	late, closed := f.begin(nil), make(chan error, 1)
	probe, err := f.db.Driver().Open("")
	f.must(err)
	f.together(func() {
		f.is(f.do("a", func(context.Context, *sql.Tx) error {
			go func() { closed <- f.db.Close() }()
			gone, cancel := context.WithCancel(f.Context())
			cancel()
			f.eventually("newcomers are refused", func() bool {
				return strings.Contains(errorOf(probe.(driver.ExecerContext).ExecContext(gone, `DELETE FROM blobs`, nil)).Error(), "closed")
			})
			return nil
		}), nil)
	}, f.applies("b"))
	f.is(<-closed, nil)
	f.says(finish(), "closed")
	f.says(errorOf(late.Exec(fill, 1)), "closed")
	f.says(f.do("c", nil), "closed")
	f.stands("a b")
}

func TestCloseEndsWhatNeverFinishes(t *testing.T) {
	f := newFixture(t, sqlite.Config{MaxWait: shortWait, MaxHold: time.Hour})
	tx, snapshot := f.begin(nil), f.begin(&sql.TxOptions{ReadOnly: true})
	f.must(errorOf(tx.Exec(`INSERT INTO effects VALUES ('abandoned')`)))
	var running sync.WaitGroup
	running.Go(func() { f.says(errorOf(tx.Exec(runaway)), "closed") })
	running.Go(func() { f.says(errorOf(snapshot.Exec(runaway)), "closed") })
	f.is(f.db.Close(), nil)
	running.Wait()
	f.says(tx.Commit(), "closed")
	f.is(errorOf(os.Stat(f.path+"-wal")), os.ErrNotExist) // So every connection is closed.
	f.stands("")
}

// It is not parallel, since it measures the whole process.
func TestNothingIsLeftPerKey(t *testing.T) {
	idle := runtime.NumGoroutine()
	f := openFixture(t, sqlite.Config{}, tempFile(t))
	const callers, each = 10, 100
	liveObjects := func(round string) int {
		var running sync.WaitGroup
		for caller := range callers {
			running.Go(func() {
				for i := range each {
					f.applies(fmt.Sprint(round, caller, "-", i))()
					f.is(f.db.QueryRowContext(f.Context(), `SELECT ?`, i).Scan(new(int)), nil)
				}
			})
		}
		running.Wait()
		var stats runtime.MemStats
		runtime.GC()
		runtime.GC() // Pools take two.
		runtime.ReadMemStats(&stats)
		return int(stats.HeapObjects)
	}
	// The least of several rounds, since the pools of connections may still grow in one.
	before, least := liveObjects("warm"), callers*each
	for round := 0; round < 3 && least > callers*each/2; round++ {
		after := liveObjects(fmt.Sprint(round, "-"))
		before, least = after, min(least, after-before)
	}
	if least > callers*each/2 {
		f.Errorf("%d keys left at least %d objects", callers*each, least)
	}
	f.must(f.db.Close())
	f.must(f.audit.Close())
	f.eventually("the goroutines end", func() bool { return runtime.NumGoroutine() <= idle })
}
