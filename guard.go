package semel

import (
	"database/sql"
	"errors"
	"fmt"
)

// Conflict describes a stale version.
type Conflict struct {
	Expected int64 `json:"expected"`
	// Current is nil if it is not known.
	Current *int64 `json:"current,omitempty"`
}

// Guard turns the answer of a statement whose WHERE clause holds a version into a
// rejection with the code "version_conflict", if the statement changed no row. After Exec,
// pass its result and error. After QueryRow with RETURNING, pass nil and Scan's error.
//
// current may be nil. It is called only on a conflict, to read the row's version.
func Guard(result sql.Result, err error, expected int64, current func() (int64, error)) error {
	if err == nil && result != nil {
		var changed int64
		if changed, err = result.RowsAffected(); err == nil && changed == 0 {
			err = sql.ErrNoRows
		}
	}
	if !errors.Is(err, sql.ErrNoRows) {
		return err
	}
	rejection := &Rejection{Code: "version_conflict", Detail: fmt.Sprintf("expected version %d", expected), Conflict: &Conflict{Expected: expected}}
	if current == nil {
		return rejection
	}
	switch version, err := current(); {
	case err == nil:
		rejection.Conflict.Current = &version
		rejection.Detail += fmt.Sprintf(", found %d", version)
	case !errors.Is(err, sql.ErrNoRows):
		return err
	}
	return rejection
}
