package check

import (
	"cmp"
	_ "embed" // For Template.
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"os"
	"time"

	"go.yaml.in/yaml/v3"
)

// Template is a commented check file to start from.
//
//go:embed template.yaml
var Template string

const maxFile = 1 << 20

// File is a check file that has been read and found sound.
type File struct {
	spec
	path string
	base *url.URL
	// root is kept for the lines of mistakes.
	root yaml.Node
}

// spec is what the user writes.
type spec struct {
	URL         string        `yaml:"url"`
	KeyHeader   string        `yaml:"key_header"`
	Headers     headers       `yaml:"headers"`
	Caller      caller        `yaml:"caller"`
	Write       write         `yaml:"write"`
	Changed     write         `yaml:"changed"`
	Count       read          `yaml:"count"`
	OtherCaller *caller       `yaml:"other_caller"`
	Versioned   *versioned    `yaml:"versioned"`
	Start       string        `yaml:"start"`
	Skip        []string      `yaml:"skip"`
	Database    string        `yaml:"database"`
	Timeout     time.Duration `yaml:"timeout"`
	Patience    time.Duration `yaml:"patience"`
	Quiet       time.Duration `yaml:"quiet"`
}

type headers map[string]string

type caller struct {
	TokenEnv   string  `yaml:"token_env"`
	HeadersEnv headers `yaml:"headers_env"`
	Headers    headers `yaml:"headers"`
}

type write struct {
	Method  string  `yaml:"method"`
	Path    string  `yaml:"path"`
	Headers headers `yaml:"headers"`
	Body    string  `yaml:"body"`
}

// read is a GET, and the place of one value in its answer.
type read struct {
	Path string `yaml:"path"`
	// Pointer is nil if it is missing; the empty pointer is the whole answer.
	Pointer *string `yaml:"pointer"`
	Header  string  `yaml:"header"`
}

type versioned struct {
	Write   write `yaml:"write"`
	Version read  `yaml:"version"`
}

// Load reads a check file. Its error names the line and the cause of the first mistake.
func Load(path string) (*File, error) {
	source, err := os.Open(path) //nolint:gosec // The user names the file.
	if err != nil {
		return nil, err
	}
	defer source.Close()
	text, err := io.ReadAll(io.LimitReader(source, maxFile+1))
	if err != nil {
		return nil, err
	}
	f := &File{path: path, spec: spec{
		KeyHeader: "Idempotency-Key",
		Timeout:   10 * time.Second, Patience: 10 * time.Second, Quiet: 100 * time.Millisecond,
	}}
	if len(text) > maxFile {
		return nil, fmt.Errorf("%s: a check file may have 1 MiB at most", path)
	}
	if err := f.decode(text); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	f.Write = f.Write.over(write{Method: http.MethodPost})
	f.Changed = f.Changed.over(f.Write)
	if f.Versioned != nil {
		f.Versioned.Write = f.Versioned.Write.over(write{Method: http.MethodPost})
	}
	if err := f.validate(); err != nil {
		return nil, err
	}
	return f, nil
}

// over fills what w leaves out from base.
func (w write) over(base write) write {
	return write{cmp.Or(w.Method, base.Method), cmp.Or(w.Path, base.Path), merge(base.Headers, w.Headers), cmp.Or(w.Body, base.Body)}
}

// merge lets later headers replace earlier ones, in any letter case.
func merge(layers ...headers) headers {
	merged := headers{}
	for _, layer := range layers {
		for name, value := range layer {
			merged[http.CanonicalHeaderKey(name)] = value
		}
	}
	return merged
}

func (w write) equal(other write) bool {
	return w.Method == other.Method && w.Path == other.Path && w.Body == other.Body && maps.Equal(w.Headers, other.Headers)
}

func (f *File) contentType(w write) string {
	return cmp.Or(merge(f.Headers, w.Headers)["Content-Type"], "application/json")
}
