package server_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/semel-go/semel/internal/server/servertest"
)

func decode(text string) any { return must(jsonschema.UnmarshalJSON(strings.NewReader(text))) }

// at follows a JSON pointer through objects, and returns nil if it leads nowhere.
func at(value any, pointer string) any {
	for _, name := range strings.Split(pointer, "/")[1:] {
		object, _ := value.(map[string]any)
		value = object[strings.ReplaceAll(name, "~1", "/")]
	}
	return value
}

// checkRefs returns the number of references under value, each of which must resolve.
func checkRefs(t *testing.T, root, value any) (count int) {
	switch v := value.(type) {
	case []any:
		for _, element := range v {
			count += checkRefs(t, root, element)
		}
	case map[string]any:
		if v["$id"] != nil {
			root = v
		}
		if ref, ok := v["$ref"].(string); ok {
			if count++; at(root, ref) == nil {
				t.Errorf("%s does not resolve", ref)
			}
		}
		for _, element := range v {
			count += checkRefs(t, root, element)
		}
	}
	return count
}

func TestOpenAPI(t *testing.T) {
	t.Setenv("SHOP_TOKEN", "shop-token")
	f := serve(t, setup{file: strings.Replace(servertest.Bank, "{type: integer, minimum: 1}", `{$ref: "#/$defs/cents", $defs: {cents: {type: integer, maximum: 9007199254740993}}}`, 1) + `
  notes:
    description: Every note.
    steps: [{sql: SELECT note FROM entries, many: true}]
callers: {shop: {token_env: SHOP_TOKEN}}
`})
	document := decode(f.Get("/openapi.json").Has("Content-Type", "application/json").Body)
	if checkRefs(t, document, document) == 0 {
		t.Error("the document has no references")
	}
	const deposit, notes, schema = "#/paths/~1ops~1deposit/post", "#/paths/~1ops~1notes/get", "/content/application~1json/schema"
	for pointer, want := range map[string]string{
		"#/openapi":            `"3.1.0"`,
		"#/security":           `[{"bearer":[]}]`,
		notes + "/description": `"Every note."`,
		notes + "/responses/200" + schema + "/properties/rows/items/properties": `{"note":{}}`,
		deposit + "/responses/409/description":                                  `"Among others, the codes unknown_account."`,
		"#/paths/~1ops~1balance/get/parameters":                                 `[{"in":"query","name":"account","required":false,"schema":{"default":"main","type":"string"}}]`,
	} {
		if got := string(must(json.Marshal(at(document, pointer)))); got != want {
			t.Errorf("%s is %s, want %s", pointer, got, want)
		}
	}

	// The document and the server must agree on requests and on answers.
	fits := func(pointer, text string) bool {
		compiler := jsonschema.NewCompiler()
		if err := compiler.AddResource("semel:///openapi", at(document, pointer)); err != nil {
			t.Fatal(err)
		}
		return must(compiler.Compile("semel:///openapi")).Validate(decode(text)) == nil
	}
	shop := f.With("Authorization", "Bearer shop-token")
	for _, body := range []string{`{"amount":9007199254740993}`, `{"amount":9007199254740994}`, `{"amount":"1"}`, `{"amount":1,"x":1}`, `{}`} {
		if a := shop.Write("deposit", body, body); fits(deposit+"/requestBody"+schema, body) != (a.Status == 200) {
			t.Errorf("the document disagrees with the server's answer to %s: %v", body, a)
		}
	}
	for pointer, a := range map[string]servertest.Answer{
		notes + "/responses/200" + schema:                                         shop.Get("/ops/notes"),
		"#/components/responses/Receipt" + schema:                                 shop.Seal("deposit", "k"),
		"#/components/responses/Problem/content/application~1problem+json/schema": shop.Write("deposit", "k", `{}`),
	} {
		if !fits(pointer, a.Body) {
			t.Errorf("%v does not fit %s", a, pointer)
		}
	}
}
