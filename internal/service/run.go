package service

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"

	"github.com/semel-go/semel"
	"github.com/semel-go/semel/internal/store"
)

// execution is one run of an operation's steps.
type execution struct {
	Request
	// first holds the first row of each step that has a name.
	first []namedRow
	// result is that of the latest step that yields one.
	result []byte
}

type namedRow struct {
	columns []store.Column
	values  store.Row
}

// run executes the steps in tx and returns the result as JSON.
func (r Request) run(ctx context.Context, tx store.Tx) ([]byte, error) {
	op := r.op
	e := execution{Request: r, first: make([]namedRow, len(op.steps)), result: []byte("{}")}
	for i, s := range op.steps {
		found, err := e.step(ctx, tx, s, &e.first[i])
		if err != nil {
			return nil, stepFailure(err, fmt.Sprintf("step %d of %s failed", i+1, op.Name))
		}
		if !found && s.otherwise.node != nil {
			return nil, semel.Reject(s.otherwise.text, fmt.Sprintf("step %d of %s matched no row", i+1, op.Name))
		}
	}
	if op.Writes {
		if err := tx.CheckDeferred(ctx); err != nil {
			return nil, stepFailure(err, "the deferred checks of "+op.Name+" failed")
		}
	}
	return e.result, nil
}

// step runs s and reports whether it returned or changed a row.
func (e *execution) step(ctx context.Context, tx store.Tx, s *step, first *namedRow) (found bool, err error) {
	if s.send != nil {
		return true, e.enqueue(ctx, tx, s.send)
	}
	if s.yields {
		e.result = nil
	}
	statement := store.Statement{SQL: s.sql, Args: make([]any, len(s.refs))}
	for i, r := range s.refs {
		statement.Args[i] = e.value(r)
	}
	if s.many {
		e.result = append(e.result, `{"rows":[`...)
	}
	if s.yields || s.as.node != nil {
		statement.Columns = &first.columns
	}
	if len(s.columns) > 0 {
		statement.Each = func(row store.Row) (err error) {
			if found {
				e.result = append(e.result, ',')
			} else if s.as.node != nil {
				first.values = slices.Clone(row)
			}
			if found = true; s.yields {
				e.result, err = appendRow(e.result, first.columns, row)
			}
			if err == nil && !s.many {
				return store.ErrEnough
			}
			return err
		}
	}
	err = tx.Send(ctx, &statement)
	if s.many {
		e.result = append(e.result, "]}"...)
	} else if s.yields && !found {
		e.result = []byte("{}")
	}
	return found || statement.Changed > 0, err
}

func (e *execution) value(r ref) any {
	switch r.param {
	case fromCaller:
		return e.caller
	case fromStep:
		from := e.first[r.step]
		if i := columnIndex(from.columns, r.column); i >= 0 && from.values != nil {
			return from.values[i]
		}
		return nil
	}
	return e.params[r.param]
}

// stepFailure makes a rejection of a violated constraint, and gives other failures a
// reason that a caller may see.
func stepFailure(err error, where string) error {
	switch e := store.Classify(err); {
	case e.Class == store.Constraint:
		return semel.Reject("constraint_violation", databaseMessage(err))
	case e.Class == store.BadValue:
		return &store.Error{Class: e.Class, Reason: where + ": " + databaseMessage(err)}
	case e.Reason == "":
		return &store.Error{Class: e.Class, Reason: where, Cause: err}
	}
	return err
}

var driverWording = regexp.MustCompile(`^(SQL logic error|constraint failed|ERROR): | \((\d+|SQLSTATE \w+)\)$`)

// databaseMessage returns what the database said, without the driver's additions.
func databaseMessage(err error) string {
	for errors.Unwrap(err) != nil {
		err = errors.Unwrap(err)
	}
	return driverWording.ReplaceAllString(err.Error(), "")
}
