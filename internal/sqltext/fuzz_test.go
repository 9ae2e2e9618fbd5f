package sqltext_test

import (
	"encoding/binary"
	"slices"
	"strings"
	"testing"

	"modernc.org/libc"
	lib "modernc.org/sqlite/lib"

	"github.com/semel-go/semel/internal/sqltext"
)

var scripts = []string{
	"SELECT 1; SELECT 2",
	"\uFEFF;SELECT ';', 'it''s;' AS \";\", 1 `;`, 2 [;] -- ;\n/* ; */; END",
	"SELECT x'3b', 1.e1, .5, ?1, :a, @b, $c; END",
	"SELECT $a(;), :b::c('), @d(--), #e(\"); END",
	"CREATE TEMP TRIGGER t AFTER INSERT ON a BEGIN SELECT CASE 1 WHEN 1 THEN 2 END; DELETE FROM a; END; END",
	"EXPLAIN QUERY PLAN CREATE TRIGGER t AFTER INSERT ON a BEGIN SELECT 1; END; END",
	"INSERT INTO a VALUES (1) RETURNING b /* open; END",
	`SELECT $$;$$, $a$ $$; $a$, E'\';', b::text /* /* ; */ ; */; END`,
}

// FuzzTokens holds that the tokens lie in order in the text, and that Cut falls between two of them.
func FuzzTokens(f *testing.F) {
	for _, script := range scripts {
		f.Add(script, false)
		f.Add(script, true)
	}
	f.Fuzz(func(t *testing.T, script string, postgres bool) {
		texts := func(sql string) (texts []string) {
			end := 0
			for _, token := range (sqltext.Scanner{SQL: sql, Postgres: postgres}).All() {
				if token.Pos < end || !strings.HasPrefix(sql[token.Pos:], token.Text) || (token.Text == "") != (token.Kind == sqltext.End) {
					t.Fatalf("%q: %+v is out of place", sql, token)
				}
				if end = token.Pos + len(token.Text); token.Kind != sqltext.End && !token.Is(";") {
					texts = append(texts, token.Text)
				}
			}
			return texts
		}
		statement, rest := sqltext.Scanner{SQL: script, Postgres: postgres}.Cut()
		if got, want := append(texts(statement), texts(rest)...), texts(script); !slices.Equal(got, want) {
			t.Errorf("%q is cut into %q, and has %q", script, got, want)
		}
	})
}

// FuzzQuoting holds that any text, quoted or commented out by its dialect's rules, is never code.
func FuzzQuoting(f *testing.F) {
	for _, text := range append(scripts, "", "[[", `\`, "a\r:b") {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		doubling := func(quote string) string { return quote + strings.ReplaceAll(text, quote, quote+quote) + quote }
		without := func(ends string) string {
			if i := strings.IndexAny(text, ends); i >= 0 {
				return text[:i]
			}
			return text
		}
		escaped := strings.NewReplacer(`\`, `\\`, `'`, `\'`).Replace(text)
		for _, c := range []struct {
			postgres, comment bool
			sql, unquoted     string
		}{
			{sql: doubling("'"), unquoted: text},
			{sql: doubling(`"`), unquoted: text},
			{sql: doubling("`"), unquoted: text},
			{sql: "[" + without("]") + "]", unquoted: without("]")},
			{sql: "--" + without("\n") + "\n", comment: true},
			{sql: "/*" + without("/") + "*/", comment: true},
			{postgres: true, sql: doubling("'"), unquoted: text},
			{postgres: true, sql: doubling(`"`), unquoted: text},
			{postgres: true, sql: "E'" + escaped + "'"},
			{postgres: true, sql: "$€$" + without("€") + "$€$"},
			{postgres: true, sql: "--" + without("\r\n") + "\r", comment: true},
			{postgres: true, sql: "/*/*" + without("/") + "*/*/", comment: true},
		} {
			want := []string{c.sql, "after", ""}
			if c.comment {
				want = want[1:]
			}
			tokens := sqltext.Scanner{SQL: c.sql + " after", Postgres: c.postgres}.All()
			if !slices.EqualFunc(tokens, want, func(token sqltext.Token, text string) bool { return token.Text == text }) {
				t.Errorf("%q, PostgreSQL %v: got %+v", c.sql, c.postgres, tokens)
			} else if got := tokens[0].Unquoted(); c.unquoted != "" && got != c.unquoted {
				t.Errorf("%q is unquoted as %q", c.sql, got)
			}
		}
	})
}

// compiler is SQLite's own parser, on a database with the table a (b).
type compiler struct {
	tls *libc.TLS
	db  uintptr
}

const wordSize = 8

func word(address uintptr) uintptr {
	return uintptr(binary.NativeEndian.Uint64(libc.GoBytes(address, wordSize)))
}

func newCompiler(f *testing.F) compiler {
	c := compiler{tls: libc.NewTLS()}
	name, _ := libc.CString(":memory:") // It fails only for lack of memory.
	schema, _ := libc.CString("CREATE TABLE a (b)")
	out := libc.Xcalloc(c.tls, 1, wordSize)
	lib.Xsqlite3_open(c.tls, name, out)
	if c.db = word(out); lib.Xsqlite3_exec(c.tls, c.db, schema, 0, 0, 0) != lib.SQLITE_OK {
		f.Fatal("SQLite does not start")
	}
	return c
}

// first returns the length of a script's first statement with its semicolon, if that compiles.
func (c compiler) first(script string) (length int, ok bool) {
	text, _ := libc.CString(script)
	defer libc.Xfree(c.tls, text)
	out := libc.Xcalloc(c.tls, 2, wordSize)
	defer libc.Xfree(c.tls, out)
	lib.Xsqlite3_prepare_v2(c.tls, c.db, text, -1, out, out+wordSize)
	lib.Xsqlite3_finalize(c.tls, word(out))
	return int(word(out+wordSize) - text), word(out) != 0
}

// FuzzCut holds that Cut ends a statement where SQLite does.
func FuzzCut(f *testing.F) {
	for _, script := range scripts {
		f.Add(script)
	}
	sqlite := newCompiler(f)
	f.Fuzz(func(t *testing.T, script string) {
		// C text ends at a NUL, and a pragma takes effect while it is compiled.
		if strings.Contains(script, "\x00") || strings.Contains(strings.ToLower(script), "pragma") {
			return
		}
		length, ok := sqlite.first(script)
		statement, _ := sqltext.Cut(script)
		if want := script[:max(0, min(length, len(script)))]; ok && (statement == "" || !strings.HasSuffix(want, statement) && !strings.HasSuffix(want, statement+";")) {
			t.Errorf("%q: got %q, and SQLite reads %q", script, statement, want)
		}
	})
}
