package service

import (
	"errors"
	"fmt"
	"math/big"
	"slices"
	"strings"
	"sync"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/santhosh-tekuri/jsonschema/v6/kind"
	"golang.org/x/text/language"
	"golang.org/x/text/message"
)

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
	case *kind.Enum:
		if k.Got == nil && slices.Contains(k.Want, "null") { // As in YAML's type: [string, null].
			cause = `write "null" in quotes`
		}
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
