package semelhttp

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/semel-go/semel"
	"github.com/semel-go/semel/internal/wire"
	"github.com/semel-go/semel/runner"
)

// judge reads a response by the protocol's table, and returns nil for applied.
func judge(r Response) error {
	outcome := semel.Outcome(r.Header.Get(wire.HeaderOutcome))
	if r.Status/100 == 2 && outcome == "" {
		return nil
	}
	var problem wire.Problem
	if r.Status/100 == 2 || json.Unmarshal(r.Body, &problem) != nil || !problem.IsSemels() {
		problem = wire.Problem{Code: "http_" + strconv.Itoa(r.Status), Detail: fmt.Sprintf("the target answered %d %s", r.Status, http.StatusText(r.Status))}
		if json.Valid(r.Body) {
			problem.Data = r.Body
		} else if len(r.Body) > 0 {
			problem.Data, _ = json.Marshal(string(r.Body))
		}
	}
	err := problem.Verdict(outcome)
	failure, ok := errors.AsType[*runner.Failure](err)
	if !ok || failure.Verdict != runner.Inconclusive {
		return err
	}
	switch r.Status {
	case http.StatusUnauthorized, http.StatusForbidden:
		failure.Verdict = runner.Denied
	case http.StatusTooManyRequests:
		failure.Verdict = runner.Busy
	case http.StatusRequestTimeout, http.StatusConflict, http.StatusTooEarly:
	default:
		if r.Status/100 == 4 {
			failure.Verdict = runner.Declined
		}
	}
	if value := r.Header.Get("Retry-After"); value != "" {
		if failure.RetryAfter, ok = retryAfter(value, time.Now()); !ok {
			failure.Err = fmt.Errorf("%w; its Retry-After %.40q is neither seconds nor a date, and is ignored", failure.Err, value)
		}
	}
	return failure
}

// judgeUnread reads a response whose body was too large, cut short or withheld, and so claims no
// more than its status and headers prove.
func (t *Target) judgeUnread(r Response, kind runner.Kind, cause error) error {
	unread := &runner.Failure{Code: "cut_short", Err: cause}
	mayPass := false
	switch {
	case errors.Is(cause, errTooLarge):
		unread.Code = "too_large"
	case errors.Is(cause, errEchoed):
		unread.Code = "secret_echoed"
	default:
		mayPass = true
	}
	verdict := judge(r)
	failure, failed := errors.AsType[*runner.Failure](verdict)
	switch {
	case t.Judge != nil: // It might have found a no in a 200, or a yes in a 400.
		return unread
	case failed && failure.Verdict == runner.Declined && strings.HasPrefix(r.Header.Get("Content-Type"), "application/problem+json"):
		return unread // It may be a mismatch, which is no rejection.
	case failed:
		return verdict
	case kind != runner.Unsafe && mayPass:
		return unread // A resend brings all of it.
	case verdict == nil:
		unread.Verdict = runner.ResultLost
		return unread
	}
	return verdict
}

// retryAfter reads a Retry-After header. No value overflows, or gives a negative wait.
func retryAfter(value string, now time.Time) (wait time.Duration, ok bool) {
	value = strings.TrimSpace(value)
	if seconds, err := strconv.ParseFloat(value, 64); (err == nil || errors.Is(err, strconv.ErrRange)) && value[0] >= '0' && value[0] <= '9' {
		return time.Duration(min(seconds, math.MaxInt32) * float64(time.Second)), true
	}
	date, err := http.ParseTime(value)
	return max(0, date.Sub(now)), err == nil
}
