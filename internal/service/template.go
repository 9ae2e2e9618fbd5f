package service

import (
	"fmt"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/semel-go/semel/internal/store"
)

// template is the JSON of a send's body, with a gap for each :name.
type template struct {
	text []byte
	// gaps holds the place in text of each of refs.
	gaps []int
	refs []ref
}

var (
	wholeName = regexp.MustCompile(`^:([A-Za-z_]\w*)(?:\.(\w+))?$`)
	// innerName is a :name inside text, or with two colons the text of one.
	innerName = regexp.MustCompile(`(^|[^\w:]):(:?)([A-Za-z_]\w*)`)
)

func (op *Operation) compileBody(index int, body *yaml.Node) (t template, err error) {
	if body.Kind == yaml.ScalarNode && !wholeName.MatchString(body.Value) {
		return t, mistakeAt(body, "body must be a mapping, a list or one :name; write JSON without quotes or | around it")
	}
	err = op.compileValue(&t, index, body)
	return t, err
}

func (op *Operation) compileValue(t *template, index int, n *yaml.Node) (err error) {
	count := 0
	separate := func() {
		if count++; count > 1 {
			t.text = append(t.text, ',')
		}
	}
	switch name := wholeName.FindStringSubmatch(n.Value); {
	case n.Kind == yaml.MappingNode:
		t.text = append(t.text, '{')
		err = readMap(n, "body", func(key, value *yaml.Node) error {
			if wholeName.MatchString(key.Value) {
				return mistakeAt(key, "%s stands for a value, and cannot be a field's name", key.Value)
			}
			separate()
			t.text, _ = appendJSON(t.text, key.Value) // It is text.
			t.text = append(t.text, ':')
			return op.compileValue(t, index, value)
		})
		t.text = append(t.text, '}')
	case n.Kind == yaml.SequenceNode:
		t.text = append(t.text, '[')
		err = readList(n, "body", func(item *yaml.Node) error { separate(); return op.compileValue(t, index, item) })
		t.text = append(t.text, ']')
	case name != nil:
		var r ref
		r, _, err = op.resolve(n, index, name[1], name[2])
		t.gaps, t.refs = append(t.gaps, len(t.text)), append(t.refs, r)
	default:
		var value any
		if value, err = op.constant(n); err == nil {
			t.text, err = appendJSON(t.text, value)
		}
	}
	return err
}

// constant returns a scalar's value. It refuses text whose author expects a value in it,
// which would otherwise reach a customer as "Dear :name".
func (op *Operation) constant(n *yaml.Node) (any, error) {
	value, err := toJSON(n)
	text, isText := value.(string)
	if !isText {
		return value, err
	}
	for _, match := range innerName.FindAllStringSubmatch(text, -1) {
		if name := match[3]; match[2] == "" && (name == "caller" || op.paramIndex(name) >= 0 || op.stepIndex(name) >= 0) {
			return nil, mistakeAt(n, ":%s must be a whole value: build the text in a step's SQL, or write ::%[1]s for the text itself", name)
		}
	}
	if strings.Contains(text, "::") {
		text = innerName.ReplaceAllString(text, "$1:$3")
	}
	return text, nil
}

// fill returns the body, with what appendRef gives in each gap.
func (t template) fill(appendRef func([]byte, ref) ([]byte, error)) (body []byte, err error) {
	from := 0
	for i, gap := range t.gaps {
		if body, err = appendRef(append(body, t.text[from:gap]...), t.refs[i]); err != nil {
			return nil, err
		}
		if from = gap; len(body)+len(t.text)-from > maxResult {
			return nil, &store.Error{Class: store.Failed, Reason: fmt.Sprintf("a send's body is larger than %d bytes", maxResult)}
		}
	}
	return append(body, t.text[from:]...), nil
}
