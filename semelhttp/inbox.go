package semelhttp

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	webhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/semel-go/semel"
	"github.com/semel-go/semel/internal/payload"
	"github.com/semel-go/semel/internal/wire"
)

// Inbox serves Standard Webhooks from one sender. A webhook that one of the secrets signed in
// the last five minutes runs op, as that caller and with its webhook-id as the key, and is
// answered 204. In is its JSON, of which unknown fields are ignored, or []byte for the body.
//
// rc gives only its MaxBody and its Logger, and may be nil for the defaults.
func Inbox[In, Out any](rc *Receiver, op *semel.Operation[In, Out], caller string, secrets ...string) (http.Handler, error) {
	if len(secrets) == 0 {
		return nil, errors.New("semelhttp: an inbox needs a secret")
	}
	if err := payload.CheckName("caller", caller); err != nil {
		return nil, fmt.Errorf("semelhttp: inbox: %w", err)
	}
	if rc == nil {
		rc = newReceiver(op.Ledger(), Config{})
	}
	signers := make([]*webhooks.Webhook, len(secrets))
	for i, secret := range secrets {
		var err error
		if signers[i], err = newSigner(secret); err != nil {
			return nil, fmt.Errorf("semelhttp: inbox: %w", err)
		}
	}
	receive := func(w http.ResponseWriter, r *http.Request) error {
		if err := wire.Allow(w, r, http.MethodPost); err != nil {
			return err
		}
		body, err := rc.bodies.Read(w, r)
		if err != nil {
			return err
		}
		defer rc.bodies.Release(body)
		if !slices.ContainsFunc(signers, func(s *webhooks.Webhook) bool { err = s.Verify(body, r.Header); return err == nil }) {
			return wire.Unauthenticated.New("the webhook is not genuine: %.200v", err)
		}
		// The signed text is id.time.body, so with dots one signature could pass under a second id.
		id := r.Header.Get(webhooks.HeaderWebhookID)
		if strings.Contains(id, ".") {
			return wire.InvalidKey.New("a webhook's id must not hold a dot")
		}
		if err := wire.CheckScope(r, caller, op.Purpose()); err != nil {
			return err
		}
		in, err := wire.Examine(r.Context(), body, func() (In, error) { return decodeWebhook[In](body) })
		if err != nil {
			return wire.Invalid(err)
		}
		_, receipt, err := op.Do(r.Context(), caller, id, in)
		if wire.Mark(w, receipt, err); receipt.Outcome != semel.Applied {
			return err
		}
		w.WriteHeader(http.StatusNoContent) // The result is not the sender's business.
		return nil
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if err := receive(w, r); err != nil {
			problemFor(r, rc.config.Logger, op.Purpose(), err).Send(w)
		}
	}), nil
}

func decodeWebhook[In any](body []byte) (in In, err error) {
	// A decoder would drop a second value unseen, and leave a pointer nil for null.
	if _, raw := any(&in).(*[]byte); !raw && (!json.Valid(body) || string(bytes.TrimSpace(body)) == "null") {
		return in, errors.New("the body must be one JSON value, and not null")
	}
	return payload.Decode[In](body, false)
}
