package service

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/semel-go/semel/internal/payload"
	"github.com/semel-go/semel/internal/store"
	"github.com/semel-go/semel/runner"
)

// send is a step that puts a call in the outbox.
type send struct {
	to, stream source
	// body is nil if the result so far is sent.
	body   *yaml.Node
	target *target

	// Set by compile.
	template template
	orderBy  ref
}

// Sends reports whether any step puts a call in the outbox.
func (op *Operation) Sends() bool {
	return slices.ContainsFunc(op.steps, func(s *step) bool { return s.send != nil })
}

// findTargets gives each send its target, which may stand later in the file.
func (f *File) findTargets() error {
	for _, op := range f.Operations {
		for _, s := range op.steps {
			switch call := s.send; {
			case call == nil:
			case !op.Writes:
				return mistakeAt(call.to.node, "%q is a read, and only a write can send", op.Name)
			default:
				if call.target = f.target(call.to.text); call.target == nil {
					return mistakeAt(call.to.node, "send takes the name of one of the file's targets, and none is called %.80q", call.to.text)
				}
			}
		}
	}
	return nil
}

func (op *Operation) compileSend(index int) (err error) {
	s := op.steps[index].send
	if s.stream.node != nil {
		name, column, _ := strings.Cut(strings.TrimPrefix(s.stream.text, ":"), ".")
		if s.orderBy, _, err = op.resolve(s.stream.node, index, name, column); err != nil {
			return err
		}
	}
	// sample is a body with the fields that every real one has.
	var sample []byte
	switch columns, many := op.resultBefore(index); {
	case s.body != nil:
		if s.template, err = op.compileBody(index, s.body); err != nil {
			return err
		}
		if s.body.Kind == yaml.ScalarNode { // Its fields are not known yet.
			return nil
		}
		sample, _ = s.template.fill(func(out []byte, _ ref) ([]byte, error) { return append(out, '1'), nil })
	case len(columns) == 0:
		return mistakeAt(s.to.node, "there is no result to send: give this step a body, or the statement before it a RETURNING")
	case !many:
		fields := map[string]int{}
		for _, name := range columns {
			fields[name] = 1
		}
		sample, _ = json.Marshal(fields)
	}
	if err := s.target.endpoint.Check(s.target.kind, sample); err != nil {
		return mistakeAt(s.to.node, "the body does not fit the url of target %q: %w", s.to.text, err)
	}
	return nil
}

// bindJSON returns the JSON of the parameters that the bodies name. Unlike their SQL values,
// that is the same on every database.
func (op *Operation) bindJSON(sent map[string]any) (values map[int][]byte) {
	for _, s := range op.steps {
		if s.send == nil {
			continue
		}
		for _, r := range s.send.template.refs {
			if r.param < 0 || values[r.param] != nil {
				continue
			}
			value, given := sent[op.Params[r.param].Name]
			if !given {
				value = op.Params[r.param].Schema["default"]
			}
			if values == nil {
				values = map[int][]byte{}
			}
			values[r.param], _ = json.Marshal(value) // It was read from JSON.
		}
	}
	return values
}

func (e *execution) enqueue(ctx context.Context, tx store.Tx, s *send) (err error) {
	message := runner.Message[[]byte]{Params: e.result}
	if s.body != nil {
		if message.Params, err = s.template.fill(e.appendRef); err != nil {
			return err
		}
	}
	if s.stream.node != nil {
		message.Stream = streamName(e.value(s.orderBy))
	}
	// A call that can never leave would be acknowledged, and then block its stream.
	if strings.Contains(s.target.url.text, "{") {
		if err := s.target.endpoint.Check(s.target.kind, message.Params); err != nil {
			return &store.Error{Class: store.BadValue, Cause: err}
		}
	}
	_, err = s.target.tool.Enqueue(ctx, tx, message)
	return err
}

func (e *execution) appendRef(out []byte, r ref) ([]byte, error) {
	if r.param >= 0 {
		return append(out, e.asJSON[r.param]...), nil
	}
	var sqlType string
	if r.param == fromStep {
		if i := columnIndex(e.first[r.step].columns, r.column); i >= 0 {
			sqlType = e.first[r.step].columns[i].Type
		}
	}
	return appendValue(out, sqlType, e.value(r))
}

// streamName returns the stream of a SQL value. NULL has none, and a value that cannot be a
// name has its hash.
func streamName(value any) string {
	switch v := value.(type) {
	case nil:
		return ""
	case store.Typed:
		value = v.Text
	}
	name := fmt.Sprint(value)
	if payload.CheckName("stream", name) != nil {
		return fmt.Sprintf("%x", sha256.Sum256([]byte(name)))
	}
	return name
}
