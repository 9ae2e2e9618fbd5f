package linear

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/semel-go/semel"
	"github.com/semel-go/semel/internal/seeds"
	"github.com/semel-go/semel/internal/testdb"
)

func TestMain(m *testing.M) { testdb.Main(m) }

func TestHistoriesAreLinearizable(t *testing.T) {
	testdb.Each(t, func(t *testing.T, d testdb.Database) {
		b := newBank(t, d)
		outcomes, histories, calls, twins := map[semel.Outcome]int{}, 0, 0, 0
		if !seeds.Each(t, 10, func(t *testing.T, random *rand.Rand) {
			history := b.record(t, random)
			if !linearizable(history) {
				t.Fatalf("no order explains this history:\n%v", history)
			}
			histories, calls = histories+1, calls+len(history)
			for i, e := range history {
				outcomes[e.out.outcome]++
				if slices.ContainsFunc(history[:i], e.isTwinOf) {
					twins++
				}
			}
			// The last call is an audit, and this one finds money that nobody withdrew or kept.
			if history[len(history)-1].out.result.Balance = opening + 1; linearizable(history) {
				t.Errorf("the history passes with a false balance:\n%v", history)
			}
		}) {
			return
		}
		delete(outcomes, "") // Audits have none.
		t.Logf("%d histories of %d calls, %d of them beside a twin in flight: %v", histories, calls, twins, outcomes)
		for _, outcome := range []semel.Outcome{semel.Applied, semel.Rejected, semel.Sealed, semel.Absent, mismatch, notApplied, unknown} {
			if outcomes[outcome] == 0 {
				t.Errorf("no call ended as %s", outcome)
			}
		}
		if twins == 0 {
			t.Error("no two writes of one key overlapped")
		}
	})
}

func (e event) isTwinOf(other event) bool {
	writes := []verb{do, seal}
	return e.in.key == other.in.key && e.start < other.end && other.start < e.end && slices.Contains(writes, e.in.verb) && slices.Contains(writes, other.in.verb)
}

func TestModelRefusesDoctoredHistories(t *testing.T) {
	first := result{1, opening - 2}
	honest := []event{
		0:  {in: input{do, 0, 2, 1}, out: output{semel.Applied, false, first}},
		1:  {in: input{do, 0, 2, 2}, out: output{semel.Applied, true, first}},
		2:  {in: input{do, 0, 3, 3}, out: output{outcome: mismatch}},
		3:  {in: input{verb: lookup}, out: output{outcome: semel.Applied}},
		4:  {in: input{do, 1, 1, 4}, out: output{outcome: unknown}},
		5:  {in: input{verb: lookup, key: 1}, out: output{outcome: semel.Absent}},
		6:  {in: input{verb: seal, key: 1}, out: output{outcome: semel.Applied, replayed: true}},
		7:  {in: input{do, 2, 1, 5}, out: output{outcome: unknown}},
		8:  {in: input{verb: seal, key: 2}, out: output{outcome: semel.Sealed}},
		9:  {in: input{do, 3, opening, 6}, out: output{semel.Rejected, false, result{Attempt: 6}}},
		10: {in: input{do, 3, opening, 7}, out: output{semel.Rejected, true, result{Attempt: 6}}},
		11: {in: input{verb: audit}, out: output{result: result{Balance: opening - 3}}},
	}
	for i := range honest {
		honest[i].start, honest[i].end = int64(2*i), int64(2*i+1)
	}
	if !linearizable(honest) {
		t.Fatal("the honest history is refused")
	}
	for name, lie := range map[string]struct {
		at  int
		out output
	}{
		"a retry runs again":               {1, output{semel.Applied, false, result{2, opening - 4}}},
		"a replay has another result":      {1, output{semel.Applied, true, result{2, opening - 2}}},
		"another request gets a replay":    {2, output{semel.Applied, true, first}},
		"a look-up is stale":               {3, output{outcome: semel.Absent}},
		"what was not applied lands":       {4, output{outcome: notApplied}},
		"a seal denies an effect":          {6, output{outcome: semel.Sealed}},
		"a rejection is not saved":         {10, output{semel.Rejected, false, result{Attempt: 7}}},
		"an attempt lands after its seal":  {11, output{result: result{Balance: opening - 4}}},
		"an applied attempt has no effect": {11, output{result: result{Balance: opening - 2}}},
	} {
		doctored := slices.Clone(honest)
		if doctored[lie.at].out = lie.out; linearizable(doctored) {
			t.Errorf("the model accepts that %s", name)
		}
	}
}
