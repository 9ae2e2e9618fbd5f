package service

import (
	"errors"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	"github.com/semel-go/semel/internal/store"
)

// plainFile is a service file as the YAML library reads it by itself.
type plainFile struct {
	Migrations    []string
	Writes, Reads map[string]struct {
		Params map[string]any
		Steps  []struct {
			SQL, Else, As string
			Many          bool
		}
	}
	Callers map[string]struct{ Allow *[]string }
}

// FuzzLoad holds that a file that loads means what the YAML library reads in it, and that
// a mistake is placed at a line that exists.
func FuzzLoad(f *testing.F) {
	example, err := os.ReadFile("../../examples/inventory/inventory.yaml")
	if err != nil {
		f.Fatal(err)
	}
	f.Add(example)
	for _, text := range []string{
		"reads: {a: &a {params: {n: {type: integer, default: 1}}, steps: [{sql: SELECT 1, as: x, many: true}]}, b: {<<: *a}}",
		"writes: {w: {isolation: read committed, steps: [{sql: SELECT 1, else: no}]}}\ncallers:\n  c: {token_env: T, allow: [w]}\n  d: {token_env: U}\n",
		"migrations: [SELECT 1 -- x]", "reads: {a: {steps: []}}", "a: 1\n---\nb: 2", "",
	} {
		f.Add([]byte(text))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		file := &File{}
		if err := file.parse(data); err != nil {
			if m, ok := errors.AsType[mistake](err); ok && (m.line < 1 || m.line > 2+len(lineBreak.FindAll(data, -1))) {
				t.Errorf("%q has no line %d: %v", data, m.line, err)
			}
			return
		}
		root, _ := readDocument(data)
		var want plainFile
		if err := root.Decode(&want); err != nil {
			t.Fatalf("%q loads, and the library says: %v", data, err)
		}
		if !file.means(want) {
			t.Errorf("%q does not load as %+v", data, want)
		}
	})
}

var lineBreak = regexp.MustCompile(`[\r\n\x{85}\x{2028}\x{2029}]`)

func (f *File) means(want plainFile) bool {
	same := len(f.Operations) == len(want.Writes)+len(want.Reads) && len(f.Callers) == len(want.Callers) &&
		slices.EqualFunc(f.migrations, want.Migrations, func(m source, text string) bool { return m.text == text })
	for _, op := range f.Operations {
		plain := want.Reads[op.Name]
		if op.Writes {
			plain = want.Writes[op.Name]
		}
		if len(op.steps) == 0 || len(op.steps) != len(plain.Steps) || len(op.Params) != len(plain.Params) {
			return false
		}
		for i, s := range plain.Steps {
			got := op.steps[i]
			same = same && got.text == s.SQL && got.otherwise.text == s.Else && got.as.text == s.As && got.many == s.Many
		}
		for _, p := range op.Params {
			same = same && plain.Params[p.Name] != nil
		}
	}
	for _, c := range f.Callers {
		plain, found := want.Callers[c.Name]
		same = same && found && (plain.Allow == nil && len(c.allow) == 0 || plain.Allow != nil && c.allow != nil && slices.Equal(c.allow, *plain.Allow))
	}
	return same
}

// FuzzRewrite builds a statement from pieces whose meaning is known: each byte of shape
// adds a :name, or text in a place where it is not code.
func FuzzRewrite(f *testing.F) {
	f.Add([]byte{0, 1, 2, 3, 4, 5, 6, 7, 8, 0}, ":a ? $1 @b ; ' \" -- /* \\", false)
	f.Add([]byte{8, 7, 0, 6, 5, 1, 4, 3, 2, 0, 1, 0, 1, 0, 1, 0}, ":b $$ ; '\r:a", true)
	var file File
	if err := file.parse([]byte("reads: {r: {params: {a: {type: string}, b: {type: string}}, steps: [{sql: x}]}}")); err != nil {
		f.Fatal(err)
	}
	f.Fuzz(func(t *testing.T, shape []byte, text string, postgres bool) {
		d, quoted := store.SQLite, "["+strings.ReplaceAll(text, "]", "")+"]"
		if postgres {
			d, quoted = store.Postgres, "$q$"+strings.ReplaceAll(text, "q", "")+"$q$::a"
		}
		names := map[string]ref{":a": {param: 0}, ":b": {param: 1}, ":caller": {param: fromCaller}, ":first.id": {param: fromStep, column: "id"}}
		pieces := []string{
			":a", ":b", ":caller", ":first.id", quoted,
			"'" + strings.ReplaceAll(text, "'", "''") + "'", `"` + strings.ReplaceAll(text, `"`, `""`) + `"`,
			"/*" + strings.ReplaceAll(text, "/", "") + "*/", "--" + lineBreak.ReplaceAllString(text, "") + "\n",
		}
		sql, want := "SELECT ", "SELECT "
		var refs []ref
		for _, choice := range shape {
			piece := pieces[int(choice)%len(pieces)]
			sql += piece + ","
			if r, isName := names[piece]; isName {
				refs = append(refs, r)
				piece = d.Parameter(len(refs))
			}
			want += piece + ","
		}
		s := &step{source: source{sql, &yaml.Node{}}}
		op := &Operation{Params: file.Operations[0].Params, steps: []*step{{as: source{text: "first"}, columns: []store.Column{{Name: "id"}}}, s}}
		if err := op.rewrite(d, 1); err != nil || s.sql != want || !slices.Equal(s.refs, refs) {
			t.Errorf("%q: got %q, %v, %v; want %q, %v", sql, s.sql, s.refs, err, want, refs)
		}
	})
}
