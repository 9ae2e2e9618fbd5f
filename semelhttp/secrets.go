package semelhttp

import (
	"bytes"
	"encoding/base64"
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
	// name is that of its header, cookie or query parameter.
	name string
	// certain is set for a credential. Any other may be data, such as an account's id.
	certain bool
}

// secrets are those of one request, longest first, since one may hold another.
type secrets []secret

const (
	// shortestSecret is in bytes. Anything shorter could be in an answer by chance.
	shortestSecret = 8
	// longestID is in bytes. A longer value may be signed, and so be a session.
	longestID = 40
)

var (
	credentialName = regexp.MustCompile(`(?i)authorization|token|secret|password|credential|api[-_]?key|jwt|^mcp-session-id$`)
	// keyName has the names that only a request gives to a secret.
	keyName        = regexp.MustCompile(`(?i)^(code|sig|pass|passwd|pwd|appid)$|signature$|(access|auth|private|subscription|license)key$`)
	harmlessHeader = regexp.MustCompile(`(?i)^(accept|content-|if-|semel-|mcp-param-)|` +
		`^(host|date|user-agent|prefer|cache-control|idempotency-key|last-event-id|mcp-method|mcp-name|traceparent|tracestate|stripe-account|stripe-context)$`)
	// dataName is that of a header, or of a pair in one, that says for whom, where or when.
	dataName = regexp.MustCompile(`(?i)(^|[-_])(version|timestamp|timezone|tz|locale|lang|language|country|currency|` +
		`(tenant|organization|project|region)([-_]id)?|(account|org|workspace|team|user|customer|merchant|store|shop|request|correlation)[-_]id)$`)
)

// secretsOf returns what has a secret's name in the URL's query or in the headers, and every
// header that was not yet in plain. It leaves out what is known to be no secret.
func (t *Target) secretsOf(a runner.Attempt, plain http.Header, sent *http.Request) (s secrets) {
	open := []string{sent.URL.Host, sent.URL.Path} // What the request shows anyway.
	declared := func(name string) bool {
		return slices.ContainsFunc(t.NotSecret, func(n string) bool { return strings.EqualFold(n, name) })
	}
	address, _, _ := strings.Cut(t.URL, "#")
	_, query, _ := strings.Cut(address, "?")
	for pair := range strings.FieldsFuncSeq(query, func(r rune) bool { return r == '&' }) { // url.ParseQuery would drop a malformed one, which is sent.
		name, value, _ := strings.Cut(pair, "=")
		if decoded, err := url.QueryUnescape(name); err == nil {
			name = decoded
		}
		if !suggestsSecret(name) || declared(name) {
			open = append(open, spellings(value)...)
		} else if !placeholder.MatchString(value) {
			s = append(s, assigned(name, value, name)...)
		}
	}
	for name, values := range sent.Header {
		for _, value := range values {
			suspect := !slices.Contains(plain[name], value) || suggestsSecret(name)
			if suspect && !declared(name) && (credentialName.MatchString(name) || !harmlessHeader.MatchString(name) && !dataName.MatchString(name)) {
				s = append(s, partsOf(name, value)...)
			} else {
				open = append(open, value)
			}
		}
	}
	s = slices.DeleteFunc(s, func(c secret) bool {
		holds := func(text string) bool { return strings.Contains(text, c.value) }
		// The journal has the call's own values already, so to blank those would hide nothing.
		return len(c.value) < shortestSecret || declared(c.name) || holds(a.Owner) || holds(a.Key) || bytes.Contains(a.Params, []byte(c.value)) ||
			!c.certain && slices.ContainsFunc(open, holds)
	})
	for i, c := range s {
		s[i].certain = slices.ContainsFunc(s, func(other secret) bool { return other.certain && other.value == c.value })
	}
	slices.SortFunc(s, func(a, b secret) int { return len(b.value) - len(a.value) })
	return s
}

func suggestsSecret(name string) bool { return isSecret(name) || keyName.MatchString(name) }

// spellings returns a value as it is sent, and as a server may decode it.
func spellings(value string) []string {
	inPath, _ := url.PathUnescape(value) // Either is empty if the value is not encoded.
	inQuery, _ := url.QueryUnescape(value)
	return slices.Compact([]string{value, inPath, inQuery})
}

// assigned returns the secrets in "label=value".
func assigned(label, value, name string) (s secrets) {
	certain := credentialName.MatchString(label)
	for _, spelling := range spellings(strings.Trim(value, `"`)) {
		s = append(s, secret{spelling, name, certain})
	}
	return s
}

// partsOf returns the secrets in a header's value such as "Bearer X", "Basic X", "token ID:X" or "a=X; b=Y".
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
		if strings.HasSuffix(name, "Authorization") { // It starts with a scheme.
			words = words[1:]
		}
	}
	for _, word := range words {
		label, rest, _ := strings.Cut(word, "=")
		isPair := strings.Trim(rest, "=") != ""
		if !isPair || len(words) == 1 && name != "Cookie" { // A lone word may be a token with an equals sign.
			add(word, certain)
			if _, afterID, _ := strings.Cut(word, ":"); certain {
				add(afterID, true)
			}
		}
		switch {
		case !isPair, len(rest) <= longestID && dataName.MatchString(label) && !suggestsSecret(label):
		case name == "Cookie": // Under its own name, so that NotSecret need not give up the others.
			parts = append(parts, assigned(label, rest, label)...)
		default:
			parts = append(parts, assigned(label, rest, name)...)
		}
	}
	return parts
}
