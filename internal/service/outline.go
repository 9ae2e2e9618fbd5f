package service

import (
	"bytes"
	"encoding/json"
	"math/big"
	"slices"
	"strconv"
	"unicode/utf8"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/semel-go/semel/internal/strictjson"
)

// outline checks a value against the common keywords, without the tree that the validator needs.
// It only ever saves work on a valid value: the validator decides each part of the schema
// that has any other keyword, and has the last word on every refusal.
type outline struct {
	schema *jsonschema.Schema
	// plain is set if the schema has only plainKeywords. The fields below need that.
	plain      bool
	kinds      [strictjson.Object + 1]bool
	integers   bool
	properties map[string]*outline
	// others is for the fields that properties lacks, and items for elements. Nil allows all.
	others, items *outline
}

var plainKeywords = []string{
	"type", "properties", "required", "additionalProperties", "items", "minItems", "maxItems",
	"minimum", "maximum", "minLength", "maxLength",
	"title", "description", "default", "examples", "deprecated", "$comment", "$defs",
}

func newOutline(written map[string]any, schema *jsonschema.Schema) *outline {
	// Under an $id, what a reference means can depend on the path that led to it.
	if text, err := json.Marshal(written); err != nil || bytes.Contains(text, []byte(`"$id"`)) {
		return &outline{schema: schema}
	}
	return outlineOf(written, schema)
}

func outlineOf(written any, schema *jsonschema.Schema) *outline {
	if schema == nil {
		return nil
	}
	o := &outline{schema: schema}
	keywords, ok := written.(map[string]any)
	if !ok {
		return o
	}
	for keyword := range keywords {
		if !slices.Contains(plainKeywords, keyword) {
			return o
		}
	}
	allows := func(name string) bool { return schema.Types == nil || slices.Contains(schema.Types.ToStrings(), name) }
	o.plain, o.integers = true, allows("integer")
	o.kinds = [...]bool{
		strictjson.Null: allows("null"), strictjson.False: allows("boolean"), strictjson.True: allows("boolean"),
		strictjson.Number: allows("number"), strictjson.String: allows("string"),
		strictjson.Array: allows("array"), strictjson.Object: allows("object"),
	}
	properties, _ := keywords["properties"].(map[string]any)
	o.properties = map[string]*outline{}
	for name, property := range schema.Properties {
		o.properties[name] = outlineOf(properties[name], property)
	}
	others, _ := schema.AdditionalProperties.(*jsonschema.Schema)
	o.others, o.items = outlineOf(keywords["additionalProperties"], others), outlineOf(keywords["items"], schema.Items2020)
	return o
}

// validate is the validator's Validate, for a value of strictjson's Tree or Fields.
func (o *outline) validate(value any) error {
	accepted := false
	switch v := value.(type) {
	case json.Number:
		accepted = o.plain && o.acceptsNumber(string(v))
	case string:
		accepted = o.plain && o.acceptsString([]byte(v))
	case strictjson.Value:
		if accepted = o.plain && o.accepts(v); !accepted {
			value = v.Tree()
		}
	}
	if accepted {
		return nil
	}
	return o.schema.Validate(value)
}

func (o *outline) accepts(v strictjson.Value) bool {
	switch kind := v.Kind(); {
	case o == nil, o.plain && kind == strictjson.Number && o.acceptsNumber(string(v.Text())):
		return true
	case !o.plain, kind == strictjson.Number:
		return o.schema.Validate(v.Tree()) == nil
	case kind == strictjson.String:
		return o.acceptsString(v.Text())
	case kind == strictjson.Array:
		return o.kinds[kind] && o.acceptsArray(v)
	case kind == strictjson.Object:
		return o.kinds[kind] && o.acceptsObject(v)
	default:
		return o.kinds[kind]
	}
}

// acceptsNumber says no to what needs exact arithmetic, such as 1.0 for an integer.
func (o *outline) acceptsNumber(text string) bool {
	least, most := o.schema.Minimum, o.schema.Maximum
	if o.kinds[strictjson.Number] && least == nil && most == nil {
		return true
	}
	n, err := strconv.ParseInt(text, 10, 64)
	return err == nil && (o.integers || o.kinds[strictjson.Number]) &&
		(least == nil || isInt64(least) && n >= least.Num().Int64()) && (most == nil || isInt64(most) && n <= most.Num().Int64())
}

func isInt64(r *big.Rat) bool { return r.IsInt() && r.Num().IsInt64() }

func within(n int, least, most *int) bool {
	return (least == nil || n >= *least) && (most == nil || n <= *most)
}

func (o *outline) acceptsString(text []byte) bool {
	least, most := o.schema.MinLength, o.schema.MaxLength
	return o.kinds[strictjson.String] && (least == nil && most == nil || within(utf8.RuneCount(text), least, most))
}

func (o *outline) acceptsArray(v strictjson.Value) bool {
	for element := range v.Members() {
		if !o.items.accepts(element) {
			return false
		}
	}
	return within(v.Len(), o.schema.MinItems, o.schema.MaxItems)
}

func (o *outline) acceptsObject(v strictjson.Value) bool {
	required := 0 // Neither the schema's list nor the object repeats a name.
	for field := range v.Members() {
		property, declared := o.properties[string(field.Name())]
		if !declared {
			property = o.others
		}
		if !declared && o.schema.AdditionalProperties == false || !property.accepts(field) {
			return false
		}
		if slices.Contains(o.schema.Required, string(field.Name())) {
			required++
		}
	}
	return required == len(o.schema.Required)
}
