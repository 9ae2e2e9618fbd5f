package sqltext_test

import (
	"slices"
	"testing"

	"github.com/semel-go/semel/internal/sqltext"
)

func TestCut(t *testing.T) {
	const trigger = "CREATE TRIGGER t AFTER INSERT ON a BEGIN SELECT CASE 1 WHEN 1 THEN 2 END; DELETE FROM b; END"
	const tempTrigger = "create /* ; */ temp trigger t after insert on a begin select 1; -- ;\n end"
	for _, c := range []struct{ script, statement, rest string }{
		{"", "", ""},
		{" ;; -- nothing\n/* at all */;", "", ""},
		{"SELECT 1", "SELECT 1", ""},
		{"SELECT 1; -- the end", "SELECT 1", ""},
		{"\uFEFF;SELECT 1;;\r\nSELECT 2; SELECT 3", "SELECT 1", "SELECT 2; SELECT 3"},
		{"SELECT ';', 'it''s;', \";\", `;`, [;]; END", "SELECT ';', 'it''s;', \";\", `;`, [;]", "END"},
		{"SELECT 1 -- ;\n/* ; */; END", "SELECT 1 -- ;\n/* ; */", "END"},
		{`SELECT '\'; END`, `SELECT '\'`, "END"},
		{"SELECT 'open; END", "SELECT 'open; END", ""},
		{"SELECT 1 /* open; END", "SELECT 1 /* open; END", ""},
		{"BEGIN; SELECT 1; END", "BEGIN", "SELECT 1; END"},
		{trigger, trigger, ""},
		{trigger + "; END", trigger, "END"},
		{tempTrigger + "; END", tempTrigger, "END"},
		{"DROP TRIGGER t; END", "DROP TRIGGER t", "END"},
	} {
		if statement, rest := sqltext.Cut(c.script); statement != c.statement || rest != c.rest {
			t.Errorf("Cut(%q) = %q, %q; want %q, %q", c.script, statement, rest, c.statement, c.rest)
		}
	}
}

func TestScanner(t *testing.T) {
	marks := map[sqltext.Kind]string{sqltext.Word: "w ", sqltext.Quoted: "q ", sqltext.Symbol: "s "}
	for sql, want := range map[string][]string{
		" \t-- a\n/* b */":  nil,
		"a_1 $2 größe 42":   {"w a_1", "w $2", "w größe", "w 42"},
		"'a''b' \"c\"`d`''": {"q 'a''b'", `q "c"`, "q `d`", "q ''"},
		"[a b]":             {"q [a b]"},
		":a::text":          {"s :", "w a", "s ::", "w text"},
		"1-2/3--4":          {"w 1", "s -", "w 2", "s /", "w 3"},
		"a/*/b*/@c":         {"w a", "s @", "w c"},
		"'open":             {"q 'open"},
	} {
		var got []string
		scanner := sqltext.Scanner{SQL: sql}
		for token := scanner.Next(); token.Kind != sqltext.End; token = scanner.Next() {
			got = append(got, marks[token.Kind]+token.Text)
			if sql[token.Pos:token.Pos+len(token.Text)] != token.Text {
				t.Errorf("%q: %q is not at byte %d", sql, token.Text, token.Pos)
			}
		}
		if !slices.Equal(got, want) {
			t.Errorf("%q gives %q, want %q", sql, got, want)
		}
	}
}

func TestToken(t *testing.T) {
	for text, isKeyword := range map[string]bool{"eND": true, `"End"`: false, "'END'": false, "[end]": false, "`end`": false} {
		token := (&sqltext.Scanner{SQL: text}).Next()
		if token.Is("END") != isKeyword || token.Name() != "end" {
			t.Errorf("%s: Is gives %v and Name %q", text, token.Is("END"), token.Name())
		}
	}
}

func TestCutPostgres(t *testing.T) {
	for _, want := range []string{
		"SELECT $$;$$, $a$ $$; $a$, $1, $2",
		`SELECT E'\\', e'\';''', '\'`,
		"SELECT /* /* ; */ ; */ a[1], '[', `",
		"CREATE TRIGGER t AFTER INSERT ON a EXECUTE FUNCTION f()",
	} {
		if statement, rest := (sqltext.Scanner{SQL: want + "; END", Postgres: true}).Cut(); statement != want || rest != "END" {
			t.Errorf("got %q, %q; want %q, END", statement, rest, want)
		}
	}
}
