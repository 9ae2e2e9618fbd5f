package postgres

import (
	"context"
	"database/sql"
	"time"

	"github.com/semel-go/semel/internal/group"
)

// StretchLanes lets a turn and a group last for d, so that a test decides who shares one.
func StretchLanes(db *sql.DB, d time.Duration) {
	limits := &db.Driver().(*database).lanes.limits
	limits.Hold, limits.Age = d, d
}

// InLine counts the operations that wait for a lane, or for a twin in one.
func InLine(db *sql.DB) (n int) {
	for _, l := range db.Driver().(*database).lanes.all.Range {
		l := l.(*lane)
		n += l.queue.Waiting()
		l.mu.Lock()
		for _, t := range l.byClaim {
			if t.retired != nil {
				n++
			}
		}
		l.mu.Unlock()
	}
	return n
}

// Embolden makes the idle lanes do without savepoints, as after a long run of success.
func Embolden(db *sql.DB) {
	for _, l := range db.Driver().(*database).lanes.all.Range {
		turn, _ := l.(*lane).queue.Take(context.Background(), group.Ask{})
		l.(*lane).sound = waryFor
		_ = turn.Rollback()
	}
}
