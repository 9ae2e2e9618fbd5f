package server

import (
	"context"
	"encoding/json"
	"log/slog"
	"net/http"
	"strings"
	"unicode/utf8"

	"github.com/semel-go/semel"
	"github.com/semel-go/semel/internal/service"
	"github.com/semel-go/semel/internal/wire"
)

// Config is what a handler serves. Every field before Metrics is required.
type Config struct {
	Service *service.Service
	Tokens  service.Tokens
	MaxBody int64
	Log     *slog.Logger

	// Metrics, if set, serves /metrics: with Tokens, to MetricsCaller alone.
	Metrics       http.Handler
	MetricsCaller string
	// Resume, if set, returns the context for a request that has a traceparent header.
	Resume func(ctx context.Context, traceparent string) context.Context
}

type handler struct {
	Config
	bodies  wire.Bodies
	openAPI []byte
	// tools holds each caller's handler of /mcp.
	tools      map[string]http.Handler
	largeCalls wire.Turns
}

// New returns the handler of all routes.
func New(config Config) (http.Handler, error) {
	tools, err := toolHandlers(config)
	if err != nil {
		return nil, err
	}
	openAPI, err := json.MarshalIndent(describe(config.Service.File), "", "  ")
	return &handler{Config: config, bodies: wire.Bodies{Max: config.MaxBody}, openAPI: openAPI, tools: tools, largeCalls: wire.NewTurns()}, err
}

// ServeHTTP routes by hand, since ServeMux answers some paths with a redirect.
func (h *handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	section, rest, _ := strings.Cut(strings.TrimPrefix(r.URL.Path, "/"), "/")
	name, action, _ := strings.Cut(rest, "/")
	if err := h.route(w, r, section, name, action); err != nil {
		wire.Explain(r.Context(), h.Log, name, err).Send(w)
	}
}

func (h *handler) route(w http.ResponseWriter, r *http.Request, section, name, action string) error {
	if len(h.Tokens) == 0 {
		if err := refuseForgery(r); err != nil {
			return err
		}
	}
	if r.URL.Path == "/healthz" || r.URL.Path == "/openapi.json" {
		return h.public(w, r)
	}
	caller, err := h.authenticate(w, r)
	if err != nil {
		return err
	}
	if parent := r.Header[wire.HeaderTraceparent]; len(parent) == 1 && h.Resume != nil {
		r = r.WithContext(h.Resume(r.Context(), parent[0]))
	}
	op := h.Service.Operation(name)
	switch {
	case r.URL.Path == "/metrics" && h.Metrics != nil:
		return h.metrics(w, r, caller)
	case r.URL.Path == "/mcp":
		return h.mcp(w, r, caller)
	case op == nil:
	case section == "receipts" && op.Writes && (action == "" || action == "seal"):
		return wire.Receipt(w, r, h.Service.Ledger, wire.Outbox{Runner: h.Service.Runner, Log: h.Log}, caller, name, action == "seal")
	case section == "ops" && action == "" && op.Writes:
		return h.write(w, r, op, caller)
	case section == "ops" && action == "":
		return h.read(w, r, op, caller)
	}
	return wire.UnknownOperation.New("nothing is served at %.200q; /openapi.json lists what is", r.URL.Path)
}

func (h *handler) public(w http.ResponseWriter, r *http.Request) error {
	if err := wire.Allow(w, r, http.MethodGet); err != nil {
		return err
	}
	body := h.openAPI
	if r.URL.Path == "/healthz" {
		if err := h.Service.Ping(r.Context()); err != nil {
			return wire.Overloaded.New("the database does not answer")
		}
		body = []byte(`{"status":"ok"}`)
	}
	wire.Send(w, http.StatusOK, "application/json", body)
	return nil
}

// metrics sums up every caller's traffic, so a token alone is not enough.
func (h *handler) metrics(w http.ResponseWriter, r *http.Request, caller string) error {
	if len(h.Tokens) > 0 && caller != h.MetricsCaller {
		return wire.Forbidden.New("only the caller that the server's --metrics-caller names may read /metrics")
	}
	if err := wire.Allow(w, r, http.MethodGet); err != nil {
		return err
	}
	w.Header().Set("Cache-Control", "no-store")
	h.Metrics.ServeHTTP(w, r)
	return nil
}

func (h *handler) write(w http.ResponseWriter, r *http.Request, op *service.Operation, caller string) error {
	if err := wire.Allow(w, r, http.MethodPost); err != nil {
		return err
	}
	if err := wire.CheckScope(r, caller, op.Name); err != nil {
		return err
	}
	key, err := wire.Key(r)
	if err != nil {
		return err
	}
	if r.URL.RawQuery != "" {
		return wire.InvalidRequest.New("a write takes its parameters in the body, not in the query")
	}
	if coding := r.Header.Get("Content-Encoding"); coding != "" && coding != "identity" {
		return wire.InvalidRequest.New("the body must not be compressed")
	}
	body, err := h.bodies.Read(w, r)
	if err != nil {
		return err
	}
	defer h.bodies.Release(body)
	request, err := wire.Examine(r.Context(), body, func() (service.Request, error) {
		params, err := wire.Params(body) // Whatever its Content-Type, as curl -d sends a wrong one.
		return h.Service.NewRequest(op, caller, params), err
	})
	if err != nil {
		return err
	}
	result, receipt, err := h.Service.Write(r.Context(), key, request)
	wire.Mark(w, receipt, err)
	if err == nil {
		wire.Send(w, http.StatusOK, "application/json", result)
	}
	return err
}

func (h *handler) read(w http.ResponseWriter, r *http.Request, op *service.Operation, caller string) error {
	if err := wire.Allow(w, r, http.MethodGet); err != nil {
		return err
	}
	query, err := wire.Query(r)
	if err != nil {
		return err
	}
	params := make(map[string]any, len(query))
	for name, values := range query {
		if len(values) > 1 || !utf8.ValidString(values[0]) {
			return wire.InvalidRequest.New("parameter %.80q must be given once, in UTF-8", name)
		}
		if params[name] = values[0]; op.Param(name) != nil {
			params[name] = op.Param(name).FromText(values[0])
		}
	}
	result, err := runRead(r.Context(), h.Service, op, caller, params)
	if err == nil {
		wire.Send(w, http.StatusOK, "application/json", result)
	}
	return err
}

func runRead(ctx context.Context, s *service.Service, op *service.Operation, caller string, params map[string]any) ([]byte, error) {
	result, err := s.Read(ctx, op, caller, params)
	if missing, ok := err.(*semel.Rejection); ok { //nolint:errorlint // Read returns it bare.
		problem := wire.Rejected(http.StatusNotFound, missing)
		problem.Next = "" // A read has no key.
		return nil, problem
	}
	return result, err
}
