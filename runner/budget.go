package runner

import (
	"cmp"
	"fmt"
	"time"
)

// Budget bounds a task or an outbox call. It is stored with them, so it survives restarts.
// A zero field has its default. Attempts and Settling are 10,000 at most.
type Budget struct {
	// Calls is how many attempts a task's calls may make in all. Default 100,000.
	Calls int `json:"calls,omitempty"`
	// Attempts is how many one call may make; 1 allows no retry. Default 10, or 1,000 in the outbox.
	Attempts int `json:"attempts,omitempty"`
	// Timeout bounds one attempt. Default 30 s.
	Timeout time.Duration `json:"timeout,omitempty"`
	// Deadline is how long after the start an attempt may still run. Default none, or 72 h
	// from the first attempt in the outbox.
	Deadline time.Duration `json:"deadline,omitempty"`
	// Backoff is the first wait. Each next one is twice as long, up to an hour, less up to
	// half for jitter. Default 100 ms.
	Backoff time.Duration `json:"backoff,omitempty"`
	// Settling is how many requests may be spent on settling one call. Default 100.
	Settling int `json:"settling,omitempty"`
}

const (
	// maxAttempts bounds the events of one call, whatever operators grant.
	maxAttempts = 10_000
	maxBackoff  = time.Hour
	// maxRetryAfter is the longest wait that a target can ask for.
	maxRetryAfter = 24 * time.Hour
)

func (b Budget) check() error {
	if min(b.Calls, b.Attempts, b.Settling) < 0 || min(b.Timeout, b.Deadline, b.Backoff) < 0 || max(b.Attempts, b.Settling) > maxAttempts {
		return fmt.Errorf("a budget takes no negative value, and %d attempts at most", maxAttempts)
	}
	return nil
}

func (b Budget) filled(outbox bool) Budget {
	if outbox {
		b.Attempts, b.Deadline = cmp.Or(b.Attempts, 1000), cmp.Or(b.Deadline, 72*time.Hour)
	}
	return Budget{
		Calls: cmp.Or(b.Calls, 100_000), Attempts: cmp.Or(b.Attempts, 10), Settling: cmp.Or(b.Settling, 100),
		Timeout: cmp.Or(b.Timeout, 30*time.Second), Deadline: b.Deadline, Backoff: cmp.Or(b.Backoff, 100*time.Millisecond),
	}
}

// endFrom returns the deadline of work that starts at t, or zero.
func (b Budget) endFrom(t time.Time) time.Time {
	if b.Deadline == 0 {
		return time.Time{}
	}
	return t.Add(b.Deadline)
}

// wait returns the pause after the nth failure in a row. jitter is in [0, 1).
func (b Budget) wait(n int, jitter float64, retryAfter time.Duration) time.Duration {
	pause := b.Backoff
	for ; n > 1 && pause < maxBackoff; n-- {
		pause *= 2
	}
	pause = min(pause, maxBackoff)
	return max(pause-time.Duration(jitter*float64(pause/2)), min(retryAfter, maxRetryAfter), time.Millisecond)
}
