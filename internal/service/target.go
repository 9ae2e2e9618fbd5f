package service

import (
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/semel-go/semel/runner"
	"github.com/semel-go/semel/semelhttp"
)

// target is an endpoint that writes send to.
type target struct {
	name, url, keyHeader, secretEnv source
	kind                            runner.Kind
	keyTTL                          time.Duration
	// headers holds values, and headersEnv the variables that hold them.
	headers, headersEnv map[string]source
	notSecret           []string

	// endpoint is set by ReadSecrets, and tool by Start.
	endpoint *semelhttp.Target
	tool     *runner.Tool[[]byte, []byte]
}

func (f *File) readTargets(n *yaml.Node) error {
	return readMap(n, "targets", func(key, value *yaml.Node) error {
		if err := checkName(key, "the target's name"); err != nil {
			return err
		}
		if slices.Contains(reservedTools, key.Value) {
			return mistakeAt(key, "the name %q is reserved", key.Value)
		}
		t := &target{name: source{key.Value, key}, headers: map[string]source{}, headersEnv: map[string]source{}}
		f.targets = append(f.targets, t)
		return t.read(value)
	})
}

// reservedTools are the names that the runner keeps for agents.
var reservedTools = []string{runner.Finish, runner.PolicyTool}

func (t *target) read(n *yaml.Node) error {
	what, at := fmt.Sprintf("target %q", t.name.text), t.name.node
	err := readFields(n, what, fields{
		"url":         t.url.read("url"),
		"kind":        t.readKind,
		"key_ttl":     t.readKeyTTL,
		"key_header":  t.keyHeader.read("key_header"),
		"headers":     t.readHeaders("headers", t.headers),
		"headers_env": t.readHeaders("headers_env", t.headersEnv),
		"not_secret":  t.readNotSecret,
		"secret_env":  t.secretEnv.read("secret_env"),
	})
	switch {
	case err != nil:
		return err
	case t.url.node == nil:
		return mistakeAt(at, "%s needs a url", what)
	case t.kind == "":
		return mistakeAt(at, "%s needs a kind: keyed if it drops a repeat of a key, sealable if it is a Semel service, and otherwise unsafe", what)
	case t.kind == runner.Keyed && t.keyTTL == 0:
		return mistakeAt(at, "%s is keyed, and needs key_ttl: how long it keeps keys, such as 24h", what)
	case t.keyTTL > 0 && t.kind != runner.Keyed && t.kind != runner.Sealable:
		return mistakeAt(at, "%s is %s, and key_ttl is for one that keeps keys", what, t.kind)
	case strings.Contains(t.url.text, "${"):
		return mistakeAt(t.url.node, "a url takes no variables from the environment")
	}
	return nil
}

func (t *target) readKind(n *yaml.Node) error {
	t.kind = runner.Kind(strings.ToLower(strings.ReplaceAll(n.Value, "_", "-")))
	if !slices.Contains([]runner.Kind{runner.Unsafe, runner.Keyed, runner.Sealable, runner.ReadOnly}, t.kind) {
		return mistakeAt(n, "kind must be unsafe, keyed, sealable or read-only")
	}
	return nil
}

func (t *target) readNotSecret(n *yaml.Node) error {
	return readList(n, "not_secret", func(item *yaml.Node) error {
		var name source
		err := name.read("a name under not_secret")(item)
		t.notSecret = append(t.notSecret, name.text)
		return err
	})
}

var days = regexp.MustCompile(`^(\d{1,4})d$`)

func (t *target) readKeyTTL(n *yaml.Node) (err error) {
	text := strings.ReplaceAll(n.Value, " ", "")
	if t.keyTTL, err = time.ParseDuration(days.ReplaceAllString(text, "${1}h")); days.MatchString(text) {
		t.keyTTL *= 24
	}
	if err != nil || t.keyTTL <= 0 {
		return mistakeAt(n, "key_ttl must be a time above zero with its unit, such as 90s, 5m, 24h or 7d")
	}
	return nil
}

// variable matches what a shell would replace.
var variable = regexp.MustCompile(`\$\{\w+\}|\$[A-Z][A-Z0-9_]+$`)

func (t *target) readHeaders(what string, into map[string]source) func(*yaml.Node) error {
	return func(n *yaml.Node) error {
		return readMap(n, what, func(key, value *yaml.Node) error {
			name := http.CanonicalHeaderKey(key.Value)
			if t.headers[name].node != nil || t.headersEnv[name].node != nil {
				return mistakeAt(key, "the header %s is given twice", name)
			}
			var s source
			err := s.read("a header's value")(value)
			if into[name] = s; what == "headers" && variable.MatchString(s.text) {
				return mistakeAt(value, "headers are sent as they are written: put one that names a variable under headers_env")
			}
			return err
		})
	}
}
