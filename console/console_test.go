package console_test

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/semel-go/semel"
	"github.com/semel-go/semel/console"
	"github.com/semel-go/semel/internal/testdb"
	"github.com/semel-go/semel/runner"
)

const ok = http.StatusOK

func TestActionsAreRecorded(t *testing.T) {
	onBoth(t, func(t *testing.T, d testdb.Database) {
		a := newApp(t, d)
		s := newSite(t, a.db, writable)
		unsafe, keyed, sealable := a.lose(runner.Unsafe, "ada", "1", "x"), a.lose(runner.Keyed, "ada", "2", "x"), a.lose(runner.Sealable, "ada", "3", "x")
		s.get("").want(ok, "Unknown calls3", "Parked calls3", "unknown 3").click("Queue").want(ok, unsafe.Key, keyed.Key, sealable.Key)

		call := s.get("search?q=1").click("1").click("Open the parked call…")
		if call.link("Retry…") != "" {
			t.Error("an unsafe call that may have run is offered a retry")
		}
		s.get("act?do=retry&key="+unsafe.Key).submit("reason", "why not").want(http.StatusConflict, "the tool is unsafe")
		form := call.click("Settle…")
		form.submit("outcome", "applied", "reason", " ").want(http.StatusBadRequest, "needs a reason")
		form.submit("outcome", "applied", "result", "tr_9", "reason", "typed at length").want(http.StatusBadRequest, "not JSON", "typed at length")
		a.wantUntouched(unsafe)
		form.submit("outcome", "applied", "result", `"tr_9"`, "reason", "seen at the bank").want(ok, "It happened", "on-call: seen at the bank", `"tr_9"`)
		form.submit("outcome", "sealed", "reason", "second thoughts").want(http.StatusConflict)

		stale := s.get("call?key=" + keyed.Key).click("Settle…")
		s.get("call?key="+keyed.Key).click("Retry…").submit("reason", "it is back").want(ok, "Retry ordered", "on-call: it is back")
		s.get("call?key="+sealable.Key).click("Ask the target…").submit("reason", "to know").want(ok, "on-call: to know")
		for taken := 1; taken > 0; {
			var err error
			taken, err = a.WorkDue(t.Context())
			must(t, err)
		}
		s.get("call?key="+sealable.Key).want(ok, "It did not happen, and never will")
		stale.submit("outcome", "unsent", "reason", "not there").want(http.StatusConflict, "another attempt")
		task := s.get("call?key="+keyed.Key).click("Cancel the call…").submit("reason", "enough").want(ok, "Attempt 2", "on-call: enough").click("send keyed 2")
		task.click("Resume…").submit("reason", "mended").want(ok, "on-call: mended").
			click("Cancel the task…").submit("reason", "withdrawn").want(ok, "ended for good: cancelled", "on-call: withdrawn")
	})
}

func TestSeal(t *testing.T) {
	onBoth(t, func(t *testing.T, d testdb.Database) {
		a := newApp(t, d)
		s := newSite(t, a.db, writable)
		s.get("search?q=lost").want(ok, "not a final no")
		s.get("receipt?caller=ada+&purpose=echo&key=+lost").want(ok, "no receipt so far").click("Seal…").
			submit("reason", "the client gave up").want(ok, "never will", "on-call: the client gave up")
		if _, _, err := a.echo.Do(t.Context(), "ada", "lost", nil); !errors.Is(err, semel.ErrSealed) {
			t.Fatalf("a late request got %v", err)
		}

		form := s.get("receipt?caller=ada&purpose=echo&key=late").click("Seal…")
		_, _, err := a.echo.Do(t.Context(), "ada", "late", []byte(`{"cents":9007199254740993}`))
		must(t, err)
		form.submit("reason", "too late").want(ok, "It happened, once", `"cents": 9007199254740993`).click("hook").click("echo late")
		s.get("act?do=seal&caller=ada&purpose=ecko&key=late").want(ok, "The same key in other scopes")
		s.get("search?q=ada").want(ok, "Receipts of this caller", "late", "lost")
		s.get("search?q=echo").want(ok, "Receipts with this purpose")
	})
}

func TestStoredTextStaysText(t *testing.T) {
	onBoth(t, func(t *testing.T, d testdb.Database) {
		const (
			key     = `"'><x-evil>{{.}}&lt;?#%/`
			name    = key + "\u202e"
			payload = "</pre></textarea>" + name + "\x1b\x00\xff"
		)
		a := newApp(t, d)
		_, _, err := a.echo.Do(t.Context(), name, key, []byte(payload))
		must(t, err)
		call := a.lose(runner.Unsafe, name, name, payload)
		s := newSite(t, a.db, console.Config{Operator: func(*http.Request) string { return key }})
		s.get("act?do=cancel&key="+call.Key).submit("reason", payload).want(ok, key+": </pre></textarea>"+key+`\u202e\x1b\x00`)
		s.get("search?q="+url.QueryEscape(key)).click(key).want(ok, "It happened, once", key+`\u202e\x1b\x00\xff`)

		// Every link, from the overview on, must work, stay under the prefix, and lead to no stored markup.
		seen := map[string]bool{}
		for queue := []string{home}; len(queue) > 0; queue = queue[1:] {
			p := s.send(http.MethodGet, queue[0], "").want(ok)
			if body := p.Body.String(); strings.Contains(body, "<x-evil") || strings.ContainsAny(textOf(body), "\u202e\x1b\x00") {
				t.Errorf("%s has stored text that is not escaped", p.url)
			}
			for _, a := range anchor.FindAllStringSubmatch(p.Body.String(), -1) {
				to, _, _ := strings.Cut(p.resolve(a[1]), "#")
				if !strings.HasPrefix(to, home) {
					t.Errorf("%s links to %s", p.url, to)
				} else if !seen[to] {
					seen[to], queue = true, append(queue, to)
				}
			}
		}
		if len(seen) < 25 {
			t.Errorf("only %d pages were reached", len(seen))
		}
	})
}

func TestBadInputIsExplained(t *testing.T) {
	onBoth(t, func(t *testing.T, d testdb.Database) {
		a := newApp(t, d)
		s := newSite(t, a.db, writable)
		for address, cause := range map[string]string{
			"receipts?since=yesterday": "is no time", "receipts?after=x": "position", "receipts?caller=%00": "control character",
			"calls?after=-1": "position", "tasks?id=%ff": "invalid UTF-8", "search?q=a%00": "control character",
			"call?key=%00": "control character", "task": "key is empty", "receipt?key=k&purpose=p": "caller is empty",
		} {
			s.get(address).want(http.StatusBadRequest, cause)
		}
		for _, address := range []string{"nowhere", "call?key=k", "task?key=k", "act?do=erase"} {
			s.get(address).want(http.StatusNotFound)
		}
		s.send(http.MethodPost, home+"queue", "").want(http.StatusMethodNotAllowed)
		s.send(http.MethodPost, home+"act", strings.Repeat("x", 1<<20+1)).want(http.StatusBadRequest, "1 MiB")

		must(t, a.db.Close())
		for _, address := range []string{"", "search?q=k", "receipt?caller=c&purpose=p&key=k", "queue"} {
			s.get(address).want(http.StatusServiceUnavailable, "says nothing of any outcome")
		}
	})
}

func TestPagesAreBounded(t *testing.T) {
	onSQLite(t, func(t *testing.T, d testdb.Database) {
		a := newApp(t, d)
		s := newSite(t, a.db, console.Config{})
		for key, data := range map[string]string{"large": strings.Repeat("x", 1<<20), "deep": strings.Repeat("[", 5000) + strings.Repeat("]", 5000)} {
			_, _, err := a.echo.Do(t.Context(), "ada", key, []byte(data))
			must(t, err)
			if p := s.get("search?q=" + key).click(key); p.Body.Len() > 200<<10 {
				t.Errorf("the page of a %s result has %d bytes", key, p.Body.Len())
			}
		}
	})
}

// On PostgreSQL alone, where the race detector does not slow the filling.
func TestLargeLedgerIsReadInParts(t *testing.T) {
	t.Parallel()
	testdb.Where(t, func(d testdb.Database) bool { return d.Postgres && !d.Tuned }, func(t *testing.T, d testdb.Database) {
		a := newApp(t, d)
		s := newSite(t, a.db, console.Config{})
		testdb.Exec(t, a.db, fmt.Sprintf(`INSERT INTO semel_receipts (created_ns, key, purpose, caller, outcome)
			SELECT %d + i * 1000000, 'old-' || i || '.', 'echo', CASE WHEN i <= 60 THEN 'bob' ELSE 'ada' END, 'applied'
			FROM generate_series(1::bigint, 50060) AS i`, time.Now().Add(-time.Hour).UnixNano()))
		s.get("").want(ok, "≈", "Pale bars are estimated")
		s.get("receipts?caller=bob").want(ok, "No match so far", "reads 50,000 receipts at a time").
			click("Search older").want(ok, "old-60.", "old-11.").click("Older").want(ok, "old-10.", "old-1.").click("Newest").want(ok, "No match so far")
	})
}

func TestEitherHalfIsEnough(t *testing.T) {
	for half, lacks := range map[string]string{"receipts": "calls", "calls": "receipts"} {
		t.Run(half, func(t *testing.T) {
			onBoth(t, func(t *testing.T, d testdb.Database) {
				db := d.Open(t)
				_, err := console.New(t.Context(), db, console.Config{})
				if !strings.Contains(fmt.Sprint(err), "neither a ledger nor a journal") {
					t.Fatalf("an empty database gave %v", err)
				}
				if half == "receipts" {
					_, err = semel.Open(t.Context(), db, semel.Config{ManualPrune: true})
				} else {
					_, err = runner.Open(t.Context(), db, runner.Config{})
				}
				must(t, err)
				s := newSite(t, db, writable)
				s.get("").want(ok, "No "+half+" in this period").click("list all "+half).want(ok, "No "+half)
				s.get("search?q=k").want(ok, "Nothing has this key")
				s.get(lacks).want(http.StatusNotFound, "holds no "+lacks)
				for _, do := range []string{"seal", "settle", "resume"} {
					if p := s.send(http.MethodPost, home+"act", "key=k&do="+do); p.Code != http.StatusNotFound && p.Code != http.StatusBadRequest {
						t.Errorf("%s answered %d", do, p.Code)
					}
				}
				if _, err := db.ExecContext(t.Context(), "SELECT 1 FROM semel_"+lacks); err == nil {
					t.Errorf("the console has created semel_%s", lacks)
				}
			})
		})
	}
}
