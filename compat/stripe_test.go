package compat

import (
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"testing"

	"github.com/stripe/stripe-go/v85"

	"github.com/semel-go/semel"
	"github.com/semel-go/semel/internal/testdb"
)

// lossyService runs each request, and closes the socket in place of each key's first reply.
type lossyService struct {
	next http.Handler

	mu sync.Mutex
	// replies holds the statuses that each key was given, the lost one first.
	replies map[string][]int
}

func (l *lossyService) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	reply := httptest.NewRecorder()
	l.next.ServeHTTP(reply, r)
	key := r.Header.Get("Idempotency-Key")
	l.mu.Lock()
	l.replies[key] = append(l.replies[key], reply.Code)
	first := len(l.replies[key]) == 1
	l.mu.Unlock()
	if first {
		panic(http.ErrAbortHandler) // net/http closes the connection.
	}
	maps.Copy(w.Header(), reply.Header())
	w.WriteHeader(reply.Code)
	_, _ = reply.Body.WriteTo(w) // The client reports a short body.
}

// wantReplies checks that every attempt since the last check had one key, and returns it.
func (l *lossyService) wantReplies(t *testing.T, want ...int) string {
	t.Helper()
	l.mu.Lock()
	defer l.mu.Unlock()
	defer clear(l.replies)
	keys := slices.Collect(maps.Keys(l.replies))
	if len(keys) != 1 || !slices.Equal(l.replies[keys[0]], want) {
		t.Fatalf("the replies by key are %v, want %v under one key", l.replies, want)
	}
	return keys[0]
}

func TestStripeRetriesThroughLostReply(t *testing.T) {
	testdb.Each(t, func(t *testing.T, d testdb.Database) {
		s := newShop(t, d)
		service := &lossyService{next: StripeService(s.receiver()), replies: map[string][]int{}}
		server := httptest.NewServer(service)
		defer server.Close()
		// No proxy, and no reused connection, on which net/http would resend before stripe-go could.
		client := StripeClient(server.URL, token, &http.Client{Transport: &http.Transport{DisableKeepAlives: true}})
		charge := func(item string, amount int64) (*stripe.Charge, error) {
			return client.V1Charges.Create(t.Context(), &stripe.ChargeCreateParams{Description: &item, Amount: &amount})
		}

		_, err := charge(tea, units+1)
		if refusal, ok := errors.AsType[*stripe.Error](err); !ok || refusal.Code != "out_of_stock" {
			t.Fatalf("too large an order: %v", err)
		}
		s.wantOutcome(t, "create-charge", service.wantReplies(t, 402, 402), semel.Rejected)
		s.wantOrders(t, 0)

		if _, err := charge(broken, 1); err == nil {
			t.Fatal("the injected failure did not fire")
		}
		s.wantOutcome(t, "create-charge", service.wantReplies(t, 500, 500, 500), semel.Absent)
		s.wantOrders(t, 0)

		created, err := charge(tea, 1)
		must(t, err)
		service.wantReplies(t, 200, 200)
		s.wantOrders(t, 1)
		if want := fmt.Sprint("ch_", testdb.Value[int64](t, s.audit, `SELECT id FROM orders`)); created.ID != want {
			t.Errorf("the charge is %q, want %q", created.ID, want)
		}
		if created.LastResponse.Header.Get("Idempotent-Replayed") != "true" {
			t.Error("the answer was not a replay")
		}
	})
}
