package compat

import (
	"database/sql"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/semel-go/semel"
	"github.com/semel-go/semel/internal/testdb"
	"github.com/semel-go/semel/semelhttp"
)

const token = "local-test-token"

func (s *shop) receiver() *semelhttp.Receiver {
	return semelhttp.New(s.ledger, semelhttp.Config{Caller: func(r *http.Request) (string, error) {
		if r.Header.Get("Authorization") != "Bearer "+token {
			return "", errors.New("unknown token")
		}
		return caller, nil
	}})
}

// ending is one way for a handler to end after it has placed its order. Each router's
// handler reads it from the query parameter "end".
type ending struct {
	name    string
	status  int
	outcome semel.Outcome
}

var commonEndings = []ending{
	{"no-content", http.StatusNoContent, semel.Applied},
	{"4xx", http.StatusUnprocessableEntity, semel.Rejected},
	{"5xx", http.StatusBadGateway, semel.Absent},
	{"panic", http.StatusInternalServerError, semel.Absent},
}

var errHandler = errors.New("the handler gave up")

// site is a shop behind a router.
type site struct {
	*shop
	url string
	// runs counts the handler's runs, and placed those that got as far as their ending.
	runs, placed atomic.Int64
	// logged is the status that the router's own outer middleware saw.
	logged atomic.Int64
}

// place is the part that the routers' handlers share.
func (s *site) place(r *http.Request, in Order) (int64, error) {
	s.runs.Add(1)
	id, err := placeOrder(r.Context(), semelhttp.Tx[*sql.Tx](r.Context()), in)
	if err == nil {
		s.placed.Add(1)
	}
	return id, err
}

func newSite(t *testing.T, d testdb.Database, router func(*site) http.Handler) *site {
	t.Helper()
	s := &site{shop: newShop(t, d)}
	server := httptest.NewServer(router(s))
	t.Cleanup(server.Close)
	s.url = server.URL
	return s
}

type answer struct {
	status                      int
	body, contentType, location string
	replayed                    bool
}

func (s *site) send(t *testing.T, method, path, key, body string) answer {
	t.Helper()
	s.runs.Store(0)
	s.placed.Store(0)
	request, err := http.NewRequestWithContext(t.Context(), method, s.url+path, strings.NewReader(body))
	must(t, err)
	request.Header = http.Header{"Authorization": {"Bearer " + token}, "Idempotency-Key": {key}, "Content-Type": {"application/json"}}
	request.Close = true // On a reused connection, net/http may resend by itself.
	response, err := http.DefaultClient.Do(request)
	must(t, err)
	defer response.Body.Close()
	data, err := io.ReadAll(response.Body)
	must(t, err)
	h := response.Header
	return answer{response.StatusCode, string(data), h.Get("Content-Type"), h.Get("Location"), h.Get("Idempotent-Replayed") == "true"}
}

func (s *site) order(t *testing.T, key string, in Order, end string) answer {
	t.Helper()
	return s.send(t, http.MethodPost, "/items/"+in.Item+"/orders?end="+end, key, fmt.Sprintf(`{"quantity":%d}`, in.Quantity))
}

// checkRouter puts a router's recipe through success, rejection, failure, a second run and
// each ending, and repeats each request.
func checkRouter(t *testing.T, router func(*site) http.Handler, endings ...ending) {
	testdb.Each(t, func(t *testing.T, d testdb.Database) {
		s := newSite(t, d, router)
		orders := 0
		try := func(want ending, in Order, end string, runs int64) answer {
			t.Helper()
			first := s.order(t, want.name, in, end)
			if first.status != want.status || first.replayed || s.runs.Load() != runs || s.logged.Load() != int64(want.status) {
				t.Fatalf("%s: %+v after %d runs, logged as %d; want %d after %d", want.name, first, s.runs.Load(), s.logged.Load(), want.status, runs)
			}
			if end != "" && s.placed.Load() != 1 {
				t.Fatalf("%s: the handler did not reach its ending", want.name)
			}
			s.wantOutcome(t, "place-order", want.name, want.outcome)

			repeat, repeatRuns := first, int64(1)
			if repeat.replayed = want.outcome != semel.Absent; repeat.replayed {
				repeatRuns = 0
			}
			if got := s.order(t, want.name, in, end); got != repeat || s.runs.Load() != repeatRuns || s.logged.Load() != int64(want.status) {
				t.Fatalf("%s again: %+v after %d runs, logged as %d; want %+v", want.name, got, s.runs.Load(), s.logged.Load(), repeat)
			}
			if want.outcome == semel.Applied {
				orders++
			}
			s.wantOrders(t, orders)
			return first
		}
		created := func(item string, runs int64) {
			t.Helper()
			got := try(ending{item, http.StatusCreated, semel.Applied}, Order{item, 1}, "", runs)
			id := testdb.Value[string](t, s.audit, `SELECT id FROM orders WHERE item = $1`, item)
			if strings.TrimSpace(got.body) != id || got.location != "/orders/"+id || !strings.HasPrefix(got.contentType, "application/json") {
				t.Fatalf("%s: %+v, want order %s", item, got, id)
			}
		}

		created(tea, 1)
		try(ending{"out-of-stock", http.StatusConflict, semel.Rejected}, Order{tea, units + 1}, "", 1)
		try(ending{broken, http.StatusInternalServerError, semel.Absent}, Order{broken, 1}, "", 1)
		s.mend(t)
		created(broken, 1)
		for _, item := range s.collisions() {
			created(item, 2)
		}
		for _, e := range append(endings, commonEndings...) {
			try(e, Order{tea, 1}, e.name, 1)
		}

		if got := s.send(t, http.MethodPost, "/items/tea/orders", "malformed", "{"); got.status != http.StatusBadRequest {
			t.Errorf("a malformed body: %+v", got)
		}
		if got := s.send(t, http.MethodGet, "/receipts/place-order?key=tea", "", ""); !strings.Contains(got.body, `"applied"`) {
			t.Errorf("a look-up: %+v", got)
		}
		if got := s.send(t, http.MethodPost, "/receipts/place-order/seal?key=unused", "", ""); !strings.Contains(got.body, `"sealed"`) {
			t.Errorf("a seal: %+v", got)
		}
	})
}
