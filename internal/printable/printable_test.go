package printable_test

import (
	"testing"

	"github.com/semel-go/semel/internal/printable"
)

func TestText(t *testing.T) {
	for in, want := range map[string]string{
		"":                         "",
		`{"é":"茶 \ 🍵"}` + "\ufffd": `{"é":"茶 \ 🍵"}` + "\ufffd",
		"\x1b[2J\x1b]0;title\a":    `\x1b[2J\x1b]0;title\a`,
		"fail\rpass\n\t\b\x7f":     `fail\rpass\n\t\b\x7f`,
		"\u009b31m \x9b31m":        `\u009b31m \x9b31m`,
		"\u202eliaf\u2028":         `\u202eliaf\u2028`,
	} {
		if got := printable.Text(in); got != want || printable.Text(got) != want {
			t.Errorf("Text(%q) = %q, want %q", in, got, want)
		}
	}
}

func TestBlockKeepsOnlyLineBreaksAndTabs(t *testing.T) {
	const in, want = "a\n\tb\r\u202e\x9b", "a\n\tb" + `\r\u202e\x9b`
	if got := printable.Block(in); got != want {
		t.Errorf("Block(%q) = %q, want %q", in, got, want)
	}
}
