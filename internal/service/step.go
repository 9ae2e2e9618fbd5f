package service

import (
	"context"
	"database/sql"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/semel-go/semel/internal/store"
)

// step is one statement of an operation, or one send.
type step struct {
	source
	otherwise, as source
	many          bool
	// send is set in place of the fields above.
	send *send

	// Set by compile.
	sql     string
	refs    []ref
	columns []store.Column
	// yields is set if its rows are the operation's result, or the body of a send.
	yields bool
}

func readStep(n *yaml.Node) (*step, error) {
	s, call := &step{}, &send{}
	err := readFields(n, "a step", fields{
		"send":   call.to.read("send"),
		"stream": call.stream.read("stream"),
		"body":   func(n *yaml.Node) error { call.body = n; return nil },
		"sql":    s.readSQL("sql"),
		"else":   s.otherwise.read("else"),
		"as":     s.as.read("as"),
		"many": func(n *yaml.Node) error {
			if n.Decode(&s.many) != nil {
				return mistakeAt(n, "many must be true or false")
			}
			return nil
		},
	})
	switch {
	case err != nil:
		return nil, err
	case call.to.node != nil && (s.node != nil || s.otherwise.node != nil || s.as.node != nil || s.many):
		return nil, mistakeAt(n, "a step with send takes no sql, else, as or many: start each step with \"- \"")
	case call.to.node != nil:
		return &step{send: call}, nil
	case s.node == nil:
		return nil, mistakeAt(n, "a step needs sql or send")
	case call.body != nil || call.stream.node != nil:
		return nil, mistakeAt(n, "body and stream belong to a step with send")
	case s.otherwise.node != nil && checkName(s.otherwise.node, "") != nil:
		return nil, checkName(s.otherwise.node, "the code")
	case s.as.node != nil:
		return s, checkIdentifier(s.as.node)
	}
	return s, nil
}

var isolations = map[string]sql.IsolationLevel{
	"": sql.LevelSerializable, "serializable": sql.LevelSerializable,
	"repeatable read": sql.LevelRepeatableRead, "read committed": sql.LevelReadCommitted,
}

func readIsolation(n *yaml.Node) (string, error) {
	name := strings.ToLower(strings.NewReplacer("_", " ", "-", " ").Replace(n.Value))
	if _, known := isolations[name]; !known || name == "" {
		return "", mistakeAt(n, "isolation must be serializable, repeatable read or read committed")
	}
	return name, nil
}

// placeholder shows in the name that SQLite gives to a column such as ":a + 1".
var placeholder = regexp.MustCompile(`\?\d`)

// compile replaces each :name with a placeholder and has the database check the SQL.
func (op *Operation) compile(ctx context.Context, d *store.Dialect, db store.Describer) error {
	for _, p := range op.Params {
		if _, err := p.toSQL(d, p.Schema["default"]); err != nil {
			return mistakeAt(p.node, "the default of parameter %q: %w", p.Name, err)
		}
	}
	for i, s := range op.steps {
		if s.send != nil {
			if err := op.compileSend(i); err != nil {
				return err
			}
			continue
		}
		if err := op.rewrite(d, i); err != nil {
			return err
		}
		described, err := db.Describe(ctx, s.sql)
		if err != nil {
			return mistakeAt(s.node, "%s", databaseMessage(err))
		}
		s.columns = described.Columns
		s.yields = op.yields(i)
		switch {
		case described.Writes && !op.Writes:
			return mistakeAt(s.node, "%q is a read, and this step writes", op.Name)
		case s.many && !s.yields:
			return mistakeAt(s.node, "only the last step with sql, or one whose result is sent, can have many: true")
		case len(s.columns) == 0 && (s.many || s.as.node != nil):
			return mistakeAt(s.node, "as and many need a statement that returns rows; add RETURNING")
		case s.as.node != nil && (op.paramIndex(s.as.text) >= 0 || op.stepIndex(s.as.text) < i):
			return mistakeAt(s.as.node, "the name %q is taken", s.as.text)
		}
		for j, c := range s.columns {
			if (s.yields || s.as.node != nil) && columnIndex(s.columns, c.Name) < j {
				return mistakeAt(s.node, "two columns are named %q; rename one with AS", c.Name)
			}
			if s.yields && placeholder.MatchString(c.Name) && !strings.Contains(s.text, c.Name) {
				return mistakeAt(s.node, "column %d of the result would be called %q; name it with AS", j+1, c.Name)
			}
		}
	}
	return nil
}

// yields reports whether anything reads the result of a step before the next statement replaces it.
func (op *Operation) yields(index int) bool {
	for _, later := range op.steps[index+1:] {
		if later.send == nil || later.send.body == nil {
			return later.send != nil
		}
	}
	return true
}

func (op *Operation) stepIndex(name string) int {
	return slices.IndexFunc(op.steps, func(s *step) bool { return s.as.text == name })
}

func columnIndex(columns []store.Column, name string) int {
	return slices.IndexFunc(columns, func(c store.Column) bool { return c.Name == name })
}

// Result returns the names of the result's columns, and whether it has many rows.
func (op *Operation) Result() (columns []string, many bool) { return op.resultBefore(len(op.steps)) }

func (op *Operation) resultBefore(index int) (columns []string, many bool) {
	for _, s := range slices.Backward(op.steps[:index]) {
		if s.send == nil {
			for _, c := range s.columns {
				columns = append(columns, c.Name)
			}
			return columns, s.many
		}
	}
	return nil, false
}

// Codes returns the else codes of the steps.
func (op *Operation) Codes() (codes []string) {
	for _, s := range op.steps {
		if s.otherwise.node != nil {
			codes = append(codes, s.otherwise.text)
		}
	}
	return codes
}
