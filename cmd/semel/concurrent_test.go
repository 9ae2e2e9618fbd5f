package main

import (
	"fmt"
	"net/http"
	"slices"
	"testing"

	"github.com/semel-go/semel/internal/server/servertest"
	"github.com/semel-go/semel/internal/testdb"
)

// winner removes the one answer that matches, and returns it with the rest.
func winner(t *testing.T, answers []servertest.Answer, won func(servertest.Answer) bool) (servertest.Answer, []servertest.Answer) {
	t.Helper()
	i := slices.IndexFunc(answers, won)
	if i < 0 {
		t.Fatalf("nobody won; the first answer is %v", answers[0])
	}
	return answers[i], slices.Delete(slices.Clone(answers), i, i+1)
}

func TestTwinsAcrossProcesses(t *testing.T) {
	t.Parallel()
	servers := launch(t, 2, servertest.File(t, servertest.Bank), servertest.Database(t))
	answers := together(200, func(i int) servertest.Answer { return servers[i%2].Write("deposit", "k", `{"amount":5}`) })
	first, twins := winner(t, answers, func(a servertest.Answer) bool { return a.Header.Get("Idempotent-Replayed") == "" })
	first.Applied(`{"balance":5}`)
	for _, twin := range twins {
		twin.Replays(first)
	}
	servers[0].Get("/ops/balance").OK(`{"balance":5}`)
}

func TestOneVersionHasOneWinner(t *testing.T) {
	t.Parallel()
	servers := launch(t, 2, inventory, servertest.Database(t))
	answers := together(50, func(i int) servertest.Answer { return servers[i%2].Write("reserve", fmt.Sprint(i), reservation) })
	const left = `{"item":"camera","available":2,"version":1}`
	first, losers := winner(t, answers, func(a servertest.Answer) bool { return a.Status == http.StatusOK })
	first.Applied(left)
	for _, loser := range losers {
		loser.Rejected("stale_version")
	}
	servers[0].Get("/ops/stock?item=camera").OK(left)
}

func TestCallersOnOneRowAllSucceed(t *testing.T) {
	t.Parallel()
	servers := launch(t, 2, servertest.File(t, servertest.Bank), servertest.Database(t))
	balances := map[string]bool{}
	for _, a := range together(64, func(i int) servertest.Answer { return servers[i%2].Write("deposit", fmt.Sprint(i), `{"amount":1}`) }) {
		balances[a.Fresh("applied").Body] = true
	}
	if len(balances) != 64 {
		t.Errorf("64 deposits saw %d different balances", len(balances))
	}
	servers[0].Get("/ops/balance").OK(`{"balance":64}`)
}

func TestRequestAndSealNeverBothWin(t *testing.T) {
	t.Parallel()
	d := servertest.Database(t)
	servers, audit := launch(t, 2, servertest.File(t, servertest.Bank), d), d.Audit(t)
	wins := map[string]int{}
	for round := 0; round < 100 || len(wins) < 2; round++ {
		if round == 2000 {
			t.Fatalf("one side never won, so there was no race: %v", wins)
		}
		key := fmt.Sprint(round)
		answers := together(2, func(i int) servertest.Answer {
			if i == round%2 {
				return servers[i].Seal("deposit", key)
			}
			return servers[i].Write("deposit", key, `{"amount":1,"note":"`+key+`"}`)
		})
		seal, write := answers[round%2], answers[1-round%2]
		outcome := "applied"
		switch effects := testdb.Value[int](t, audit, "SELECT count(*) FROM entries WHERE note = $1", key); effects {
		case 0:
			outcome = "sealed"
			write.Problem(410, "sealed", "use_new_key")
		case 1:
		default:
			t.Errorf("key %s had %d effects", key, effects)
		}
		write.Fresh(outcome)
		seal.Receipt(outcome)
		wins[outcome]++
	}
}
