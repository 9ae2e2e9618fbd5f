package compat

import (
	"net/http"

	"github.com/go-chi/chi/v5"

	"github.com/semel-go/semel/semelhttp"
)

// ChiRoutes serves a handler as an operation, and its receipts.
func ChiRoutes(router chi.Router, receiver *semelhttp.Receiver, handler http.HandlerFunc) {
	router.Route("/items/{item}", func(router chi.Router) {
		router.With(receiver.Middleware("place-order", semelhttp.Options{})).Post("/orders", handler)
	})
	router.Handle("/receipts/*", receiver.Receipts())
}
