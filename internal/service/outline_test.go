package service

import (
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/semel-go/semel/internal/seeds"
	"github.com/semel-go/semel/internal/strictjson"
)

type draws struct{ *rand.Rand }

func (d draws) pick(from ...string) string { return from[d.IntN(len(from))] }

// object draws some of the fields. One that ends in a colon gets a value from member.
func (d draws) object(tries int, member func() string, fields ...string) string {
	var drawn []string
	taken := map[string]bool{}
	for range tries {
		field := d.pick(fields...)
		if name, _, _ := strings.Cut(field, ":"); !taken[name] {
			taken[name] = true
			if strings.HasSuffix(field, ":") {
				field += member()
			}
			drawn = append(drawn, field)
		}
	}
	return "{" + strings.Join(drawn, ",") + "}"
}

func (d draws) schema(depth int) string {
	if depth == 0 {
		return d.pick("true", "false", "{}", `{"type":"integer"}`, `{"type":"string"}`)
	}
	member := func() string { return d.schema(d.IntN(depth)) }
	return d.object(1+d.IntN(3), member,
		`"type":"`+d.pick("null", "boolean", "integer", "number", "string", "array", "object")+`"`, `"type":["integer","array","object"]`,
		`"properties":`+d.object(2, member, `"a":`, `"b":`), `"required":["a"]`, `"required":["b","c"]`, `"additionalProperties":`, `"items":`,
		`"minItems":1`, `"maxItems":1`, `"minLength":2`, `"maxLength":1`, `"description":"d"`,
		`"minimum":`+d.pick("1", "0.5", "-1e30", "1e30"), `"maximum":`+d.pick("1", "1.5", "-1e30", "18446744073709551618"),
		d.pick(`"enum":[1,"é"]`, `"uniqueItems":true`, `"prefixItems":[{"type":"string"}]`, `"patternProperties":{"c":{}}`, `"not":`, `"unevaluatedProperties":`))
}

func (d draws) value(depth int) string {
	member := func() string { return d.value(depth - 1) }
	switch d.IntN(1 + 2*min(depth, 1)) {
	case 1:
		return d.pick("[]", "["+member()+"]", "["+member()+","+member()+"]")
	case 2:
		return d.object(d.IntN(4), member, `"a":`, `"b":`, `"c":`)
	}
	return d.pick("null", "true", "false", "-0", "1", "2", "3", "1.0", "0.5", "1e1", "1e-1", "9223372036854775808", `""`, `"é"`, `"\u0061"`, `"ab"`)
}

// outlineFor returns a function that reports whether a value is valid. It fails unless the outline and the validator agree.
func outlineFor(t *testing.T, text string) func(value string) bool {
	t.Helper()
	written, err := strictjson.Parse([]byte(text))
	if err != nil {
		t.Fatal(text, err)
	}
	schema, err := compile(written.(map[string]any))
	if err != nil {
		t.Fatal(text, err)
	}
	o := newOutline(written.(map[string]any), schema)
	return func(sent string) bool {
		value, err := strictjson.Read([]byte(sent))
		if err != nil {
			t.Fatal(sent, err)
		}
		valid := schema.Validate(value.Tree()) == nil
		if o.accepts(value) != valid || (o.validate(value) == nil) != valid || (o.validate(value.Tree()) == nil) != valid {
			t.Fatalf("%s against %s: the validator says %v, and the outline does not", sent, text, valid)
		}
		return valid
	}
}

func TestOutlineAgreesWithTheValidator(t *testing.T) {
	seeds.Each(t, 4, func(t *testing.T, random *rand.Rand) {
		d, verdicts := draws{random}, map[bool]int{}
		for range 150 {
			valid := outlineFor(t, d.schema(3))
			for range 60 {
				verdicts[valid(d.value(3))]++
			}
		}
		if min(verdicts[true], verdicts[false]) < 1000 {
			t.Errorf("the draws are one-sided: %v", verdicts)
		}
	})
}

func TestOutlineFollowsReferences(t *testing.T) {
	for _, schema := range []string{
		`{"$defs":{"n":{"items":{"type":"integer"}}},"items":{"$ref":"#/$defs/n"}}`,
		`{"type":["array","integer"],"items":{"$ref":"#"}}`,
		`{"$defs":{"n":{"$dynamicAnchor":"n","type":"integer"}},
		  "items":{"$id":"list","$defs":{"n":{"$dynamicAnchor":"n"}},"items":{"$dynamicRef":"#n"}}}`,
	} {
		if valid := outlineFor(t, schema); !valid(`[[1]]`) || valid(`[["1"]]`) {
			t.Errorf("%s does not ask for integers", schema)
		}
	}
}
