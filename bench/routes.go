package main

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"strconv"
)

// routes has the paths of semel serve, for the servers that are written in Go.
func routes(write, seal http.Handler, read func(context.Context, int64) (balance, error)) http.Handler {
	mux := http.NewServeMux()
	mux.Handle("POST "+writePath, write)
	mux.Handle("POST "+sealPath, seal)
	mux.HandleFunc("GET "+readPath, func(w http.ResponseWriter, r *http.Request) {
		account, err := strconv.ParseInt(r.URL.Query().Get("account"), 10, 64)
		if err != nil {
			http.Error(w, "bad request", http.StatusBadRequest)
			return
		}
		b, err := read(r.Context(), account)
		respond(w, toJSON(b), err)
	})
	return mux
}

// writeRoute is the HTTP around a debit.
func writeRoute(do func(*http.Request, debit) ([]byte, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		var d debit
		if err := json.NewDecoder(http.MaxBytesReader(w, r.Body, 1<<20)).Decode(&d); err != nil || d.Amount < 1 {
			http.Error(w, "bad request", http.StatusBadRequest)
			return
		}
		result, err := do(r, d)
		respond(w, result, err)
	}
}

func respond(w http.ResponseWriter, result []byte, err error) {
	w.Header().Set("Content-Type", "application/json")
	if err != nil {
		status := http.StatusInternalServerError
		if errors.Is(err, errRejected) || errors.Is(err, errSealed) {
			status = http.StatusConflict
		}
		w.WriteHeader(status)
		result = problemOf(err)
	}
	_, _ = w.Write(result)
}

func problemOf(err error) []byte { return toJSON(map[string]string{"code": err.Error()}) }

func byHandServer(ctx context.Context, s *system, database string) (http.Handler, error) {
	b, err := openByHand(ctx, s, database)
	write := writeRoute(func(r *http.Request, d debit) ([]byte, error) {
		return b.write(r.Context(), r.Header.Get("Idempotency-Key"), d)
	})
	return routes(write, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		respond(w, []byte("{"+sealedAnswer+"}"), b.seal(r.Context(), r.URL.Query().Get("key")))
	}), b.read), err
}
