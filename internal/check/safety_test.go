package check

import (
	"context"
	"encoding/json"
	"encoding/xml"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"
)

// Every dialer here is fake, so nothing leaves the machine even if the guard is broken.
func TestRemoteHostNeedsConsent(t *testing.T) {
	t.Parallel()
	for host, local := range map[string]bool{
		"127.0.0.1:1": true, "127.8.9.1": true, "[::1]:1": true, "LocalHost": true,
		"192.0.2.1": false, "[2001:db8::1]": false, "0.0.0.0": false, "api.invalid": false, "localhost.invalid": false, "127.0.0.1.invalid": false,
	} {
		for _, allowed := range []bool{false, true} {
			dials := 0
			_, err := Run(t.Context(), load(t, required, "http://"+host), Options{AllowRemote: allowed, dial: func(context.Context, string, string) (net.Conn, error) {
				dials++
				return nil, errors.New("fake")
			}})
			if refused := !local && !allowed; errors.Is(err, ErrRemote) != refused || (dials == 0) != refused {
				t.Errorf("%s, allowed %v: %d dials and %v", host, allowed, dials, err)
			}
		}
	}
}

// farSocket claims to lead elsewhere. Any use of it but Close panics.
type farSocket struct{ net.Conn }

func (farSocket) RemoteAddr() net.Addr { return &net.TCPAddr{IP: net.IPv4(192, 0, 2, 1), Port: 80} }
func (farSocket) Close() error         { return nil }

func TestLocalhostMustLeadToLoopback(t *testing.T) {
	t.Parallel()
	report, err := Run(t.Context(), load(t, required, "http://localhost"), Options{dial: func(context.Context, string, string) (net.Conn, error) {
		return farSocket{}, nil
	}})
	if err != nil {
		t.Fatal(err)
	}
	want(t, report, report.Calibration, Inconclusive, "leads to 192.0.2.1")
}

func TestNothingIsResentOrFollowed(t *testing.T) {
	t.Parallel()
	for reason, answer := range map[string]func(http.ResponseWriter, *http.Request){
		"no answer": func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) },
		"status 307": func(w http.ResponseWriter, r *http.Request) {
			http.Redirect(w, r, "/deposit", http.StatusTemporaryRedirect)
		},
	} {
		var writes atomic.Int64
		report := audit(t, load(t, required, inFront(t, newBank(""), func(w http.ResponseWriter, r *http.Request) bool {
			if r.Method == http.MethodPost {
				writes.Add(1)
				answer(w, r)
			}
			return r.Method == http.MethodPost
		})))
		if want(t, report, report.Calibration, Inconclusive, reason); writes.Load() != 1 {
			t.Errorf("%s: the server saw %d writes", reason, writes.Load())
		}
	}
}

func TestEvidenceHoldsNoSecretsOrEscapes(t *testing.T) {
	t.Parallel()
	report := audit(t, load(t, complete, inFront(t, newBank(""), func(w http.ResponseWriter, r *http.Request) bool {
		token := strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")
		// The last copy straddles the place where the text is cut.
		fmt.Fprintf(w, "%-*s%s", maxShown-len("alice/0"), "\x1b[2J\n"+token+url.QueryEscape(token)+strings.ReplaceAll(token, "/", `\/`), token)
		return true
	})))
	asJSON, _ := json.Marshal(report)
	asXML, _ := xml.Marshal(report)
	for _, text := range []string{report.Text(true), string(asJSON), string(asXML)} {
		if strings.Count(text, "[hidden]") != 4 || strings.Contains(text, "alice") || strings.Contains(text, "\x1b") || !strings.Contains(text, `\x1b[2J`) {
			t.Errorf("got %q", text)
		}
	}
}

func TestStartCommandMistakes(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ url, says string }{
		{"http://" + freeAddress(t), "exit status 7) before it answered"},
		{"http://" + freeAddress(t), "It said: bad token [hidden]"},
		{serve(t, newBank("").server()), "listens at 127.0.0.1"},
	} {
		_, err := Run(t.Context(), load(t, complete+"start: echo bad token $CHECK_ALICE; exit 7", c.url), Options{})
		if err == nil || !strings.Contains(err.Error(), c.says) {
			t.Errorf("got %v, want %q", err, c.says)
		}
	}
}

func TestInterruptEndsTheServer(t *testing.T) {
	t.Parallel()
	f := process(t, "")
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	report, err := Run(ctx, f, Options{Progress: func(int, int, string) { interrupt() }})
	if target, _ := newTarget(f, Options{}); report != nil || !errors.Is(err, context.Canceled) || target.listening(t.Context()) {
		t.Errorf("got %v, %v, or the server still listens", report, err)
	}
}
