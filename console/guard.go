package console

import (
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/semel-go/semel/internal/loopback"
)

// policy allows the one stylesheet and the icon, both inline. It allows no script at all.
var policy = func() string {
	sum := sha256.Sum256([]byte(style))
	return "default-src 'none'; style-src 'sha256-" + base64.StdEncoding.EncodeToString(sum[:]) +
		"'; img-src data:; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
}()

func protect(h http.Header) {
	h.Set("Content-Security-Policy", policy)
	h.Set("Cross-Origin-Opener-Policy", "same-origin")
	h.Set("Cross-Origin-Resource-Policy", "same-origin")
	h.Set("X-Content-Type-Options", "nosniff")
	h.Set("Referrer-Policy", "same-origin") // With no-referrer, a form's Origin would be "null".
	h.Set("Cache-Control", "no-store")
}

var crossOrigin = http.NewCrossOriginProtection()

// refuseForgery leaves another site only one thing to do: link to a page.
func (c *console) refuseForgery(r *http.Request) error {
	host := hostname(r.Host)
	if !loopback.Host(host) && !slices.Contains(c.hosts, host) {
		return fmt.Errorf("the console does not answer as %.80q: reach it as localhost, or add the name to console.Config.Hosts", host)
	}
	site := r.Header.Get("Sec-Fetch-Site")
	embedded := (site == "cross-site" || site == "same-site") && r.Header.Get("Sec-Fetch-Dest") != "document"
	if embedded || crossOrigin.Check(r) != nil {
		return errors.New("the console takes no requests from other sites")
	}
	return nil
}

func hostname(host string) string {
	return strings.ToLower((&url.URL{Host: strings.TrimSpace(host)}).Hostname())
}
