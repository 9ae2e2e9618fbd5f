package semel

import (
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
)

// Rejection is a final no. A handler returns one as its error; its writes are undone
// and the rejection is saved, so a delayed twin cannot succeed after the caller heard it.
type Rejection struct {
	// Code is for programs, such as "out_of_stock".
	Code string `json:"code"`
	// Detail is for people.
	Detail string `json:"detail,omitempty"`
	// Conflict is set by Guard.
	Conflict *Conflict `json:"conflict,omitempty"`
	// Data is anything else that the caller should get, as JSON.
	Data json.RawMessage `json:"data,omitempty"`
	// KeepWrites commits the handler's writes with the rejection, such as the row of a
	// declined charge. It is not stored.
	KeepWrites bool `json:"-"`
}

// Conflict describes a stale version.
type Conflict struct {
	Expected int64 `json:"expected"`
	// Current is nil if it is not known.
	Current *int64 `json:"current,omitempty"`
}

// Reject returns a *Rejection.
func Reject(code, detail string) error { return &Rejection{Code: code, Detail: detail} }

func (r *Rejection) Error() string {
	if r.Detail == "" {
		return "semel: rejected: " + r.Code
	}
	return "semel: rejected: " + r.Code + ": " + r.Detail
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
