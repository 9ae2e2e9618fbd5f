package frozen

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"time"

	"github.com/semel-go/semel"
	"github.com/semel-go/semel/internal/httpcall"
	"github.com/semel-go/semel/internal/server"
	"github.com/semel-go/semel/internal/service"
	"github.com/semel-go/semel/internal/testdb"
	"github.com/semel-go/semel/runner"
	"github.com/semel-go/semel/semelhttp"
)

type request struct{ key, path, contentType, body string }

func (p *process) post(h http.Handler, q request) *httptest.ResponseRecorder {
	r := httptest.NewRequestWithContext(p.ctx(), http.MethodPost, q.path, strings.NewReader(q.body))
	r.Host = "localhost"
	r.Header = http.Header{"Idempotency-Key": {q.key}, "Content-Type": {q.contentType}, "If-Match": {`"3"`}, "X-Region": {"north"}}
	w := httptest.NewRecorder()
	h.ServeHTTP(w, r)
	return w
}

func verdict(w *httptest.ResponseRecorder) string {
	return fmt.Sprintf("%d %s, replayed %s", w.Code, w.Header().Get("Semel-Outcome"), w.Header().Get("Idempotent-Replayed"))
}

// noteRequests has one for each way in which the middleware reads a request.
var noteRequests = []request{
	{"json", "/notes/a%2Fb?tag=x&tag=y&draft", "application/json; charset=utf-8", `{"title": "né", "n": 1.50}`},
	{"form", "/notes", "application/x-www-form-urlencoded", "title=a+b&n=1"},
	{"malformed-form", "/notes?a=%zz", "application/x-www-form-urlencoded", "a=%zz"},
	{"parts", "/notes", "multipart/form-data; boundary=b", "--b\r\nContent-Disposition: form-data; name=\"f\"\r\n\r\ntext\r\n--b--\r\n"},
	{"bytes", "/notes", "text/plain; charset=latin1", "n\xe9"},
	{"empty", "/notes", "", ""},
}

var takenNote = request{"taken", "/taken", "application/json", "{}"}

func (p *process) middleware() http.Handler {
	receiver := semelhttp.New(p.ledger(), semelhttp.Config{Caller: func(*http.Request) (string, error) { return "acme", nil }})
	return receiver.Middleware("note", semelhttp.Options{Headers: []string{"X-Region"}})(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		p.note("note %s", r.URL)
		if r.URL.Path == takenNote.path {
			http.Error(w, "the title is taken", http.StatusConflict)
			return
		}
		w.Header()["X-Title"] = []string{"né", "n\xe9"}
		w.WriteHeader(http.StatusCreated)
		fmt.Fprint(w, "saved\n\x00\xff")
	}))
}

func writeMiddleware(p *process) {
	h := p.middleware()
	for _, q := range noteRequests {
		p.post(h, q)
	}
	p.post(h, takenNote)
}

func checkMiddleware(p *process) {
	h := p.middleware()
	for _, q := range noteRequests {
		w := p.post(h, q)
		p.want(fmt.Sprintf("%s: %s %q %q", q.key, verdict(w), w.Header()["X-Title"], w.Body), q.key+`: 201 applied, replayed true ["né" "n\xe9"] "saved\n\x00\xff"`)
		q.body = "x" + q.body
		p.want(describe(p.post(h, q).Code), "422")
	}
	w := p.post(h, takenNote)
	p.want(verdict(w)+": "+w.Body.String(), "409 rejected, replayed true: the title is taken\n")
}

func (p *process) service() (*runner.Runner, func(key, body string) *httptest.ResponseRecorder) {
	file, err := service.Load("testdata/service.yaml")
	must(p.T, err)
	s, err := service.Start(p.ctx(), file, p.db, semel.Config{ManualPrune: true, Logger: quiet})
	must(p.T, err)
	p.Cleanup(s.Ledger.Close)
	h, err := server.New(server.Config{Service: s, MaxBody: 1 << 10, Log: quiet})
	must(p.T, err)
	return s.Runner, func(key, body string) *httptest.ResponseRecorder {
		return p.post(h, request{key, "/ops/reserve", "application/json", body})
	}
}

func writeService(p *process) {
	_, reserve := p.service()
	reserve("applied", `{"item":"camera","extras":{"né":[1.0,true,false,null],"a":"b"}}`)
	reserve("rejected", `{"item":"camera","quantity":9}`)
}

func checkService(p *process) {
	p.target(nil)
	r, reserve := p.service()
	w := reserve("applied", `{"extras": {"a": "b", "n\u00e9": [1.0, true, false, null]}, "item": "camera"}`)
	p.want(verdict(w)+": "+strings.TrimSpace(w.Body.String()), `200 applied, replayed true: {"item":"camera","available":2}`)
	p.want(describe(reserve("applied", `{"item":"camera"}`).Code), "422")
	w = reserve("rejected", `{"item":"camera","quantity":9}`)
	p.want(fmt.Sprint(verdict(w), ": ", strings.Contains(w.Body.String(), `"code":"out_of_stock"`)), "409 rejected, replayed true: true")
	p.want(testdb.Value[string](p.T, p.db, "SELECT available FROM stock"), "2")
	calls, err := r.Outbox(p.ctx(), semel.Scope{Caller: "local", Purpose: "reserve", Key: "applied"})
	if err != nil || len(calls) != 1 {
		p.Fatalf("the outbox has %d calls, and the error %v", len(calls), err)
	}
	p.want(describe(calls[0].Terms), "{OriginPurpose:reserve Kind:keyed KeyTTL:24h0m0s Stream:camera}")
	p.work(r)
	p.ran(`POST /pick {"item":"camera","available":2}, key ` + calls[0].Key)
}

// call is one run of semel call, with these headers.
func (p *process) call(id string, kind runner.Kind, headers ...string) string {
	p.Helper()
	given, err := httpcall.ParseHeaders(headers, nil)
	must(p.T, err)
	q := httpcall.Request{URL: "http://target.invalid/" + id, Method: http.MethodPut, Body: []byte(`{"amount":5}`), Kind: kind, Headers: given.Variables}
	must(p.T, q.Normalize())
	run := httpcall.Run{Runner: p.runner(), ID: id, Headers: given, Budget: runner.Budget{Attempts: 1, Deadline: time.Hour}, Decision: operator}
	report, err := run.Do(p.ctx(), q)
	must(p.T, err)
	return fmt.Sprintf("%s, %s %s, obstacle %t", report.State, report.Outcome, describe(httpcall.AnswerOf(report.Call)), report.Obstacle != nil)
}

func writeCalls(p *process) {
	statuses := map[string]int{"/declined": http.StatusPaymentRequired, "/unsafe": http.StatusBadGateway, "/keyed": http.StatusUnauthorized}
	p.target(statuses)
	p.call("paid", runner.Unsafe)
	p.call("declined", runner.Unsafe)
	p.call("unsafe", runner.Unsafe)
	p.call("keyed", runner.Keyed, "X-Account: 1")
	p.target(map[string]int{"/keyed": http.StatusBadGateway})
	p.call("keyed", runner.Keyed, "X-Account: 1", "X-Token: 2")
}

func checkCalls(p *process) {
	p.target(nil)
	p.want(p.call("paid", runner.Unsafe), `done, applied {Status:200 Body:{"from":"/paid"}}, obstacle false`)
	p.want(p.call("declined", runner.Unsafe), `done, rejected {Status:402 Body:{"from":"/declined"}}, obstacle false`)
	p.want(p.call("unsafe", runner.Unsafe), `parked, unknown {Status:502 Body:{"from":"/unsafe"}}, obstacle true`)
	// It needs both the header that it began with and the one that came later.
	for _, header := range []string{"X-Account: 1", "X-Token: 2"} {
		p.want(p.call("keyed", runner.Keyed, header), `parked, unknown {Status:502 Body:{"from":"/keyed"}}, obstacle true`)
	}
	p.ran()
	p.want(p.call("keyed", runner.Keyed, "X-Account: 1", "X-Token: 2"), `done, applied {Status:200 Body:{"from":"/keyed"}}, obstacle false`)
	p.ran(`PUT /keyed {"amount":5}, key 8afbd89add23a96c3cfa7f1eb86d-bdaaaed2bed7bc11`)
}
