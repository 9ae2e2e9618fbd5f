package semelhttp

import (
	"bytes"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
)

// secrets are the credentials of one request. A target may echo them, and its answer is stored.
type secrets []string

// shortestSecret is in bytes. Anything shorter could be in an answer by chance.
const shortestSecret = 8

var harmlessHeader = regexp.MustCompile(`(?i)^(accept|content-|if-|host$|date$|user-agent$|idempotency-key$|semel-|last-event-id$|mcp-(protocol-version$|method$|name$|param-))`)

// secretsOf returns what has a credential's name in the URL's query or in the headers, and
// every header that was not yet in plain.
func secretsOf(template string, plain, sent http.Header) (s secrets) {
	_, rawQuery, _ := strings.Cut(template, "?")
	query, _ := url.ParseQuery(rawQuery) // It returns the pairs that it could read.
	for name, values := range query {
		for _, value := range values {
			if isSecret(name) && !placeholder.MatchString(value) {
				s = append(s, value, strings.ReplaceAll(value, " ", "+"))
			}
		}
	}
	for name, values := range sent {
		for _, value := range values {
			if (isSecret(name) || !slices.Contains(plain[name], value)) && !harmlessHeader.MatchString(name) {
				s = append(s, partsOf(value)...)
			}
		}
	}
	s = slices.DeleteFunc(s, func(secret string) bool { return len(secret) < shortestSecret })
	slices.SortFunc(s, func(a, b string) int { return len(b) - len(a) }) // One may hold another.
	return s
}

// partsOf returns the secrets in a value such as "Bearer X", "Basic X" or "a=X; b=Y".
func partsOf(value string) (parts []string) {
	words := strings.FieldsFunc(value, func(r rune) bool { return r == ' ' || r == ',' || r == ';' })
	if len(words) > 1 && !strings.Contains(words[0], "=") {
		parts = append(parts, value)
		if pair, err := base64.StdEncoding.DecodeString(words[1]); err == nil && strings.EqualFold(words[0], "Basic") {
			user, password, _ := strings.Cut(string(pair), ":")
			if len(password) < shortestSecret { // Then the user's name is the API key.
				password = user
			}
			parts = append(parts, password)
		}
		words = words[1:]
	}
	for _, word := range words {
		_, assigned, _ := strings.Cut(word, "=")
		// Of a list of pairs, such as cookies, only the values are secret.
		if parts = append(parts, strings.Trim(assigned, `"`)); len(words) == 1 || strings.Trim(assigned, "=") == "" {
			parts = append(parts, word)
		}
	}
	return parts
}

// blank returns text without the secrets, also where JSON, a URL or HTML has escaped their marks.
func (s secrets) blank(text []byte) []byte {
	isMark := func(r rune) bool { return (r < '0' || r > '9') && (r|0x20 < 'a' || r|0x20 > 'z') }
	for _, secret := range s {
		// Hardly any answer has an echo, and this spares those the pattern.
		if slices.ContainsFunc(strings.FieldsFunc(secret, isMark), func(run string) bool { return !bytes.Contains(text, []byte(run)) }) {
			continue
		}
		var pattern strings.Builder
		for _, r := range secret {
			if isMark(r) {
				fmt.Fprintf(&pattern, `(?i:\\u%04x|%%%02[1]x|&#?\w+;|\\*\x{%[1]x})`, r)
			} else {
				pattern.WriteRune(r)
			}
		}
		text = regexp.MustCompile(pattern.String()).ReplaceAllLiteral(text, []byte("[redacted]"))
	}
	return text
}

// blankError is blank for an error of net/http, which quotes a malformed response.
func (s secrets) blankError(err error) error {
	if err != nil {
		if text := string(s.blank([]byte(err.Error()))); text != err.Error() {
			return errors.New(text)
		}
	}
	return err
}
