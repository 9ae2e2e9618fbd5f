package service

import (
	"regexp"
	"slices"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"go.yaml.in/yaml/v3"

	"github.com/semel-go/semel/internal/strictjson"
)

// Param is a declared parameter.
type Param struct {
	Name string
	// Schema is the JSON Schema as it was written.
	Schema   map[string]any
	compiled *jsonschema.Schema
	node     *yaml.Node
	// fractional is set if it is declared as a number, and so must not divide like an integer.
	fractional bool
	// bigint is set if that is its sqlType.
	bigint bool
}

// Required reports that the parameter has no default.
func (p *Param) Required() bool {
	_, optional := p.Schema["default"]
	return !optional
}

var identifier = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*$`)

func checkIdentifier(at *yaml.Node) error {
	switch name := at.Value; {
	case name == "caller" || name == "idempotency_key":
		return mistakeAt(at, "the name %q is reserved", name)
	case len(name) > 64 || !identifier.MatchString(name):
		return mistakeAt(at, "the name %q must be up to 64 letters, digits and _, and not start with a digit", name)
	}
	return nil
}

func readParam(key, value *yaml.Node) (*Param, error) {
	if err := checkIdentifier(key); err != nil {
		return nil, err
	}
	document, err := toJSON(value)
	if err != nil {
		return nil, err
	}
	schema, ok := document.(map[string]any)
	if !ok {
		return nil, mistakeAt(key, "parameter %q needs a JSON Schema, such as {type: string}", key.Value)
	}
	p := &Param{Name: key.Value, Schema: schema, node: key}
	meta, err := strictMeta()
	if err == nil {
		err = explain(meta.Validate(schema))
	}
	if err == nil {
		p.compiled, err = compile(schema)
	}
	if err != nil {
		return nil, mistakeAt(key, "the schema of parameter %q is not valid: %w", p.Name, err)
	}
	p.bigint = p.sqlType() == "bigint"
	p.fractional = p.compiled.Types != nil && slices.Contains(p.compiled.Types.ToStrings(), "number")
	if fallback := schema["default"]; fallback != nil {
		if err := explain(p.compiled.Validate(fallback)); err != nil {
			return nil, mistakeAt(key, "the default of parameter %q breaks its schema: %w", p.Name, err)
		}
	}
	return p, nil
}

// FromText returns the value that text, from a query string, stands for: itself if the
// schema allows that, and otherwise what it means as JSON.
func (p *Param) FromText(text string) any {
	onlyText := p.compiled.Types != nil && slices.Equal(p.compiled.Types.ToStrings(), []string{"string"})
	if onlyText || p.compiled.Validate(text) == nil {
		return text
	}
	value, err := strictjson.Parse([]byte(text))
	if _, quoted := value.(string); err != nil || quoted {
		return text
	}
	return value
}

// Param returns the parameter of that name, or nil.
func (op *Operation) Param(name string) *Param {
	if i := op.paramIndex(name); i >= 0 {
		return op.Params[i]
	}
	return nil
}

func (op *Operation) paramIndex(name string) int {
	return slices.IndexFunc(op.Params, func(p *Param) bool { return p.Name == name })
}

func (p *Param) validate(value any) error {
	if indexed, ok := value.(strictjson.Value); ok {
		value = indexed.Tree()
	}
	return explain(p.compiled.Validate(value))
}
