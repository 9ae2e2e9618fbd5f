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

	"github.com/semel-go/semel/runner"
)

// secret is a value of a request that a target may echo, and that must not be stored.
type secret struct {
	value string
	// name is that of its header or query parameter.
	name string
	// certain is set for a credential. Any other may be data, such as an account's id.
	certain bool
}

// secrets are those of one request, longest first, since one may hold another.
type secrets []secret

const (
	// shortestSecret is in bytes. Anything shorter could be in an answer by chance.
	shortestSecret = 8
	redacted       = "[redacted]"
)

var (
	credentialName = regexp.MustCompile(`(?i)authorization|token|secret|password|credential|api[-_]?key|jwt|^mcp-session-id$`)
	harmlessHeader = regexp.MustCompile(`(?i)^(accept|content-|if-|semel-|mcp-param-)|` +
		`^(host|date|user-agent|prefer|cache-control|idempotency-key|last-event-id|mcp-method|mcp-name|traceparent|tracestate)$|` +
		`(^|-)(version|(tenant|organization|region)(-id)?|(account|project|request|correlation)-id)$`)

	errEchoed = errors.New("the response is withheld")
)

// secretsOf returns what has a credential's name in the URL's query or in the headers, and every
// header that was not yet in plain. It leaves out what is known to be no secret.
func (t *Target) secretsOf(a runner.Attempt, plain http.Header, sent *http.Request) (s secrets) {
	open := []string{sent.URL.Host, sent.URL.Path} // What the request shows anyway.
	declared := func(name string) bool {
		return slices.ContainsFunc(t.NotSecret, func(n string) bool { return strings.EqualFold(n, name) })
	}
	_, rawQuery, _ := strings.Cut(t.URL, "?")
	query, _ := url.ParseQuery(rawQuery) // It returns the pairs that it could read.
	for name, values := range query {
		for _, value := range values {
			if !isSecret(name) || declared(name) {
				open = append(open, value)
			} else if certain := credentialName.MatchString(name); !placeholder.MatchString(value) {
				s = append(s, secret{value, name, certain}, secret{strings.ReplaceAll(value, " ", "+"), name, certain})
			}
		}
	}
	for name, values := range sent.Header {
		for _, value := range values {
			suspect := isSecret(name) || !slices.Contains(plain[name], value)
			if suspect && !declared(name) && (credentialName.MatchString(name) || !harmlessHeader.MatchString(name)) {
				s = append(s, partsOf(name, value)...)
			} else {
				open = append(open, value)
			}
		}
	}
	s = slices.DeleteFunc(s, func(c secret) bool {
		holds := func(text string) bool { return strings.Contains(text, c.value) }
		// The journal has the call's own values already, so to blank those would hide nothing.
		return len(c.value) < shortestSecret || holds(a.Owner) || holds(a.Key) || bytes.Contains(a.Params, []byte(c.value)) ||
			!c.certain && slices.ContainsFunc(open, holds)
	})
	for i, c := range s {
		s[i].certain = slices.ContainsFunc(s, func(other secret) bool { return other.certain && other.value == c.value })
	}
	slices.SortFunc(s, func(a, b secret) int { return len(b.value) - len(a.value) })
	return s
}

// partsOf returns the secrets in a header's value such as "Bearer X", "Basic X" or "a=X; b=Y".
func partsOf(name, value string) (parts secrets) {
	certain := credentialName.MatchString(name)
	add := func(part string, certain bool) { parts = append(parts, secret{part, name, certain}) }
	words := strings.FieldsFunc(value, func(r rune) bool { return r == ' ' || r == ',' || r == ';' })
	if len(words) > 1 && !strings.Contains(words[0], "=") {
		add(value, certain)
		if pair, err := base64.StdEncoding.DecodeString(words[1]); err == nil && strings.EqualFold(words[0], "Basic") {
			user, password, _ := strings.Cut(string(pair), ":")
			if add(password, certain); len(password) < shortestSecret { // Then the user's name may be the API key.
				add(user, certain && password == "")
			}
		}
		words = words[1:]
	}
	for _, word := range words {
		label, assigned, _ := strings.Cut(word, "=")
		// Of a list of pairs, such as cookies, only the values are secret, and not all of those.
		if add(strings.Trim(assigned, `"`), credentialName.MatchString(label)); len(words) == 1 || strings.Trim(assigned, "=") == "" {
			add(word, certain)
		}
	}
	return parts
}

// blank returns text without the secrets, also where JSON, a URL or HTML has escaped their marks.
// doubt is set if that may have taken out data.
func (s secrets) blank(text []byte) (_ []byte, doubt error) {
	isMark := func(r rune) bool { return (r < '0' || r > '9') && (r|0x20 < 'a' || r|0x20 > 'z') }
	for _, c := range s {
		// Hardly any answer has an echo, and this spares those the pattern.
		if slices.ContainsFunc(strings.FieldsFunc(c.value, isMark), func(run string) bool { return !bytes.Contains(text, []byte(run)) }) {
			continue
		}
		var pattern strings.Builder
		for _, r := range c.value {
			if isMark(r) {
				fmt.Fprintf(&pattern, `(?i:\\u%04x|%%%02[1]x|&#?\w+;|\\*\x{%[1]x})`, r)
			} else {
				pattern.WriteRune(r)
			}
		}
		echo := regexp.MustCompile(pattern.String())
		if !c.certain && echo.Match(text) {
			doubt = fmt.Errorf("%w, since it repeats the value of %s; if that is no secret, name it in NotSecret, not_secret or --not-secret", errEchoed, c.name)
		}
		text = echo.ReplaceAllLiteral(text, []byte(redacted))
	}
	return text, doubt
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
