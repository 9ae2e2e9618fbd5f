package semelhttp

import (
	"errors"
	"net/http"
	"slices"

	webhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/semel-go/semel"
	"github.com/semel-go/semel/internal/payload"
	"github.com/semel-go/semel/internal/wire"
)

// Inbox serves Standard Webhooks from one sender. A webhook that one of the secrets signed in
// the last five minutes runs op, as that caller and with its webhook-id as the key, and is
// answered 204. In is its JSON, of which unknown fields are ignored, or []byte for the body.
func Inbox[In, Out any](rc *Receiver, op *semel.Operation[In, Out], caller string, secrets ...string) (http.Handler, error) {
	if len(secrets) == 0 {
		return nil, errors.New("semelhttp: an inbox needs a secret")
	}
	signers := make([]*webhooks.Webhook, len(secrets))
	for i, secret := range secrets {
		var err error
		if signers[i], err = newSigner(secret); err != nil {
			return nil, err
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
		in, err := wire.Examine(r.Context(), body, func() (In, error) { return payload.Decode[In](body, false) })
		if err != nil {
			return wire.Invalid(err)
		}
		_, receipt, err := op.Do(r.Context(), caller, r.Header.Get(webhooks.HeaderWebhookID), in)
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
