package service_test

import (
	"testing"

	"github.com/semel-go/semel"
	"github.com/semel-go/semel/internal/server/servertest"
	"github.com/semel-go/semel/internal/store"
)

func TestRefusalNamesTheRule(t *testing.T) {
	t.Parallel()
	r := run(t, servertest.Database(t), `
reads:
  check:
    params:
      big: {maximum: 9007199254740992, default: null}
      price: {exclusiveMinimum: 0.05, exclusiveMaximum: 1000, default: null}
      either: {anyOf: [{type: string}, {minimum: 5}], default: null}
      day: {format: date, default: 2030-01-02}
      lines: {items: {properties: {n: {type: integer}}, additionalProperties: false}, default: []}
    steps: [{sql: SELECT 1 AS ok}]
`)
	r.gives("check", `{"big":9007199254740992,"either":5}`, `{"ok":1}`)
	for params, cause := range map[string]string{
		`{"big":9007199254740993}`:    `"big": must be at most 9007199254740992`,
		`{"price":0.05}`:              "must be above 0.05",
		`{"price":1e3}`:               "must be below 1000",
		`{"either":4}`:                "want string; or must be at least 5",
		`{"day":"2030-02-30"}`:        "not valid date",
		`{"lines":[{},{"n":"1"}]}`:    "1.n: got string, want integer",
		`{"lines":[{"m":1}]}`:         "'m' not allowed",
		`{"z":1,"a":1,"big":1,"m":1}`: `unknown parameter "a"`,
	} {
		r.fails("check", params, semel.ErrInvalid, cause)
	}
}

func TestBareNullAsATypeNamesTheRemedy(t *testing.T) {
	t.Parallel()
	refuses(t, servertest.SQLite(t), `reads: {r: {params: {v: {type: [string, null]}}, steps: [{sql: SELECT 1}]}}`, 1, `type.1: write "null" in quotes`)
}

func TestJSONParameterHoldsItsCharacters(t *testing.T) {
	t.Parallel()
	r := run(t, servertest.Database(t), `
reads:
  find:
    params: {tags: {type: array, default: ["<R&D>"]}}
    steps: [{sql: "SELECT 1 AS ok WHERE CAST(:tags AS TEXT) LIKE '%<R&D>%'"}]
`)
	for _, params := range []string{`{}`, `{"tags":["<R&D>"]}`, `{"tags":[{"\u003cR&D>\n":1}]}`} {
		r.gives("find", params, `{"ok":1}`)
	}
}

func TestParametersOnSQLite(t *testing.T) {
	t.Parallel()
	r := run(t, servertest.SQLite(t), `
reads:
  any: {params: {v: {}}, steps: &echo [{sql: "SELECT typeof(:v) AS type, :v AS v"}]}
  integer: {params: {v: {type: integer}}, steps: *echo}
  number: {params: {v: {type: number}}, steps: *echo}
`)
	for _, c := range []struct{ schema, sent, sqlType, value string }{
		{"any", `null`, "null", `null`},
		{"any", `true`, "integer", `1`},
		{"any", `""`, "text", `""`},
		{"any", `"a\u0000é"`, "text", `"a\u0000é"`},
		{"any", `{"b":[9007199254740993],"a":1.10}`, "text", `"{\"a\":1.10,\"b\":[9007199254740993]}"`},
		{"integer", `-9223372036854775808`, "integer", `-9223372036854775808`},
		{"integer", `1e3`, "integer", `1000`},
		{"integer", `9007199254740993.0`, "integer", `9007199254740993`},
		{"number", `3`, "real", `3`},
		{"number", `0.10`, "real", `0.1`},
		{"number", `1e30`, "real", `1e+30`},
		{"number", `9007199254740993`, "integer", `9007199254740993`},
	} {
		r.gives(c.schema, `{"v":`+c.sent+`}`, `{"type":"`+c.sqlType+`","v":`+c.value+`}`)
	}
	r.fails("integer", `{"v":-9223372036854775809}`, semel.ErrInvalid, "does not fit in 64 bits")
	for _, number := range []string{"0.12345678901234567890", "1e400", "1e-400"} {
		r.fails("number", `{"v":`+number+`}`, semel.ErrInvalid, "would round")
	}
}

func TestJSONFormOfSQLiteTypes(t *testing.T) {
	t.Parallel()
	r := run(t, servertest.SQLite(t), `
migrations:
  - CREATE TABLE t (i INTEGER PRIMARY KEY, r REAL, d DECIMAL(9, 2), s TEXT, b BLOB, yes boolean, no BOOL, j JSON, bad JSON, at TIMESTAMP, none BOOLEAN)
writes:
  put:
    steps:
      - sql: |
          INSERT INTO t VALUES (9223372036854775807, 0.1, '1.10', '"é"', x'00ff', 1, 0,
            '{"n": 9007199254740993}', '{', '2030-01-02 03:04:05', NULL) RETURNING *
  infinite: {steps: [{sql: DELETE FROM t}, {sql: SELECT 1e999 AS x}]}
  misfit: {steps: [{sql: DELETE FROM t}, {sql: INSERT INTO t (i) VALUES ('one')}]}
reads:
  get: {steps: [{sql: SELECT * FROM t}]}
`)
	const want = `{"i":9223372036854775807,"r":0.1,"d":1.1,"s":"\"é\"","b":"AP8=","yes":true,"no":false,` +
		`"j":{"n":9007199254740993},"bad":"{","at":"2030-01-02 03:04:05","none":null}`
	r.gives("put", `{}`, want)
	r.fails("infinite", `{}`, semel.ErrNotApplied, `column "x" has no JSON form`)
	r.fails("misfit", `{}`, store.BadValue, "step 2 of misfit failed: datatype mismatch")
	r.gives("get", `{}`, want)
}
