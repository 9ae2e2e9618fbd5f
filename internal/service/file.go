// Package service runs the operations of a service file. It knows nothing of how requests arrive.
package service

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// maxFile is the size of the largest service file.
const maxFile = 4 << 20

// File is a service file whose form has been checked.
type File struct {
	path       string
	migrations []source
	targets    []*target
	// Operations holds the writes and the reads, in the file's order.
	Operations []*Operation
	// Callers is empty if the service has only the caller Local.
	Callers []*Caller
}

// Local is the one caller of a file that declares none.
const Local = "local"

// Operation is a write or a read.
type Operation struct {
	Name         string
	Description  string
	Writes       bool
	Params       []*Param
	steps        []*step
	isolation    string
	lane         source
	storeRequest bool
}

// Caller is who may call, and what.
type Caller struct {
	Name string
	// allow is nil if every operation is allowed.
	allow    []string
	tokenEnv source
}

// source is a piece of text and the place where it stands.
type source struct {
	text string
	node *yaml.Node
}

// Load reads a service file. An error names the line of the mistake.
func Load(path string) (*File, error) {
	file, err := os.Open(path) //nolint:gosec // The operator names the file.
	if err != nil {
		return nil, err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, maxFile+1))
	if err != nil {
		return nil, err
	}
	f := &File{path: path}
	if len(data) > maxFile {
		return nil, fmt.Errorf("%s: the file is larger than %d bytes", path, maxFile)
	}
	if err := f.parse(data); err != nil {
		return nil, f.locate(err)
	}
	return f, nil
}

// readDocument returns the root of the file's one document.
func readDocument(data []byte) (root *yaml.Node, err error) {
	for decoder := yaml.NewDecoder(bytes.NewReader(data)); ; {
		var document yaml.Node
		if err = decoder.Decode(&document); err == nil {
			// The library finds repeated keys and runaway aliases only when it decodes.
			err = document.Decode(new(any))
		}
		switch {
		case errors.Is(err, io.EOF) && root == nil:
			return nil, errors.New("the file is empty: it needs writes or reads")
		case errors.Is(err, io.EOF):
			return root, nil
		case err != nil:
			return nil, reword(err)
		case isNull(document.Content[0]):
		case root != nil:
			return nil, mistakeAt(&document, "a service file holds one YAML document")
		default:
			root = document.Content[0]
		}
	}
}

func (f *File) parse(data []byte) error {
	root, err := readDocument(data)
	if err != nil {
		return err
	}
	var callers *yaml.Node
	err = readFields(root, "the file", fields{
		"migrations": func(n *yaml.Node) error {
			return readList(n, "migrations", func(item *yaml.Node) error {
				f.migrations = append(f.migrations, source{})
				return f.migrations[len(f.migrations)-1].readSQL("a migration")(item)
			})
		},
		"writes":  func(n *yaml.Node) error { return f.readOperations(n, true) },
		"reads":   func(n *yaml.Node) error { return f.readOperations(n, false) },
		"targets": f.readTargets,
		"callers": func(n *yaml.Node) error { callers = n; return nil },
	})
	switch {
	case err != nil:
		return err
	case len(f.Operations) == 0:
		return mistakeAt(root, "the file declares no writes and no reads")
	case callers != nil:
		err = f.readCallers(callers)
	}
	return cmp.Or(err, f.findTargets())
}

var validName = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9_.-]{0,63}$`)

func checkName(at *yaml.Node, what string) error {
	if !validName.MatchString(at.Value) {
		return mistakeAt(at, "%s %q must be a letter and up to 63 more letters, digits, _, . or -", what, at.Value)
	}
	return nil
}

func (f *File) readOperations(n *yaml.Node, writes bool) error {
	return readMap(n, "the operations", func(key, value *yaml.Node) error {
		if err := checkName(key, "the operation's name"); err != nil {
			return err
		}
		if f.Operation(key.Value) != nil {
			return mistakeAt(key, "%q is both a write and a read", key.Value)
		}
		op := &Operation{Name: key.Value, Writes: writes}
		f.Operations = append(f.Operations, op)
		if err := op.read(value); err != nil {
			return err
		}
		if len(op.steps) == 0 {
			return mistakeAt(key, "%q has no steps", op.Name)
		}
		return op.checkLane()
	})
}

func (op *Operation) read(n *yaml.Node) error {
	known := fields{
		"description": func(n *yaml.Node) error {
			if op.Description = n.Value; n.Kind != yaml.ScalarNode {
				return mistakeAt(n, "description must be text")
			}
			return nil
		},
		"params": func(n *yaml.Node) error {
			return readMap(n, "params", func(key, value *yaml.Node) error {
				p, err := readParam(key, value)
				op.Params = append(op.Params, p)
				return err
			})
		},
		"steps": func(n *yaml.Node) error {
			return readList(n, "steps", func(item *yaml.Node) error {
				s, err := readStep(item)
				op.steps = append(op.steps, s)
				return err
			})
		},
	}
	if op.Writes {
		known["isolation"] = func(n *yaml.Node) (err error) { op.isolation, err = readIsolation(n); return err }
		known["lane"] = op.lane.read("lane")
		known["store_request"] = func(n *yaml.Node) error {
			if n.Decode(&op.storeRequest) != nil {
				return mistakeAt(n, "store_request must be true or false")
			}
			return nil
		}
	}
	return readFields(n, fmt.Sprintf("%q", op.Name), known)
}

func (f *File) readCallers(n *yaml.Node) error {
	err := readMap(n, "callers", func(key, value *yaml.Node) error {
		c := &Caller{Name: key.Value}
		f.Callers = append(f.Callers, c)
		if err := checkName(key, "the caller's name"); err != nil {
			return err
		}
		err := readFields(value, fmt.Sprintf("caller %q", c.Name), fields{
			"token_env": c.tokenEnv.read("token_env"),
			"allow": func(n *yaml.Node) error {
				c.allow = []string{}
				return readList(n, "allow", func(item *yaml.Node) error {
					if c.allow = append(c.allow, item.Value); f.Operation(item.Value) == nil {
						return mistakeAt(item, "allow names %q, which is no write or read", item.Value)
					}
					return nil
				})
			},
		})
		if err == nil && c.tokenEnv.node == nil {
			return mistakeAt(key, "caller %q needs token_env, the variable that holds its token", c.Name)
		}
		return err
	})
	if err == nil && len(f.Callers) == 0 { // Read as "no callers", it would open the service to every local program.
		return mistakeAt(n, "callers is empty: add one, or remove the field")
	}
	return err
}

// Operation returns the write or read of that name, or nil.
func (f *File) Operation(name string) *Operation {
	if i := slices.IndexFunc(f.Operations, func(op *Operation) bool { return op.Name == name }); i >= 0 {
		return f.Operations[i]
	}
	return nil
}

// Title is the file's name without its folder and extension.
func (f *File) Title() string { return strings.TrimSuffix(filepath.Base(f.path), filepath.Ext(f.path)) }
