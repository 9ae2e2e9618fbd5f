package sqlite_test

import (
	"bytes"
	"database/sql"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/semel-go/semel"
	"github.com/semel-go/semel/internal/seeds"
)

// suffer stops the machine under load several times, and audits it after each. A seed
// fixes the plan; the order in which goroutines meet the disk is the scheduler's.
func (m *machine) suffer(failRate float64) {
	const stops = 4
	for stop := 1; stop <= stops && m.broken == nil; stop++ {
		m.process(func(db *sql.DB, ledger *semel.Ledger) {
			if m.audit(db); m.broken == nil {
				// Often very soon, when only what the last process left has been answered.
				m.disk.plan(1+m.random.IntN([]int{4, 100, 200}[m.random.IntN(3)]), failRate)
				m.work(ledger)
			}
		})
		// After a kill, unsynced writes can be read, and a later cut can still take them.
		if stop < stops && m.random.IntN(3) == 0 {
			m.disk.counts.Kills++
		} else {
			m.disk.losePower()
		}
		if m.random.IntN(4) == 0 {
			m.interruptRecovery(failRate)
			m.disk.losePower()
		}
	}
	m.restart()
}

// restart audits what is left.
func (m *machine) restart() { m.process(func(db *sql.DB, _ *semel.Ledger) { m.audit(db) }) }

func (m *machine) wantPromisesKept() {
	if m.Helper(); m.broken != nil {
		m.Error(strings.Join(m.broken, "\n"))
	}
}

func TestPowerLoss(t *testing.T) {
	t.Parallel()
	for name, failRate := range map[string]float64{"sound syncs": 0, "failing syncs": 0.15} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			var counts damage
			var answers, notApplied int
			if !seeds.Each(t, 8, func(t *testing.T, random *rand.Rand) {
				m := newMachine(t, random, &counts)
				m.suffer(failRate)
				m.wantPromisesKept()
				answers, notApplied = answers+len(m.told), notApplied+len(m.notApplied)
			}) {
				return
			}
			t.Logf("%d final answers and %d of not applied held through %+v", answers, notApplied, counts)
			if min(answers, notApplied, counts.Dropped, counts.Torn, counts.Gathered, counts.Checkpoints) == 0 || failRate > 0 && counts.FailedSyncs == 0 {
				t.Error("a count is zero, so the test missed what it is for")
			}
		})
	}
}

// attemptUntil sends attempts one by one until the disk meets a condition.
func (m *machine) attemptUntil(ledger *semel.Ledger, condition func() bool) {
	for sent := 0; m.attempt(ledger, m.random) && !m.disk.holds(condition); sent++ {
		if sent == 10_000 {
			m.Fatal("the disk never reached the state that the test needs")
		}
	}
}

func TestPowerLossAfterAnsweringFromACommitWhoseSyncFailed(t *testing.T) {
	t.Parallel()
	m, f := newMachine(t, rand.New(rand.NewPCG(1, 0)), &damage{}), &fixture{T: t}
	m.process(func(_ *sql.DB, ledger *semel.Ledger) {
		f.must(errorOf(ledger.Seal(t.Context(), scopeOf("sound"))))
		before := bytes.Clone(m.disk.wal.durable)
		m.disk.plan(math.MaxInt, 1)
		f.is(errorOf(ledger.Seal(t.Context(), scopeOf("doubtful"))), semel.ErrUnknown)
		m.disk.wal.durable = before // None of it reached the disk.
	})
	m.process(func(_ *sql.DB, ledger *semel.Ledger) {
		receipt, err := ledger.Lookup(t.Context(), scopeOf("doubtful"))
		if f.must(err); receipt.Outcome != semel.Sealed {
			t.Fatalf("the commit did not reappear: its scope is %s", receipt.Outcome)
		}
		m.told["doubtful"] = verdict{outcome: receipt.Outcome}
	})
	m.disk.losePower()
	m.restart()
	m.wantPromisesKept()
}

func TestPowerLossAfterACheckpointWhoseSyncFailed(t *testing.T) {
	t.Parallel()
	seeds.Each(t, 3, func(t *testing.T, random *rand.Rand) {
		m := newMachine(t, random, &damage{})
		m.process(func(db *sql.DB, ledger *semel.Ledger) {
			m.attemptUntil(ledger, func() bool { return len(m.told) >= 3 })
			// A snapshot makes a checkpoint stop halfway, and leave its pages unsynced.
			snapshot := (&fixture{T: t, db: db}).begin(&sql.TxOptions{ReadOnly: true})
			var before int
			m.attemptUntil(ledger, func() bool {
				m.disk.db.failNext, before = true, m.disk.counts.Checkpoints
				return m.disk.db.unsynced != nil || m.disk.db.failedSyncs > 0
			})
			_ = snapshot.Rollback() // The log's growth may have ended it.
			m.attemptUntil(ledger, func() bool { return m.disk.counts.Checkpoints > before+1 })
		})
		m.disk.losePower()
		m.restart()
		m.wantPromisesKept()
	})
}

func TestPowerLossShowsADiskThatIgnoresSyncs(t *testing.T) {
	t.Parallel()
	var broken []string
	// Some cuts happen to spare every write, and some leave no file that can be asked.
	for seed := range uint64(50) {
		m := newMachine(t, rand.New(rand.NewPCG(seed, 0)), &damage{})
		m.process(func(_ *sql.DB, ledger *semel.Ledger) {
			m.attemptUntil(ledger, func() bool {
				m.disk.lies = len(m.told) > 0
				return len(m.told) > 3
			})
		})
		m.disk.losePower()
		m.restart()
		if broken = m.broken; slices.ContainsFunc(broken, func(promise string) bool { return strings.HasPrefix(promise, lostAnswer) }) {
			return
		}
	}
	t.Errorf("no answer was found lost; the last run found %q", broken)
}
