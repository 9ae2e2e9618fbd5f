package semelhttp

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"sync"
	"time"

	webhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/semel-go/semel/internal/wire"
	"github.com/semel-go/semel/runner"
)

// Target is an HTTP endpoint as a runner's tool. A call's stored parameters are the request's
// body, and the response's body is its result. Each attempt is one request: it follows no
// redirect, and net/http gets no chance to send it again.
//
// Nothing of a Target is stored. Use it by pointer, and do not change it after its first call.
type Target struct {
	// URL may have {field} in its path or query, for that field of the JSON parameters.
	URL string
	// Method defaults to POST. GET and HEAD send no body.
	Method string
	// ContentType defaults to application/json.
	ContentType string
	// Header goes with every request.
	Header http.Header
	// Credentials, if set, adds to each request's headers. If it fails, nothing is sent.
	Credentials func(ctx context.Context, attempt runner.Attempt, header http.Header) error
	// KeyHeader carries the call's key. Default Idempotency-Key.
	KeyHeader string
	// WebhookSecret, if set, signs each attempt as Standard Webhooks does, with the key as its id.
	WebhookSecret string

	// Receipts is the URL of a sealable target's receipts, such as https://host/receipts/reserve.
	// It follows by itself from a URL that ends in /ops/NAME.
	Receipts string
	// Caller is who the credentials name there. If it is empty, a look-up before each call asks.
	Caller string

	// Judge, if set, gets each response and what the protocol's table makes of it: nil for applied,
	// a *semel.Rejection or a *runner.Failure. What it returns takes the place of that.
	Judge func(response Response, verdict error) error
	// MaxResponse is the size in bytes of the largest response body. Default 1 MiB.
	MaxResponse int64
	// Transport is copied for its TLS, proxy and dial settings. Default http.DefaultTransport.
	Transport *http.Transport

	once          sync.Once
	pooled, fresh *http.Transport
}

// Response is a target's answer. Its Status is 0 if none came.
type Response struct {
	Status int
	Header http.Header
	Body   []byte
}

// Send implements runner.Target.
func (t *Target) Send(ctx context.Context, a runner.Attempt) ([]byte, error) {
	response, err := t.Do(ctx, a)
	return response.Body, err
}

// Do is Send with the whole response, for a Target that wraps this one.
func (t *Target) Do(ctx context.Context, a runner.Attempt) (Response, error) {
	request, err := t.write(ctx, a)
	if err != nil {
		return Response{}, err
	}
	// An idle connection may close just as a request goes out, and only a resend makes up for that.
	response, err := t.exchange(request, a.Kind == runner.Unsafe)
	if response.Status == 0 {
		return response, err
	}
	verdict := judge(response)
	if t.Judge != nil && err == nil {
		verdict = t.Judge(response, verdict)
	}
	switch {
	case verdict != nil || err == nil:
		return response, verdict
	case errors.Is(err, errTooLarge):
		return response, &runner.Failure{Verdict: runner.ResultLost, Code: "too_large", Err: err}
	case a.Kind == runner.Unsafe:
		return response, &runner.Failure{Verdict: runner.ResultLost, Code: "cut_short", Err: err}
	}
	return response, &runner.Failure{Code: "cut_short", Err: err} // A resend brings all of it.
}

func blocked(code string, err error) error {
	return &runner.Failure{Verdict: runner.Blocked, Code: code, Err: err}
}

// write returns the request that makes an attempt.
func (t *Target) write(ctx context.Context, a runner.Attempt) (*http.Request, error) {
	address, err := expand(t.URL, a.Params)
	if err != nil {
		return nil, blocked("invalid_url", err)
	}
	method, body := cmp.Or(t.Method, http.MethodPost), a.Params
	if method == http.MethodGet || method == http.MethodHead {
		body = nil
	}
	request, err := t.request(ctx, a, method, address, body)
	if err != nil {
		return nil, err
	}
	if len(body) > 0 && request.Header.Get("Content-Type") == "" {
		request.Header.Set("Content-Type", cmp.Or(t.ContentType, "application/json"))
	}
	if a.Kind != runner.ReadOnly {
		request.Header.Set(cmp.Or(t.KeyHeader, wire.HeaderKey), a.Key)
	}
	if t.WebhookSecret != "" {
		return request, sign(request.Header, t.WebhookSecret, a.Key, body)
	}
	return request, nil
}

// request returns a request with the headers that all of this target's have.
func (t *Target) request(ctx context.Context, a runner.Attempt, method, address string, body []byte) (*http.Request, error) {
	request, err := http.NewRequestWithContext(ctx, method, address, bytes.NewReader(body))
	if err != nil || request.URL.Host == "" || request.URL.Scheme != "http" && request.URL.Scheme != "https" {
		// The URL is not repeated, since it may hold a secret.
		return nil, blocked("invalid_url", errors.New("the target needs a method, and a URL that starts with http:// or https://"))
	}
	if user := request.URL.User; user != nil {
		password, _ := user.Password()
		request.SetBasicAuth(user.Username(), password)
	}
	for name, values := range t.Header {
		request.Header[http.CanonicalHeaderKey(name)] = values[:len(values):len(values)]
	}
	if t.Credentials != nil {
		if err := t.Credentials(ctx, a, request.Header); err != nil {
			if failure, ok := errors.AsType[*runner.Failure](err); ok && failure.Verdict == runner.Busy {
				return nil, &runner.Failure{Verdict: runner.NotSent, Code: "missing_credential", Err: err}
			}
			return nil, blocked("missing_credential", err)
		}
	}
	request.Host = cmp.Or(request.Header.Get("Host"), request.Host)
	if a.As.Caller != "" {
		request.Header.Set(wire.HeaderCaller, a.As.Caller)
		request.Header.Set(wire.HeaderPurpose, a.As.Purpose)
	}
	return request, nil
}

func sign(header http.Header, secret, id string, body []byte) error {
	signer, err := newSigner(secret)
	if err != nil {
		return blocked("missing_credential", err)
	}
	now := time.Now()
	signature, err := signer.Sign(id, now, body)
	if err != nil {
		return blocked("missing_credential", err)
	}
	header.Set(webhooks.HeaderWebhookID, id)
	header.Set(webhooks.HeaderWebhookTimestamp, strconv.FormatInt(now.Unix(), 10))
	header.Set(webhooks.HeaderWebhookSignature, signature)
	return nil
}

func newSigner(secret string) (*webhooks.Webhook, error) {
	signer, err := webhooks.NewWebhook(secret)
	if err != nil {
		return nil, fmt.Errorf("a webhook's secret must be base64, after an optional whsec_: %w", err)
	}
	return signer, nil
}
