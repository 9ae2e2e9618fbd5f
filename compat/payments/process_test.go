package main

import (
	"bufio"
	"context"
	"database/sql"
	"fmt"
	"io"
	"log"
	"maps"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/semel-go/semel/internal/fault"
	"github.com/semel-go/semel/internal/server/servertest"
	"github.com/semel-go/semel/internal/testdb"
	"github.com/semel-go/semel/runner"
)

// aheadVariable makes this binary the service, with its clock that far ahead.
const aheadVariable = "PAYMENTS_TEST_AHEAD"

func TestMain(m *testing.M) {
	ahead, err := time.ParseDuration(os.Getenv(aheadVariable))
	if err != nil {
		testdb.Main(m)
	}
	leave := make(chan struct{})
	go func() {
		for input := bufio.NewScanner(os.Stdin); input.Scan(); {
			leave <- struct{}{}
		}
		log.Fatal("the test has died")
	}()
	var turn sync.Mutex
	log.Fatal(serve(fault.With(context.Background(), fault.Env{
		Now: func() time.Time { return time.Now().Add(ahead) },
		// It names each point, and waits there for the test's leave to go on.
		Reach: func(p fault.Point) error {
			turn.Lock()
			defer turn.Unlock()
			fmt.Println(p)
			<-leave
			return nil
		},
	})))
}

// service is the payment service as a process, with its database and its provider.
type service struct {
	servertest.Client
	bank   *bank
	audit  *sql.DB
	args   []string
	starts int
	// killed gets a signal once the process has died at the fatal moment.
	killed chan struct{}

	mu      sync.Mutex
	reached map[fault.Point]int
	fatal   moment
}

// moment is the nth time that a point is reached.
type moment struct {
	point fault.Point
	n     int
}

// arm starts the count of points anew, and returns the old one. The zero moment never comes.
func (s *service) arm(fatal moment) map[fault.Point]int {
	s.mu.Lock()
	defer s.mu.Unlock()
	defer clear(s.reached)
	s.fatal = fatal
	return maps.Clone(s.reached)
}

func (s *service) reach(p fault.Point) (fatal bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.reached[p]++
	return s.fatal == moment{p, s.reached[p]}
}

func newService(t *testing.T, d testdb.Database, flags ...string) *service {
	s := &service{bank: newBank(t), audit: d.Audit(t), killed: make(chan struct{}, 1), reached: map[fault.Point]int{}}
	s.Client = servertest.Client{T: t}.With("Authorization", "Bearer secret")
	s.args = append([]string{"-db", d.Address, "-provider", s.bank.url, "-listen", "127.0.0.1:0"}, flags...)
	s.start()
	return s
}

// start starts a process, a minute after the last by its clock, so that the leases have run out.
func (s *service) start() {
	t := s.T
	t.Helper()
	cmd := exec.CommandContext(t.Context(), os.Args[0], s.args...)
	cmd.Env = append(os.Environ(), fmt.Sprintf("%s=%dm", aheadVariable, s.starts), "PAYMENTS_TOKEN=secret", "PROVIDER_KEY="+providerKey, "GORACE=halt_on_error=1")
	cmd.Stderr = t.Output()
	s.starts++
	leave, err := cmd.StdinPipe()
	must(t, err)
	output, err := cmd.StdoutPipe()
	must(t, err)
	must(t, cmd.Start())
	url := make(chan string, 1)
	var following sync.WaitGroup
	following.Go(func() { s.follow(cmd, bufio.NewScanner(output), leave, url) })
	t.Cleanup(following.Wait) // The end of the test's context kills it.
	if s.URL = servertest.Await(t, url); s.URL == "" {
		t.Fatal("the service ended before it served")
	}
}

func (s *service) follow(cmd *exec.Cmd, lines *bufio.Scanner, leave io.Writer, url chan<- string) {
	defer close(url)
	var fatal bool
	for !fatal && lines.Scan() {
		if address, ok := strings.CutPrefix(lines.Text(), "serving "); ok {
			url <- address
		} else if fatal = s.reach(fault.Point(lines.Text())); fatal {
			_ = cmd.Process.Kill() // Wait tells whether that worked.
		} else {
			_, _ = fmt.Fprintln(leave) // If it has ended, so does the loop.
		}
	}
	if err := cmd.Wait(); cmd.ProcessState.String() != "signal: killed" {
		s.T.Errorf("the service ended by itself: %v", err)
	} else if fatal {
		s.killed <- struct{}{}
	}
}

func keyOf(cents int) string { return fmt.Sprint("order-", cents) }

func (s *service) post(key string, cents int, card string) servertest.Answer {
	return s.With("Idempotency-Key", key).Send(http.MethodPost, "/charges", strings.NewReader(fmt.Sprintf(`{"cents":%d,"card":%q}`, cents, card)))
}

// charge asks again for as long as it hears in_progress, as a client should.
func (s *service) charge(cents int, card string) (a servertest.Answer) {
	s.T.Helper()
	s.eventually("an answer", func() bool {
		a = s.post(keyOf(cents), cents, card)
		return a.Field("code") != "in_progress"
	})
	return a
}

// wantAnswer checks that the client, the row, the receipt and the provider agree on one charge.
func (s *service) wantAnswer(a servertest.Answer, cents int, card string) {
	s.T.Helper()
	outcome, row := "applied", fmt.Sprint("paid ch_", cents)
	if card == goodCard {
		a.OK(fmt.Sprintf(`{"id":%q,"cents":%d,"status":"paid","reference":"ch_%[2]d"}`, taskOf(cents), cents))
	} else {
		outcome, row = "rejected", "declined "
		a.Problem(http.StatusConflict, "card_declined", "use_new_key")
	}
	a.Has("Semel-Outcome", outcome)
	s.post(keyOf(cents), cents, card).Replays(a)
	s.Lookup("charge", keyOf(cents)).Receipt(outcome)
	s.wantRow(cents, row)
	if _, decided := s.bank.counts(cents); decided != 1 {
		s.T.Errorf("the provider went to the card %d times for %d cents", decided, cents)
	}
}

// wantRow checks the status and the reference in a payment's row. "" stands for no row.
func (s *service) wantRow(cents int, want string) {
	s.T.Helper()
	got := testdb.Value[string](s.T, s.audit, `SELECT coalesce(string_agg(status || ' ' || reference, ','), '') FROM charges WHERE cents = $1`, cents)
	if got != want {
		s.T.Errorf("the rows for %d cents are %q, want %q", cents, got, want)
	}
}

func taskOf(cents int) string {
	return runner.TaskID{Owner: "shop", Name: "charge", ID: keyOf(cents)}.Key()
}

// rest waits until no task has anything left to do, and no write of the journal is under way.
func (s *service) rest() {
	s.T.Helper()
	s.eventually("rest", func() bool {
		due := testdb.Value[int](s.T, s.audit, `SELECT count(*) FROM semel_tasks WHERE due IS NOT NULL`)
		s.mu.Lock()
		defer s.mu.Unlock()
		return due == 0 && s.reached[fault.Recording] == s.reached[fault.Recorded]
	})
}

func (s *service) eventually(what string, holds func() bool) {
	s.T.Helper()
	for start := time.Now(); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Since(start) > servertest.Patience {
			s.T.Fatalf("%s never came", what)
		}
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
