package service_test

import (
	"testing"

	"github.com/semel-go/semel/internal/server/servertest"
	"github.com/semel-go/semel/internal/store"
	"github.com/semel-go/semel/internal/testdb"
)

const invoices = `
writes:
  put:
    params:
      id: {type: string, format: uuid}
      total: {type: number}
      at: {type: string}
      doc: {type: object}
      paid: {type: boolean, default: false}
      days: {type: integer, default: 1}
    steps:
      - sql: |
          INSERT INTO invoices VALUES (:id, :total, :at, :at::timestamptz AT TIME ZONE 'UTC', :at::date + :days::int, :doc, 'open',
            ARRAY[[:total, NULL], [1, 2]], ARRAY[:id::uuid], '\x00ff', :paid, 'NaN', 'infinity', 'ab') RETURNING *
  double:
    params:
      note: {type: string, default: null}
    steps:
      - sql: SELECT * FROM invoices WHERE doc ? 'n' AND (:note IS NULL OR state::text = :note)
        as: old
        else: none
      - sql: |
          UPDATE invoices SET total = :old.total + :old.total /* :nested /* :comments */ ; */
          WHERE id = :old.id AND at = :old.at AND doc = :old.doc AND state = :old.state AND code = :old.code AND data = :old.data
          RETURNING total, $q$:not; a parameter$q$ AS quoted, E'\':nor this' AS escaped, (ids)[1:1] AS slice
        else: lost
`

func TestPostgresTypesOnTablesThatExist(t *testing.T) {
	t.Parallel()
	d := servertest.Postgres(t)
	testdb.Exec(t, d.Audit(t), `CREATE TYPE state AS ENUM ('open')`, `CREATE TABLE invoices (id UUID PRIMARY KEY, total NUMERIC(32, 2), at TIMESTAMPTZ,
		local TIMESTAMP, due DATE, doc JSONB, state state, grid NUMERIC[], ids UUID[], data BYTEA, paid BOOLEAN, ratio FLOAT8, ends TIMESTAMPTZ, code CHAR(2))`)
	d.Address += "&timezone=Asia/Tokyo"
	r := run(t, d, invoices)
	const id, total = `"0190a3f2-7c1e-7000-8000-000000000001"`, `12345678901234567890123.10`
	request := func(total, at string) string {
		return `{"id":` + id + `,"total":` + total + `,"at":"` + at + `","doc":{"n":9007199254740993}}`
	}
	r.fails("put", request(`1`, "soon"), store.BadValue, `invalid input syntax for type timestamp`)
	r.fails("put", request(`1e40`, "2030-01-02"), store.BadValue, `numeric field overflow`)
	r.fails("put", request(`1`, `2030-01-02\u0000`), store.BadValue, `invalid byte sequence`)
	r.gives("put", request(total, "2030-01-02T03:04:05.5+01:00"), `{"id":`+id+`,"total":`+total+`,"at":"2030-01-02T02:04:05.5Z",`+
		`"local":"2030-01-02T02:04:05.5","due":"2030-01-03","doc":{"n":9007199254740993},"state":"open","grid":[[`+total+`,null],[1,2]],`+
		`"ids":[`+id+`],"data":"AP8=","paid":false,"ratio":"NaN","ends":"infinity","code":"ab"}`)
	r.gives("double", `{}`, `{"total":24691357802469135780246.20,"quoted":":not; a parameter","escaped":"':nor this","slice":[`+id+`]}`)
	r.rejects("double", `{"note":"closed"}`, "none")
}

func TestPostgresIsolation(t *testing.T) {
	t.Parallel()
	r := run(t, servertest.Postgres(t), `
writes:
  strict: {steps: &level [{sql: SELECT current_setting('transaction_isolation') AS level}]}
  loose: {isolation: read committed, steps: *level}
reads:
  look: {steps: *level}
`)
	r.gives("strict", `{}`, `{"level":"serializable"}`)
	r.gives("loose", `{}`, `{"level":"read committed"}`)
	r.gives("look", `{}`, `{"level":"repeatable read"}`)
}

func TestPostgresLane(t *testing.T) {
	t.Parallel()
	r := run(t, servertest.Postgres(t), `
migrations:
  - CREATE TABLE parents (id BIGINT PRIMARY KEY)
  - CREATE TABLE children (parent BIGINT REFERENCES parents DEFERRABLE INITIALLY DEFERRED)
writes:
  plain: {steps: &wait [{sql: SELECT current_setting('lock_timeout') AS wait}]}
  mine: {lane: caller, steps: *wait}
  adopt:
    lane: :id
    params: {id: {type: integer}, parent: {type: integer}}
    steps:
      - sql: INSERT INTO children VALUES (:parent)
      - sql: INSERT INTO parents VALUES (:id) RETURNING current_setting('lock_timeout') AS wait
`)
	// Only a lane waits so briefly for a lock.
	r.gives("plain", `{}`, `{"wait":"10s"}`)
	r.gives("mine", `{}`, `{"wait":"250ms"}`)
	r.gives("adopt", `{"id":1,"parent":1}`, `{"wait":"250ms"}`)
	r.rejects("adopt", `{"id":2,"parent":3}`, "constraint_violation")
}
