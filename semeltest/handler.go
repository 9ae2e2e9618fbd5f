package semeltest

import (
	"bytes"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"runtime/debug"
	"sync"
)

// Handler returns next behind a network that has the armed faults. Put it outside all other
// middleware, and serve it on a real socket, as [httptest.NewServer] does.
func (f *Faults) Handler(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var fired Fault
		if r.Method != http.MethodGet && r.Method != http.MethodHead && r.Method != http.MethodOptions {
			fired = f.fire(LoseReply, DoubleRequest)
		}
		if fired == "" {
			next.ServeHTTP(w, r)
			return
		}
		body, err := io.ReadAll(r.Body)
		if err != nil {
			f.t.Errorf("semeltest: %s met a request whose body cannot be read: %v", fired, err)
			panic(http.ErrAbortHandler)
		}
		var answer *httptest.ResponseRecorder
		var copies sync.WaitGroup
		copies.Go(func() { answer = f.deliver(next, r, body) })
		if fired == DoubleRequest {
			copies.Go(func() { f.deliver(next, r, body) })
		}
		if copies.Wait(); fired == LoseReply || answer == nil {
			panic(http.ErrAbortHandler) // The server drops the connection, and logs nothing.
		}
		response := answer.Result()
		defer response.Body.Close()
		maps.Copy(w.Header(), response.Header)
		w.WriteHeader(response.StatusCode)
		_, _ = io.Copy(w, response.Body) // The client may have gone.
	})
}

// deliver serves a copy of r, and returns nil if the handler gave up on it.
func (f *Faults) deliver(next http.Handler, r *http.Request, body []byte) *httptest.ResponseRecorder {
	defer func() {
		// No server stands behind this goroutine, so a panic would end the whole test binary.
		if p := recover(); p != nil && p != http.ErrAbortHandler { //nolint:errorlint // As net/http compares it.
			f.t.Errorf("semeltest: the handler panicked: %v\n%s", p, debug.Stack())
		}
	}()
	r = r.Clone(r.Context())
	r.Body = io.NopCloser(bytes.NewReader(body))
	w := recorder{httptest.NewRecorder()}
	next.ServeHTTP(w, r)
	return w.ResponseRecorder
}

// recorder drops a 1xx, which httptest's would take for the answer.
type recorder struct{ *httptest.ResponseRecorder }

func (r recorder) WriteHeader(status int) {
	if status >= http.StatusOK {
		r.ResponseRecorder.WriteHeader(status)
	}
}
