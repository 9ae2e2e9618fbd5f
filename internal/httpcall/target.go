package httpcall

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/semel-go/semel"
	"github.com/semel-go/semel/runner"
	"github.com/semel-go/semel/semelhttp"
)

// Answer is a response as the journal holds it: as an applied call's result, or as the data
// of any other's.
type Answer struct {
	// Status is 0 if no response came.
	Status int    `json:"http_status"`
	Body   []byte `json:"body,omitempty"`
	// Lost says why an applied call has no body.
	Lost string `json:"lost,omitempty"`
}

// AnswerOf returns the latest answer to a call that this package made.
func AnswerOf(c runner.Call) (a Answer) {
	stored := c.Result
	switch decided := len(c.Events) > 0 && c.Events[len(c.Events)-1].Type == runner.EventDecided; {
	case decided && c.Outcome == runner.Applied && string(stored) != "null":
		return Answer{Body: stored}
	case decided:
		return Answer{}
	case c.Outcome != runner.Applied:
		var said semel.Rejection
		_ = json.Unmarshal(stored, &said) // Before the first answer there is none.
		stored = said.Data
	}
	if json.Unmarshal(stored, &a) != nil || a.Status == 0 {
		return Answer{}
	}
	return a
}

// target sends one request, and keeps the status and the exact bytes of each response.
type target struct {
	*semelhttp.Target
	body []byte
	// sent is set once this process has begun an attempt.
	sent atomic.Bool
}

// newTarget takes a header that a variable holds, by the stored request or by this run, for a credential.
func (r *Run) newTarget(q Request, header http.Header) *target {
	plain, credentials := http.Header{}, http.Header{}
	for name, values := range header {
		if q.Headers[name] != "" || r.Headers.Variables[name] != "" {
			credentials[name] = values
		} else {
			plain[name] = values
		}
	}
	notSecret := slices.Concat(q.NotSecret, r.notSecret)
	// The journal has the URL, so to blank what its query holds would hide nothing.
	_, rawQuery, _ := strings.Cut(q.URL, "?")
	query, _ := url.ParseQuery(rawQuery) // It returns the pairs that it could read.
	for name := range query {
		if header.Get(name) == "" && !strings.Contains(strings.ToLower(header.Get("Cookie")), strings.ToLower(name)+"=") {
			notSecret = append(notSecret, name)
		}
	}
	return &target{body: q.Body, Target: &semelhttp.Target{
		URL: q.URL, Method: q.Method, ContentType: q.ContentType, Header: plain, NotSecret: notSecret,
		KeyHeader: q.KeyHeader, Receipts: q.Receipts, MaxResponse: MaxBody,
		Credentials: func(_ context.Context, _ runner.Attempt, header http.Header) error {
			maps.Copy(header, credentials)
			return nil
		},
	}}
}

func (t *target) Send(ctx context.Context, a runner.Attempt) ([]byte, error) {
	t.sent.Store(true)
	a.Params = t.body
	response, err := t.Do(ctx, a)
	answer := Answer{Status: response.Status, Body: response.Body}
	failure, failed := errors.AsType[*runner.Failure](err)
	if failed && failure.Verdict == runner.ResultLost {
		answer.Body, answer.Lost, err = nil, failure.Error(), nil
	}
	stored, _ := json.Marshal(answer) // Only a number, bytes and text.
	if rejection, rejected := errors.AsType[*semel.Rejection](err); rejected {
		rejection.Data = stored
	} else if failed {
		failure.Data = stored
	}
	return stored, err
}
