package semelhttp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"sync/atomic"
	"time"

	"github.com/semel-go/semel/internal/wire"
	"github.com/semel-go/semel/runner"
)

var (
	errResend   = errors.New("the connection broke before an answer came")
	errTooLarge = errors.New("the response is too large")
)

// connected is the context's key for the flag that a request has had a connection.
type connected struct{}

func (t *Target) setUp() {
	base, _ := http.DefaultTransport.(*http.Transport)
	t.pooled = cmp.Or(t.Transport, base, &http.Transport{}).Clone()
	// HTTP/2 has resends that nothing can stop.
	t.pooled.Protocols, t.pooled.TLSNextProto = new(http.Protocols), nil
	if t.pooled.Protocols.SetHTTP1(true); t.pooled.TLSClientConfig != nil {
		t.pooled.TLSClientConfig.NextProtos = nil
	}
	t.pooled.MaxIdleConns, t.pooled.MaxIdleConnsPerHost, t.pooled.MaxResponseHeaderBytes = 1024, 1024, 64<<10
	t.pooled.IdleConnTimeout = cmp.Or(t.pooled.IdleConnTimeout, 90*time.Second)
	// HTTP/1 asks for the proxy before each of its own resends, so that is where they end.
	proxy := t.pooled.Proxy
	t.pooled.Proxy = func(r *http.Request) (*url.URL, error) {
		if r.Context().Value(connected{}).(*atomic.Bool).Load() {
			return nil, errResend
		} else if proxy == nil {
			return nil, nil
		}
		return proxy(r)
	}
	t.fresh = t.pooled.Clone()
	t.fresh.DisableKeepAlives = true
}

// exchange sends a request once. An error beside a status is about the body.
func (t *Target) exchange(request outgoing, fresh bool) (Response, error) {
	t.once.Do(t.setUp)
	transport, reached := t.pooled, new(atomic.Bool)
	if fresh {
		transport = t.fresh
	}
	ctx := httptrace.WithClientTrace(context.WithValue(request.Context(), connected{}, reached),
		&httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { reached.Store(true) }})
	answer, err := transport.RoundTrip(request.WithContext(ctx))
	if err = request.secrets.blankError(err); err != nil && reached.Load() {
		return Response{}, &runner.Failure{Code: "no_answer", Err: err}
	} else if err != nil {
		return Response{}, &runner.Failure{Verdict: runner.NotSent, Code: "unreachable", Err: err}
	}
	defer answer.Body.Close()
	response := Response{Status: answer.StatusCode, Header: answer.Header}
	if value := answer.Header.Get("Retry-After"); value != "" { // A junk one is quoted in the journal.
		blanked, _ := request.secrets.blank([]byte(value))
		answer.Header.Set("Retry-After", string(blanked))
	}
	if answer.StatusCode == http.StatusSwitchingProtocols { // No context ends the reading of its body.
		return response, nil
	}
	limit := min(cmp.Or(t.MaxResponse, wire.DefaultMaxBody), math.MaxInt64-1)
	body, err := io.ReadAll(io.LimitReader(answer.Body, limit+1))
	if int64(len(body)) > limit {
		return response, fmt.Errorf("%w: the limit is %d bytes", errTooLarge, limit)
	} else if err != nil {
		return response, fmt.Errorf("the response did not arrive in full: %w", request.secrets.blankError(err))
	}
	response.Body = body
	return response, nil
}
