package main

import (
	"database/sql"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/semel-go/semel"
	"github.com/semel-go/semel/internal/server"
	"github.com/semel-go/semel/internal/server/servertest"
	"github.com/semel-go/semel/internal/service"
	"github.com/semel-go/semel/internal/testdb"
	"github.com/semel-go/semel/internal/wire"
)

func TestMain(m *testing.M) {
	if os.Getenv("BOOKING_TEST_CHILD") != "" {
		main()
		return
	}
	m.Run()
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// loss says what becomes of the requests for a seat.
type loss int

const (
	nothing loss = iota
	requests
	replies
)

// providers serves providers.yaml, over a network that can lose the airline's messages.
type providers struct {
	t            *testing.T
	next         http.Handler
	url, journal string
	audit        *sql.DB
	loses        loss
	// mended ends the losses. Until then no seal arrives either.
	mended atomic.Bool
	lost   atomic.Int64
}

func newProviders(t *testing.T, loses loss) *providers {
	d := servertest.SQLite(t)
	running := must(service.Start(t.Context(), must(service.Load("providers.yaml")), d.Open(t), semel.Config{ManualPrune: true}))
	p := &providers{t: t, loses: loses, audit: d.Audit(t), journal: filepath.Join(t.TempDir(), "journal.db")}
	p.next = must(server.New(server.Config{Service: running, MaxBody: wire.DefaultMaxBody, Log: slog.Default()}))
	listening := httptest.NewServer(p)
	t.Cleanup(listening.Close)
	p.url = listening.URL
	return p
}

func (p *providers) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if p.loses == nothing || p.mended.Load() || r.Method != http.MethodPost || !strings.Contains(r.URL.Path, "book-seat") {
		p.next.ServeHTTP(w, r)
		return
	}
	if p.loses == replies && r.URL.Path == "/ops/book-seat" {
		p.next.ServeHTTP(httptest.NewRecorder(), r)
	}
	p.lost.Add(1)
	panic(http.ErrAbortHandler) // net/http closes the connection.
}

// book runs the program, and returns what it printed.
func (p *providers) book(city string) string {
	cmd := exec.CommandContext(p.t.Context(), os.Args[0], "-journal", p.journal, "-providers", p.url, "trip-1", city)
	cmd.Env = append(os.Environ(), "BOOKING_TEST_CHILD=1", "GORACE=halt_on_error=1 atexit_sleep_ms=0")
	output, err := cmd.CombinedOutput()
	if booked := strings.HasPrefix(string(output), "room "); booked != (err == nil) {
		p.t.Errorf("it printed %q and ended with %v", output, err)
	}
	return string(output)
}

func (p *providers) want(output, says string, seats, cancellations int) {
	p.t.Helper()
	count := func(query string) int { return testdb.Value[int](p.t, p.audit, query) }
	got := [...]int{count(`SELECT count(*) FROM rooms`), count(`SELECT count(*) FROM seats`), count(`SELECT sum(cancellations) FROM rooms`)}
	if want := [...]int{1, seats, cancellations}; got != want || !strings.Contains(output, says) {
		p.t.Fatalf("it printed %q, want %q; the rooms, seats and cancellations are %v, want %v", output, says, got, want)
	}
}

func TestBooking(t *testing.T) {
	const booked, cancelled, unknown = "room 1, seat 1\n", "no_flight", `step "flight" is unknown`
	for name, c := range map[string]struct {
		city  string
		loses loss
		says  string
		seats int
	}{
		"booked":                 {"Lisbon", nothing, booked, 1},
		"rejected":               {"Bergen", nothing, cancelled, 0},
		"unknown, then applied":  {"Lisbon", replies, booked, 1},
		"unknown, then rejected": {"Bergen", replies, cancelled, 0},
		"unknown, then sealed":   {"Lisbon", requests, cancelled, 0},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := newProviders(t, c.loses)
			output := p.book(c.city)
			if c.loses != nothing {
				p.want(output, unknown, c.seats, 0)
				if lost := p.lost.Load(); lost != 4 {
					t.Fatalf("%d messages were lost, want three attempts and a seal", lost)
				}
				p.mended.Store(true)
				// A run before the next seal is due finds the flight as it was.
				for start := time.Now(); strings.Contains(output, unknown) && time.Since(start) < servertest.Patience; {
					output = p.book(c.city)
				}
			}
			p.want(output, c.says, c.seats, 1-c.seats)
			p.want(p.book(c.city), c.says, c.seats, 1-c.seats)
		})
	}
}

func TestUnsentHotelIsAFinalNo(t *testing.T) {
	t.Parallel()
	p := newProviders(t, nothing)
	p.next = http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusUnauthorized) })
	if output := p.book("Lisbon"); !strings.Contains(output, "no_room") {
		t.Errorf("it printed %q", output)
	}
}
