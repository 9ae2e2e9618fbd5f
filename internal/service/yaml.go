package service

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/semel-go/semel/internal/sqltext"
	"github.com/semel-go/semel/internal/strictjson"
)

// mistake is an error at a line of the file.
type mistake struct {
	line int
	error
}

func mistakeAt(n *yaml.Node, format string, args ...any) error {
	return mistake{n.Line, fmt.Errorf(format, args...)}
}

// locate puts the file's name, and the line if it is known, before an error.
func (f *File) locate(err error) error {
	if m, ok := errors.AsType[mistake](err); ok {
		return fmt.Errorf("%s: line %d: %w", f.path, m.line, m.error)
	}
	return fmt.Errorf("%s: %w", f.path, err)
}

// remedies holds advice for the library's commonest errors, which do not name their cause.
var remedies = map[string]string{ //nolint:gosec // The token is one of YAML's, and no credential.
	"found character that cannot start any token":    "indent with spaces, not tabs, and quote text that starts with `, @ or %",
	"mapping values are not allowed in this context": "check the indentation and that a plain space follows each colon, and quote text that holds \": \"",
}

// reword makes an error of the YAML library read like the other mistakes.
func reword(err error) error {
	if e, ok := errors.AsType[*yaml.TypeError](err); ok {
		return errors.New(e.Errors[0])
	}
	message := strings.TrimPrefix(err.Error(), "yaml: ")
	if strings.HasSuffix(message, "did not find expected node content") {
		var line int
		_, _ = fmt.Sscanf(message, "line %d:", &line) // For this error the library counts from 0, and leaves that out.
		return fmt.Errorf(`line %d: a value is missing or misplaced; between { } or [ ], quote a ":name"`, line+1)
	}
	for problem, remedy := range remedies {
		if line, found := strings.CutSuffix(message, problem); found {
			// The library leaves out the number of the first line.
			return fmt.Errorf("%s%s: %s", cmp.Or(line, "line 1: "), problem, remedy)
		}
	}
	return errors.New(message)
}

func resolve(n *yaml.Node) *yaml.Node {
	for n.Kind == yaml.AliasNode {
		n = n.Alias
	}
	return n
}

func isNull(n *yaml.Node) bool { return n.ShortTag() == "!!null" }

// readMap calls f for each entry, merged ones too, in the order of the file.
func readMap(n *yaml.Node, what string, f func(key, value *yaml.Node) error) error {
	if n.Kind != yaml.MappingNode && !isNull(n) {
		return mistakeAt(n, "%s must be a mapping, with lines like \"name: value\"", what)
	}
	var entries map[string]yaml.Node
	if err := n.Decode(&entries); err != nil {
		return reword(err)
	}
	keys := make(map[string]*yaml.Node, len(entries))
	for name, value := range entries {
		keys[name] = &yaml.Node{Value: name, Line: value.Line, Column: value.Column}
	}
	for i := 0; i < len(n.Content); i += 2 {
		if key := n.Content[i]; isNull(key) { // The library has dropped the entry.
			return mistakeAt(key, "YAML reads the name %q as no name: quote it", key.Value)
		} else if keys[key.Value] != nil {
			keys[key.Value] = key
		}
	}
	inOrder := func(a, b *yaml.Node) int { return cmp.Or(a.Line-b.Line, a.Column-b.Column) }
	for _, key := range slices.SortedFunc(maps.Values(keys), inOrder) {
		value := entries[key.Value]
		if err := f(key, resolve(&value)); err != nil {
			return err
		}
	}
	return nil
}

// fields maps each known field to its reader.
type fields map[string]func(*yaml.Node) error

func readFields(n *yaml.Node, what string, known fields) error {
	return readMap(n, what, func(key, value *yaml.Node) error {
		if read := known[key.Value]; read != nil {
			return read(value)
		}
		return mistakeAt(key, "%s has the unknown field %q; known are %s", what, key.Value, strings.Join(slices.Sorted(maps.Keys(known)), ", "))
	})
}

func readList(n *yaml.Node, what string, f func(*yaml.Node) error) error {
	if n.Kind != yaml.SequenceNode && !isNull(n) {
		return mistakeAt(n, "%s must be a list, with lines that start with \"- \"", what)
	}
	for _, item := range n.Content {
		if err := f(resolve(item)); err != nil {
			return err
		}
	}
	return nil
}

// read returns a reader that fills s with text that is not blank.
func (s *source) read(what string) func(*yaml.Node) error {
	return func(n *yaml.Node) error {
		if n.Kind != yaml.ScalarNode || isNull(n) || strings.TrimSpace(n.Value) == "" {
			return mistakeAt(n, "%s must be text; quote it, or start it with |, if it holds \": \"", what)
		}
		*s = source{n.Value, n}
		return nil
	}
}

var blockComment = regexp.MustCompile(`(?s)/\*.*?\*/`)

// readSQL is read for SQL. It refuses a -- comment in the styles whose lines YAML joins,
// where the comment would swallow the next line: a WHERE clause, say.
func (s *source) readSQL(what string) func(*yaml.Node) error {
	return func(n *yaml.Node) error {
		if err := s.read(what)(n); err != nil || n.Style&yaml.LiteralStyle != 0 {
			return err
		}
		for scanner, end := (sqltext.Scanner{SQL: s.text}), 0; end < len(s.text); {
			t := scanner.Next()
			if strings.Contains(blockComment.ReplaceAllString(s.text[end:t.Pos], " "), "--") {
				return mistakeAt(n, "a -- comment would hide the lines after it, since YAML joins them: start the SQL with |, or write /* a comment */")
			}
			end = t.Pos + len(t.Text)
		}
		return nil
	}
}

// toJSON converts a node to the values of strictjson.Parse, keeping numbers as written.
func toJSON(n *yaml.Node) (_ any, err error) {
	switch n.ShortTag() {
	case "!!map":
		object := map[string]any{}
		return object, readMap(n, "", func(key, value *yaml.Node) (err error) {
			object[key.Value], err = toJSON(value)
			return err
		})
	case "!!seq":
		array := []any{}
		err = readList(n, "", func(item *yaml.Node) error {
			element, err := toJSON(item)
			array = append(array, element)
			return err
		})
		return array, err
	case "!!null":
		return nil, nil
	case "!!bool":
		return strings.EqualFold(n.Value, "true"), nil
	case "!!int", "!!float":
		number := strings.TrimPrefix(strings.ReplaceAll(n.Value, "_", ""), "+")
		if !json.Valid([]byte(number)) { // 010 is eight to some readers of YAML and ten to others.
			return nil, mistakeAt(n, "write the number %s as JSON would, or quote it if it is text", n.Value)
		}
		value, err := strictjson.Parse([]byte(number))
		if err != nil {
			return nil, mistakeAt(n, "the number %.40s has too many digits", n.Value)
		}
		return value, nil
	}
	return n.Value, nil
}
