package compat

import (
	"encoding/json"
	"fmt"
	"net/http"
	"testing"

	"github.com/go-chi/chi/v5"
	"github.com/go-chi/chi/v5/middleware"

	"github.com/semel-go/semel"
	"github.com/semel-go/semel/internal/testdb"
	"github.com/semel-go/semel/semelhttp"
)

func TestChi(t *testing.T) {
	checkRouter(t, func(s *site) http.Handler {
		router := chi.NewRouter()
		router.Use(func(next http.Handler) http.Handler {
			return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				seen := middleware.NewWrapResponseWriter(w, r.ProtoMajor)
				next.ServeHTTP(seen, r)
				s.logged.Store(int64(seen.Status()))
			})
		}, middleware.Recoverer)
		ChiRoutes(router, s.receiver(), s.chiHandler)
		return router
	})
}

func (s *site) chiHandler(w http.ResponseWriter, r *http.Request) {
	in := Order{Item: chi.URLParam(r, "item")}
	if err := json.NewDecoder(r.Body).Decode(&in); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	id, err := s.place(r, in)
	if err != nil {
		semelhttp.Error(w, r, err)
		return
	}
	switch r.URL.Query().Get("end") {
	case "no-content":
		w.WriteHeader(http.StatusNoContent)
	case "4xx":
		http.Error(w, "no", http.StatusUnprocessableEntity)
	case "5xx":
		http.Error(w, "not now", http.StatusBadGateway)
	case "panic":
		panic(errHandler)
	default:
		w.Header().Set("Location", fmt.Sprint("/orders/", id))
		writeJSON(w, http.StatusCreated, id)
	}
}

// The docs warn of this: chi keeps its place in the path in the request's context, so a
// second run from above a sub-router finds no route.
func TestChiUseAboveSubrouterCannotRunAgain(t *testing.T) {
	d := testdb.Database{Postgres: true, Tuned: true, Address: testdb.PostgresURL(t)}
	s := newSite(t, d, func(s *site) http.Handler {
		router := chi.NewRouter()
		router.Use(s.receiver().Middleware("place-order", semelhttp.Options{}))
		router.Route("/items/{item}", func(router chi.Router) { router.Post("/orders", s.chiHandler) })
		return router
	})
	if got := s.order(t, "key", Order{collides, 1}, ""); got.status != http.StatusInternalServerError || s.runs.Load() != 1 {
		t.Fatalf("%+v after %d runs: the warning is out of date", got, s.runs.Load())
	}
	s.wantOutcome(t, "place-order", "key", semel.Absent)
}
