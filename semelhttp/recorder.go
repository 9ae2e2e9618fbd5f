package semelhttp

import (
	"fmt"
	"net/http"
	"slices"

	"github.com/semel-go/semel/internal/store"
	"github.com/semel-go/semel/internal/wire"
)

// recorder holds a response back. It has no Unwrap and no Hijack, through which bytes
// could leave before the commit.
type recorder struct {
	response response
	header   http.Header
	outer    http.Header
	limit    int
	err      error
}

func newRecorder(outer http.Header, limit int) *recorder {
	return &recorder{header: outer.Clone(), outer: outer, limit: limit}
}

func (r *recorder) Header() http.Header { return r.header }

func (r *recorder) WriteHeader(status int) {
	if status < 100 || status > 999 {
		panic(fmt.Sprintf("invalid WriteHeader code %d", status)) // As net/http would, but before the commit.
	}
	if status >= http.StatusBadRequest && r.contradicts(status) {
		// net/http would ignore it, but the handler has failed, perhaps halfway through its writes.
		r.err = &store.Error{Class: store.Failed, Reason: fmt.Sprintf("the handler answered %d and then %d", r.response.Status, status)}
	}
	if r.response.Status != 0 || status < http.StatusOK && status != http.StatusSwitchingProtocols {
		return
	}
	r.response.Status, r.response.Header = status, make(http.Header, len(r.header))
	for name, values := range r.header {
		// What earlier middleware set, it sets afresh for a replay.
		if !slices.Equal(values, r.outer[name]) && !slices.Contains(ownHeaders, http.CanonicalHeaderKey(name)) {
			r.response.Header[name] = slices.Clone(values)
		}
	}
}

// contradicts reports that the status so far would be saved, and this one decides otherwise.
func (r *recorder) contradicts(status int) bool {
	first := wire.OutcomeOf(r.response.Status)
	return first != "" && first != wire.OutcomeOf(status)
}

// ownHeaders are those that only Semel or the server may set.
var ownHeaders = []string{wire.HeaderOutcome, wire.HeaderReplayed, "Content-Length", "Transfer-Encoding", "Connection", "Trailer", "Date"}

func (r *recorder) Write(p []byte) (int, error) {
	r.WriteHeader(http.StatusOK)
	if len(r.response.Body)+len(p) > r.limit {
		r.err = &store.Error{Class: store.Failed, Reason: fmt.Sprintf("the response is larger than %d bytes", r.limit)}
		return 0, r.err
	}
	r.response.Body = append(r.response.Body, p...)
	return len(p), nil
}

// Flush sends nothing. Some routers insist on having it.
func (r *recorder) Flush() { r.WriteHeader(http.StatusOK) }
