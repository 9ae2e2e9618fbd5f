package service_test

import (
	"testing"

	"github.com/semel-go/semel/internal/server/servertest"
)

func TestSteps(t *testing.T) {
	t.Parallel()
	r := run(t, servertest.Database(t), `
migrations:
  - CREATE TABLE bins (id BIGINT PRIMARY KEY, n BIGINT)
  - INSERT INTO bins VALUES (1, 10), (2, 20), (3, 30)
writes:
  copy:
    isolation: read committed
    params: {from: {type: integer}, to: {type: integer, default: 3}}
    steps:
      - sql: SELECT n FROM bins WHERE id >= :from ORDER BY id
        as: source
      - sql: UPDATE bins SET n = :source.n WHERE id = :to RETURNING n, id;
  bump:
    steps:
      - sql: UPDATE bins SET n = n + 1 RETURNING 1 AS one
  clear:
    params: {id: {type: integer}}
    steps:
      - sql: UPDATE bins SET n = 0
      - sql: WITH unused AS (SELECT 1) DELETE FROM bins WHERE id = :id
        else: unknown_bin
  check:
    steps:
      - sql: UPDATE bins SET n = 0
      - sql: SELECT 1 FROM bins WHERE n > 0
        else: all_empty
reads:
  list:
    params: {from: {type: integer, default: 0}}
    steps:
      - sql: SELECT n FROM bins WHERE id >= :from ORDER BY id
        many: true
`)
	r.gives("list", `{"from":9}`, `{"rows":[]}`)
	r.gives("copy", `{"from":1}`, `{"n":10,"id":3}`)
	r.gives("copy", `{"from":1,"to":9}`, `{}`)
	r.gives("copy", `{"from":9,"to":2}`, `{"n":null,"id":2}`)
	r.gives("bump", `{}`, `{"one":1}`) // Every row changes, though only one is returned.
	r.rejects("clear", `{"id":9}`, "unknown_bin")
	r.rejects("check", `{}`, "all_empty") // The rows that the step before it changed do not count.
	r.gives("list", `{}`, `{"rows":[{"n":11},{"n":null},{"n":11}]}`)
	r.gives("clear", `{"id":1}`, `{}`)
	r.gives("list", `{}`, `{"rows":[{"n":0},{"n":0}]}`)
}

func TestOnlyCodeHoldsParameters(t *testing.T) {
	t.Parallel()
	r := run(t, servertest.Database(t), `
reads:
  echo:
    params: {v: {type: string}}
    steps:
      - sql: SELECT '--' /* -- */ AS dashes
        as: plain
      - sql: |
          SELECT ':v; it''s ?' AS ":w", -- :x; isn't
            /* :y; */ CAST(:v AS TEXT) || :plain.dashes || :caller || :v AS v
`)
	r.gives("echo", `{"v":"');:v"}`, `{":w":":v; it's ?","v":"');:v--local');:v"}`)
}

func TestConstraintsReject(t *testing.T) {
	t.Parallel()
	r := run(t, servertest.Database(t), `
migrations:
  - CREATE TABLE log (id BIGINT)
  - CREATE TABLE parents (id BIGINT PRIMARY KEY)
  - INSERT INTO parents VALUES (1)
  - |
    CREATE TABLE children (
      id BIGINT NOT NULL UNIQUE CHECK (id > 0),
      soon BIGINT REFERENCES parents,
      late BIGINT REFERENCES parents DEFERRABLE INITIALLY DEFERRED)
writes:
  add:
    params:
      id: {type: integer, default: null}
      soon: {type: integer, default: 1}
      late: {type: integer, default: 1}
    steps:
      - sql: INSERT INTO log VALUES (:id)
      - sql: INSERT INTO children VALUES (:id, :soon, :late)
      - sql: INSERT INTO parents SELECT late FROM children WHERE id = :id AND late = 2
      - sql: SELECT count(*) AS logged FROM log
`)
	r.gives("add", `{"id":1}`, `{"logged":1}`)
	for _, params := range []string{`{}`, `{"id":1}`, `{"id":0}`, `{"id":2,"soon":9}`, `{"id":2,"late":9}`} {
		r.rejects("add", params, "constraint_violation")
	}
	r.gives("add", `{"id":2,"late":2}`, `{"logged":2}`) // A later step may make good a deferred one.
}

func TestTriggerRejects(t *testing.T) {
	t.Parallel()
	r := run(t, servertest.SQLite(t), `
migrations:
  - |
    CREATE TABLE t (n INTEGER);
    CREATE TRIGGER odd BEFORE INSERT ON t WHEN new.n % 2 = 0 BEGIN SELECT RAISE(ABORT, 'only odd numbers'); END;
writes:
  add: {params: {n: {type: integer}}, steps: [{sql: "INSERT INTO t VALUES (:n)"}]}
`)
	r.gives("add", `{"n":1}`, `{}`)
	r.rejects("add", `{"n":2}`, "constraint_violation")
}
