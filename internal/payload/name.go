package payload

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"
)

const maxPart = 255

// CheckName refuses a name that not every database, header and log can hold.
func CheckName(part, name string) error {
	switch {
	case name == "":
		return fmt.Errorf("the %s is empty", part)
	case len(name) > maxPart:
		return fmt.Errorf("the %s is %d bytes long; the limit is %d", part, len(name), maxPart)
	case !utf8.ValidString(name) || strings.ContainsFunc(name, unicode.IsControl):
		return fmt.Errorf("the %s holds a control character or invalid UTF-8", part)
	}
	return nil
}
