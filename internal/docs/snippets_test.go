package docs

import (
	"go/build"
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// omission is the line that stands for any others.
const omission = "// …\n"

var (
	layout     = regexp.MustCompile(`(?m)^\s+`)
	fatalCheck = regexp.MustCompile(`(?m)^if err != nil {\nlog\.(Panic|Fatal)\(err\)\n}\n`)
)

// essence drops indentation, empty lines, and checks that only end the program.
func essence(code string) string {
	return fatalCheck.ReplaceAllString(layout.ReplaceAllString(code, ""), "")
}

// isExcerpt reports whether a snippet is whole lines of source. Both are essences.
func isExcerpt(snippet, source string) bool {
	for stretch := range strings.SplitSeq(snippet, omission) {
		var found bool
		if stretch == "" {
			continue
		} else if _, source, found = strings.Cut("\n"+source, "\n"+stretch); !found {
			return false
		}
	}
	return true
}

// compiled returns the essence of each Go file that the tests of some module build.
func compiled(t *testing.T) (sources []string) {
	t.Helper()
	if err := fs.WalkDir(project, ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && (entry.Name() == "testdata" || entry.Name() == "node_modules" || name != "." && strings.ContainsAny(entry.Name()[:1], "._")):
			return fs.SkipDir
		case path.Ext(name) != ".go":
			return nil
		}
		built, err := build.Default.MatchFile(path.Join("../..", path.Dir(name)), entry.Name())
		if built {
			sources = append(sources, essence(read(t, name)))
		}
		return err
	}); err != nil {
		t.Fatal(err)
	}
	return sources
}

// A block that follows a link to a source file must come from that file, and any other of Go from some compiled one.
func TestSnippetsAreExcerpts(t *testing.T) {
	all, snippets := compiled(t), 0
	for _, page := range pages(t) {
		for _, block := range fence.FindAllStringSubmatch(read(t, page), -1) {
			linked, language, code := block[1], block[2], block[3]
			sources, where := all, "any compiled file"
			if language != "" && path.Ext(linked) == "."+language && !strings.Contains(linked, "://") {
				where = path.Join(path.Dir(page), linked)
				sources = []string{essence(read(t, where))}
			} else if language != "go" {
				continue
			}
			snippets++
			if snippet := essence(code); !slices.ContainsFunc(sources, func(source string) bool { return isExcerpt(snippet, source) }) {
				t.Errorf("%s: this is not in %s; put it in an example_test.go:\n%s", page, where, code)
			}
		}
	}
	if snippets == 0 {
		t.Error("no snippet was found")
	}
}

func TestWhatCountsAsAnExcerpt(t *testing.T) {
	source := essence("a, err := f()\nif err != nil {\n\tlog.Panic(err)\n}\n\n\tb := g(a)\nc := h(b)\nuse(c)\n")
	for snippet, want := range map[string]bool{
		"a, err := f()\nb := g(a)\n":    true,
		"b := g(a)\n// …\nuse(c)\n":     true,
		"b := g(a)\nuse(c)\n":           false,
		"use(c)\n// …\nb := g(a)\n":     false,
		"b := g(a)\n// …\nb := g(a)\n":  false,
		"err := f()\n":                  false,
		"b := g(a)\nc := h(b, extra)\n": false,
	} {
		if isExcerpt(essence(snippet), source) != want {
			t.Errorf("want %t for:\n%s", want, snippet)
		}
	}
}
