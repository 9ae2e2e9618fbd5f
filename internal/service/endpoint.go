package service

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"os"
	"regexp"
	"strings"

	"github.com/semel-go/semel/runner"
	"github.com/semel-go/semel/semelhttp"
)

// ReadSecrets reads the targets' credentials from the environment, and checks that each target
// can be sent to. Start does so too.
func (f *File) ReadSecrets() error {
	for _, t := range f.targets {
		if err := t.connect(); err != nil {
			return f.locate(err)
		}
	}
	return nil
}

// urlField is a {field} of a target's URL.
var urlField = regexp.MustCompile(`\{[^{}]*\}`)

// connect sets the endpoint. It adds one field after another, so that a mistake has its line.
func (t *target) connect() error {
	e := &semelhttp.Target{URL: urlField.ReplaceAllString(t.url.text, "field"), Header: http.Header{}, NotSecret: t.notSecret}
	var first error
	check := func(at source, err error) {
		if err == nil {
			err = e.Check(t.kind, nil)
		}
		if first == nil && err != nil {
			first = mistakeAt(at.node, "target %q: %w", t.name.text, err)
		}
	}
	check(t.url, nil)
	e.KeyHeader = t.keyHeader.text
	check(t.keyHeader, nil)
	if t.secretEnv.node != nil {
		var err error
		e.WebhookSecret, err = fromEnvironment(t.secretEnv.text, "secret_env")
		check(t.secretEnv, err)
	}
	for name, value := range t.headers {
		e.Header.Set(name, strings.TrimSpace(value.text))
		check(value, nil)
	}
	credentials := http.Header{}
	for name, s := range t.headersEnv {
		// In "Bearer MAIL_TOKEN", the last word is the variable.
		last := strings.LastIndexByte(s.text, ' ') + 1
		value, err := fromEnvironment(s.text[last:], "headers_env")
		if !strings.HasPrefix(value, s.text[:last]) {
			value = s.text[:last] + value
		}
		e.Header.Set(name, value)
		check(s, err)
		credentials[name] = e.Header[name]
		delete(e.Header, name) // As a credential it is blanked in answers, whatever its name.
	}
	e.URL, e.Credentials = t.url.text, func(_ context.Context, _ runner.Attempt, header http.Header) error {
		maps.Copy(header, credentials)
		return nil
	}
	t.endpoint = e
	return first
}

var usualVariable = regexp.MustCompile(`^[A-Z][A-Z0-9]*(_[A-Z0-9]+)+$`)

func fromEnvironment(name, field string) (string, error) {
	name = strings.Trim(name, "${}")
	switch value := strings.TrimSpace(os.Getenv(name)); {
	case value != "":
		return value, nil
	case usualVariable.MatchString(name):
		return "", fmt.Errorf("the variable %s is not set", name)
	}
	// Any other name is not repeated, since people paste the secret itself there.
	return "", fmt.Errorf("the variable that %s names is not set", field)
}
