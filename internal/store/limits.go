package store

import (
	"fmt"
	"math"
	"time"
)

// Limits returns the query that bounds a PostgreSQL transaction and makes its commit durable.
//
// A node that vanishes without closing its socket would keep its locks for hours. Its
// sessions that queue for one row are not idle, and would each wait out the one before.
func Limits(idle, lockWait time.Duration) string {
	return fmt.Sprintf(`SELECT concat(set_config('idle_in_transaction_session_timeout', '%d', true),
		CASE current_setting('lock_timeout') WHEN '0' THEN set_config('lock_timeout', '%d', true) END,
		CASE current_setting('synchronous_commit') WHEN 'off' THEN set_config('synchronous_commit', 'on', true) END)`,
		Milliseconds(idle), Milliseconds(lockWait))
}

// Milliseconds fits d to PostgreSQL's settings, where 0 would mean no limit.
func Milliseconds(d time.Duration) int64 { return min(max(1, d.Milliseconds()), math.MaxInt32) }
