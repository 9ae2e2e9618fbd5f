package console_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/semel-go/semel/console"
	"github.com/semel-go/semel/internal/testdb"
	"github.com/semel-go/semel/runner"
)

func TestReadOnlyByDefault(t *testing.T) {
	onSQLite(t, func(t *testing.T, d testdb.Database) {
		a := newApp(t, d)
		call := a.lose(runner.Keyed, "ada", "1", "x")
		for _, config := range []console.Config{{}, {Operator: func(*http.Request) string { return "" }}} {
			s := newSite(t, a.db, config)
			if p := s.get("call?key="+call.Key).want(ok, "Read-only"); p.link("Settle…") != "" {
				t.Error("an action is offered")
			}
			for _, do := range []string{"seal", "settle", "ask", "retry", "cancel", "resume", "cancel-task"} {
				form := "caller=ada&purpose=echo&outcome=applied&attempts=1&reason=r&do=" + do + "&key=" + call.Key
				s.send(http.MethodPost, home+"act", form).want(http.StatusForbidden, "read-only")
				s.get("act?"+form).want(http.StatusForbidden, "read-only")
			}
			s.get("receipts").want(ok, "No receipts")
		}
		a.wantUntouched(call)
	})
}

func TestOtherSitesAreRefused(t *testing.T) {
	onSQLite(t, func(t *testing.T, d testdb.Database) {
		a := newApp(t, d)
		call := a.lose(runner.Unsafe, "ada", "1", "x")
		s := newSite(t, a.db, console.Config{Operator: writable.Operator, Hosts: []string{"Admin.example:8443"}})
		form := "do=cancel&reason=r&key=" + call.Key
		for _, headers := range [][]string{
			{"Sec-Fetch-Site", "cross-site", "Sec-Fetch-Dest", "document"},
			{"Sec-Fetch-Site", "same-site", "Sec-Fetch-Dest", "document"},
			{"Origin", "http://localhost:3000"},
			{"Origin", "null"},
		} {
			s.send(http.MethodPost, home+"act", form, headers...).want(http.StatusForbidden, "other sites")
		}
		s.send(http.MethodGet, home, "", "Sec-Fetch-Site", "cross-site", "Sec-Fetch-Dest", "iframe").want(http.StatusForbidden)
		// A link in an alert works, and only ever leads to the confirmation.
		p := s.send(http.MethodGet, home+"act?"+form, "", "Sec-Fetch-Site", "cross-site", "Sec-Fetch-Dest", "document").want(ok, "Cancel the call")
		if policy := p.Header().Get("Content-Security-Policy"); !strings.HasPrefix(policy, "default-src 'none'") || !strings.Contains(policy, "frame-ancestors 'none'") {
			t.Errorf("the policy is %q", policy)
		}

		for _, host := range []string{"other.example", "localhost.other.example", "127.0.0.1.other.example"} {
			s.send(http.MethodGet, "http://"+host+"/", "").want(http.StatusForbidden, "Config.Hosts")
			s.send(http.MethodPost, "http://"+host+"/act", form, "Sec-Fetch-Site", "same-origin").want(http.StatusForbidden)
		}
		for _, host := range []string{"LOCALHOST:80", "127.0.0.1:8081", "[::1]:8081", "admin.example"} {
			s.send(http.MethodGet, "http://"+host+"/", "").want(ok)
		}
		a.wantUntouched(call)
		if _, err := console.New(t.Context(), a.db, console.Config{Hosts: []string{"https://admin.example"}}); err == nil {
			t.Error("a URL was taken for a host")
		}
	})
}

func TestPrefixMayBeStripped(t *testing.T) {
	onSQLite(t, func(t *testing.T, d testdb.Database) {
		a := newApp(t, d)
		call := a.lose(runner.Unsafe, "ada", "1", "x")
		for _, prefix := range []string{"/ops/semel", "/ops/semel/"} {
			s := newSite(t, a.db, writable)
			s.handler = http.StripPrefix(prefix, s.handler)
			s.send(http.MethodGet, "http://localhost"+prefix, "").click("Queue").want(ok, call.Key)
			s.get("act?do=cancel&key="+call.Key).submit("reason", "enough").want(ok, "on-call: enough")
		}
	})
}
