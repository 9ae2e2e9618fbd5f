package server

import (
	"net/http"
	"net/url"
	"strings"

	"github.com/semel-go/semel/internal/loopback"
	"github.com/semel-go/semel/internal/service"
	"github.com/semel-go/semel/internal/wire"
)

// authenticate returns the request's caller.
func (h *handler) authenticate(w http.ResponseWriter, r *http.Request) (string, error) {
	if len(h.Tokens) == 0 {
		return service.Local, nil
	}
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if caller, known := h.Tokens.Caller(strings.TrimSpace(token)); known && strings.EqualFold(scheme, "Bearer") {
		return caller, nil
	}
	w.Header().Set("WWW-Authenticate", "Bearer")
	return "", wire.Unauthenticated.New("the request needs the header \"Authorization: Bearer TOKEN\" with a known token")
}

// refuseForgery guards a server without tokens against web pages. Any page can make its
// visitor's browser call loopback, directly or by pointing its own name there.
func refuseForgery(r *http.Request) error {
	if !loopback.Host((&url.URL{Host: r.Host}).Hostname()) {
		return wire.Forbidden.New("without callers, this server answers only as localhost or a loopback address")
	}
	if site := r.Header.Get("Sec-Fetch-Site"); r.Header["Origin"] != nil || site != "" && site != "none" {
		return wire.Forbidden.New("without callers, this server takes no requests from web pages")
	}
	return nil
}
