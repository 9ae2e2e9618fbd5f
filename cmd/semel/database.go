package main

import (
	"database/sql"
	"errors"
	"strings"

	"github.com/semel-go/semel/sqlite"
)

// openDatabase picks the back end for the value of --db.
func openDatabase(name string) (*sql.DB, error) {
	if strings.Contains(name, "://") { // Not repeated, since it may hold a password.
		return nil, errors.New("--db takes the path of a SQLite file, not a URL")
	}
	return sqlite.Open(name)
}
