package console_test

import (
	"context"
	"database/sql"
	"errors"
	"html"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/url"
	"regexp"
	"strings"
	"testing"

	"github.com/semel-go/semel"
	"github.com/semel-go/semel/console"
	"github.com/semel-go/semel/internal/testdb"
	"github.com/semel-go/semel/runner"
)

func TestMain(m *testing.M) {
	slog.SetDefault(slog.New(slog.DiscardHandler)) // The tests park calls and close databases.
	testdb.Main(m)
}

var writable = console.Config{Operator: func(*http.Request) string { return "on-call" }}

func onBoth(t *testing.T, f func(*testing.T, testdb.Database)) {
	t.Helper()
	t.Parallel()
	testdb.Where(t, func(d testdb.Database) bool { return d.Tuned && !d.Bounced }, f)
}

func onSQLite(t *testing.T, f func(*testing.T, testdb.Database)) {
	t.Helper()
	t.Parallel()
	testdb.Where(t, func(d testdb.Database) bool { return d.Tuned && !d.Postgres }, f)
}

// app has an operation that echoes its request and enqueues it, and a task whose reply is lost.
type app struct {
	*runner.Runner
	t     *testing.T
	db    *sql.DB
	echo  *semel.Operation[[]byte, []byte]
	tasks map[runner.Kind]*runner.Task[[]byte, []byte]
}

func newApp(t *testing.T, d testdb.Database) app {
	t.Helper()
	a := app{t: t, db: d.Open(t), tasks: map[runner.Kind]*runner.Task[[]byte, []byte]{}}
	ledger, err := semel.Open(t.Context(), a.db, semel.Config{ManualPrune: true})
	must(t, err)
	a.Runner, err = runner.Open(t.Context(), a.db, runner.Config{})
	must(t, err)
	lose := func(_ context.Context, _ runner.Attempt, in []byte) ([]byte, error) {
		return nil, errors.New(string(in))
	}
	hook := runner.Register(a.Runner, runner.Tool[[]byte, []byte]{Name: "hook", Func: lose})
	a.echo = semel.Define(ledger, "echo", func(ctx context.Context, tx *sql.Tx, in []byte) ([]byte, error) {
		_, err := hook.Enqueue(ctx, tx, runner.Message[[]byte]{Params: in})
		return in, err
	})
	a.echo.StoreRequest = true
	for _, kind := range []runner.Kind{runner.Unsafe, runner.Keyed, runner.Sealable} {
		tool := runner.Tool[[]byte, []byte]{Name: string(kind), Kind: kind, Func: lose}
		if kind == runner.Sealable {
			tool.Func, tool.Target, tool.NoSeal = nil, mute{runner.Local(a.echo)}, true
		}
		send := runner.Register(a.Runner, tool)
		a.tasks[kind] = runner.Define(a.Runner, "send "+string(kind), runner.Budget{Attempts: 1}, func(ctx context.Context, run *runner.Run, in []byte) ([]byte, error) {
			return send.Call(ctx, run, "send", in)
		})
	}
	return a
}

// mute is a target that no request reaches, except a seal.
type mute struct{ runner.Sealer }

func (mute) Send(context.Context, runner.Attempt) ([]byte, error) {
	return nil, errors.New("timed out")
}

// lose leaves a task's call parked as unknown.
func (a app) lose(kind runner.Kind, owner, id, params string) runner.Call {
	a.t.Helper()
	_, err := a.tasks[kind].Run(a.t.Context(), owner, id, []byte(params))
	stopped, ok := errors.AsType[*runner.Error](err)
	if !ok || !stopped.Call.InDoubt() {
		a.t.Fatalf("the reply was not lost: %v", err)
	}
	return *stopped.Call
}

func (a app) wantUntouched(c runner.Call) {
	a.t.Helper()
	if now, err := a.Call(a.t.Context(), c.Key); err != nil || len(now.Events) != len(c.Events) {
		a.t.Fatalf("the call has changed: %+v, %v", now.Events, err)
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

const home = "http://localhost/ops/semel/"

// site is a console, as a browser would use it.
type site struct {
	t       *testing.T
	handler http.Handler
}

func newSite(t *testing.T, db *sql.DB, config console.Config) site {
	t.Helper()
	handler, err := console.New(t.Context(), db, config)
	must(t, err)
	return site{t, handler}
}

// page is an answer, after its redirects.
type page struct {
	site
	*httptest.ResponseRecorder
	url *url.URL
}

// send takes headers as pairs of a name and a value.
func (s site) send(method, address, body string, headers ...string) page {
	r := httptest.NewRequest(method, address, strings.NewReader(body))
	r.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	for i := 0; i < len(headers); i += 2 {
		r.Header.Set(headers[i], headers[i+1])
	}
	p := page{s, httptest.NewRecorder(), r.URL}
	if s.handler.ServeHTTP(p, r); p.Code == http.StatusSeeOther {
		return s.send(http.MethodGet, p.resolve(p.Header().Get("Location")), "")
	}
	return p
}

func (s site) get(address string) page { return s.send(http.MethodGet, home+address, "") }

func (p page) resolve(link string) string {
	to, err := p.url.Parse(html.UnescapeString(link))
	must(p.t, err)
	return to.String()
}

var (
	styleOrTag = regexp.MustCompile(`(?s)<style>.*?</style>|<[^>]*>`)
	anchor     = regexp.MustCompile(`<a [^>]*?href="([^"]*)"[^>]*>(.*?)</a>`)
	hidden     = regexp.MustCompile(`<input type="hidden" name="(\w+)" value="([^"]*)">`)
)

func textOf(markup string) string {
	return html.UnescapeString(styleOrTag.ReplaceAllString(markup, ""))
}

// want checks the status, and that the page's text has each of these.
func (p page) want(status int, texts ...string) page {
	p.t.Helper()
	all := textOf(p.Body.String())
	for _, text := range append(texts, "") {
		if p.Code != status || !strings.Contains(all, text) {
			p.t.Fatalf("%s: want %d with %q, got %d: %.3000s", p.url, status, text, p.Code, strings.Join(strings.Fields(all), " "))
		}
	}
	return p
}

func (p page) link(label string) string {
	for _, a := range anchor.FindAllStringSubmatch(p.Body.String(), -1) {
		if textOf(a[2]) == label {
			return p.resolve(a[1])
		}
	}
	return ""
}

func (p page) click(label string) page {
	p.t.Helper()
	if p.link(label) == "" {
		p.t.Fatalf("%s has no link %q", p.url, label)
	}
	return p.send(http.MethodGet, p.link(label), "").want(http.StatusOK)
}

// submit posts the page's form with these pairs of a name and a value.
func (p page) submit(fields ...string) page {
	form := url.Values{}
	for _, input := range hidden.FindAllStringSubmatch(p.Body.String(), -1) {
		form.Set(input[1], html.UnescapeString(input[2]))
	}
	for i := 0; i < len(fields); i += 2 {
		form.Set(fields[i], fields[i+1])
	}
	return p.send(http.MethodPost, p.resolve("act"), form.Encode(), "Sec-Fetch-Site", "same-origin")
}
