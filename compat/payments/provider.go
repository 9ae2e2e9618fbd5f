package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	"github.com/stripe/stripe-go/v85"

	"github.com/semel-go/semel"
	"github.com/semel-go/semel/runner"
)

type provider struct{ *stripe.Client }

// newProvider returns a client that sends each request once, since the runner owns the retries.
func newProvider(url, key string) provider {
	// net/http resends by itself on a reused connection, over HTTP/2, and after a redirect.
	transport := &http.Transport{DisableKeepAlives: true, Protocols: new(http.Protocols)}
	transport.Protocols.SetHTTP1(true)
	stay := func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	return provider{stripe.NewClient(key, stripe.WithBackends(stripe.NewBackendsWithConfig(&stripe.BackendConfig{
		URL:               stripe.String(url),
		HTTPClient:        &http.Client{Transport: transport, CheckRedirect: stay},
		MaxNetworkRetries: stripe.Int64(0),
		EnableTelemetry:   stripe.Bool(false),
		LeveledLogger:     &stripe.LeveledLogger{Level: stripe.LevelNull},
	})))}
}

// pay makes one attempt, and returns the provider's id for the charge.
func (p provider) pay(ctx context.Context, attempt runner.Attempt, in Payment) (string, error) {
	params := &stripe.ChargeCreateParams{
		Amount: &in.Cents, Currency: stripe.String("eur"), Source: &stripe.PaymentSourceSourceParams{Token: &in.Card},
	}
	params.SetIdempotencyKey(attempt.Key)
	charge, err := p.V1Charges.Create(ctx, params)
	if refusal, ok := errors.AsType[*stripe.Error](err); ok {
		return "", judge(refusal)
	} else if err != nil {
		return "", err // It may have run.
	} else if charge.ID == "" {
		return "", errors.New("the provider's answer is not a charge")
	}
	return charge.ID, nil
}

// judge says what the provider's error proves.
func judge(e *stripe.Error) error {
	// The journal keeps this text, and the provider's own may quote the API key.
	failure := &runner.Failure{Code: string(e.Type), Err: fmt.Errorf("the provider answered %d %s", e.HTTPStatusCode, e.Code)}
	switch status := e.HTTPStatusCode; {
	case e.Type == stripe.ErrorTypeCard: // The provider keeps this answer under the key.
		return semel.Reject("card_declined", e.Msg)
	case e.Type == stripe.ErrorTypeIdempotency: // It is about another request with this key.
	case status == http.StatusBadRequest:
		failure.Verdict = runner.Declined
	case status == http.StatusUnauthorized, status == http.StatusForbidden:
		failure.Verdict = runner.Denied
	case status == http.StatusTooManyRequests:
		failure.Verdict = runner.Busy
	}
	return failure
}
