package service_test

import (
	"strings"
	"testing"

	"github.com/semel-go/semel"
	"github.com/semel-go/semel/internal/server/servertest"
	"github.com/semel-go/semel/internal/testdb"
)

func TestSavedAnotherWayIsTheSameFile(t *testing.T) {
	t.Parallel()
	d := servertest.Database(t)
	text := strings.Replace(sound, "- INSERT INTO notes VALUES", "- |\n    INSERT INTO notes -- The first.\n    VALUES", 1)
	windows := "\uFEFF" + strings.ReplaceAll(text, "\n", "\r\n")
	for _, same := range []string{windows, text, "---\n" + text + "---\n", strings.ReplaceAll(text, "\n", " \n")} {
		run(t, d, same).gives("list", `{}`, `{"rows":[{"id":1}]}`)
	}
	refuses(t, d, strings.Replace(windows, "else:", "els:", 1), 13, "els")
}

func TestAnchors(t *testing.T) {
	t.Parallel()
	r := run(t, servertest.Database(t), `
reads:
  first:
    params: &params
      a: &count {type: integer, minimum: 1}
    steps:
      - &guard {sql: "SELECT 1 WHERE :a < 10", else: too_many}
  second:
    params:
      <<: *params
      b: {<<: *count, minimum: 5}
    steps:
      - *guard
      - sql: SELECT CAST(:a AS BIGINT) + :b AS sum
`)
	r.gives("second", `{"a":1,"b":5}`, `{"sum":6}`)
	r.rejects("second", `{"a":10,"b":5}`, "too_many")
	r.fails("second", `{"a":1,"b":4}`, semel.ErrInvalid, "at least 5")
	r.fails("second", `{"a":1,"b":"5"}`, semel.ErrInvalid, "want integer")
}

func withMigration(text, sql string) string {
	return strings.Replace(text, "writes:", "  - "+sql+"\nwrites:", 1)
}

func TestMigrationsRunOnce(t *testing.T) {
	t.Parallel()
	d := servertest.Database(t)
	run(t, d, sound)
	longer := withMigration(sound, "UPDATE notes SET id = id + 1")
	refuses(t, d, strings.Replace(longer, "SET body", "SET bdoy", 1), 13, "bdoy")
	run(t, d, sound).gives("list", `{}`, `{"rows":[{"id":1}]}`)
	for range 2 {
		run(t, d, longer).gives("list", `{}`, `{"rows":[{"id":2}]}`)
	}
	refuses(t, d, strings.Replace(longer, "'one'", "'uno'", 1), 3, "migration 2: it was edited after it ran")
	refuses(t, d, sound, 2, "has run 3 migrations, and this file has only 2")
	// With nothing to migrate, the steps are still checked.
	refuses(t, d, strings.Replace(longer, "SET body", "SET bdoy", 1), 13, "bdoy")
}

func TestTablesThatExistAlready(t *testing.T) {
	t.Parallel()
	d := servertest.Database(t)
	_, operations, _ := strings.Cut(sound, "writes:")
	text := "writes:" + operations
	refuses(t, d, text, 6, "notes")
	testdb.Exec(t, d.Audit(t), "CREATE TABLE notes (id BIGINT, body TEXT)", "INSERT INTO notes VALUES (7, '')")
	run(t, d, text).gives("list", `{}`, `{"rows":[{"id":7}]}`)
}

func TestTableRebuildKeepsChildren(t *testing.T) {
	t.Parallel()
	d := servertest.SQLite(t)
	before := withMigration(sound, "CREATE TABLE tags (note BIGINT REFERENCES notes ON DELETE CASCADE); INSERT INTO tags VALUES (1)")
	before = strings.Replace(before, "reads:", "  orphan: {steps: [{sql: INSERT INTO tags VALUES (9)}]}\nreads:", 1)
	run(t, d, before)
	rebuild := withMigration(before, `|
    PRAGMA foreign_keys = OFF;
    CREATE TABLE rebuilt (id BIGINT PRIMARY KEY, body TEXT NOT NULL);
    INSERT INTO rebuilt SELECT * FROM notes;
    DROP TABLE notes;
    ALTER TABLE rebuilt RENAME TO notes;
    PRAGMA foreign_keys = ON;`)
	refuses(t, d, strings.Replace(rebuild, "* FROM notes", "* FROM notes WHERE id > 1", 1), 0, `leaves a row of "tags" without its parent`)
	r := run(t, d, rebuild)
	r.rejects("orphan", `{}`, "constraint_violation")
	if tags := testdb.Value[int](t, d.Audit(t), "SELECT count(*) FROM tags JOIN notes ON id = note"); tags != 1 {
		t.Errorf("%d tags are left, want 1", tags)
	}
}
