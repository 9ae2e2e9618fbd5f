package fingerprint_test

import (
	"encoding/json"
	"fmt"
	"math/big"
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/semel-go/semel/internal/fingerprint"
	"github.com/semel-go/semel/internal/strictjson"
)

func sum(t *testing.T, value any) string {
	t.Helper()
	s, err := fingerprint.Value(value)
	if err != nil {
		t.Fatalf("%#v: %v", value, err)
	}
	return fmt.Sprintf("%x", s)
}

// wantGroups checks that values have the same fingerprint exactly if they are in one group.
func wantGroups(t *testing.T, groups ...[]any) {
	t.Helper()
	seen := map[string]int{}
	for i, group := range groups {
		if other, taken := seen[sum(t, group[0])]; taken {
			t.Errorf("%#v equals %#v", group[0], groups[other][0])
		}
		seen[sum(t, group[0])] = i
		for _, value := range group[1:] {
			if sum(t, value) != sum(t, group[0]) {
				t.Errorf("%#v differs from %#v", value, group[0])
			}
		}
	}
}

func raw(texts ...string) (group []any) {
	for _, text := range texts {
		group = append(group, json.RawMessage(text))
	}
	return group
}

func TestJSON(t *testing.T) {
	wantGroups(t,
		raw(`{"a":1,"b":[true,null]}`, " {\r\n\"b\" : [ true, null ],\t\"\\u0061\": 1}"),
		raw(`{"a":1,"b":[null,true]}`), raw(`{"a":1}`), raw(`{"a":1.0}`), raw(`{"a":"1"}`), raw(`{"a":1,"b":null}`),
		raw(`9007199254740992`), raw(`9007199254740993`),
		raw(`"😀/"`, `"\ud83d\ude00\/"`), raw(`["a","b"]`), raw(`["ab"]`), raw(`[["a"],"b"]`), raw(`[["a","b"]]`), raw(`[]`), raw(`{}`),
		// encoding/json reads each of these pairs differently, or repairs them into one.
		raw(`{"a":1,"A":2}`), raw(`{"A":2,"a":1}`), raw(`[{"k":1,"K":2}]`), raw(`[{"K":2,"k":1}]`), raw(`{"s":1,"ſ":2}`), raw(`{"ſ":2,"s":1}`),
		raw(`{"a":1,"a":2}`), raw(`{"a":2,"a":1}`), raw(`{"a":2}`),
		raw("\"\xff\""), raw("\"\xfe\""), raw(`"\ud800"`), raw(`"\ufffd"`),
	)
}

type order struct {
	Item     string `json:"item"`
	Quantity *int
	Tenant   string `json:"-"`
	Tags     []string
	Extra    any
	Options  map[string]int
	Due      time.Time
}

type masked string

func (masked) MarshalJSON() ([]byte, error) { return []byte(`"***"`), nil }

func TestGoValues(t *testing.T) {
	type deployed struct {
		Coupon  string
		Article string `json:"item,omitempty"`
	}
	type stamped struct {
		time.Time
		Amount int
	}
	now := time.Now()
	wantGroups(t,
		[]any{order{Item: "tea"}, &order{Item: "tea"}, deployed{Article: "tea"}},
		[]any{deployed{Coupon: "tea"}}, []any{order{}}, []any{order{Quantity: new(0)}}, []any{order{Tenant: "a"}},
		[]any{order{Item: "\xff"}}, []any{order{Item: "\xfe"}}, []any{order{Tags: []string{}}},
		[]any{order{Extra: 1}}, []any{order{Extra: 1.0}}, []any{order{Extra: int64(1)}}, []any{order{Extra: "1"}},
		[]any{order{Options: map[string]int{"a": 1, "b": 0}}, order{Options: map[string]int{"b": 0, "a": 1}}},
		[]any{order{Options: map[string]int{"a": 1}}},
		[]any{order{Due: now}, order{Due: now.Round(0)}}, []any{order{Due: now.Add(1)}},
		[]any{masked("a")}, []any{masked("b")}, []any{stamped{now, 1}}, []any{stamped{now, 2}},
		[]any{big.NewInt(1 << 62)}, []any{big.NewInt(1<<62 + 1)}, []any{netip.IPv6Loopback()}, []any{netip.IPv4Unspecified()},
	)
}

func TestValueThatCannotBeSeenIsRefused(t *testing.T) {
	type link struct{ Next *link }
	type hiding struct {
		time.Time
		amount int
	}
	cycle := &link{}
	cycle.Next = cycle
	for cause, value := range map[string]any{
		"unexported field item":   struct{ item string }{"tea"},
		"unexported field amount": hiding{amount: 1},
		"cyclic":                  cycle,
		"cannot hold a func":      struct{ F func() }{func() {}},
	} {
		if _, err := fingerprint.Value(value); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("got %v, want an error with %q", err, cause)
		}
	}
}

// A changed fingerprint would make every stored receipt a mismatch.
func TestStoredFormIsFixed(t *testing.T) {
	tree, err := strictjson.Parse([]byte(`{"item":"camera","n":[1,true,false,null]}`))
	if err != nil {
		t.Fatal(err)
	}
	value := order{Item: "tea", Quantity: new(-2), Tags: []string{"a"}, Extra: 1.5, Options: map[string]int{"a": 1}, Due: time.Unix(1, 0).UTC()}
	for got, want := range map[string]string{
		fmt.Sprintf("%x", fingerprint.Tree(tree)): "012bb80ab656e1e3aeeeb4b295ef7d09652dd6f9f8d4d901e9c5c57a704c2987af",
		sum(t, value): "019c178ed33174bdf194551361cdde2a40ad0e6bbcd8a40898ffc1a369d5ae606f",
	} {
		if got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
