package service

import (
	"fmt"
	"strings"
)

// laneName returns what lane names, which may be written as in SQL.
func (op *Operation) laneName() string { return strings.TrimPrefix(op.lane.text, ":") }

func (op *Operation) checkLane() error {
	if name := op.laneName(); op.lane.node != nil && name != "caller" && op.paramIndex(name) < 0 {
		return mistakeAt(op.lane.node, "lane takes caller or the name of a parameter, and %q has no parameter %q", op.Name, name)
	}
	return nil
}

// laneOf returns the write's semel.Operation.Lane. Writes that get the same value share a lane.
func (op *Operation) laneOf() func(Request) string {
	if op.lane.node == nil {
		return nil
	}
	if i := op.paramIndex(op.laneName()); i >= 0 {
		return func(r Request) string { return fmt.Sprint(r.params[i]) }
	}
	return func(r Request) string { return r.caller }
}
