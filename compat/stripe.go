package compat

import (
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strconv"

	"github.com/stripe/stripe-go/v85"

	"github.com/semel-go/semel/semelhttp"
)

// StripeService sells the shop's items through one route of Stripe's API.
func StripeService(receiver *semelhttp.Receiver) http.Handler {
	mux := http.NewServeMux()
	mux.Handle("POST /v1/charges", receiver.Middleware("create-charge", semelhttp.Options{})(http.HandlerFunc(createCharge)))
	return mux
}

func createCharge(w http.ResponseWriter, r *http.Request) {
	amount, err := strconv.ParseInt(r.PostFormValue("amount"), 10, 64)
	if err != nil || amount <= 0 {
		refuse(w, http.StatusBadRequest, "invalid_request_error", "parameter_invalid_integer")
		return
	}
	ctx := r.Context()
	id, err := placeOrder(ctx, semelhttp.Tx[*sql.Tx](ctx), Order{Item: r.PostFormValue("description"), Quantity: amount})
	switch {
	case errors.Is(err, errOutOfStock):
		refuse(w, http.StatusPaymentRequired, "invalid_request_error", "out_of_stock")
	case err != nil:
		semelhttp.Error(w, r, err)
	default:
		writeJSON(w, http.StatusOK, map[string]any{"object": "charge", "id": fmt.Sprint("ch_", id), "amount": amount})
	}
}

// refuse answers in the shape from which stripe-go makes a *stripe.Error.
func refuse(w http.ResponseWriter, status int, kind, code string) {
	writeJSON(w, status, map[string]any{"error": map[string]string{"type": kind, "code": code}})
}

func writeJSON(w http.ResponseWriter, status int, value any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(value) // A client that has gone away will ask again.
}

// StripeClient returns a stripe-go client that talks only to the service at url.
func StripeClient(url, token string, client *http.Client) *stripe.Client {
	return stripe.NewClient(token, stripe.WithBackends(stripe.NewBackendsWithConfig(&stripe.BackendConfig{
		URL:               stripe.String(url),
		HTTPClient:        client,
		MaxNetworkRetries: stripe.Int64(2),
		EnableTelemetry:   stripe.Bool(false),
		LeveledLogger:     &stripe.LeveledLogger{Level: stripe.LevelNull},
	})))
}
