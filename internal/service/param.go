package service

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math/big"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/santhosh-tekuri/jsonschema/v6/kind"
	"go.yaml.in/yaml/v3"
	"golang.org/x/text/language"
	"golang.org/x/text/message"

	"github.com/semel-go/semel/internal/store"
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
}

// Required reports that the parameter has no default.
func (p *Param) Required() bool {
	_, optional := p.Schema["default"]
	return !optional
}

var identifier = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]{0,63}$`)

func checkIdentifier(at *yaml.Node) error {
	switch name := at.Value; {
	case name == "caller" || name == "idempotency_key":
		return mistakeAt(at, "the name %q is reserved", name)
	case !identifier.MatchString(name):
		return mistakeAt(at, "the name %q must be up to 64 letters, digits and _, and not start with a digit", name)
	}
	return nil
}

// strictMeta is JSON Schema's own schema with unknown keywords refused: "minimun: 1"
// would otherwise let a negative amount through.
var strictMeta = sync.OnceValues(func() (*jsonschema.Schema, error) {
	return compile(map[string]any{"$dynamicAnchor": "meta", "$ref": jsonschema.Draft2020.String(), "unevaluatedProperties": false})
})

func compile(schema map[string]any) (*jsonschema.Schema, error) {
	c := jsonschema.NewCompiler()
	c.DefaultDraft(jsonschema.Draft2020)
	c.AssertFormat()
	c.UseLoader(jsonschema.SchemeURLLoader{}) // No files and no network.
	if err := c.AddResource("semel:///param", schema); err != nil {
		return nil, err
	}
	return c.Compile("semel:///param")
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
	p.fractional = p.compiled.Types != nil && slices.Contains(p.compiled.Types.ToStrings(), "number")
	if fallback := schema["default"]; fallback != nil {
		if err := explain(p.compiled.Validate(fallback)); err != nil {
			return nil, mistakeAt(key, "the default of parameter %q breaks its schema: %w", p.Name, err)
		}
	}
	return p, nil
}

var english = message.NewPrinter(language.English)

// explain reduces a validator's error to its first cause.
func explain(err error) error {
	if e, ok := errors.AsType[*jsonschema.ValidationError](err); ok {
		return fmt.Errorf("%.400s", firstCause(e))
	}
	return err
}

func firstCause(e *jsonschema.ValidationError) string {
	var cause string
	// The library prints numbers as floats, so that a value and its limit can look alike.
	switch k := e.ErrorKind.(type) {
	case *kind.Minimum:
		cause = "must be at least " + decimal(k.Want)
	case *kind.Maximum:
		cause = "must be at most " + decimal(k.Want)
	case *kind.ExclusiveMinimum:
		cause = "must be above " + decimal(k.Want)
	case *kind.ExclusiveMaximum:
		cause = "must be below " + decimal(k.Want)
	case *kind.FalseSchema:
		cause = "unknown, or not allowed"
	case *kind.AnyOf, *kind.OneOf: // Any one of the causes would do.
		causes := make([]string, len(e.Causes))
		for i, c := range e.Causes {
			causes[i] = firstCause(c)
		}
		if len(causes) > 0 {
			return strings.Join(causes, "; or ")
		}
	}
	if len(e.Causes) > 0 {
		return firstCause(e.Causes[0])
	}
	if cause == "" {
		cause = e.ErrorKind.LocalizedString(english)
	}
	if len(e.InstanceLocation) > 0 {
		return fmt.Sprintf("%.100s: %s", strings.Join(e.InstanceLocation, "."), cause)
	}
	return cause
}

func decimal(r *big.Rat) string {
	digits, _ := r.FloatPrec()
	return r.FloatString(digits)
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

// bind checks the parameters as sent, and returns the SQL value of each declared one.
func (op *Operation) bind(d *store.Dialect, sent map[string]any) ([]any, error) {
	for name := range sent {
		if op.paramIndex(name) < 0 {
			unknown := slices.DeleteFunc(slices.Sorted(maps.Keys(sent)), func(name string) bool { return op.paramIndex(name) >= 0 })
			return nil, fmt.Errorf("unknown parameter %.80q", unknown[0])
		}
	}
	values := make([]any, len(op.Params))
	for i, p := range op.Params {
		var err error
		value, given := sent[p.Name]
		switch {
		case given:
			err = explain(p.compiled.Validate(value))
		case p.Required():
			return nil, fmt.Errorf("parameter %q is required", p.Name)
		default:
			value = p.Schema["default"]
		}
		if err == nil {
			values[i], err = p.toSQL(d, value)
		}
		if err != nil {
			return nil, fmt.Errorf("parameter %q: %w", p.Name, err)
		}
	}
	return values, nil
}

// sqlType returns the PostgreSQL type of a parameter that is a number or a boolean, or null.
func (p *Param) sqlType() string {
	if p.compiled.Types == nil {
		return ""
	}
	types := slices.DeleteFunc(p.compiled.Types.ToStrings(), func(t string) bool { return t == "null" })
	return map[string]string{"integer": "bigint", "number": "numeric", "number integer": "numeric", "boolean": "boolean"}[strings.Join(types, " ")]
}

// toSQL gives PostgreSQL every value as text, which it reads exactly into any type.
func (p *Param) toSQL(d *store.Dialect, value any) (any, error) {
	switch v := value.(type) {
	case json.Number:
		if d == store.SQLite {
			return p.number(string(v))
		}
		if p.sqlType() != "bigint" {
			return string(v), nil
		}
		n, err := p.number(string(v))
		return fmt.Sprint(n), err
	case bool:
		if d == store.Postgres {
			return strconv.FormatBool(v), nil
		}
	case map[string]any, []any:
		data, err := json.Marshal(v)
		return string(data), err
	}
	return value, nil
}

// number returns a value that is exactly the number written, or an error.
func (p *Param) number(text string) (any, error) {
	if n, err := strconv.ParseInt(text, 10, 64); err == nil && !p.fractional {
		return n, nil
	}
	exact, _ := new(big.Rat).SetString(text)
	f, _ := exact.Float64()
	shortest, finite := new(big.Rat).SetString(strconv.FormatFloat(f, 'g', -1, 64))
	// Above 2^53 a float's shortest form names a different integer than the one it holds.
	fitsFloat := finite && shortest.Cmp(exact) == 0
	fitsInt := exact.IsInt() && exact.Num().IsInt64()
	switch {
	case fitsInt && (!p.fractional || exact.Num().BitLen() > 53):
		return exact.Num().Int64(), nil
	case exact.IsInt() && !p.fractional:
		return nil, fmt.Errorf("%s does not fit in 64 bits", text)
	case fitsFloat:
		return f, nil
	}
	return nil, fmt.Errorf("SQLite would round %s; send it as a string, or in whole units", text)
}
