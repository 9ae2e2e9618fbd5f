// Package printable makes other people's text safe to show in a terminal or on a page.
package printable

import (
	"strconv"
	"strings"
	"unicode/utf8"
)

// Text returns s as one line that cannot move the cursor, change colours or reorder what
// follows. Control and format characters, line breaks, tabs and invalid UTF-8 become Go
// escapes such as \x1b. Everything else stays, so a second call changes nothing.
func Text(s string) string { return escape(s, "") }

// Block is Text for a page, where one record must not pose as another. Line breaks and tabs stay.
func Block(s string) string { return escape(s, "\n\t") }

func escape(s, kept string) string {
	var out strings.Builder
	for s != "" {
		r, size := utf8.DecodeRuneInString(s)
		if invalid := r == utf8.RuneError && size == 1; invalid || !strconv.IsGraphic(r) && !strings.ContainsRune(kept, r) {
			out.WriteString(strings.Trim(strconv.Quote(s[:size]), `"`))
		} else {
			out.WriteString(s[:size])
		}
		s = s[size:]
	}
	return out.String()
}
