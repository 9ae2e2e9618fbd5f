package servertest

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"
)

// Patience bounds every wait of a test. Only a hang reaches it.
const Patience = time.Minute

// Await returns the channel's next value, or fails the test if none comes.
func Await[T any](t *testing.T, c <-chan T) (value T) {
	t.Helper()
	select {
	case value = <-c:
	case <-time.After(Patience):
		t.Fatal("the awaited signal never came")
	}
	return value
}

// Eventually waits for a state that gives no signal, such as a database's.
func Eventually(t *testing.T, holds func() bool) {
	t.Helper()
	for start := time.Now(); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Since(start) > Patience {
			t.Fatal("the awaited state never came")
		}
	}
}

// Every request has its own connection, since net/http resends by itself on a reused one.
var client = &http.Client{
	Transport:     &http.Transport{DisableKeepAlives: true},
	Timeout:       Patience,
	CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
}

// Client calls one server. Any goroutine may use it and the Answers that it gives.
type Client struct {
	T       *testing.T
	URL     string
	headers [][2]string
}

// With returns a client that also sends this header.
func (c Client) With(name, value string) Client {
	c.headers = append(slices.Clip(c.headers), [2]string{name, value})
	return c
}

// Write posts to an operation.
func (c Client) Write(name, key, body string) Answer {
	return c.With("Idempotency-Key", key).Send(http.MethodPost, "/ops/"+name, strings.NewReader(body))
}

// Get fetches a path.
func (c Client) Get(path string) Answer { return c.Send(http.MethodGet, path, nil) }

// Lookup asks for a key's outcome.
func (c Client) Lookup(purpose, key string) Answer {
	return c.Get("/receipts/" + purpose + "?key=" + url.QueryEscape(key))
}

// Seal seals a key.
func (c Client) Seal(purpose, key string) Answer {
	return c.Send(http.MethodPost, "/receipts/"+purpose+"/seal?key="+url.QueryEscape(key), nil)
}

// Send makes any request.
func (c Client) Send(method, path string, body io.Reader) Answer {
	r, err := http.NewRequestWithContext(c.T.Context(), method, c.URL+path, body)
	if err != nil {
		return Answer{t: c.T, Err: err}
	}
	for _, h := range c.headers {
		if r.Header.Add(h[0], h[1]); h[0] == "Host" {
			r.Host = h[1]
		}
	}
	response, err := client.Do(r)
	if err != nil {
		return Answer{t: c.T, Err: err}
	}
	defer response.Body.Close()
	return ReadAnswer(c.T, response)
}

// Answer is a response. Its checks fail the test without stopping it, and can be chained.
type Answer struct {
	t *testing.T
	// Err is set if no whole response arrived.
	Err    error
	Status int
	Header http.Header
	Body   string
}

// ReadAnswer reads a response to its end.
func ReadAnswer(t *testing.T, response *http.Response) Answer {
	body, err := io.ReadAll(response.Body)
	return Answer{t, err, response.StatusCode, response.Header, string(body)}
}

func (a Answer) String() string {
	if a.Err != nil {
		return a.Err.Error()
	}
	return fmt.Sprintf("%d %.500s", a.Status, a.Body)
}

// Field returns a text field of the JSON body, or "" if it has none.
func (a Answer) Field(name string) string {
	var object map[string]any
	_ = json.Unmarshal([]byte(a.Body), &object) // Then no field is found.
	text, _ := object[name].(string)
	return text
}

func (a Answer) check(ok bool, format string, args ...any) Answer {
	a.t.Helper()
	if !ok || a.Err != nil {
		a.t.Errorf("want %s, got %v", fmt.Sprintf(format, args...), a)
	}
	return a
}

// Has checks a header. An empty value stands for none.
func (a Answer) Has(header, value string) Answer {
	a.t.Helper()
	return a.check(a.Header.Get(header) == value, "%s: %q and not %q", header, value, a.Header.Get(header))
}

func (a Answer) is(status int, contentType string) Answer {
	a.t.Helper()
	return a.check(a.Status == status, "status %d", status).Has("Content-Type", contentType).Has("Cache-Control", "no-store")
}

// OK checks for a 200 with exactly this JSON.
func (a Answer) OK(body string) Answer {
	a.t.Helper()
	return a.is(http.StatusOK, "application/json").check(a.Body == body+"\n", "the body %s", body)
}

// Fresh checks for a final answer that is not a replay.
func (a Answer) Fresh(outcome string) Answer {
	a.t.Helper()
	return a.Has("Semel-Outcome", outcome).Has("Idempotent-Replayed", "")
}

// Applied checks for a first success with exactly this result.
func (a Answer) Applied(body string) Answer {
	a.t.Helper()
	return a.OK(body).Fresh("applied")
}

// Rejected checks for a first rejection with this code.
func (a Answer) Rejected(code string) Answer {
	a.t.Helper()
	return a.Problem(http.StatusConflict, code, "use_new_key").Fresh("rejected").check(a.Field("type") == "urn:semel:rejected", "a rejection's type")
}

// Replays checks for a marked copy of the first answer.
func (a Answer) Replays(first Answer) Answer {
	a.t.Helper()
	return a.is(first.Status, first.Header.Get("Content-Type")).check(a.Body == first.Body, "the body %s", first.Body).
		Has("Semel-Outcome", first.Header.Get("Semel-Outcome")).Has("Idempotent-Replayed", "true")
}

// Problem checks for problem details.
func (a Answer) Problem(status int, code, next string) Answer {
	a.t.Helper()
	return a.is(status, "application/problem+json").
		check(a.Field("code") == code && a.Field("next") == next, "code %q and next %q", code, next).
		check(a.Field("type") != "" && a.Field("detail") != "", "a type and a detail")
}

// Refused checks for an error that decides nothing, and that the caller must fix.
func (a Answer) Refused(status int, code string) Answer {
	a.t.Helper()
	return a.Problem(status, code, "fix_request").Fresh("").Has("Retry-After", "")
}

// Says checks that the problem's detail holds this text.
func (a Answer) Says(text string) Answer {
	a.t.Helper()
	return a.check(strings.Contains(a.Field("detail"), text), "a detail with %q", text)
}

// Delivery checks how a receipt sums up its calls. An empty one stands for none.
func (a Answer) Delivery(delivery string) Answer {
	a.t.Helper()
	return a.check(a.Field("delivery") == delivery, "the delivery %q", delivery)
}

// Receipt checks for a look-up's or a seal's answer with this outcome.
func (a Answer) Receipt(outcome string) Answer {
	a.t.Helper()
	return a.is(http.StatusOK, "application/json").check(a.Field("outcome") == outcome, "the outcome %s", outcome)
}
