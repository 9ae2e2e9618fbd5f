package fingerprint_test

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/semel-go/semel/internal/fingerprint"
	"github.com/semel-go/semel/internal/seeds"
	"github.com/semel-go/semel/internal/strictjson"
)

func tagged(tag string, n int) string { return string(binary.AppendUvarint([]byte(tag), uint64(n))) }

// storedForm restates the bytes that are hashed for a tree, and whether names in it collide.
func storedForm(tree any) (form string, collide bool) {
	add := func(member any) {
		more, within := storedForm(member)
		form, collide = form+more, collide || within
	}
	switch v := tree.(type) {
	case nil:
		form = "0"
	case bool:
		form = fmt.Sprint(v)[:1]
	case json.Number:
		form = tagged("d", len(v)) + string(v)
	case string:
		form = tagged("s", len(v)) + v
	case []any:
		form = tagged("[", len(v))
		for _, element := range v {
			add(element)
		}
	case map[string]any:
		form = tagged("{", len(v))
		folded := map[string]bool{}
		for _, name := range slices.Sorted(maps.Keys(v)) {
			folded[strings.ToLower(strings.ToUpper(strings.ToLower(name)))] = true
			add(name)
			add(v[name])
		}
		collide = collide || len(folded) < len(v)
	}
	return form, collide
}

func hashed(form string) string { return fmt.Sprintf("01%x", sha256.Sum256([]byte(form))) }

// wantStoredForm checks every way from JSON to a fingerprint, and reports whether its bytes counted as they are.
// The tests of strictjson hold Parse to encoding/json.
func wantStoredForm(t *testing.T, text string) (verbatim bool) {
	t.Helper()
	tree, err := strictjson.Parse([]byte(text))
	form, collide := storedForm(tree)
	if value, _ := strictjson.Read([]byte(text)); err == nil {
		trees := []any{tree, value}
		if value.Kind() == strictjson.Object {
			trees = append(trees, value.Fields())
		}
		for _, tree := range trees {
			if got := fmt.Sprintf("%x", fingerprint.Tree(tree)); got != hashed(form) {
				t.Fatalf("%q as a %T is not hashed as %q", text, tree, form)
			}
		}
	}
	if verbatim = err != nil || collide; verbatim {
		form = tagged("b", len(text)) + text
	}
	if sum(t, append(json.RawMessage{}, text...)) != hashed(form) {
		t.Fatalf("%q is not hashed as %q", text, form)
	}
	return verbatim
}

func TestJSONKeepsItsStoredForm(t *testing.T) {
	seeds.Each(t, 4, func(t *testing.T, random *rand.Rand) {
		g, verbatim := generator{random}, map[bool]int{}
		for range 300 {
			fields := make([]string, pick(g, 0, 1, 2, 3, 5, 20))
			for i := range fields {
				name := pick(g, "k", "K", "\u212a", "s", "ſ", "i", "İ", "ı", "é", "É", "_", "\uffff", "😀") + pick(g, "", g.text(), fmt.Sprint(i))
				fields[i] = g.spell(name) + ":" + pick(g, g.spell(g.tree(3)), g.spell(strings.Repeat("é", 70)))
			}
			verbatim[wantStoredForm(t, fmt.Sprintf(pick(g, "{%s}", `[1,{"in":{%s}}]`), strings.Join(fields, ",")))]++
		}
		if min(verbatim[true], verbatim[false]) < 15 {
			t.Errorf("the draws are one-sided: %v", verbatim)
		}
	})
}

func FuzzStoredForm(f *testing.F) {
	for _, depth := range []int{strictjson.MaxDepth, strictjson.MaxDepth + 1} {
		f.Add(strings.Repeat("[", depth) + strings.Repeat("]", depth))
	}
	for _, text := range []string{``, `{"b":[1.0,"\n"],"a":null}`, `{"a":1,"a":2}`, `[{"a":1,"A":2}]`, `"\ud800"`, "\"\xff\"", `1e401`, `{"a":`} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) { wantStoredForm(t, text) })
}
