package fingerprint_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/semel-go/semel/internal/seeds"
)

// generator draws from few atoms, which look like each other and like the tags of the
// canonical form. So its values are often equal, and more often nearly so.
type generator struct{ *rand.Rand }

func pick[T any](g generator, from ...T) T { return from[g.IntN(len(from))] }

func (g generator) text() string {
	return pick(g, "", "", "a", "s", "0", "1", "\x01", "/", "😀") + pick(g, "", "", "", "a", "\x00", `"`)
}

func (g generator) tree(depth int) any {
	switch g.IntN(3 + 3*min(depth, 1)) {
	case 0:
		return pick[any](g, nil, true, false)
	case 1:
		return pick[json.Number](g, "0", "-0", "1", "1.0", "1e0", "9007199254740992", "9007199254740993")
	case 2:
		return g.text()
	case 3:
		array := []any{}
		for range g.IntN(3) {
			array = append(array, g.tree(depth-1))
		}
		return array
	}
	object := map[string]any{}
	for range g.IntN(4) {
		object[g.text()] = g.tree(depth - 1)
	}
	return object
}

// spell writes a tree as JSON with any order of fields, white space and escapes.
func (g generator) spell(tree any) string {
	var parts []string
	var text string
	switch tree := tree.(type) {
	case []any:
		for _, element := range tree {
			parts = append(parts, g.spell(element))
		}
		text = "[" + strings.Join(parts, ",") + "]"
	case map[string]any:
		for _, name := range slices.Sorted(maps.Keys(tree)) {
			parts = slices.Insert(parts, g.IntN(len(parts)+1), g.spell(name)+":"+g.spell(tree[name]))
		}
		text = "{" + strings.Join(parts, ",") + "}"
	case string:
		for _, r := range tree {
			if r >= ' ' && r != '"' && g.IntN(2) == 0 {
				text += string(r)
				continue
			}
			for _, unit := range utf16.AppendRune(nil, r) {
				text += fmt.Sprintf(pick(g, `\u%04x`, `\u%04X`), unit)
			}
		}
		text = `"` + text + `"`
	default:
		text = plain(tree)
	}
	return pick(g, "", " ", "\r\n") + text + pick(g, "", "\t")
}

func plain(value any) string {
	data, _ := json.Marshal(value) // The generator makes nothing that fails.
	return string(data)
}

// wantOneToOne holds that drawn requests have the same fingerprint exactly if they have the same meaning.
func wantOneToOne(t *testing.T, draw func(generator) (request any, meaning string)) {
	seeds.Each(t, 4, func(t *testing.T, random *rand.Rand) {
		const draws = 1500
		sums, meanings := map[string]string{}, map[string]string{}
		for range draws {
			request, meaning := draw(generator{random})
			got := sum(t, request)
			if other, seen := meanings[got]; seen && other != meaning {
				t.Fatalf("%s and %s share a fingerprint", meaning, other)
			}
			if other, seen := sums[meaning]; seen && other != got {
				t.Fatalf("%s has two fingerprints, one as %q", meaning, request)
			}
			sums[meaning], meanings[got] = got, meaning
		}
		if len(sums) < draws/10 || len(sums) > draws*9/10 {
			t.Errorf("%d meanings in %d draws test only one direction", len(sums), draws)
		}
	})
}

func TestJSONCountsByMeaningAlone(t *testing.T) {
	wantOneToOne(t, func(g generator) (any, string) {
		tree := g.tree(2)
		return json.RawMessage(g.spell(tree)), plain(tree)
	})
}

// Names may repeat here, or differ only in case, so that their order decides what is read.
func TestJSONThatIsReadDifferentlyNeverMatches(t *testing.T) {
	seeds.Each(t, 4, func(t *testing.T, random *rand.Rand) {
		g, readings := generator{random}, map[string]any{}
		for range 1000 {
			var fields []string
			for range 1 + g.IntN(3) {
				fields = append(fields, fmt.Sprintf(`"%s":%d`, pick(g, "k", "K", `\u212a`, "s", "ſ"), g.IntN(2)))
			}
			body := json.RawMessage(`{"in":[{` + strings.Join(fields, ",") + "}]}")
			var read struct{ In []struct{ K, S int } }
			if err := json.Unmarshal(body, &read); err != nil {
				t.Fatal(err)
			}
			if other, seen := readings[sum(t, body)]; seen && !reflect.DeepEqual(read, other) {
				t.Fatalf("%s is read as %v, and has the fingerprint of a body that is read as %v", body, read, other)
			}
			readings[sum(t, body)] = read
		}
	})
}

func (g generator) order() (o order) {
	for range g.IntN(4) {
		switch g.IntN(6) {
		case 0:
			o.Item = g.text()
		case 1:
			o.Tenant = g.text()
		case 2:
			o.Quantity = new(g.IntN(3) - 1)
		case 3:
			o.Tags = []string{g.text(), g.text()}[:g.IntN(3)]
		case 4:
			o.Options = pick(g, map[string]int{}, map[string]int{g.text(): g.IntN(2), g.text(): 0})
		case 5:
			o.Extra = pick[any](g, g.tree(1), 0, uint(0), 0.0, "\xff", "\xfe", []byte("a"), []string(nil))
		}
	}
	return o
}

// meaningOf spells out all that a handler can see.
func meaningOf(o order) string {
	quantity := plain(o.Quantity)
	o.Quantity = nil
	return fmt.Sprintf("%#v %s %T %s", o, quantity, o.Extra, plain(o.Extra))
}

func TestGoValuesCountByMeaningAcrossDeploys(t *testing.T) {
	// The same request after fields were moved, renamed in Go and added.
	type redeployed struct {
		Options  map[string]int
		Coupon   *string
		Extra    any
		Tags     []string
		Article  string `json:"item"`
		Tenant   string
		Quantity *int
	}
	wantOneToOne(t, func(g generator) (any, string) {
		o := g.order()
		return pick[any](g, o, &o, redeployed{o.Options, nil, o.Extra, o.Tags, o.Item, o.Tenant, o.Quantity}), meaningOf(o)
	})
}
