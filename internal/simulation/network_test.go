package simulation

import (
	"errors"
	"time"

	"github.com/semel-go/semel/runner"
)

// link is what a network may do to the requests for one receiver.
type link struct {
	// doubles is set if a request may arrive twice, which only a key can make harmless.
	doubles bool
	// longest is how late a request may arrive.
	longest time.Duration
}

var errNoAnswer = errors.New("no answer came")

// send carries a request to a receiver that serves it in a process of its own, and waits
// for the reply. Failures are as an HTTP target would report them.
func send[T any](w *world, l link, serve func() (T, error)) (reply T, err error) {
	switch {
	case w.current.dead:
		return reply, errCrashed
	case w.strikes("connection refused", 0.05):
		return reply, &runner.Failure{Verdict: runner.NotSent, Code: "unreachable"}
	case w.strikes("turned away", 0.03):
		return reply, &runner.Failure{Verdict: runner.Busy, Code: "http_429", RetryAfter: w.upTo(lease)}
	case w.strikes("token refused", 0.02):
		return reply, &runner.Failure{Verdict: runner.Denied, Code: "http_401"}
	case w.strikes("a proxy's 404", 0.02):
		return reply, &runner.Failure{Verdict: runner.Declined, Code: "http_404"}
	}
	var got T
	gotErr, delay := errNoAnswer, w.upTo(time.Minute)
	wait := delay + time.Minute
	if w.strikes("delayed request", 0.1) {
		delay, wait = w.upTo(l.longest), w.upTo(timeout)
	}
	if !w.strikes("dropped request", 0.1) {
		w.spawn(delay, func() {
			if answer, err := serve(); !w.current.dead && !w.strikes("dropped reply", 0.15) {
				got, gotErr = answer, err
			}
		})
	}
	if l.doubles && w.strikes("doubled request", 0.1) {
		w.spawn(w.upTo(l.longest), func() { _, _ = serve() })
	}
	w.sleep(wait)
	return got, gotErr
}
