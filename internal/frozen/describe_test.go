package frozen

import (
	"errors"
	"fmt"
	"reflect"
	"strings"
	"time"

	"github.com/semel-go/semel"
	"github.com/semel-go/semel/runner"
)

// Nothing here uses JSON, whose names are under test, or an error's wording, which may change.

var errorNames = []struct {
	err  error
	name string
}{
	{semel.ErrMismatch, "mismatch"},
	{semel.ErrSealed, "sealed"},
	{semel.ErrForgotten, "forgotten"},
	{semel.ErrResultExpired, "result expired"},
	{semel.ErrInProgress, "in progress"},
	{runner.ErrHeld, "held"},
	{runner.ErrUnknown, "unknown"},
	{runner.ErrState, "not possible"},
	{errKilled, "killed"},
	{errLeft, "left"},
}

// answer describes a result or an error.
func answer[T any](result T, err error) string {
	if err == nil {
		return describe(result)
	}
	if rejection, ok := errors.AsType[*semel.Rejection](err); ok {
		return "rejection " + describe(rejection)
	}
	for _, e := range errorNames {
		if errors.Is(err, e.err) {
			return "error: " + e.name
		}
	}
	if stop, ok := errors.AsType[*runner.Error](err); ok && stop.Call != nil {
		return "error: its call is " + string(stop.Call.Outcome)
	}
	return "unexpected error: " + err.Error()
}

// receipted describes an operation's answer.
func receipted[T any](result T, r semel.Receipt, err error) string {
	text := answer(result, err)
	if r.Outcome != "" {
		text += "; " + string(r.Outcome)
	}
	if r.Replayed {
		text += ", replayed from " + describe(r.Time)
	}
	return text
}

// describe gives a struct's fields that are set, by their names in Go, and a time as its distance from frozenAt.
func describe(value any) string {
	switch v := reflect.ValueOf(value); {
	case v.Type() == reflect.TypeFor[time.Time]():
		return value.(time.Time).Sub(frozenAt).String()
	case v.Kind() == reflect.Pointer:
		return describe(v.Elem().Interface())
	case v.Kind() == reflect.Slice && v.Type().Elem().Kind() == reflect.Uint8:
		return string(v.Bytes())
	case v.Kind() == reflect.Struct:
		var fields []string
		for field, value := range v.Fields() {
			if !value.IsZero() {
				fields = append(fields, field.Name+":"+describe(value.Interface()))
			}
		}
		return "{" + strings.Join(fields, " ") + "}"
	}
	return fmt.Sprint(value)
}

// history describes a call: how it stands, its terms and its events.
func (p *process) history(r *runner.Runner, key string) string {
	p.Helper()
	c, err := r.Call(p.ctx(), key)
	must(p.T, err)
	return fmt.Sprintf("%s of %s: %s, %s\n%s\n%s", c.Tool, c.Owner, c.State, c.Outcome, describe(c.Terms), events(c.Events))
}

func (p *process) taskHistory(r *runner.Runner, name, id string) string {
	p.Helper()
	t, err := r.Task(p.ctx(), runner.TaskID{Owner: "acme", Name: name, ID: id}.Key())
	must(p.T, err)
	return fmt.Sprintf("%s, final %t\n%s", t.Status, t.Final, events(t.Events))
}

func events(all []runner.Event) string {
	var lines []string
	for _, e := range all {
		if e.Type == runner.EventStopped { // These are in the writer's wording.
			e.Detail, e.Reason = "", ""
		}
		if e.Type == runner.EventTransient || e.Type == runner.EventUnsettled {
			e.Until = time.Time{} // It has jitter.
		}
		lines = append(lines, describe(e))
	}
	return strings.Join(lines, "\n")
}
