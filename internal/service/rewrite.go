package service

import (
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/semel-go/semel/internal/sqltext"
	"github.com/semel-go/semel/internal/store"
)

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

var stepVerbs = []string{"SELECT", "INSERT", "UPDATE", "DELETE", "WITH", "VALUES", "REPLACE", "MERGE"}

// rewrite sets a step's sql and refs: each :name becomes a placeholder.
func (op *Operation) rewrite(d *store.Dialect, index int) error {
	s := op.steps[index]
	text, rest := d.Scan(s.text).Cut()
	if rest != "" {
		return mistakeAt(s.node, "a step holds one statement; make a step of each")
	}
	tokens := d.Scan(text).All()
	if !slices.ContainsFunc(stepVerbs, tokens[0].Is) {
		return mistakeAt(s.node, "a step must be a SELECT, INSERT, UPDATE or DELETE, and this one starts with %q", tokens[0].Text)
	}
	// named reports a name that follows tokens[i] without a gap.
	named := func(i int) bool {
		next := tokens[i+1]
		return next.Kind == sqltext.Word && next.Pos == tokens[i].Pos+len(tokens[i].Text) && (next.Text[0] > '9' || d == store.SQLite)
	}
	var out strings.Builder
	s.refs = nil
	copied := 0
	for i := 0; tokens[i].Kind != sqltext.End; i++ {
		t := tokens[i]
		// PostgreSQL has the operators ? and @, and would read @amount as a column's absolute value.
		if t.Kind == sqltext.Word && t.Text[0] == '$' ||
			t.Is("?") && (d == store.SQLite || slices.ContainsFunc([]string{"=", "<", "(", ","}, tokens[i-1].Is)) ||
			t.Is("@") && named(i) && (d == store.SQLite || op.paramIndex(tokens[i+1].Text) >= 0) {
			return mistakeAt(s.node, "write a parameter as :name, not with %q", t.Text[:1])
		}
		if !t.Is(":") || !named(i) {
			continue
		}
		i++
		name, column := tokens[i].Text, ""
		if tokens[i+1].Is(".") && named(i+1) {
			i += 2
			column = tokens[i].Text
		}
		r, sqlType, err := op.resolve(s.node, index, name, column)
		if err != nil {
			return err
		}
		s.refs = append(s.refs, r)
		placeholder := d.Parameter(len(s.refs))
		if sqlType == "" && tokens[i+1].Is("IS") {
			sqlType = "text" // Nothing else in ":note IS NULL" gives it a type.
		}
		if d == store.Postgres && sqlType != "" {
			placeholder = "CAST(" + placeholder + " AS " + sqlType + ")"
		}
		out.WriteString(text[copied:t.Pos] + placeholder)
		copied = tokens[i].Pos + len(tokens[i].Text)
	}
	s.sql = out.String() + text[copied:]
	return nil
}

// resolve finds a :name or :name.column, and its type in PostgreSQL. Text has none, so
// that it takes the type of its place: a UUID, a date or an enum.
func (op *Operation) resolve(at *yaml.Node, index int, name, column string) (_ ref, sqlType string, _ error) {
	param, from := op.paramIndex(name), op.stepIndex(name)
	switch {
	case column == "" && name == "caller":
		return ref{param: fromCaller}, "", nil
	case column == "" && param >= 0:
		return ref{param: param}, op.Params[param].sqlType(), nil
	case column == "":
		return ref{}, "", mistakeAt(at, ":%s is not among the params of %q", name, op.Name)
	case from < 0 || from >= index:
		return ref{}, "", mistakeAt(at, ":%s.%s needs an earlier step with \"as: %s\"", name, column, name)
	}
	i := columnIndex(op.steps[from].columns, column)
	if i < 0 {
		return ref{}, "", mistakeAt(at, ":%s.%s: the step named %q returns no column %q", name, column, name, column)
	}
	// Quoted, the catalog's name of a type has no default length to cut a value to.
	if sqlType = strings.ToLower(op.steps[from].columns[i].Type); sqlType == "text" || sqlType == "varchar" {
		sqlType = ""
	} else if sqlType != "" {
		sqlType = `"` + sqlType + `"`
	}
	return ref{param: fromStep, step: from, column: column}, sqlType, nil
}
