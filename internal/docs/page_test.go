package docs

import (
	"io/fs"
	"os"
	"regexp"
	"testing"
)

var project = os.DirFS("../..")

// fence matches a code block, with the file that the line before it ends by linking to.
var fence = regexp.MustCompile("(?ms)(?:\\]\\(([^)\n]+)\\):\n\n)?^ *```(\\w*)\n(.*?)^ *```$")

func pages(t *testing.T) []string {
	t.Helper()
	names, err := fs.Glob(project, "docs/*.md")
	if len(names) == 0 {
		t.Fatalf("no page was found: %v", err)
	}
	return append(names, "README.md", "CHANGELOG.md")
}

func read(t *testing.T, name string) string {
	t.Helper()
	text, err := fs.ReadFile(project, name)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}
