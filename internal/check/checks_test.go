package check

import (
	"encoding/xml"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
)

func TestSoundServerPasses(t *testing.T) {
	t.Parallel()
	f := process(t, "")
	var progress []string
	report, err := Run(t.Context(), f, Options{Progress: func(number, total int, name string) {
		progress = append(progress, fmt.Sprint(number, total, name))
	}})
	if err != nil {
		t.Fatal(err)
	}
	want(t, report, report.Checks[10], Pass, "5 keys had 5 effects across a kill")
	if starts, _ := os.ReadFile(filepath.Join(filepath.Dir(f.path), "starts")); string(starts) != "++" {
		t.Errorf("the server's starts were %q", starts)
	}
	if len(progress) != 11 || progress[10] != "11 11restart" {
		t.Errorf("progress was %q", progress)
	}
	if target, _ := newTarget(f, Options{}); target.listening(t.Context()) {
		t.Error("the server outlived the run")
	}
}

func TestEachBugFailsItsCheck(t *testing.T) {
	t.Parallel()
	covered := map[string]bool{}
	for _, c := range []struct{ check, bug, reason string }{
		{"retry", "ignores keys", "one key had 2 effects"},
		{"retry", "refuses repeats", "ended with status 400"},
		{"reordered-json", "compares bytes", "ended with status 422"},
		{"changed-payload", "has no fingerprint", "told of a success (status 200) and had no effect"},
		{"changed-payload", "ignores keys", "had an effect"},
		{"concurrent-twins", "stores long after it looks up", "one key had 2 effects"},
		{"lost-reply", "forgets an undelivered answer", "one key had 2 effects"},
		{"hang-up", "keeps the lock of a broken request", "ended with status 409"},
		{"late-first-attempt", "looks up on arrival", "one key had 2 effects"},
		{"other-caller", "shares keys among callers", "its write had 0 effects"},
		{"stale-version", "has no guard", "expected version 0 took effect at version 2"},
		{"stale-retry", "guards before it looks up", "ended with status 409"},
		{"restart", "keeps keys in memory", "5 keys had"},
		{"restart", "keeps everything in memory", "the restart lost the effects"},
	} {
		covered[c.check] = true
		t.Run(c.check+"/"+c.bug, func(t *testing.T) {
			t.Parallel()
			var report *Report
			if c.check == "restart" {
				report = audit(t, process(t, c.bug, c.check))
			} else {
				b := newBank(c.bug)
				if report = audit(t, load(t, complete, serve(t, b.server()), c.check)); !b.fired.Load() {
					t.Error("the bug never fired")
				}
			}
			result := report.Checks[0]
			want(t, report, result, Fail, c.reason)
			for _, shown := range []string{"Usual cause: " + result.Cause, "Cure: " + result.Cure, "count: ", "POST /", "-> 200"} {
				if result.Cause == "" || result.Cure == "" || !strings.Contains(report.Text(false), shown) {
					t.Errorf("the report lacks %q", shown)
				}
			}
		})
	}
	if len(covered) != len(checks) {
		t.Errorf("only %v have a faulty server", covered)
	}
}

// These bugs need their fault: a plain retry does not find them.
func TestSubtleBugsPassAPlainRetry(t *testing.T) {
	t.Parallel()
	for _, bug := range []string{"compares bytes", "forgets an undelivered answer", "keeps the lock of a broken request", "looks up on arrival"} {
		report := audit(t, load(t, required, serve(t, newBank(bug).server()), "retry"))
		want(t, report, report.Checks[0], Pass, "the same answer twice")
	}
}

func TestUnobservableServerIsInconclusive(t *testing.T) {
	t.Parallel()
	var reads atomic.Int64
	for reason, answer := range map[string]func() string{
		"did not move the count":          func() string { return `{"balance":7}` },
		"keeps changing":                  func() string { return fmt.Sprintf(`{"balance":%d}`, reads.Add(1)) },
		`no number, text or array at "/b`: func() string { return `{"total":7}` },
		"which is not a number":           func() string { return `{"balance":"1e999999999"}` },
		"malformed JSON":                  func() string { return `<html>` },
		"4 MiB or more":                   func() string { return strings.Repeat(" ", maxAnswer) },
		"no answer":                       func() string { panic(http.ErrAbortHandler) },
	} {
		report := audit(t, load(t, complete, inFront(t, newBank("ignores keys"), func(w http.ResponseWriter, r *http.Request) bool {
			if r.Method == http.MethodGet {
				fmt.Fprint(w, answer())
			}
			return r.Method == http.MethodGet
		})))
		want(t, report, report.Calibration, Inconclusive, reason)
		for _, result := range report.Checks {
			want(t, report, result, Inconclusive, "not run")
		}
	}
}

func TestWhatWasNotTriedNeverPasses(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ check, bug, from, to, reason string }{
		{"other-caller", "", "", "", "no other_caller"},
		{"stale-version", "", "", "", "no versioned write"},
		{"stale-retry", "", "", "", "no versioned write"},
		{"restart", "", "", "", "no start command"},
		{"reordered-json", "", `"amount":1,"note":"a"`, `"amount":1`, "two fields"},
		{"changed-payload", "", `"amount":2`, `"amount":-2`, "under a new key got status 400"},
		{"concurrent-twins", "runs out", "", "", "control under a new key got status 400"},
	} {
		report := audit(t, load(t, strings.Replace(required, c.from, c.to, 1), serve(t, newBank(c.bug).server()), c.check))
		want(t, report, report.Checks[0], Inconclusive, c.reason)
	}
}

func TestBusyAnswers(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		status     int
		retryAfter string
		verdict    Verdict
		reason     string
	}{
		{http.StatusConflict, "-5", Pass, "one effect"},
		{http.StatusServiceUnavailable, "junk", Pass, "one effect"},
		{http.StatusConflict, "99999999999999999999", Inconclusive, "beyond the patience"},
		{http.StatusUnauthorized, "", Inconclusive, "status 401"},
	} {
		var writes atomic.Int64
		url := inFront(t, newBank(""), func(w http.ResponseWriter, r *http.Request) bool {
			isRetry := r.Method == http.MethodPost && writes.Add(1) == 4
			if isRetry {
				w.Header().Set("Retry-After", c.retryAfter)
				w.WriteHeader(c.status)
			}
			return isRetry
		})
		report := audit(t, load(t, strings.Replace(required, "30ms", "1m", 1), url, "retry"))
		if want(t, report, report.Checks[0], c.verdict, c.reason); writes.Load() < 4 {
			t.Error("the retry never came")
		}
	}
}

func TestServerThatLocksOnHeadersPasses(t *testing.T) {
	t.Parallel()
	b := newBank("")
	var running sync.Map
	url := inFront(t, b, func(w http.ResponseWriter, r *http.Request) bool {
		key := r.Header.Get("Idempotency-Key")
		if _, busy := running.LoadOrStore(key, true); busy && key != "" {
			w.WriteHeader(http.StatusConflict)
			return true
		}
		defer running.Delete(key)
		b.ServeHTTP(w, r)
		return true
	})
	report := audit(t, load(t, strings.Replace(required, "30ms", "1m", 1), url, "concurrent-twins", "hang-up", "late-first-attempt"))
	want(t, report, report.Checks[2], Pass, "arrived after its retry")
}

func TestXMLCountsAcceptedStaleWrites(t *testing.T) {
	t.Parallel()
	withETag := strings.NewReplacer(`body: '{"version":{{version}}}'`, `body: '{}', headers: {If-Match: '{{version}}'}`, "pointer: /version", "header: ETag")
	for _, file := range []string{complete, withETag.Replace(complete)} {
		for bug, wanted := range map[string]int{"": 0, "has no guard": 1} {
			text, err := xml.Marshal(audit(t, load(t, file, serve(t, newBank(bug).server()), "stale-version", "stale-retry")))
			var read struct {
				XMLName   xml.Name `xml:"audit"`
				Revisions []struct {
					Expected string `xml:"expected,attr"`
					Current  string `xml:"current,attr"`
					Accepted string `xml:"mutationAccepted,attr"`
				} `xml:"revision"`
			}
			if err != nil || xml.Unmarshal(text, &read) != nil {
				t.Fatalf("%v: %s", err, text)
			}
			stale := map[string]int{}
			for _, r := range read.Revisions {
				if r.Expected != r.Current {
					stale[r.Accepted]++
				}
			}
			if stale["true"] != wanted || stale["false"] != 1-wanted {
				t.Errorf("with the bug %q, the stale writes were %v", bug, stale)
			}
		}
	}
}

func TestFaultsOverTLS(t *testing.T) {
	t.Parallel()
	server := httptest.NewUnstartedServer(newBank(""))
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	defer server.Close()
	f := load(t, required, server.URL, "lost-reply", "hang-up", "late-first-attempt")
	report := audit(t, f)
	want(t, report, report.Calibration, Inconclusive, "certificate")

	report, err := Run(t.Context(), f, Options{roots: server.Client().Transport.(*http.Transport).TLSClientConfig.RootCAs})
	if err != nil {
		t.Fatal(err)
	}
	want(t, report, report.Checks[0], Pass, "one effect")
}

func TestReorder(t *testing.T) {
	for in, wanted := range map[string]string{
		`{"a":9007199254740993,"b":[{"c":1.0,"d":"}"},2]}`: `{"b": [{"d": "}", "c": 1.0}, 2], "a": 9007199254740993}`,
		`[ {"b":null,"a":{}}]`:                             `[{"a": {}, "b": null}]`,
		`{"a":[1,2]}`:                                      "",
		``:                                                 "",
	} {
		if got, moved := reorder([]byte(in)); moved != (wanted != "") || moved && got != wanted {
			t.Errorf("reorder(%s) = %s, %v", in, got, moved)
		}
	}
}

func TestPointer(t *testing.T) {
	a := answer{status: http.StatusOK, body: []byte(`{"rows":[{"a/b~1":"0.10"},9007199254740993],"0":-1}`)}
	for pointer, wanted := range map[string]string{"/rows": "2", "/rows/0/a~1b~01": "0.10", "/rows/1": "9007199254740993", "/0": "-1", "/rows/2": "", "": ""} {
		if got, err := (read{Pointer: &pointer}).extract(a); got != wanted || (err != nil) != (wanted == "") {
			t.Errorf("%q gives %q, %v", pointer, got, err)
		}
	}
}
