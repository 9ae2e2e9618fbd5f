package semelhttp

import (
	"bytes"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode/utf16"
)

const redacted = "[redacted]"

var (
	wordOrNumber = regexp.MustCompile(`^([A-Za-z_-]{1,15}|\d{1,15})$`)
	errEchoed    = errors.New("the response is withheld")
)

// blank returns text without the secrets. doubt is set if that may have taken out data.
func (s secrets) blank(text []byte) (_ []byte, doubt error) {
	for _, c := range s {
		// Hardly any answer has an echo, and this spares those the pattern.
		if slices.ContainsFunc(strings.FieldsFunc(c.value, isMark), func(run string) bool { return !bytes.Contains(text, []byte(run)) }) {
			continue
		}
		echo := echoOf(c.value)
		switch {
		case !echo.Match(text):
		case !c.certain:
			doubt = fmt.Errorf("%w, since it repeats the value of %s; if that is no secret, name it in NotSecret, not_secret or --not-secret", errEchoed, c.name)
		case wordOrNumber.MatchString(c.value):
			doubt = fmt.Errorf("%w, since the credential in %s is so plain that it cannot be told from data; use a longer one", errEchoed, c.name)
		}
		text = echo.ReplaceAllLiteral(text, []byte(redacted))
	}
	return text, doubt
}

func isMark(r rune) bool { return (r < '0' || r > '9') && (r|0x20 < 'a' || r|0x20 > 'z') }

// echoOf matches a value, also where JSON, a URL or HTML has escaped its marks, the first two repeatedly.
func echoOf(value string) *regexp.Regexp {
	var pattern strings.Builder
	for _, r := range value {
		if !isMark(r) {
			pattern.WriteRune(r)
			continue
		}
		pattern.WriteString(`(?i:`)
		for _, unit := range utf16.AppendRune(nil, r) {
			fmt.Fprintf(&pattern, `\\+u%04x`, unit)
		}
		pattern.WriteString(`|`)
		for _, b := range []byte(string(r)) {
			fmt.Fprintf(&pattern, `%%(?:25)*%02x`, b)
		}
		fmt.Fprintf(&pattern, `|&#?\w+;|\\*\x{%x})`, r)
	}
	return regexp.MustCompile(pattern.String())
}

// blankError is blank for an error of net/http, which quotes a malformed response.
func (s secrets) blankError(err error) error {
	if err != nil {
		if text, _ := s.blank([]byte(err.Error())); string(text) != err.Error() {
			return errors.New(string(text))
		}
	}
	return err
}
