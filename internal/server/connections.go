package server

import (
	"net"
	"net/http"
	"sync/atomic"

	"golang.org/x/net/netutil"
)

// maxConnections bounds the server's memory. Further ones wait in the system's backlog.
const maxConnections = 4096

// limit lets s have n connections. The last quarter close after each answer, so that idle ones
// never shut newcomers out. None is closed unannounced, which would leave a request unknown.
func limit(s *http.Server, listener net.Listener, n int) net.Listener {
	var open atomic.Int64
	s.ConnState = func(_ net.Conn, state http.ConnState) {
		switch state {
		case http.StateNew:
			open.Add(1)
		case http.StateClosed, http.StateHijacked:
			open.Add(-1)
		default:
		}
	}
	next := s.Handler
	s.Handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if open.Load() > int64(n-n/4) {
			w.Header().Set("Connection", "close")
		}
		next.ServeHTTP(w, r)
	})
	return netutil.LimitListener(listener, n)
}
