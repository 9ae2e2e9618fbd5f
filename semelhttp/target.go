package semelhttp

import (
	"context"
	"net/http"
	"sync"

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
	// Credentials, if set, adds to each request's headers. If it fails, nothing is sent,
	// and its error's text is stored. What it adds is kept out of the journal; see docs/outbox.md.
	Credentials func(ctx context.Context, attempt runner.Attempt, header http.Header) error
	// NotSecret names headers, cookies and query parameters whose values a stored response may repeat.
	// A result that repeats what may or may not be a secret is withheld, as secret_echoed.
	NotSecret []string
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
	// With a Judge, a response whose body cannot be read leaves the attempt unknown.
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
	if err != nil {
		return response, t.judgeUnread(response, a.Kind, err)
	}
	var doubt error
	response.Body, doubt = request.secrets.blank(response.Body)
	verdict := judge(response)
	if doubt != nil && (verdict == nil || t.Judge != nil) { // Whole it might leak, and blanked it might mislead.
		return response, t.judgeUnread(response, a.Kind, doubt)
	}
	if t.Judge != nil {
		verdict = t.Judge(response, verdict)
	}
	return response, verdict
}

// Check returns why a call of this kind with these parameters could never be sent. It sends
// nothing and does not ask for Credentials, so it may run before the call is enqueued.
func (t *Target) Check(kind runner.Kind, params []byte) error {
	plain := &Target{URL: t.URL, Method: t.Method, ContentType: t.ContentType, Header: t.Header, KeyHeader: t.KeyHeader, WebhookSecret: t.WebhookSecret}
	_, err := plain.write(context.Background(), runner.Attempt{Kind: kind, Params: params})
	if err == nil && kind == runner.Sealable {
		_, err = t.receipts(params)
	}
	return err
}
