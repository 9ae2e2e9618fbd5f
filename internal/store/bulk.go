package store

import (
	"encoding/hex"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

var postgresOnly = regexp.MustCompile(`\{([^}]*)\}`)

// Either is SQL for a statement whose text in braces is for PostgreSQL alone.
func (s Schema) Either(text string) string {
	if s.Dialect == Postgres {
		return s.SQL(postgresOnly.ReplaceAllString(text, "$1"))
	}
	return s.SQL(postgresOnly.ReplaceAllString(text, ""))
}

// Bulk is a statement for many rows of values. PostgreSQL gets them all at once, as arrays.
// SQLite has no round trips to save, and runs it for each.
type Bulk struct {
	sql      string
	postgres bool
}

var bulkValue = regexp.MustCompile(`@\w+`)

// Bulk compiles text as Either does. In it, @name is a row's value and ROWS is the table of
// all rows. values lists them as "name type, name type".
func (s Schema) Bulk(values, text string) Bulk {
	var names, arrays []string
	for value := range strings.SplitSeq(values, ", ") {
		name, kind, _ := strings.Cut(value, " ")
		names = append(names, name)
		arrays = append(arrays, fmt.Sprintf("$%d::%s[]", len(names), kind))
	}
	text = bulkValue.ReplaceAllStringFunc(text, func(name string) string {
		if s.Dialect == Postgres {
			return "u." + name[1:]
		}
		return "$" + strconv.Itoa(1+slices.Index(names, name[1:]))
	})
	text = strings.ReplaceAll(text, "ROWS", fmt.Sprintf("unnest(%s) AS u(%s)", strings.Join(arrays, ", "), strings.Join(names, ", ")))
	return Bulk{s.Either(text), s.Dialect == Postgres}
}

// For returns the statements that serve rows.
func (b Bulk) For(rows ...[]any) []*Statement {
	if b.postgres && len(rows) > 0 {
		arrays := make([]any, len(rows[0]))
		for column := range arrays {
			arrays[column] = array(rows, column)
		}
		rows = [][]any{arrays}
	}
	statements, all := make([]*Statement, len(rows)), make([]Statement, len(rows))
	for i, row := range rows {
		all[i] = Statement{SQL: b.sql, Args: row}
		statements[i] = &all[i]
	}
	return statements
}

// Writing is For for a statement that writes one row at most for each of rows, and on
// PostgreSQL returns that one's first value, a number. Once they have been sent, written adds
// those numbers to a set.
func (b Bulk) Writing(rows ...[]any) (statements []*Statement, written func(into map[int64]bool)) {
	statements = b.For(rows...)
	var returned []int64
	if b.postgres && len(rows) > 0 {
		statements[0].Each = func(r Row) error { returned = append(returned, r.Int(0)); return nil }
	}
	return statements, func(into map[int64]bool) {
		for _, id := range returned {
			into[id] = true
		}
		for i, s := range statements {
			if s.Changed > 0 {
				into[rows[i][0].(int64)] = true
			}
		}
	}
}

// array returns a column in PostgreSQL's text form, the one that every driver can send.
func array(rows [][]any, column int) string {
	text := make([]byte, 0, 32*len(rows))
	for _, row := range rows {
		switch text = append(text, ','); v := row[column].(type) {
		case int64:
			text = strconv.AppendInt(text, v, 10)
		case string:
			text = append(text, '"')
			for i := range len(v) {
				if v[i] == '"' || v[i] == '\\' {
					text = append(text, '\\')
				}
				text = append(text, v[i])
			}
			text = append(text, '"')
		case []byte:
			text = hex.AppendEncode(append(text, `\\x`...), v)
		default:
			text = append(text, "NULL"...)
		}
	}
	text[0] = '{'
	return string(append(text, '}'))
}
