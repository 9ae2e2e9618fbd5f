package service

import (
	"context"
	"database/sql"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/semel-go/semel/internal/sqltext"
	"github.com/semel-go/semel/internal/store"
)

// step is one statement of an operation.
type step struct {
	source
	otherwise, as source
	many          bool

	// Set by compile.
	sql     string
	refs    []ref
	columns []store.Column
}

// ref says where the value of a :name comes from.
type ref struct {
	// param is an index into the operation's Params, or one of the two constants.
	param int
	// step and column name a value that an earlier step read.
	step   int
	column string
}

const (
	fromCaller = -1
	fromStep   = -2
)

func readStep(n *yaml.Node) (*step, error) {
	s := &step{}
	err := readFields(n, "a step", fields{
		"sql":  s.readSQL("sql"),
		"else": s.otherwise.read("else"),
		"as":   s.as.read("as"),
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
	case s.node == nil:
		return nil, mistakeAt(n, "a step needs sql")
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

var stepVerbs = []string{"SELECT", "INSERT", "UPDATE", "DELETE", "WITH", "VALUES", "REPLACE", "MERGE"}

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
		if err := op.rewrite(d, i); err != nil {
			return err
		}
		described, err := db.Describe(ctx, s.sql)
		if err != nil {
			return mistakeAt(s.node, "%s", databaseMessage(err))
		}
		s.columns = described.Columns
		last := i == len(op.steps)-1
		switch {
		case described.Writes && !op.Writes:
			return mistakeAt(s.node, "%q is a read, and this step writes", op.Name)
		case s.many && !last:
			return mistakeAt(s.node, "only the last step can have many: true")
		case len(s.columns) == 0 && (s.many || s.as.node != nil):
			return mistakeAt(s.node, "as and many need a statement that returns rows; add RETURNING")
		case s.as.node != nil && (op.paramIndex(s.as.text) >= 0 || op.stepIndex(s.as.text) < i):
			return mistakeAt(s.as.node, "the name %q is taken", s.as.text)
		}
		for j, c := range s.columns {
			if (last || s.as.node != nil) && columnIndex(s.columns, c.Name) < j {
				return mistakeAt(s.node, "two columns are named %q; rename one with AS", c.Name)
			}
			if last && placeholder.MatchString(c.Name) && !strings.Contains(s.text, c.Name) {
				return mistakeAt(s.node, "column %d of the result would be called %q; name it with AS", j+1, c.Name)
			}
		}
	}
	return nil
}

func (op *Operation) stepIndex(name string) int {
	return slices.IndexFunc(op.steps, func(s *step) bool { return s.as.text == name })
}

func columnIndex(columns []store.Column, name string) int {
	return slices.IndexFunc(columns, func(c store.Column) bool { return c.Name == name })
}

func (op *Operation) rewrite(d *store.Dialect, index int) error {
	s := op.steps[index]
	text, rest := sqltext.Cut(s.text)
	if rest != "" {
		return mistakeAt(s.node, "a step holds one statement; make a step of each")
	}
	var tokens []sqltext.Token
	for scanner := (sqltext.Scanner{SQL: text}); len(tokens) == 0 || tokens[len(tokens)-1].Kind != sqltext.End; {
		tokens = append(tokens, scanner.Next())
	}
	if !slices.ContainsFunc(stepVerbs, tokens[0].Is) {
		return mistakeAt(s.node, "a step must be a SELECT, INSERT, UPDATE or DELETE, and this one starts with %q", tokens[0].Text)
	}
	// joined reports a word that follows tokens[i] without a gap.
	joined := func(i int) bool {
		return tokens[i+1].Kind == sqltext.Word && tokens[i+1].Pos == tokens[i].Pos+len(tokens[i].Text)
	}
	var out strings.Builder
	s.refs = nil
	copied := 0
	for i := 0; tokens[i].Kind != sqltext.End; i++ {
		t := tokens[i]
		if t.Is("?") || t.Is("@") && joined(i) || t.Kind == sqltext.Word && t.Text[0] == '$' {
			return mistakeAt(s.node, "write a parameter as :name, not with %q", t.Text[:1])
		}
		if !t.Is(":") || !joined(i) {
			continue
		}
		i++
		name, column := tokens[i].Text, ""
		if tokens[i+1].Is(".") && joined(i+1) {
			i += 2
			column = tokens[i].Text
		}
		r, err := op.resolve(index, name, column)
		if err != nil {
			return err
		}
		s.refs = append(s.refs, r)
		out.WriteString(text[copied:t.Pos] + d.Parameter(len(s.refs)))
		copied = tokens[i].Pos + len(tokens[i].Text)
	}
	s.sql = out.String() + text[copied:]
	return nil
}

func (op *Operation) resolve(index int, name, column string) (ref, error) {
	at, param, from := op.steps[index].node, op.paramIndex(name), op.stepIndex(name)
	switch {
	case column == "" && name == "caller":
		return ref{param: fromCaller}, nil
	case column == "" && param >= 0:
		return ref{param: param}, nil
	case column == "":
		return ref{}, mistakeAt(at, ":%s is not among the params of %q", name, op.Name)
	case from < 0 || from >= index:
		return ref{}, mistakeAt(at, ":%s.%s needs an earlier step with \"as: %s\"", name, column, name)
	case columnIndex(op.steps[from].columns, column) < 0:
		return ref{}, mistakeAt(at, ":%s.%s: the step named %q returns no column %q", name, column, name, column)
	}
	return ref{param: fromStep, step: from, column: column}, nil
}

// Result returns the names of the result's columns, and whether it has many rows.
func (op *Operation) Result() (columns []string, many bool) {
	last := op.steps[len(op.steps)-1]
	for _, c := range last.columns {
		columns = append(columns, c.Name)
	}
	return columns, last.many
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
