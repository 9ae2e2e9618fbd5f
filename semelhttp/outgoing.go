package semelhttp

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	webhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/semel-go/semel/internal/wire"
	"github.com/semel-go/semel/runner"
)

// outgoing is a Target's request, and what of it must not come back into the journal.
type outgoing struct {
	*http.Request
	secrets secrets
}

func blocked(code string, err error) error {
	return &runner.Failure{Verdict: runner.Blocked, Code: code, Err: err}
}

// write returns the request that makes an attempt.
func (t *Target) write(ctx context.Context, a runner.Attempt) (outgoing, error) {
	address, err := expand(t.URL, a.Params)
	if err != nil {
		return outgoing{}, blocked("invalid_url", err)
	}
	method, body := cmp.Or(t.Method, http.MethodPost), a.Params
	if method == http.MethodGet || method == http.MethodHead {
		body = nil
	}
	request, err := t.request(ctx, a, method, address, body)
	if err != nil {
		return outgoing{}, err
	}
	if len(body) > 0 && request.Header.Get("Content-Type") == "" {
		request.Header.Set("Content-Type", cmp.Or(t.ContentType, "application/json"))
	}
	if a.Kind != runner.ReadOnly {
		request.Header.Set(cmp.Or(t.KeyHeader, wire.HeaderKey), a.Key)
	}
	if t.WebhookSecret != "" {
		err = sign(request.Header, t.WebhookSecret, a.Key, body)
	}
	return request, cmp.Or(err, checkHeaders(request.Header))
}

// request returns a request with the headers that all of this target's have.
func (t *Target) request(ctx context.Context, a runner.Attempt, method, address string, body []byte) (outgoing, error) {
	request, err := http.NewRequestWithContext(ctx, method, address, bytes.NewReader(body))
	if err != nil || request.URL.Hostname() == "" || request.URL.Scheme != "http" && request.URL.Scheme != "https" {
		// The URL is not repeated, since it may hold a secret.
		return outgoing{}, blocked("invalid_url", errors.New("the target needs a valid method, and a valid URL that starts with http:// or https://"))
	}
	if user := request.URL.User; user != nil {
		password, _ := user.Password()
		request.SetBasicAuth(user.Username(), password)
	}
	wire.SetTraceparent(ctx, request.Header)
	for name, values := range t.Header {
		request.Header[http.CanonicalHeaderKey(name)] = slices.Clone(values)
	}
	// Left to itself, net/http unpacks what it has asked for. A packed body could hide a secret.
	if request.Header.Get("Accept-Encoding") != "identity" {
		request.Header.Del("Accept-Encoding")
	}
	plain := request.Header
	if t.Credentials != nil {
		plain = plain.Clone()
		if err := t.Credentials(ctx, a, request.Header); err != nil {
			if failure, ok := errors.AsType[*runner.Failure](err); ok && failure.Verdict == runner.Busy {
				return outgoing{}, &runner.Failure{Verdict: runner.NotSent, Code: "missing_credential", Err: err}
			}
			return outgoing{}, blocked("missing_credential", err)
		}
	}
	request.Host = cmp.Or(request.Header.Get("Host"), request.Host)
	if a.As.Caller != "" {
		request.Header.Set(wire.HeaderCaller, wire.Quote(a.As.Caller))
		request.Header.Set(wire.HeaderPurpose, wire.Quote(a.As.Purpose))
	}
	return outgoing{request, t.secretsOf(a, plain, request)}, checkHeaders(request.Header)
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

var headerName = regexp.MustCompile("^[\\w!#$%&'*+.^`|~-]+$")

// checkHeaders refuses what net/http would, which would then look like a target that is away.
func checkHeaders(header http.Header) error {
	isControl := func(r rune) bool { return r < ' ' && r != '\t' || r == 0x7f }
	for name, values := range header {
		if !headerName.MatchString(name) { // It is not repeated, since it may be a whole line with its secret.
			return blocked("invalid_header", errors.New("a header's name may hold only letters, digits and marks such as - and _"))
		}
		if strings.ContainsFunc(strings.Join(values, ""), isControl) {
			return blocked("invalid_header", fmt.Errorf("the header %s holds a line break or another control character", name))
		}
	}
	return nil
}
