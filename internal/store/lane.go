package store

import "time"

// Lanes is what an engine's transactions in lanes have in common. A lane runs each statement
// once for a whole group, so nothing of the engine's is written until the group ends.
type Lanes struct {
	// Idle is the first of the Limits.
	Idle time.Duration
	// Screen runs ahead of a group, on rows of a number and a Ticket's Claim. It returns the
	// numbers of those that are to run alone.
	Screen Bulk
	// Write takes the Records of those that commit. It must fail if a Claim has been taken meanwhile.
	Write Bulk
	// Check follows Write, and takes the rows of Screen. If it returns one, the group is lost.
	Check Bulk
}

// Ticket puts a transaction in a shared commit with others of that Name. It starts with
// Savepoint set.
type Ticket struct {
	*Lanes
	Name string
	// Claim says what no two transactions may both write. Its values are comparable.
	Claim [4]any
	// Checked is set if it needs Lanes.Check.
	Checked bool
	// Record must be set before Commit.
	Record []any
}
