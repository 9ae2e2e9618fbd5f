package service_test

import (
	"strings"
	"testing"

	"github.com/semel-go/semel/internal/server/servertest"
	"github.com/semel-go/semel/internal/testdb"
)

// sound is the file that each mistake is made in.
const sound = `migrations:
  - CREATE TABLE notes (id BIGINT PRIMARY KEY, body TEXT)
  - INSERT INTO notes VALUES (1, 'one')
writes:
  edit:
    params:
      id: {type: integer}
    steps:
      - sql: SELECT body FROM notes WHERE id = :id
        as: old
        else: unknown_note
      - sql: UPDATE notes SET body = :old.body WHERE id = :id
reads:
  list:
    steps:
      - sql: SELECT id FROM notes
        many: true
`

// mistake replaces the first match of old. Its cause is reported at line, or at none if that is 0.
type mistake struct {
	name, old, new string
	line           int
	cause          string
}

func checkMistakes(t *testing.T, database func(*testing.T) testdb.Database, mistakes []mistake) {
	d := database(t)
	for _, m := range mistakes {
		t.Run(m.name, func(t *testing.T) { refuses(t, d, strings.Replace(sound, m.old, m.new, 1), m.line, m.cause) })
	}
	// This would fail had any of them left its migrations behind, recorded or not.
	run(t, d, strings.NewReplacer("'one'", "'uno'", "body TEXT", "body TEXT NOT NULL").Replace(sound)).gives("list", `{}`, `{"rows":[{"id":1}]}`)
}

func TestMistakesOfForm(t *testing.T) {
	t.Parallel()
	checkMistakes(t, servertest.Database, []mistake{
		{"lane of no parameter", "    params:", "    lane: ib\n    params:", 6, `"edit" has no parameter "ib"`},
		{"empty", sound, "# nothing\n", 0, "the file is empty"},
		{"too large", "reads:", strings.Repeat("\n", 4<<20) + "reads:", 0, "larger than"},
		{"not UTF-8", "'one'", "'caf\xe9'", 0, "UTF-8"},
		{"prose", sound, "hello\n", 1, "must be a mapping"},
		{"no operations", sound, "migrations: []\n", 1, "no writes and no reads"},
		{"tab", "  edit:", "\tedit:", 5, "not tabs"},
		{"code fence", "migrations:", "```yaml\nmigrations:", 1, "cannot start any token"},
		{"colon in text", "SELECT id FROM", "SELECT 'id: ' FROM", 16, "quote text that holds"},
		{"second document", "reads:", "---\nreads:", 13, "one YAML document"},
		{"third document", "reads:", "---\n---\nreads:", 14, "one YAML document"},
		{"repeated field", "reads:", "writes:", 13, "already defined"},
		{"unknown anchor", "{type: integer}", "*whole", 0, "unknown anchor 'whole'"},
		{"anchor within itself", "{type: integer}", "&a {not: *a}", 0, "contains itself"},
		{"unknown section", "reads:", "read:", 13, `unknown field "read"; known are callers, migrations, reads, targets, writes`},
		{"unknown field", "else:", "els:", 11, `unknown field "els"`},
		{"name that is null", "  list:", "  null:", 14, "quote it"},
		{"bad name", "  list:", "  my list:", 14, `"my list" must be a letter`},
		{"write and read", "  list:", "  edit:", 14, "both a write and a read"},
		{"no steps", "  list:", "  none: {}\n  list:", 14, `"none" has no steps`},
		{"steps as a mapping", "- sql: SELECT id", "  sql: SELECT id", 16, "steps must be a list"},
		{"step without sql", "sql: SELECT id FROM notes", "else: x", 16, "a step needs sql"},
		{"blank sql", "SELECT id FROM notes", "", 16, "sql must be text"},
		{"migration as a mapping", "'one'", "'one: 1'", 3, "a migration must be text"},
		{"description as a list", "    params:", "    description: [a]\n    params:", 6, "description must be text"},
		{"bad code", "unknown_note", "no such note", 11, `the code "no such note"`},
		{"bad many", "many: true", "many: 2", 17, "true or false"},
		{"bad isolation", "    params:", "    isolation: none\n    params:", 6, "isolation must be"},
	})
}

func TestMistakesInParams(t *testing.T) {
	t.Parallel()
	const schema = "{type: integer}"
	checkMistakes(t, servertest.Database, []mistake{
		{"caller", "id: {", "caller: {", 7, "reserved"},
		{"key", "id: {", "idempotency_key: {", 7, "reserved"},
		{"bad name", "id: {", "note-id: {", 7, "letters, digits and _"},
		{"bare type", schema, "integer", 7, "such as {type: string}"},
		{"unknown type", schema, "{type: int}", 7, "must be one of 'array'"},
		{"unknown keyword", schema, "{minimun: 1}", 7, "minimun: unknown"},
		{"nested keyword", schema, "{items: {minimun: 1}}", 7, "items.minimun: unknown"},
		{"bad pattern", schema, `{pattern: "("}`, 7, "not valid regex"},
		{"reference to a file", schema, `{$ref: "file:///schema.json"}`, 7, "schema.json"},
		{"octal", schema, "{minimum: 010}", 7, "as JSON would"},
		{"endless number", schema, "{default: 1e-999999999}", 7, "too many digits"},
		{"default against schema", schema, "{minimum: 1, default: 0}", 7, "breaks its schema"},
		{"default too large", schema, "{type: integer, default: 99999999999999999999}", 7, "does not fit in 64 bits"},
	})
}

func TestMistakesInSQL(t *testing.T) {
	t.Parallel()
	const list = "SELECT id FROM notes"
	checkMistakes(t, servertest.Database, []mistake{
		{"syntax in a migration", "INSERT INTO", "INSERT INTU", 3, "syntax error"},
		{"commit in a migration", "'one')", "'one'); COMMIT", 3, "leave out BEGIN, COMMIT"},
		{"failing migration", "(1, 'one')", "(1, 'one'), (1, 'two')", 3, "migration 2: "},
		{"syntax", list, "SELECT id FROM notes WHERE AND", 16, "syntax error"},
		{"unknown table", list, "SELECT id FROM nots", 16, "nots"},
		{"unknown column", "SET body", "SET bdoy", 12, "bdoy"},
		{"unknown parameter", "id = :id", "id = :di", 9, ":di is not among the params"},
		{"unknown step", ":old.body", ":odl.body", 12, `needs an earlier step with "as: odl"`},
		{"own step", "id = :id", "id = :old.body", 9, "needs an earlier step"},
		{"unknown column of a step", ":old.body", ":old.id", 12, `returns no column "id"`},
		{"question mark", "id = :id", "id = ?", 9, "as :name"},
		{"dollar", "id = :id", "id = $1", 9, "as :name"},
		{"at sign", "id = :id", "id = @id", 9, "as :name"},
		{"two statements", list, list + "; DELETE FROM notes", 16, "one statement"},
		{"commit", list, "COMMIT", 16, `starts with "COMMIT"`},
		{"read that writes", list, "DELETE FROM notes RETURNING id", 16, "is a read, and this step writes"},
		{"early many", "as: old", "as: old\n        many: true", 9, "only the last step"},
		{"as without rows", "SELECT body FROM", "DELETE FROM", 9, "add RETURNING"},
		{"as of a parameter", "as: old", "as: id", 10, `"id" is taken`},
		{"equal columns", list, "SELECT id, id FROM notes", 16, `two columns are named "id"`},
		{"comment in folded text", "UPDATE notes SET body = :old.body", ">\n          UPDATE notes SET body = NULL -- clear it\n         ", 12, "start the SQL with |"},
		{"comment in plain text", "(1, 'one')", "(1, 'one') -- and then\n    , (2, 'two')", 3, "start the SQL with |"},
	})
}

func TestMistakesOnSQLite(t *testing.T) {
	t.Parallel()
	checkMistakes(t, servertest.SQLite, []mistake{
		{"unnamed column", "UPDATE notes SET body = :old.body", "SELECT :id + 1 FROM notes", 12, "name it with AS"},
		{"mistyped name in quotes", "SET body = :old.body", `SET body = "bdoy"`, 12, "no such column"},
	})
}

func TestMistakesInCallers(t *testing.T) {
	t.Setenv("A_TOKEN", "secret")
	t.Setenv("B_TOKEN", "secret")
	t.Setenv("BLANK_TOKEN", " ")
	mistakes := []mistake{
		{name: "empty", line: 18, cause: "callers is empty"},
		{name: "no token", new: "a: {allow: [list]}", line: 19, cause: "needs token_env"},
		{name: "blank token", new: "a: {token_env: BLANK_TOKEN}", line: 19, cause: "is not set"},
		{name: "shared token", new: "a: {token_env: A_TOKEN}\n  b: {token_env: B_TOKEN}", line: 20, cause: "the same token"},
		{name: "unknown operation", new: "a: {token_env: A_TOKEN, allow: [lsit]}", line: 19, cause: `allow names "lsit"`},
		{name: "allow as text", new: "a: {token_env: A_TOKEN, allow: list}", line: 19, cause: "allow must be a list"},
	}
	for i, m := range mistakes {
		mistakes[i].old, mistakes[i].new = sound, sound+"callers:\n  "+m.new
	}
	checkMistakes(t, servertest.Database, mistakes)

	if _, err := start(t, servertest.Database(t), sound+"callers: {a: {token_env: pasted-secret}}"); err == nil || strings.Contains(err.Error(), "pasted-secret") {
		t.Errorf("a token in place of its variable's name gave: %v", err)
	}
}
