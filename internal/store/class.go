package store

import (
	"database/sql/driver"
	"errors"
	"io"
	"net"
	"strings"
)

// Class says what a failure means for its transaction. errors.Is matches an *Error
// with its Class.
type Class string

// Unless it is Unclear, a failure committed nothing.
const (
	Failed      Class = "failed"
	Retry       Class = "rolled back; safe to run again"
	Unclear     Class = "the commit may or may not have happened"
	Unavailable Class = "the database cannot take the work now"
	LockWait    Class = "the wait for a lock ran out"
	Constraint  Class = "a constraint was violated"
	BadValue    Class = "a value does not fit its use"
)

func (c Class) Error() string { return string(c) }

// Error is a classified failure.
type Error struct {
	Class Class
	// Reason names the cause and holds no data, so a remote caller may see it.
	Reason string
	Cause  error
}

func (e *Error) Error() string {
	switch {
	case e.Cause == nil:
		return e.Reason
	case e.Reason == "":
		return e.Cause.Error()
	}
	return e.Reason + ": " + e.Cause.Error()
}

func (e *Error) Unwrap() error { return e.Cause }

// Is reports whether target is the error's class.
func (e *Error) Is(target error) bool { return target == e.Class }

// Reasons that more than one back end gives.
const (
	ReasonLocked   = "the database is locked by another connection"
	ReasonUnclear  = "the commit was not confirmed"
	ReasonAway     = "the database cannot be reached"
	reasonFull     = "the database's disk is full"
	reasonReadOnly = "the database is read-only"
)

// Classify explains a non-nil error from any supported driver, however it is wrapped.
func Classify(err error) *Error {
	if known, ok := errors.AsType[*Error](err); ok {
		return known
	}
	class, reason := classifyDriver(err)
	return &Error{class, reason, err}
}

func classifyDriver(err error) (Class, string) {
	if state := sqlState(err); state != "" {
		return classifyPostgres(state)
	}
	if _, ok := errors.AsType[*net.OpError](err); ok || errors.Is(err, driver.ErrBadConn) || errors.Is(err, io.ErrUnexpectedEOF) {
		return Unavailable, ReasonAway
	}
	for errors.Unwrap(err) != nil {
		err = errors.Unwrap(err)
	}
	return classifySQLite(err.Error())
}

func sqlState(err error) string {
	var e interface{ SQLState() string }
	if errors.As(err, &e) {
		return e.SQLState()
	}
	return ""
}

// Denied reports that PostgreSQL refused for lack of a privilege.
func Denied(err error) bool { return sqlState(err) == "42501" }

func classifyPostgres(state string) (Class, string) {
	switch state {
	case "40001", "40P01":
		return Retry, "the transaction collided with another"
	case "55P03":
		return LockWait, string(LockWait)
	case "53100":
		return Unavailable, reasonFull
	case "25006":
		return Unavailable, reasonReadOnly
	case "57014": // A statement that was cancelled or ran too long says nothing of the server.
		return Failed, ""
	}
	switch state[:min(2, len(state))] {
	case "22":
		return BadValue, string(BadValue)
	case "23":
		return Constraint, string(Constraint)
	case "08", "53", "57", "58":
		return Unavailable, ReasonAway
	}
	return Failed, ""
}

// classifySQLite reads SQLite's own wording, the one thing that its Go drivers share.
func classifySQLite(message string) (Class, string) {
	message = strings.TrimPrefix(message, "sqlite3: ")
	switch head, _, _ := strings.Cut(message, ":"); {
	case strings.HasPrefix(head, "datatype mismatch"), strings.HasPrefix(head, "string or blob too big"):
		return BadValue, string(BadValue)
	case strings.HasPrefix(head, "database is locked"):
		return Retry, ReasonLocked
	case strings.HasPrefix(head, "database or disk is full"):
		return Unavailable, reasonFull
	case strings.HasPrefix(head, "attempt to write a readonly database"):
		return Unavailable, reasonReadOnly
	case strings.HasPrefix(head, "disk I/O error"):
		return Unavailable, "the database's disk reported an error"
	case strings.Contains(head, "constraint failed"):
		return Constraint, string(Constraint)
	}
	return Failed, ""
}

// CommitError classifies the failure of a COMMIT. It is Unclear unless the database
// itself refused: a lost connection or a failed sync may hide a commit.
func CommitError(err error) *Error {
	e := Classify(err)
	state := sqlState(err)
	switch {
	case e.Class == Retry, e.Class == Constraint, e.Class == BadValue:
	case state == "" && e.Reason == reasonFull: // SQLite stopped short of the commit record.
	case strings.HasPrefix(state, "P0"): // A deferred trigger raised it.
	default:
		return &Error{Unclear, ReasonUnclear, err}
	}
	return e
}
