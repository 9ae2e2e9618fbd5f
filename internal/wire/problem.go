// Package wire is Semel's protocol on the receiving side: keys, bodies, problem details
// and the receipts routes. The MCP tools share the parts that are not about HTTP.
package wire

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strconv"

	"github.com/semel-go/semel"
)

// The protocol's headers.
const (
	HeaderKey      = "Idempotency-Key"
	HeaderOutcome  = "Semel-Outcome"
	HeaderReplayed = "Idempotent-Replayed"
	HeaderPurpose  = "Semel-Purpose"
	HeaderCaller   = "Semel-Caller"
)

// What a caller should do next.
const (
	RetrySameKey = "retry_same_key"
	UseNewKey    = "use_new_key"
	FixRequest   = "fix_request"
	Stop         = "stop"
)

// Kind is one of Semel's own errors.
type Kind struct {
	Status int
	Code   string
	Next   string
}

// The kinds.
var (
	MissingKey       = Kind{http.StatusBadRequest, "missing_key", FixRequest}
	InvalidKey       = Kind{http.StatusBadRequest, "invalid_key", FixRequest}
	InvalidRequest   = Kind{http.StatusBadRequest, "invalid_request", FixRequest}
	WrongScope       = Kind{http.StatusBadRequest, "wrong_scope", FixRequest}
	Unauthenticated  = Kind{http.StatusUnauthorized, "unauthenticated", FixRequest}
	Forbidden        = Kind{http.StatusForbidden, "forbidden", FixRequest}
	UnknownOperation = Kind{http.StatusNotFound, "unknown_operation", FixRequest}
	WrongMethod      = Kind{http.StatusMethodNotAllowed, "wrong_method", FixRequest}
	InProgress       = Kind{http.StatusConflict, "in_progress", RetrySameKey}
	Sealed           = Kind{http.StatusGone, "sealed", UseNewKey}
	Forgotten        = Kind{http.StatusGone, "forgotten", Stop}
	ResultExpired    = Kind{http.StatusGone, "result_expired", Stop}
	TooLarge         = Kind{http.StatusRequestEntityTooLarge, "too_large", FixRequest}
	KeyMismatch      = Kind{http.StatusUnprocessableEntity, "key_mismatch", Stop}
	NotApplied       = Kind{http.StatusInternalServerError, "not_applied", RetrySameKey}
	Overloaded       = Kind{http.StatusServiceUnavailable, "overloaded", RetrySameKey}
	Unknown          = Kind{http.StatusServiceUnavailable, "unknown", RetrySameKey}
)

// Problem is an RFC 9457 document. As an error it is sent as it is.
type Problem struct {
	Type     string          `json:"type"`
	Title    string          `json:"title"`
	Status   int             `json:"status"`
	Code     string          `json:"code"`
	Detail   string          `json:"detail"`
	Next     string          `json:"next,omitempty"`
	Conflict *semel.Conflict `json:"conflict,omitempty"`
	Data     json.RawMessage `json:"data,omitempty"`
}

func (p *Problem) Error() string { return p.Code + ": " + p.Detail }

// New returns a problem of this kind.
func (k Kind) New(format string, args ...any) *Problem {
	return &Problem{
		Type: "urn:semel:" + k.Code, Title: http.StatusText(k.Status),
		Status: k.Status, Code: k.Code, Next: k.Next, Detail: fmt.Sprintf(format, args...),
	}
}

// Rejected returns a rejection as a problem. Its type tells it from Semel's own errors,
// whatever its code.
func Rejected(status int, r *semel.Rejection) *Problem {
	p := Kind{status, "rejected", UseNewKey}.New("%s", r.Detail)
	p.Code, p.Conflict, p.Data = r.Code, r.Conflict, r.Data
	return p
}

// Send writes the problem.
func (p *Problem) Send(w http.ResponseWriter) {
	if p.Next == RetrySameKey && p.Code != NotApplied.Code {
		w.Header().Set("Retry-After", "1")
	}
	body, _ := json.Marshal(p) // Data was stored as JSON, and nothing else can fail.
	Send(w, p.Status, "application/problem+json", body)
}

// Send writes an answer that is never cached or taken for another type.
func Send(w http.ResponseWriter, status int, contentType string, body []byte) {
	h := w.Header()
	h.Set("Content-Type", contentType)
	h.Set("Content-Length", strconv.Itoa(len(body)+1))
	h.Set("Cache-Control", "no-store")
	h.Set("X-Content-Type-Options", "nosniff")
	w.WriteHeader(status)
	// A caller that has gone away will ask again.
	_, _ = w.Write(body)
	_, _ = w.Write([]byte{'\n'})
}

// Mark sets the headers that say what became of the request.
func Mark(w http.ResponseWriter, receipt semel.Receipt, err error) {
	if receipt.Outcome == "" {
		return
	}
	w.Header().Set(HeaderOutcome, string(receipt.Outcome))
	if Replayed(receipt, err) {
		w.Header().Set(HeaderReplayed, "true")
	}
}

// Replayed reports that the answer is a copy of the first one.
func Replayed(receipt semel.Receipt, err error) bool {
	_, rejected := errors.AsType[*semel.Rejection](err)
	return receipt.Replayed && (err == nil || rejected)
}
