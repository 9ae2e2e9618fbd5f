package simulation

import (
	"context"
	"database/sql"
	"flag"
	"fmt"
	"hash/fnv"
	"log/slog"
	"maps"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/semel-go/semel"
	"github.com/semel-go/semel/internal/dated"
	"github.com/semel-go/semel/internal/testdb"
	"github.com/semel-go/semel/runner"
)

var (
	oneSeed    = flag.Uint64("seed", 0, "run only this seed")
	operations = flag.Int("operations", 5000, "run seeds until the ledger has had this many requests")
)

func TestMain(m *testing.M) { testdb.Main(m) }

// run is one seed's world, with all that lives in it.
type run struct {
	*truth
	ledger            *semel.Ledger
	plain, guarded    *service
	expiring, keyless *provider
	plans             []plan
	notices           []notice
	places            int
	// sent counts the requests that have left for each intent.
	sent map[string]int
	// ended holds the outcomes of the calls that were seen done.
	ended map[string]runner.Outcome
}

func simulate(t *testing.T, db *sql.DB, seed uint64) *world {
	t.Helper()
	w := &world{rand: rand.New(rand.NewPCG(seed, 0)), now: time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC), current: &actor{}, counts: map[string]int{}, trace: fnv.New64()}
	testdb.Exec(t, db, `CREATE TABLE effects (intent TEXT NOT NULL)`, `CREATE INDEX by_intent ON effects (intent)`)
	r := &run{truth: &truth{w, db, map[string]int{}, map[string]string{}, map[string]int{}}, sent: map[string]int{}, ended: map[string]runner.Outcome{}}
	var err error
	if r.ledger, err = semel.Open(w.env(t.Context()), db, semel.Config{ManualPrune: true, Retention: retention, Timeout: time.Hour, Logger: slog.New(slog.DiscardHandler)}); err != nil {
		t.Fatal(err)
	}
	r.plain, r.guarded = newService(r.truth, r.ledger, "plain", false), newService(r.truth, r.ledger, "guarded", true)
	r.expiring, r.keyless = &provider{r.truth, keyTTL, map[string]time.Time{}}, &provider{r.truth, 0, map[string]time.Time{}}
	w.harshness = 0.2 + 1.8*w.rand.Float64()
	r.populate()
	w.run()
	if w.violation == nil {
		w.spawn(0, r.recover)
		w.run()
	}
	return w
}

// populate starts the actors that live while faults strike.
func (r *run) populate() {
	const span = 4 * retention
	end := r.now.Add(span)
	for i := range 60 {
		r.spawn(r.upTo(span), func() {
			in, key := intent{Name: fmt.Sprint("request ", i), Refuse: r.rand.IntN(8) == 0}, fmt.Sprint("key ", i)
			if i%2 == 0 {
				key = dated.Key(r.clock(), r.rand.Float64)
			}
			[]*service{r.plain, r.guarded}[r.rand.IntN(2)].client(in, key)
		})
	}
	for range 6 {
		r.spawn(0, func() {
			for n := r.boot(); r.now.Before(end) && r.violation == nil; r.sleep(r.upTo(lease)) {
				if n.act(); r.current.dead && r.violation == nil {
					n = r.boot()
				}
			}
		})
	}
	r.spawn(0, func() {
		for n := r.boot(); r.now.Before(end) && r.violation == nil; r.sleep(r.upTo(retention / 2)) {
			n.checkJournal()
			receipts, err := r.ledger.Prune(context.Background())
			r.require(err == nil, "pruning the ledger: %v", err)
			journal, err := n.runner.Prune(context.Background())
			r.require(err == nil, "pruning the journal: %v", err)
			r.counts["pruned receipts"] += int(receipts.Deleted + receipts.Expired)
			r.counts["pruned tasks and calls"] += journal.Tasks + journal.Calls
		}
		r.harshness = 0
	})
}

// checkJournal holds every stored call against the truth and its budget, and returns the open ones.
func (n *node) checkJournal() (open []runner.Call) {
	calls, err := n.runner.Calls(context.Background(), runner.CallFilter{Limit: 1000})
	n.require(err == nil && len(calls) < 1000, "listing %d calls: %v", len(calls), err)
	spent := map[string]int{}
	for _, listed := range calls {
		if c := listed; c.Task != "" && !slices.ContainsFunc(c.Events, func(e runner.Event) bool { return e.Type == runner.EventRetried }) {
			spent[c.TaskID] += c.Attempts
			n.require(c.Attempts <= budget.Attempts && spent[c.TaskID] <= budget.Calls, "budget broken: %s made %d attempts, and its task %d", c.Key, c.Attempts, spent[c.TaskID])
		}
		if outcome, done := n.ended[listed.Key]; done {
			n.require(listed.State == runner.Done && listed.Outcome == outcome, "a final state changed: %+v", listed)
			continue
		}
		c, err := n.runner.Call(context.Background(), listed.Key)
		n.require(err == nil, "reading a call: %v", err)
		name := paramsOf(runner.Attempt{Params: c.Params}).Name
		switch {
		case c.Outcome == runner.Unknown:
		case c.State == runner.Done:
			n.told("the journal", name, c.Outcome == runner.Applied)
		default:
			n.require(n.effects(name) == 0, "false final answer: %s has happened, and the journal says %s", name, c.Outcome)
		}
		if c.State != runner.Done {
			open = append(open, c)
		} else {
			n.ended[c.Key] = c.Outcome
		}
	}
	return open
}

// recover runs once the faults have stopped and the network is empty. Workers, and an operator
// for what no evidence can settle, must bring everything to its end.
func (r *run) recover() {
	n, ctx := r.boot(), context.Background()
	for round := 0; r.violation == nil; round++ {
		_, err := n.runner.WorkDue(ctx)
		r.require(err == nil, "work without faults: %v", err)
		open := n.checkJournal()
		for _, c := range open {
			n.settle(c)
		}
		waiting := r.number(`SELECT count(*) FROM semel_tasks WHERE due IS NOT NULL OR status = 'running'`) + r.number(`SELECT count(*) FROM semel_receipts WHERE outcome = 'in_progress'`)
		if len(open)+waiting == 0 {
			break
		}
		if round == 100 {
			tasks, _ := n.runner.Tasks(ctx, runner.TaskFilter{Limit: 1000})
			tasks = slices.DeleteFunc(tasks, func(t runner.TaskRecord) bool { return t.Final })
			r.require(false, "no progress: %d tasks or receipts and %d calls are still open:\n%+v\n%+v", waiting, len(open), open, tasks)
		}
		r.sleep(lease)
	}
	for _, in := range r.notices {
		committed := r.number(`SELECT count(*) FROM semel_receipts WHERE key = $1 AND purpose = 'notify' AND outcome = 'applied'`, in.Name)
		r.require(committed > 0 || r.sent[in.Name] == 0, "sent without a commit: %s", in.Name)
		r.require(committed == 0 || r.effects(in.Name) == 1 || r.denied[in.Name] != "", "no progress: %s was committed and never delivered", in.Name)
	}
}

func (n *node) settle(c runner.Call) {
	ctx, name := context.Background(), paramsOf(runner.Attempt{Params: c.Params}).Name
	var err error
	switch {
	case c.State != runner.Parked && (c.State != runner.Settling || c.Kind == runner.Sealable):
		return
	case c.Outcome != runner.Unknown:
		_, err = n.runner.Retry(ctx, c.Key, delivery, operator)
	case c.Kind == runner.Sealable && c.Task != "":
		n.require(false, "no progress: %s is sealable and still unknown: %+v", name, c)
	case n.effects(name) == 1:
		n.count("operators' decisions")
		_, err = n.runner.Settle(ctx, c.Key, runner.Applied, fmt.Appendf(nil, "%q", name), operator)
	default:
		n.count("operators' decisions")
		_, err = n.runner.Settle(ctx, c.Key, runner.Sealed, nil, operator)
	}
	n.require(err == nil, "settling %s: %v", name, err)
}

func newSQLite(t *testing.T) *sql.DB {
	t.Helper()
	return testdb.Database{Tuned: true, Address: filepath.Join(t.TempDir(), "world.db")}.Open(t)
}

func report(t *testing.T, seed uint64, w *world) {
	t.Helper()
	if w.violation != nil {
		t.Fatalf("%v\nTo see it again: go test ./internal/simulation -run TestSimulation -seed %d", w.violation, seed)
	}
}

// wanted is what must have happened in any run of the default length.
var wanted = []string{
	"fault: dropped request", "fault: dropped reply", "fault: doubled request", "fault: delayed request", "fault: stall past a lease",
	"fault: unclear commit that happened", "fault: unclear commit that was lost",
	"fault: crash when claimed", "fault: crash when handled", "fault: crash when committed",
	"fault: crash when recording", "fault: crash when recorded", "fault: crash when sending", "fault: crash when answered",
	"seals", "forgotten keys", "mismatches", "pruned receipts", "pruned tasks and calls", "compensations", "cancelled tasks", "operators' decisions",
}

func TestSimulation(t *testing.T) {
	t.Parallel()
	if *oneSeed != 0 {
		report(t, *oneSeed, simulate(t, newSQLite(t), *oneSeed))
		return
	}
	var mu sync.Mutex
	total, seeds := map[string]int{}, uint64(0)
	next := func() (seed uint64, more bool) {
		mu.Lock()
		defer mu.Unlock()
		seeds++
		return seeds, total["operations"] < *operations && !t.Failed()
	}
	var both sync.WaitGroup
	for range 2 {
		both.Go(func() {
			for seed, more := next(); more; seed, more = next() {
				t.Run(fmt.Sprint(seed), func(t *testing.T) {
					w := simulate(t, newSQLite(t), seed)
					report(t, seed, w)
					mu.Lock()
					defer mu.Unlock()
					for name, n := range w.counts {
						if total[name] += n; strings.HasPrefix(name, "fault: ") {
							total["faults"] += n
						}
					}
					total["seeds"]++
				})
			}
		})
	}
	both.Wait()
	for _, name := range slices.Sorted(maps.Keys(total)) {
		t.Logf("%9d %s", total[name], name)
	}
	if i := slices.IndexFunc(wanted, func(name string) bool { return total[name] == 0 }); i >= 0 && !t.Failed() {
		t.Errorf("the simulation had no %s", wanted[i])
	}
}

func TestSeedRepeats(t *testing.T) {
	t.Parallel()
	const seed = 1
	first := simulate(t, newSQLite(t), seed)
	report(t, seed, first)
	again := simulate(t, newSQLite(t), seed)
	if again.trace.Sum64() != first.trace.Sum64() {
		t.Errorf("a second run differs:\n%v\n%v", first.counts, again.counts)
	}
}

func TestOnPostgres(t *testing.T) {
	t.Parallel()
	const seed = 2
	report(t, seed, simulate(t, testdb.Database{Tuned: true, Postgres: true, Address: testdb.PostgresURL(t)}.Open(t), seed))
}
