package main

import (
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"testing"

	"github.com/semel-go/semel/internal/server/servertest"
)

const orderAndMail = `
writes:
  order:
    params: {item: {type: string}}
    steps:
      - {send: mail, body: {item: ":item"}}
      - sql: SELECT 1 AS n
targets:
  mail: {url: "URL", kind: unsafe}
`

func TestMetricsAreScraped(t *testing.T) {
	t.Parallel()
	parents := make(chan string, 2)
	provider := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		parents <- r.Header.Get("Traceparent")
		w.WriteHeader(http.StatusBadGateway)
	}))
	defer provider.Close()
	d := servertest.Database(t)
	p := launch(t, 1, servertest.File(t, strings.Replace(orderAndMail, "URL", provider.URL, 1)), d)[0]

	const parent, order = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01", `{"item":"secret"}`
	for key, sent := range map[string][2]string{"secret-1": {parent, parent}, "secret-2": {"junk", ""}} {
		first := p.With("Traceparent", sent[0]).Write("order", key, order).Applied(`{"n":1}`)
		if got := servertest.Await(t, parents); got != sent[1] {
			t.Errorf("for the traceparent %q the target got %q", sent[0], got)
		}
		p.With("Traceparent", strings.Replace(parent, "0af7", "1234", 1)).Write("order", key, order).Replays(first)
	}
	p.Seal("order", "secret-3").Receipt("sealed")
	p.Seal("secret-purpose", "k").Refused(404, "unknown_operation")

	var page string
	servertest.Eventually(t, func() bool {
		page = p.Get("/metrics").Has("Cache-Control", "no-store").Body
		return strings.Contains(page, "\nsemel_calls_parked 2\n") &&
			strings.Contains(page, `semel_attempt_duration_seconds_count{semel_outcome="unknown",semel_tool="mail"} 2`)
	})
	for _, line := range []string{
		`semel_operation_duration_seconds_count{semel_outcome="applied",semel_purpose="order",semel_replayed="false"} 2`,
		`semel_operation_duration_seconds_count{semel_outcome="applied",semel_purpose="order",semel_replayed="true"} 2`,
		`semel_seal_duration_seconds_count{semel_outcome="sealed",semel_purpose="order",semel_replayed="false"} 1`,
		`semel_calls_unknown 2`, `semel_calls_backlog 0`, `semel_journal_up 1`, `# TYPE go_goroutines gauge`,
	} {
		if !strings.Contains(page, "\n"+line+"\n") {
			t.Errorf("the page lacks %s", line)
		}
	}
	if strings.Contains(page, "secret") {
		t.Errorf("the page holds a request's text:\n%s", page)
	}

	documented := 0
	for _, row := range regexp.MustCompile("`(semel_\\w+)` \\| (histogram|gauge|counter)").FindAllStringSubmatch(quoted(t, "docs/telemetry.md", "(?s)## Metrics(.*)"), -1) {
		if d.Postgres && strings.HasPrefix(row[1], "semel_sqlite_") {
			continue
		}
		if documented++; !strings.Contains(page, "# TYPE "+row[1]+" "+row[2]+"\n") {
			t.Errorf("the documented %s %s is not served", row[2], row[1])
		}
	}
	if served := strings.Count(page, "# TYPE semel_"); served != documented {
		t.Errorf("%d metrics are served, and %d documented", served, documented)
	}
	p.With("Origin", "https://page.example").Get("/metrics").Refused(403, "forbidden")
	p.Send(http.MethodPost, "/metrics", nil).Refused(405, "wrong_method")
}

func TestOnlyTheNamedCallerReadsMetrics(t *testing.T) {
	t.Setenv("SHOP_TOKEN", "one")
	t.Setenv("METRICS_TOKEN", "two")
	d := servertest.Database(t)
	file := servertest.File(t, servertest.Bank+quoted(t, "docs/telemetry.md", "(?s)```yaml\n(.*?)```"))
	launch(t, 1, file, d)[0].With("Authorization", "Bearer two").Get("/metrics").Refused(403, "forbidden").Says("--metrics-caller")

	p := launch(t, 1, file, d, "--metrics-caller", "prometheus")[0]
	p.Get("/metrics").Refused(401, "unauthenticated")
	p.With("Authorization", "Bearer one").Get("/metrics").Refused(403, "forbidden")
	scraper := p.With("Authorization", "Bearer two")
	scraper.Write("deposit", "k", `{"amount":1}`).Refused(403, "forbidden")
	if a := scraper.Get("/metrics"); !strings.Contains(a.Body, `semel_outcome="forbidden",semel_purpose="deposit"`) {
		t.Errorf("the scraper got %v", a)
	}

	out, _ := command(t.Context(), "serve", file, "--db", d.Address, "--listen", "127.0.0.1:0", "--metrics-caller", "prom").CombinedOutput()
	if !strings.Contains(string(out), `no caller "prom": --metrics-caller takes shop or prometheus`) {
		t.Errorf("a mistyped caller gave: %s", out)
	}
}
