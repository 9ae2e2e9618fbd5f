package scenario

import (
	"bytes"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"

	"github.com/semel-go/semel/internal/wire"
)

const reservePath = "/ops/reserve"

// packet is a request as the network sees it.
type packet struct {
	path   string
	header http.Header
	body   []byte
}

func (p packet) String() string { return p.header.Get(wire.HeaderKey) + " " + string(p.body) }

// carry passes a request on to the service, unless a mishap awaits it.
func (d *depot) carry(w http.ResponseWriter, req *http.Request) {
	body, _ := io.ReadAll(req.Body) // The service refuses one that was cut short.
	req.Body = io.NopCloser(bytes.NewReader(body))
	p, pass := packet{req.URL.Path, req.Header.Clone(), body}, func() { d.service.ServeHTTP(w, req) }
	d.mu.Lock()
	if !strings.HasPrefix(p.path, "/receipts/") {
		d.requests = append(d.requests, p)
	}
	mishap, beforeSeal := d.mishap, d.beforeSeal
	if p.path == reservePath && mishap != nil {
		d.mishap, pass = nil, func() { mishap(w, p) }
	}
	d.mu.Unlock()
	if strings.HasSuffix(p.path, "/seal") && beforeSeal != nil {
		beforeSeal()
	}
	pass()
}

// befall sets what happens to the next reserve, and checks in the end that it did.
func (d *depot) befall(mishap func(http.ResponseWriter, packet)) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.mishap = mishap
	d.cleanup(func() {
		d.mu.Lock()
		defer d.mu.Unlock()
		check(d.run, "the fault fired", d.mishap == nil, true)
	})
}

func (d *depot) request(p packet) *http.Request {
	req, _ := http.NewRequestWithContext(d.ctx, http.MethodPost, d.url+p.path, bytes.NewReader(p.body)) // The listener gave the URL.
	req.Header = p.header.Clone()
	return req
}

// loseReply lets the service answer, and closes the socket in place of that answer.
func (d *depot) loseReply(_ http.ResponseWriter, p packet) {
	d.service.ServeHTTP(httptest.NewRecorder(), d.request(p))
	panic(http.ErrAbortHandler)
}

// deliver sends a request that was held up, and returns the outcome in its answer.
func (d *depot) deliver(p packet) string {
	response, err := (&http.Transport{DisableKeepAlives: true}).RoundTrip(d.request(p))
	d.need(err)
	defer response.Body.Close()
	return response.Header.Get(wire.HeaderOutcome)
}

// arrived returns the requests so far, and those of them that reserve.
func (d *depot) arrived() (all, reserves []packet) {
	d.mu.Lock()
	defer d.mu.Unlock()
	return slices.Clone(d.requests), slices.DeleteFunc(slices.Clone(d.requests), func(p packet) bool { return p.path != reservePath })
}

// checkResent checks that two reserves arrived, and that nothing tells them apart.
func (d *depot) checkResent() {
	_, reserves := d.arrived()
	if check(d.run, "two reserves arrived", len(reserves), 2); len(reserves) == 2 {
		check(d.run, "with the same key and bytes", reserves[1].String(), reserves[0].String())
	}
}
