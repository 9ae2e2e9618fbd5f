package main

import (
	"bytes"
	"errors"
	"io"
	"maps"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"testing"

	"github.com/semel-go/semel/internal/server/servertest"
)

type fault string

const (
	none           fault = ""
	droppedRequest fault = "dropped requests"
	droppedReply   fault = "dropped replies"
	// delayedTwin drops a request, and delivers it after later ones have passed.
	delayedTwin fault = "delayed twins"
	// lateTwin is delivered only when the faults stop, and so after any seal.
	lateTwin fault = "late twins"
	killed   fault = "kills"
)

var networkFaults = []fault{droppedRequest, droppedReply, delayedTwin, lateTwin}

const (
	// One request in chance meets a fault.
	chance = 8
	// One key in unlucky meets the same fault streak times in a row, which uses up the shop's attempts.
	unlucky, streak = 15, 5
)

// proxy stands in front of one service, and loses and delays its messages.
type proxy struct {
	url       string
	transport *http.Transport
	twins     sync.WaitGroup

	mu sync.Mutex
	// service is its URL, or empty while it is down.
	service string
	calm    bool
	// plans holds each key's next faults.
	plans map[string][]fault
	// held is where twins wait. A new one takes a place at random, and sends off the one there.
	held  [8]func()
	late  []func()
	fired map[fault]int
	// sealedOut counts the twins that came after their key's seal.
	sealedOut int
}

func newProxy(t *testing.T) *proxy {
	p := &proxy{transport: &http.Transport{DisableKeepAlives: true}, plans: map[string][]fault{}, fired: map[fault]int{}}
	server := httptest.NewServer(p)
	t.Cleanup(server.Close)
	p.url = server.URL
	return p
}

func (p *proxy) locked(f func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	f()
}

func (p *proxy) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		panic(http.ErrAbortHandler)
	}
	method, path, header := r.Method, r.RequestURI, r.Header.Clone()
	forward := func() servertest.Answer { return p.forward(method, path, header, body) }
	switch f := p.choose(header.Get("Idempotency-Key")); f {
	case none:
		if a := forward(); a.Err == nil {
			maps.Copy(w.Header(), a.Header)
			w.WriteHeader(a.Status)
			_, _ = io.WriteString(w, a.Body) // The sender may have been killed.
			return
		}
	case droppedRequest:
		p.locked(func() { p.fired[f]++ })
	case droppedReply:
		if forward().Err == nil {
			p.locked(func() { p.fired[f]++ })
		}
	case delayedTwin, lateTwin:
		p.hold(f, forward)
	}
	panic(http.ErrAbortHandler) // net/http closes the connection.
}

// choose returns the fault for a request. A seal has no key in its header.
func (p *proxy) choose(key string) fault {
	p.mu.Lock()
	defer p.mu.Unlock()
	plan, known := p.plans[key]
	if n := len(p.plans); !known && key != "" && n%unlucky == 0 {
		plan = slices.Repeat([]fault{networkFaults[n/unlucky%len(networkFaults)]}, streak)
	}
	p.plans[key] = plan[min(1, len(plan)):]
	switch {
	case p.calm:
	case len(plan) > 0:
		return plan[0]
	case rand.N(chance) == 0:
		return networkFaults[rand.N(len(networkFaults))]
	}
	return none
}

func (p *proxy) forward(method, path string, header http.Header, body []byte) servertest.Answer {
	var service string
	if p.locked(func() { service = p.service }); service == "" {
		return servertest.Answer{Err: errors.New("the service is down")}
	}
	request, err := http.NewRequest(method, service+path, bytes.NewReader(body))
	if err != nil {
		return servertest.Answer{Err: err}
	}
	request.Header = header
	response, err := p.transport.RoundTrip(request)
	if err != nil {
		return servertest.Answer{Err: err}
	}
	defer response.Body.Close()
	return servertest.ReadAnswer(nil, response)
}

func (p *proxy) hold(f fault, forward func() servertest.Answer) {
	twin := func() {
		a := forward()
		p.mu.Lock()
		defer p.mu.Unlock()
		if a.Err == nil {
			p.fired[f]++
		}
		if a.Header.Get("Semel-Outcome") == "sealed" {
			p.sealedOut++
		}
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	switch place := &p.held[rand.N(len(p.held))]; {
	case p.calm:
	case f == lateTwin:
		p.late = append(p.late, twin)
	default:
		if *place != nil {
			p.twins.Go(*place)
		}
		*place = twin
	}
}

// calmDown ends the faults, and returns once every twin has been delivered.
func (p *proxy) calmDown() {
	p.locked(func() { p.calm = true })
	for _, twin := range append(p.late, p.held[:]...) {
		if twin != nil {
			twin()
		}
	}
	p.twins.Wait()
}
