package semelhttp

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"net/url"
	"path"
	"regexp"

	"github.com/semel-go/semel"
	"github.com/semel-go/semel/runner"
)

var opsURL = regexp.MustCompile(`^(.*)/ops/([^/?#]+)$`)

func (t *Target) receipts(params []byte) (*url.URL, error) {
	address := t.Receipts
	if parts := opsURL.FindStringSubmatch(t.URL); address == "" && parts != nil {
		address = parts[1] + "/receipts/" + parts[2]
	}
	address, err := expand(address, params)
	if err != nil {
		return nil, blocked("invalid_url", err)
	}
	parsed, err := url.Parse(address)
	if err != nil || address == "" {
		return nil, blocked("invalid_url", errors.New("a sealable target needs a URL that ends in /ops/NAME, or the URL of its receipts"))
	}
	return parsed, nil
}

// Identify implements runner.Sealer.
func (t *Target) Identify(ctx context.Context, a runner.Attempt) (semel.Scope, error) {
	if receipts, err := t.receipts(a.Params); err == nil && t.Caller != "" {
		purpose, err := url.PathUnescape(path.Base(receipts.EscapedPath()))
		return semel.Scope{Caller: t.Caller, Purpose: purpose}, err
	}
	a.As = semel.Scope{}
	receipt, err := t.ask(ctx, a, http.MethodGet, "")
	return receipt.Scope, err
}

// Seal implements runner.Sealer.
func (t *Target) Seal(ctx context.Context, a runner.Attempt) (semel.Outcome, error) {
	receipt, err := t.ask(ctx, a, http.MethodPost, "seal")
	if err == nil && receipt.Scope != a.As {
		return "", errors.New("the seal's answer is about another scope")
	}
	return receipt.Outcome, err
}

// ask sends a look-up or a seal.
func (t *Target) ask(ctx context.Context, a runner.Attempt, method, action string) (receipt semel.Receipt, err error) {
	address, err := t.receipts(a.Params)
	if err != nil {
		return receipt, err
	}
	address = address.JoinPath(action)
	address.RawQuery = url.Values{"key": {a.Key}}.Encode()
	request, err := t.request(ctx, a, method, address.String(), nil)
	if err != nil {
		return receipt, err
	}
	response, err := t.exchange(request, false)
	if err == nil && response.Status != http.StatusOK { // A receipt stays whole: a caller's name may be part of its credential.
		response.Body, _ = request.secrets.blank(response.Body)
		err = judge(response)
	}
	if err == nil && (json.Unmarshal(response.Body, &receipt) != nil || receipt.Key != a.Key) {
		err = blocked("not_sealable", errors.New("the target's receipts do not answer as Semel's do"))
	}
	return receipt, err
}
