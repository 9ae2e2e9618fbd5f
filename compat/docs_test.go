package compat

import (
	"regexp"
	"strings"
	"testing"
)

var (
	linkOrSnippet = regexp.MustCompile("(?ms)\\]\\(\\.\\./compat/([^)]+)\\):$|^```(?:go|sql)\n(.*?)^```$")
	indentation   = regexp.MustCompile(`(?m)^[ \t]+`)
)

// Each snippet must be whole lines of the file that its section has last linked to.
func TestSnippetsAreExcerpts(t *testing.T) {
	recipes := strings.Split(read(t, "../docs/recipes.md"), "\n## ")[1:]
	if len(recipes) == 0 {
		t.Fatal("the page has no recipes")
	}
	for _, section := range append(recipes, read(t, "../docs/endpoints.md")) {
		wantExcerpts(t, section)
	}
}

func wantExcerpts(t *testing.T, section string) {
	t.Helper()
	lines := func(text string) string { return "\n" + indentation.ReplaceAllString(text, "") }
	heading, _, _ := strings.Cut(section, "\n")
	path, snippets := "", 0
	for _, match := range linkOrSnippet.FindAllStringSubmatch(section, -1) {
		if match[1] != "" {
			path = match[1]
			continue
		}
		snippets++
		if path == "" || !strings.Contains(lines(read(t, path)), lines(match[2])) {
			t.Errorf("%s: this is not an excerpt of %q:\n%s", heading, path, match[2])
		}
	}
	if snippets == 0 {
		t.Errorf("%s has no snippet", heading)
	}
}
