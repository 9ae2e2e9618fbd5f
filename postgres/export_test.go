package postgres

import (
	"database/sql"
	"time"
)

// StretchLanes lets a turn and a group last for d, so that a test decides who shares one.
func StretchLanes(db *sql.DB, d time.Duration) {
	limits := &db.Driver().(*database).lanes.limits
	limits.Hold, limits.Age = d, d
}

// InLine counts the operations that wait for a lane.
func InLine(db *sql.DB) (n int) {
	for _, l := range db.Driver().(*database).lanes.all.Range {
		n += l.(*lane).queue.Waiting()
	}
	return n
}
