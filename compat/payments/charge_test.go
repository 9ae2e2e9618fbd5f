package main

import (
	"fmt"
	"net/http"
	"slices"
	"sync"
	"testing"

	"github.com/semel-go/semel/internal/fault"
	"github.com/semel-go/semel/internal/server/servertest"
	"github.com/semel-go/semel/internal/testdb"
	"github.com/semel-go/semel/runner"
)

var cards = []string{goodCard, declinedCard}

func onBoth(t *testing.T, f func(*testing.T, testdb.Database)) {
	t.Parallel()
	testdb.Where(t, func(d testdb.Database) bool { return d.Tuned && !d.Bounced }, f)
}

// Both cards pass the same points, so each database takes one.
func TestKilledAtEveryPoint(t *testing.T) {
	onBoth(t, func(t *testing.T, d testdb.Database) {
		s, card, cents := newService(t, d), goodCard, 0
		if d.Postgres {
			card = declinedCard
		}
		clean := func() map[fault.Point]int {
			cents++
			s.wantAnswer(s.charge(cents, card), cents, card)
			s.rest()
			return s.arm(moment{})
		}
		// Twice, since a run that stalls renews its lease, and so has more points.
		points, again := clean(), clean()
		for point := range points {
			points[point] = min(points[point], again[point])
			for n := 1; n <= points[point]; n++ {
				cents++
				if s.killAt(moment{point, n}, cents, card); t.Failed() {
					t.Fatalf("that was after the kill at %s number %d", point, n)
				}
			}
		}
		t.Logf("kills: %v", points)
		for _, point := range []fault.Point{fault.Claimed, fault.Handled, fault.Committed, fault.Recording, fault.Recorded, fault.Sending, fault.Answered} {
			if points[point] < 3 {
				t.Errorf("%d kills at %s, which a charge passes three times or more", points[point], point)
			}
		}
	})
}

// killAt kills the service during a payment, and checks what the retry gets from a new process.
func (s *service) killAt(fatal moment, cents int, card string) {
	s.arm(fatal)
	first := s.post(keyOf(cents), cents, card)
	servertest.Await(s.T, s.killed)
	s.arm(moment{})
	s.start()
	retry := s.charge(cents, card)
	if s.wantAnswer(retry, cents, card); first.Err == nil && first.Field("code") != "in_progress" {
		retry.Replays(first)
	}
	s.rest()
}

// losses are the ways in which a reply goes missing after the provider has decided.
var losses = map[string]mishap{
	"closed": func(_ http.ResponseWriter, run func() reply) {
		run()
		panic(http.ErrAbortHandler)
	},
	"cut short": func(w http.ResponseWriter, run func() reply) {
		whole := run()
		w.Header().Set("Content-Length", fmt.Sprint(len(whole.body)))
		reply{whole.status, whole.body[:len(whole.body)/2]}.send(w)
	},
	"gateway's page": func(w http.ResponseWriter, run func() reply) {
		run()
		reply{http.StatusBadGateway, "<h1>Bad Gateway</h1>"}.send(w)
	},
	"redirect": func(w http.ResponseWriter, run func() reply) {
		run()
		w.Header().Set("Location", "/v1/charges")
		reply{http.StatusTemporaryRedirect, "{}"}.send(w)
	},
}

func TestLostReplies(t *testing.T) {
	t.Parallel()
	s := newService(t, servertest.SQLite(t))
	journal, err := runner.Open(t.Context(), s.audit, runner.Config{VerifyOnly: true})
	must(t, err)
	type payment struct {
		card, loss string
		lost       int
	}
	payments := map[int]*payment{}
	var clients sync.WaitGroup
	for _, card := range cards {
		for name, loss := range losses {
			for lost := 1; lost <= 3; lost++ {
				cents, p := len(payments)+1, &payment{card: card, loss: name, lost: lost}
				payments[cents] = p
				s.bank.plan(cents, slices.Repeat([]mishap{loss}, lost)...)
				clients.Go(func() { s.post(keyOf(cents), cents, card) })
			}
		}
	}
	clients.Wait()
	for cents, p := range payments {
		s.wantAnswer(s.charge(cents, p.card), cents, p.card)
		task, err := journal.Task(t.Context(), taskOf(cents))
		must(t, err)
		// A resend by stripe-go or net/http would be a request without an attempt.
		if requests, _ := s.bank.counts(cents); requests != p.lost+1 || task.Calls[1].Attempts != requests {
			t.Errorf("%+v: %d requests and %d attempts, want %d", *p, requests, task.Calls[1].Attempts, p.lost+1)
		}
	}
}

func (s *service) wantInProgress(cents int, card string) {
	s.T.Helper()
	for _, a := range []servertest.Answer{s.post(keyOf(cents), cents, card), s.Lookup("charge", keyOf(cents)), s.Seal("charge", keyOf(cents))} {
		a.Problem(http.StatusConflict, "in_progress", "retry_same_key").Has("Retry-After", "1").Fresh("")
	}
	s.wantRow(cents, "pending ")
}

// stall holds back a payment's first reply. arrived is closed once the provider has decided.
func (s *service) stall(cents int) (arrived chan struct{}, release func()) {
	arrived, released := make(chan struct{}), make(chan struct{})
	s.bank.plan(cents, func(w http.ResponseWriter, run func() reply) {
		decided := run()
		close(arrived)
		<-released
		decided.send(w)
	})
	release = sync.OnceFunc(func() { close(released) })
	s.T.Cleanup(release)
	return arrived, release
}

func TestSlowProvider(t *testing.T) {
	onBoth(t, func(t *testing.T, d testdb.Database) {
		s := newService(t, d, "-wait", "20ms")
		for i, card := range cards {
			cents := i + 1
			arrived, release := s.stall(cents)
			s.post(keyOf(cents), cents, card).Problem(http.StatusConflict, "in_progress", "retry_same_key")
			servertest.Await(t, arrived)
			s.wantInProgress(cents, card)
			s.post(keyOf(cents), 99, card).Problem(http.StatusUnprocessableEntity, "key_mismatch", "stop").Fresh("")

			release()
			s.rest() // The worker ends it, with no request waiting.
			sealed := s.Seal("charge", keyOf(cents))
			answer := s.post(keyOf(cents), cents, card)
			s.wantAnswer(answer, cents, card)
			sealed.Receipt(answer.Header.Get("Semel-Outcome"))
		}
	})
}

func TestTwinsAndMismatches(t *testing.T) {
	onBoth(t, func(t *testing.T, d testdb.Database) {
		s := newService(t, d, "-wait", "1m")
		const cents, other = 1200, 99
		arrived, release := s.stall(cents)
		answers := make([]servertest.Answer, 16)
		var twins sync.WaitGroup
		for i := range answers {
			twins.Go(func() { answers[i] = s.post(keyOf(cents), cents, goodCard) })
		}
		servertest.Await(t, arrived)
		release()
		twins.Wait()
		fresh := 0
		for _, a := range answers {
			if s.wantAnswer(a, cents, goodCard); a.Header.Get("Idempotent-Replayed") == "" {
				fresh++
			}
		}
		if requests, _ := s.bank.counts(cents); fresh != 1 || requests != 1 {
			t.Errorf("%d fresh answers and %d requests to the provider, want one of each", fresh, requests)
		}

		s.post(keyOf(cents), other, goodCard).Problem(http.StatusUnprocessableEntity, "key_mismatch", "stop")
		s.post(keyOf(other), other, "").Refused(http.StatusBadRequest, "invalid_request").Says("needs a card")
		s.Seal("charge", keyOf(other)).Receipt("sealed")
		s.post(keyOf(other), other, goodCard).Problem(http.StatusGone, "sealed", "use_new_key")
		if s.wantRow(other, ""); testdb.Value[int](t, s.audit, `SELECT count(*) FROM semel_tasks`) != 1 {
			t.Error("a refused request started a task")
		}
	})
}

func TestProviderRefusals(t *testing.T) {
	t.Parallel()
	s := newService(t, servertest.SQLite(t), "-wait", "200ms")
	refuse := func(status int) mishap {
		return func(w http.ResponseWriter, _ func() reply) { refusal(status, "invalid_request_error", "").send(w) }
	}

	s.charge(1, "tok_unheard_of").Problem(http.StatusConflict, "invalid_request_error", "use_new_key").Says("resource_missing")
	s.wantRow(1, "declined ")

	// The 401 stops the task, and the client's next request wakes it.
	s.bank.plan(2, refuse(http.StatusTooManyRequests), refuse(http.StatusUnauthorized))
	s.wantAnswer(s.charge(2, goodCard), 2, goodCard)

	// After a lost reply, a 400 says nothing of the first attempt, which did charge the card.
	s.bank.plan(3, losses["closed"], refuse(http.StatusBadRequest))
	s.post(keyOf(3), 3, goodCard)
	s.rest()
	s.wantInProgress(3, goodCard)
	s.rest()
	journal, err := runner.Open(t.Context(), s.audit, runner.Config{VerifyOnly: true})
	must(t, err)
	stuck, err := journal.Calls(t.Context(), runner.CallFilter{Stuck: true})
	if err != nil || len(stuck) != 1 || stuck[0].Outcome != runner.Unknown {
		t.Fatalf("the stuck calls are %+v, %v; want one that is unknown", stuck, err)
	}
	_, err = journal.Settle(t.Context(), stuck[0].Key, runner.Applied, []byte(`"ch_3"`), runner.Decision{By: "on-call", Reason: "the provider lists it"})
	must(t, err)
	s.wantAnswer(s.charge(3, goodCard), 3, goodCard)

	for cents, want := range map[int]int{1: 1, 2: 3, 3: 2} {
		if requests, _ := s.bank.counts(cents); requests != want {
			t.Errorf("payment %d made %d requests, want %d", cents, requests, want)
		}
	}
}
