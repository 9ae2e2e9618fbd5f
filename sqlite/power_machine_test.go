package sqlite_test

import (
	"bytes"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"sync"
	"testing"

	"github.com/semel-go/semel"
	"github.com/semel-go/semel/internal/testdb"
	"github.com/semel-go/semel/sqlite"
)

// machine runs one process after another on a disk, and remembers what their callers heard.
type machine struct {
	*testing.T
	random *rand.Rand
	disk   *disk

	mu       sync.Mutex
	attempts int
	keys     int
	// told holds the final answers.
	told map[string]verdict
	// notApplied holds the attempts that were said to have rolled back.
	notApplied map[int]bool
	// unsettled holds keys that got no final answer, and wait for a retry or a seal.
	unsettled []string
	// broken lists the promises that did not hold.
	broken []string
}

// verdict is a scope's outcome and, if it is known, the attempt that was applied.
type verdict struct {
	outcome semel.Outcome
	attempt int
}

func newMachine(t *testing.T, random *rand.Rand, counts *damage) *machine {
	m := &machine{T: t, random: random, disk: newDisk(random, counts), told: map[string]verdict{}, notApplied: map[int]bool{}}
	m.process(func(db *sql.DB, _ *semel.Ledger) {
		testdb.Exec(t, db, `CREATE TABLE effects (key TEXT NOT NULL, attempt INTEGER NOT NULL, padding BLOB)`)
	})
	return m
}

func (m *machine) breaks(format string, args ...any) {
	m.broken = append(m.broken, fmt.Sprintf(format, args...))
}

// install puts the files as they were left into a new folder, with the disk under them.
func (m *machine) install() (path string) {
	must := (&fixture{T: m.T}).must
	folder, err := filepath.EvalSymlinks(m.TempDir()) // As SQLite will name it.
	must(err)
	path = filepath.Join(folder, "test.db")
	must(errors.Join(os.WriteFile(path, m.disk.db.cached, 0o600), os.WriteFile(path+"-wal", m.disk.wal.cached, 0o600)))
	sqlite.Mount(m.T, map[string]func() sqlite.Medium{path: m.disk.db.open, path + "-wal": m.disk.wal.open})
	return path
}

// interruptRecovery stops the machine while the file is being opened, or just after.
func (m *machine) interruptRecovery(failRate float64) {
	m.disk.plan(m.random.IntN(40), failRate)
	db, err := sqlite.Open(m.install())
	if m.disk.plan(0, 0); err == nil {
		_ = db.Close() // The disk has stopped.
	}
}

// process opens the database, runs f and is killed.
func (m *machine) process(f func(*sql.DB, *semel.Ledger)) {
	m.disk.plan(math.MaxInt, 0)
	// With so small a log, a checkpoint is due every few commits.
	db, err := sqlite.Config{MaxWAL: 64 * pageSize, MaxHold: patience, MaxWait: patience}.Open(m.install())
	if err != nil {
		m.breaks("the file does not open: %v", err)
		return
	}
	defer db.Close()
	defer m.disk.plan(0, 0) // Closing must not tidy up.
	ledger, err := semel.Open(m.Context(), db, semel.Config{ManualPrune: true, Timeout: patience})
	if err != nil {
		m.breaks("the ledger does not open: %v", err)
		return
	}
	defer ledger.Close()
	f(db, ledger)
}

// work keeps callers busy until the disk stops.
func (m *machine) work(ledger *semel.Ledger) {
	var callers sync.WaitGroup
	for range 1 + m.random.IntN(8) {
		random := rand.New(rand.NewPCG(m.random.Uint64(), 0))
		callers.Go(func() {
			for m.attempt(ledger, random) && !m.disk.stopped() {
				continue
			}
		})
	}
	callers.Wait()
}

// next picks a key: one that needs a retry, the twin of a recent one, or a new one.
func (m *machine) next(random *rand.Rand) (key string, attempt int) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.attempts++
	if last := len(m.unsettled) - 1; last >= 0 && random.IntN(4) > 0 {
		key, m.unsettled = m.unsettled[last], m.unsettled[:last]
		return key, m.attempts
	}
	if random.IntN(5) > 0 {
		m.keys++
	}
	return fmt.Sprint("key-", m.keys), m.attempts
}

// attempt sends one operation or seal, and reports whether all promises hold so far.
func (m *machine) attempt(ledger *semel.Ledger, random *rand.Rand) bool {
	key, attempt := m.next(random)
	action, padding := random.IntN(10), random.IntN(2*pageSize)
	if random.IntN(50) == 0 {
		padding = 40 * pageSize // More than one gathered write holds.
	}
	var applied int
	var receipt semel.Receipt
	var err error
	if action == 0 {
		receipt, err = ledger.Seal(m.Context(), scopeOf(key))
	} else {
		applied, receipt, err = semel.Define(ledger, "test", func(ctx context.Context, tx *sql.Tx, _ string) (int, error) {
			_, err := tx.ExecContext(ctx, `INSERT INTO effects VALUES (?, ?, ?)`, key, attempt, paddingOf(attempt, padding))
			switch {
			case err == nil && action == 1:
				err = semel.Reject("no", "")
			case err == nil && action == 2:
				err = errHandler
			}
			return attempt, err
		}).Do(m.Context(), "caller", key, "request")
	}

	m.mu.Lock()
	defer m.mu.Unlock()
	if receipt.Outcome == "" {
		m.unsettled = append(m.unsettled, key)
		if !errors.Is(err, semel.ErrUnknown) {
			m.notApplied[attempt] = true
		}
	} else if now, before := (verdict{receipt.Outcome, applied}), m.told[key]; before.outcome != "" && !before.agrees(now) {
		m.breaks("%s was answered as %v and then as %v", key, before, now)
	} else {
		m.told[key] = verdict{now.outcome, max(now.attempt, before.attempt)}
	}
	return m.broken == nil
}

func scopeOf(key string) semel.Scope { return semel.Scope{Caller: "caller", Purpose: "test", Key: key} }

func (v verdict) agrees(other verdict) bool {
	return v.outcome == other.outcome && (v.attempt == other.attempt || min(v.attempt, other.attempt) == 0)
}

// audit holds the database against everything that callers have heard.
func (m *machine) audit(db *sql.DB) {
	var integrity string
	if err := db.QueryRow(`PRAGMA integrity_check`).Scan(&integrity); err != nil || integrity != "ok" {
		m.breaks("the file is corrupt: %.200s %v", integrity, err)
		return
	}
	rows, err := db.Query(`SELECT key, coalesce(outcome, 'absent'), coalesce(attempt, 0), padding FROM semel_receipts FULL JOIN effects USING (key)`)
	if err != nil {
		m.breaks("the tables cannot be read: %v", err)
		return
	}
	defer rows.Close()
	stored := map[string]verdict{}
	for rows.Next() {
		var key string
		var v verdict
		var padding []byte
		switch err := rows.Scan(&key, &v.outcome, &v.attempt, &padding); {
		case err != nil:
			m.Fatal(err)
		case stored[key].outcome != "":
			m.breaks("%s has two effects", key)
		case (v.outcome == semel.Applied) != (v.attempt > 0):
			m.breaks("the receipt and the effect of %s disagree: %v", key, v)
		case m.notApplied[v.attempt]:
			m.breaks("%s has the effect of attempt %d, which was answered as not applied", key, v.attempt)
		case !bytes.Equal(padding, paddingOf(v.attempt, len(padding))):
			m.breaks("the effect of %s is damaged", key)
		}
		stored[key] = v
	}
	(&fixture{T: m.T}).must(rows.Err())
	for key, told := range m.told {
		if !told.agrees(stored[key]) {
			m.breaks("%s: %s was answered as %v, and is stored as %v", lostAnswer, key, told, stored[key])
		}
	}
}

const lostAnswer = "an answer is lost"

// paddingOf has no zeros, so that a lost sector shows where integrity_check does not look.
func paddingOf(attempt, size int) []byte { return bytes.Repeat([]byte{byte(1 + attempt%255)}, size) }
