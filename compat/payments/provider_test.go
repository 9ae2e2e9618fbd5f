package main

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strconv"
	"sync"
	"testing"
)

const (
	providerKey  = "sk_test_loopback"
	goodCard     = "tok_visa"
	declinedCard = "tok_chargeDeclined"
)

// reply is what the provider has to say to a request.
type reply struct {
	status int
	body   string
}

func refusal(status int, kind, code string) reply {
	return reply{status, fmt.Sprintf(`{"error":{"type":%q,"code":%q,"message":"The provider says no."}}`, kind, code)}
}

func (r reply) send(w http.ResponseWriter) {
	w.WriteHeader(r.status)
	_, _ = w.Write([]byte(r.body)) // The service may have been killed.
}

// mishap handles one request in place of the provider. run has the provider decide on it.
type mishap func(w http.ResponseWriter, run func() reply)

// bank is a provider on loopback. Each test's payment has an amount of its own, which names it here.
type bank struct {
	url string

	mu       sync.Mutex
	replies  map[string]reply
	requests map[int]int
	// decided counts the requests that were no replay, and so went to the card.
	decided map[int]int
	mishaps map[int][]mishap
}

func newBank(t *testing.T) *bank {
	b := &bank{replies: map[string]reply{}, requests: map[int]int{}, decided: map[int]int{}, mishaps: map[int][]mishap{}}
	server := httptest.NewServer(b)
	t.Cleanup(server.Close)
	b.url = server.URL
	return b
}

func (b *bank) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	cents, err := strconv.Atoi(r.PostFormValue("amount"))
	if err != nil || r.URL.Path != "/v1/charges" || r.Header.Get("Authorization") != "Bearer "+providerKey {
		refusal(http.StatusNotFound, "invalid_request_error", "").send(w)
		return
	}
	run := func() reply { return b.decide(r.Header.Get("Idempotency-Key"), r.PostFormValue("source"), cents) }
	b.mu.Lock()
	n, mishaps := b.requests[cents], b.mishaps[cents]
	b.requests[cents]++
	b.mu.Unlock()
	if n < len(mishaps) {
		mishaps[n](w, run)
	} else {
		run().send(w)
	}
}

func (b *bank) decide(key, card string, cents int) reply {
	b.mu.Lock()
	defer b.mu.Unlock()
	if saved, ok := b.replies[key]; ok {
		return saved
	}
	switch card {
	case goodCard:
		b.replies[key] = reply{http.StatusOK, fmt.Sprintf(`{"object":"charge","id":"ch_%d","status":"succeeded"}`, cents)}
	case declinedCard:
		b.replies[key] = refusal(http.StatusPaymentRequired, "card_error", "card_declined")
	default:
		return refusal(http.StatusBadRequest, "invalid_request_error", "resource_missing")
	}
	b.decided[cents]++
	return b.replies[key]
}

// plan makes a payment's first requests meet these mishaps, one each.
func (b *bank) plan(cents int, mishaps ...mishap) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.mishaps[cents] = mishaps
}

func (b *bank) counts(cents int) (requests, decided int) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.requests[cents], b.decided[cents]
}
