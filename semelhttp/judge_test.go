package semelhttp_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/semel-go/semel"
	"github.com/semel-go/semel/internal/wire"
	"github.com/semel-go/semel/runner"
	"github.com/semel-go/semel/semelhttp"
)

func semels(kind wire.Kind, outcome semel.Outcome) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		wire.Mark(w, semel.Receipt{Outcome: outcome}, nil)
		problem := kind.New("a detail")
		problem.Next = strings.TrimPrefix(problem.Next, wire.RetrySameKey) // Or it would ask for a second's wait.
		problem.Send(w)
	}
}

func statuses(all ...int) (answers []http.HandlerFunc) {
	for _, status := range all {
		answers = append(answers, reply(status, `{"code":"key_mismatch","next":"fix_request"}`)) // Only Semel's own words count.
	}
	return answers
}

func TestSendersTable(t *testing.T) {
	s := newSender(t)
	for name, row := range map[string]struct {
		answers []http.HandlerFunc
		// first is the outcome if no earlier attempt may have run, and later if one may have.
		first, later runner.Outcome
		retried      bool
	}{
		"2xx":         {statuses(200, 201, 202, 204), runner.Applied, runner.Applied, false},
		"401, 403":    {statuses(401, 403), runner.Refused, runner.Unknown, false},
		"fix_request": {[]http.HandlerFunc{semels(wire.InvalidRequest, ""), semels(wire.UnknownOperation, ""), semels(wire.TooLarge, "")}, runner.Refused, runner.Unknown, false},
		"429":         {statuses(429), runner.Refused, runner.Unknown, true},
		"other 4xx":   {statuses(400, 404, 410, 422), runner.Rejected, runner.Unknown, false},
		"mismatch":    {[]http.HandlerFunc{semels(wire.KeyMismatch, ""), semels(wire.Forgotten, semel.Forgotten)}, runner.Unknown, runner.Unknown, false},
		"else":        {append(statuses(302, 408, 409, 425, 500, 503), hangUp, semels(wire.InProgress, ""), semels(wire.NotApplied, "")), runner.Unknown, runner.Unknown, true},

		"said applied":  {[]http.HandlerFunc{reply(303, "", "Semel-Outcome", "applied"), semels(wire.ResultExpired, semel.Applied)}, runner.Applied, runner.Applied, false},
		"said rejected": {[]http.HandlerFunc{reply(409, "no", "Semel-Outcome", "rejected"), semels(wire.ResultExpired, semel.Rejected)}, runner.Rejected, runner.Rejected, false},
		"said sealed":   {[]http.HandlerFunc{semels(wire.Sealed, semel.Sealed)}, runner.Sealed, runner.Sealed, false},
	} {
		for i, answer := range row.answers {
			what, attempts := fmt.Sprint(name, " #", i+1), map[bool]int{false: 1, true: 2}[row.retried]
			first, later := newPeer(t, answer), newPeer(t, hangUp, answer)
			s.want(what, s.call(runner.Keyed, first.target(), 2, "{}"), row.first, attempts)
			s.want(what+", later", s.call(runner.Keyed, later.target(), 2, "{}"), row.later, 2)
			if len(first.requests()) != attempts || len(later.requests()) != 2 {
				t.Errorf("%s: %d and %d requests", what, len(first.requests()), len(later.requests()))
			}
		}
	}
}

func TestRefusedCallResumes(t *testing.T) {
	s := newSender(t)
	for _, refusal := range []http.HandlerFunc{reply(401, ""), semels(wire.WrongScope, "")} {
		run := s.task(runner.Unsafe, newPeer(t, refusal, fine).target(), 5, "{}")
		s.want("refused", run(), runner.Refused, 1)
		s.want("resumed", run(), runner.Applied, 2)
	}
}

func TestJudgeHasTheLastWord(t *testing.T) {
	s := newSender(t)
	target := newPeer(t, reply(200, `{"ok":false}`)).target()
	target.Judge = func(r semelhttp.Response, verdict error) error {
		if verdict == nil && strings.Contains(string(r.Body), "false") {
			return semel.Reject("not_ok", "")
		}
		return verdict
	}
	s.want("a no in a 200", s.call(runner.Keyed, target, 2, "{}"), runner.Rejected, 1)
}

func TestRetryAfter(t *testing.T) {
	s := newSender(t)
	inAnHour := time.Now().Add(time.Hour).UTC().Format(http.TimeFormat)
	// Each of these is past the task's deadline, so the call stops and does not wait.
	for _, long := range []string{"3600", inAnHour, "9223372037", "99999999999999999999999", "1e999"} {
		c := s.want(long, s.call(runner.Keyed, newPeer(t, reply(429, "", "Retry-After", long), fine).target(), 5, "{}"), runner.Refused, 1)
		if c.Stop != runner.BudgetExhausted {
			t.Errorf("%s: it stopped as %q", long, c.Stop)
		}
	}
	for _, junk := range []string{"-1", "-9223372036854775808", "soon", "NaN", "Inf", "Mon, 01 Jan 1990 00:00:00 GMT"} {
		c := s.want(junk, s.call(runner.Keyed, newPeer(t, reply(429, "", "Retry-After", junk)).target(), 2, "{}"), runner.Refused, 2)
		if strings.Contains(c.Detail, "is ignored") == strings.HasSuffix(junk, "GMT") {
			t.Errorf("%s: the detail is %q", junk, c.Detail)
		}
		for _, e := range c.Events {
			if e.Type == runner.EventTransient && !e.Until.IsZero() && !e.Until.After(e.Time) {
				t.Errorf("%s: there was no wait", junk)
			}
		}
	}
}
