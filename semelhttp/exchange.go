package semelhttp

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"strings"
	"sync/atomic"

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
func (t *Target) exchange(request *http.Request, fresh bool) (Response, error) {
	t.once.Do(t.setUp)
	transport, reached := t.pooled, new(atomic.Bool)
	if fresh {
		transport = t.fresh
	}
	ctx := httptrace.WithClientTrace(context.WithValue(request.Context(), connected{}, reached),
		&httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { reached.Store(true) }})
	answer, err := transport.RoundTrip(request.WithContext(ctx))
	switch {
	case err != nil && reached.Load():
		return Response{}, &runner.Failure{Code: "no_answer", Err: err}
	case err != nil && strings.HasPrefix(err.Error(), "net/http: invalid header"):
		return Response{}, blocked("invalid_header", err)
	case err != nil:
		return Response{}, &runner.Failure{Verdict: runner.NotSent, Code: "unreachable", Err: err}
	}
	defer answer.Body.Close()
	response := Response{Status: answer.StatusCode, Header: answer.Header}
	if answer.StatusCode == http.StatusSwitchingProtocols { // No context ends the reading of its body.
		return response, nil
	}
	limit := cmp.Or(t.MaxResponse, wire.DefaultMaxBody)
	body, err := io.ReadAll(io.LimitReader(answer.Body, limit+1))
	if int64(len(body)) > limit {
		return response, fmt.Errorf("%w: the limit is %d bytes", errTooLarge, limit)
	} else if err != nil {
		return response, fmt.Errorf("the response did not arrive in full: %w", err)
	}
	response.Body = withoutSecrets(body, request.Header, cmp.Or(t.KeyHeader, wire.HeaderKey))
	return response, nil
}

// withoutSecrets blanks the credentials that a target has echoed, since its answer is stored.
func withoutSecrets(body []byte, sent http.Header, keyHeader string) []byte {
	const shortest = 8 // Anything shorter could be in an answer by chance.
	for name, values := range sent {
		if !isSecret(name) || strings.EqualFold(name, keyHeader) {
			continue
		}
		for _, value := range values {
			if secret := []byte(value[strings.LastIndexByte(value, ' ')+1:]); len(secret) >= shortest && bytes.Contains(body, secret) {
				body = bytes.ReplaceAll(body, secret, []byte("[redacted]"))
			}
		}
	}
	return body
}
