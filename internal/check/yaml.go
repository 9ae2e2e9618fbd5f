package check

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"reflect"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v3"
)

func (f *File) decode(text []byte) error {
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	decoder.KnownFields(true)
	if err := decoder.Decode(&f.spec); errors.Is(err, io.EOF) {
		return errors.New("the file is empty; semel check --init prints one to start from")
	} else if err != nil {
		return explain(err)
	}
	for {
		var more yaml.Node
		switch err := decoder.Decode(&more); {
		case errors.Is(err, io.EOF):
			return yaml.Unmarshal(text, &f.root)
		case err != nil:
			return explain(err)
		case more.Content[0].ShortTag() != "!!null":
			return fmt.Errorf("line %d: a second document starts here; a check file has one", more.Line)
		}
	}
}

var (
	unknownField = regexp.MustCompile(`(?s)^(line \d+): field (.*) not found in type (\S+)$`)
	wrongType    = regexp.MustCompile(`(?s)^(line \d+): cannot unmarshal .* into (\S+)$`)
)

// explain puts an error of the YAML library in the file's terms instead of Go's.
func explain(err error) error {
	typeError, ok := errors.AsType[*yaml.TypeError](err)
	if !ok {
		message := strings.TrimPrefix(err.Error(), "yaml: ")
		if strings.Contains(message, "UTF-") {
			return fmt.Errorf("%s: save the file as UTF-8", message)
		}
		if strings.HasPrefix(message, "found ") || strings.HasPrefix(message, "mapping values ") {
			message = "line 1: " + message // The library leaves out the number of the first line.
		}
		return fmt.Errorf("%s: indent with spaces, put a space after each colon, and put JSON and placeholders in 'single quotes'", message)
	}
	message := typeError.Errors[0]
	if m := unknownField.FindStringSubmatch(message); m != nil {
		return fmt.Errorf("%s: unknown field %q; known here are %s", m[1], m[2], fieldsOf(m[3]))
	}
	m := wrongType.FindStringSubmatch(message)
	if m == nil {
		return errors.New(message)
	}
	switch m[2] {
	case "string":
		return fmt.Errorf("%s: this must be text; put JSON and placeholders in 'single quotes'", m[1])
	case "[]string":
		return fmt.Errorf("%s: this must be a list, such as [restart]", m[1])
	case "time.Duration":
		return fmt.Errorf("%s: this must be a time with its unit, such as 500ms or 10s", m[1])
	}
	return fmt.Errorf("%s: this must be a mapping, with lines like \"name: value\" and a plain space after each colon", m[1])
}

func fieldsOf(goType string) string {
	var names []string
	for _, section := range []any{spec{}, caller{}, write{}, read{}, versioned{}} {
		if t := reflect.TypeOf(section); t.String() == goType {
			for field := range t.Fields() {
				names = append(names, field.Tag.Get("yaml"))
			}
		}
	}
	return strings.Join(names, ", ")
}

// mistake is an error at a field such as "write.path". A missing field gets its section's line.
func (f *File) mistake(field, format string, args ...any) error {
	node := f.root.Content[0]
	line := node.Line
	for name := range strings.SplitSeq(field, ".") {
		for i := 0; i+1 < len(node.Content); i += 2 {
			if key := node.Content[i]; strings.EqualFold(key.Value, name) {
				line, node = key.Line, node.Content[i+1]
				break
			}
		}
	}
	return fmt.Errorf("%s: line %d: %s %s", f.path, line, field, fmt.Sprintf(format, args...))
}
