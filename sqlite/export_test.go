package sqlite

import (
	"context"
	"database/sql"
	"time"

	"github.com/semel-go/semel/internal/group"
)

// MaxCached is the size of a connection's statement cache.
const MaxCached = maxCached

// KeepGroupsOpen lets a group take members however slowly the machine runs.
func KeepGroupsOpen() { groupAge = time.Hour }

// Waiting returns how many transactions are in line for the writer.
func Waiting(db *sql.DB) int { return db.Driver().(*database).queue.Waiting() }

// HoldWriter keeps the writer, beyond MaxHold if need be, until release is called.
func HoldWriter(db *sql.DB) (release func()) {
	m, err := db.Driver().(*database).queue.Take(context.Background(), group.Ask{Mode: group.Bare, Tenure: group.Maintenance})
	if err == nil {
		err = m.Acquire()
	}
	if err != nil {
		panic(err)
	}
	return func() {
		_ = m.Release(nil)
		_ = m.Rollback()
	}
}

// Cached returns the size of the writer's statement cache.
func Cached(db *sql.DB) int {
	defer HoldWriter(db)()
	return len(db.Driver().(*database).writer.cache)
}
