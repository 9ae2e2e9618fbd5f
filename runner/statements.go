package runner

import (
	"strings"

	"github.com/semel-go/semel/internal/store"
)

// operation names a write of the journal. One commit runs them in this order.
type operation int

const (
	insertTask operation = iota
	updateTask
	renewTask
	insertCall
	updateCall
	renewCall
	// shelveCall takes a call off the due list until those before it in its stream have ended.
	shelveCall
	// promote makes the first call of a stream due.
	promote
	// wake makes a task due, since one of its calls has ended without it.
	wake
	operations
)

// statements is the runner's SQL for one schema.
type statements struct {
	// limits starts each transaction on PostgreSQL.
	limits                       string
	writes                       [operations]store.Bulk
	enqueue, lockStreams         store.Bulk
	anyCallsDue, anyTasksDue     store.Bulk
	markTasks, deleteSteps       store.Bulk
	deleteCalls                  store.Bulk
	call, steps, dueCalls, holds string
	outbox, task, dueTasks       string
}

const (
	callColumns = `c.id, c.key, c.owner, c.tool, c.origin, c.created, c.stamp, c.state, c.outcome, c.due, c.terms, c.events, c.params, c.result`
	taskColumns = `t.id, t.key, t.owner, t.name, t.task_id, t.stamp, t.wakes, t.due, t.terms, t.events, t.input, t.result`
	fromCalls   = ` FROM SCHEMA.semel_calls AS c `
	fromTasks   = ` FROM SCHEMA.semel_tasks AS t `
	// A step's key is its task's, a hyphen and more; the full stop sorts right after the hyphen.
	stepsOfT = `c.key > t.key || '-' AND c.key < t.key || '.'`
)

func statementsFor(d store.Schema) statements {
	const (
		// What changes with a call's state.
		state     = `stamp bigint, key text, changed bigint, state text, outcome text, due bigint, stream bigint, resource bigint, stuck bigint, events text, result bytea`
		newCall   = state + `, owner text, tool text, origin text, created bigint, terms text, params bytea`
		intoCalls = ` INTO SCHEMA.semel_calls AS c (stamp, key, changed, state, outcome, due, stream, resource, stuck, events, result, owner, tool, origin, created, terms, params)`
		ofCall    = `@stamp, @key, @changed, @state, @outcome, @due, @stream, @resource, @stuck, @events, @result, @owner, @tool, @origin, @created, @terms, @params`
		taskState = `stamp bigint, key text, status text, due bigint, idle bigint, events text, result bytea`
		// A write that meets its own stamp succeeds again, so an unclear commit is simply repeated.
		// It sets a column without a constraint, so that it cannot abort.
		unlessTaken = ` ON CONFLICT (key) DO UPDATE SET result = c.result WHERE c.stamp = excluded.stamp {RETURNING c.stamp}`
		unchanged   = ` {FROM ROWS} WHERE c.key = @key AND (c.stamp = @old OR c.stamp = @stamp) {RETURNING c.stamp}`
		lease       = `stamp bigint, key text, due bigint`
		renew       = ` AS c SET due = @due {FROM ROWS} WHERE c.key = @key AND c.stamp = @stamp {RETURNING c.stamp}`
		earlier     = `SELECT 1 FROM SCHEMA.semel_calls AS p WHERE p.stream = c.stream AND p.id < c.id`
	)
	insert, enqueue := `INSERT`, ` SELECT `+ofCall+` FROM ROWS`
	if d.Dialect == store.SQLite {
		// One row has nothing to undo if it fails, and a statement that could abort copies each page that it writes.
		insert = `INSERT OR FAIL`
		// With one writer at a time, no earlier call can end unseen, so a later one is shelved at once.
		enqueue = ` VALUES (` + strings.Replace(ofCall, "@due", `CASE WHEN (SELECT 1 FROM semel_calls WHERE stream = @stream) IS NULL THEN @due END`, 1) + `)`
	}
	s := statements{
		enqueue: d.Bulk(newCall, insert+intoCalls+enqueue),
		// Until the commit, so that the order of a stream's ids is that of their commits.
		lockStreams: d.Bulk(`stream bigint`, `SELECT count(pg_advisory_xact_lock(@stream)) FROM ROWS`),
		anyCallsDue: d.Bulk(`name text, now bigint`, `SELECT @name {FROM ROWS} WHERE (SELECT min(due)`+fromCalls+`WHERE c.tool = @name AND c.due IS NOT NULL) <= @now`),
		anyTasksDue: d.Bulk(`name text, now bigint`, `SELECT @name {FROM ROWS} WHERE (SELECT min(due)`+fromTasks+`WHERE t.name = @name AND t.due IS NOT NULL) <= @now`),

		markTasks: d.Bulk(`stamp bigint, key text, events text, old bigint`, `UPDATE SCHEMA.semel_tasks AS c
			SET stamp = @stamp, events = @events, idle = NULL, input = NULL, result = NULL {FROM ROWS}
			WHERE c.key = @key AND c.stamp = @old AND c.due IS NULL {RETURNING c.stamp}`),
		deleteSteps: d.Bulk(`key text`, `DELETE FROM SCHEMA.semel_calls AS c {USING ROWS} WHERE c.key > @key || '-' AND c.key < @key || '.'
			AND EXISTS (SELECT 1`+fromTasks+`WHERE t.key = @key AND t.input IS NULL)`),
		deleteCalls: d.Bulk(`id bigint`, `DELETE FROM SCHEMA.semel_calls AS c {USING ROWS} WHERE c.id = @id`),

		call:     d.SQL(`SELECT ` + callColumns + fromCalls + `WHERE c.key = $1`),
		steps:    d.SQL(`SELECT ` + callColumns + fromCalls + `WHERE c.key > $1 || '-' AND c.key < $1 || '.'`),
		outbox:   d.SQL(`SELECT ` + withoutPayloads.Replace(callColumns) + fromCalls + `WHERE c.origin = $1 AND c.owner = $2`),
		dueCalls: d.SQL(`SELECT ` + callColumns + `, CASE WHEN c.stream IS NOT NULL THEN (` + earlier + ` LIMIT 1) END` + fromCalls + `WHERE c.tool = $1 AND c.due <= $2 ORDER BY c.due LIMIT $3`),
		// One that is overdue has lost its process, and nobody has noticed yet.
		holds: d.SQL(`SELECT ` + callColumns + fromCalls + `WHERE c.resource = $1 AND (c.stuck IS NOT NULL OR c.due < $2 OR c.created <= $3)
			ORDER BY c.stuck IS NULL, c.state <> 'parked' LIMIT 1`),
		task:     d.SQL(`SELECT ` + taskColumns + fromTasks + `WHERE t.key = $1`),
		dueTasks: d.SQL(`SELECT ` + taskColumns + fromTasks + `WHERE t.name = $1 AND t.due <= $2 ORDER BY t.due LIMIT $3`),
	}
	s.writes = [operations]store.Bulk{
		d.Bulk(taskState+`, owner text, name text, id text, terms text, input bytea`,
			insert+` INTO SCHEMA.semel_tasks AS c (stamp, key, status, due, idle, events, result, owner, name, task_id, terms, input, wakes)
			SELECT @stamp, @key, @status, @due, @idle, @events, @result, @owner, @name, @id, @terms, @input, 0 {FROM ROWS} WHERE true`+unlessTaken),
		// A wake that came while the task ran is not lost when it stops.
		d.Bulk(taskState+`, wakes bigint, now bigint, old bigint`, `UPDATE SCHEMA.semel_tasks AS c SET stamp = @stamp, status = @status, idle = @idle,
			events = @events, result = @result, due = coalesce(@due, CASE WHEN c.wakes <> @wakes THEN @now END)`+unchanged),
		d.Bulk(lease, `UPDATE SCHEMA.semel_tasks`+renew),
		// Only the holder of its task adds a step. The lock makes a cancel wait, and then see it.
		d.Bulk(newCall+`, task text, holder bigint`, insert+intoCalls+` SELECT `+ofCall+` {FROM ROWS}
			WHERE (SELECT t.stamp`+fromTasks+`WHERE t.key = @task {FOR SHARE}) = @holder`+unlessTaken),
		d.Bulk(state+`, old bigint`, `UPDATE SCHEMA.semel_calls AS c SET stamp = @stamp, changed = @changed, state = @state, outcome = @outcome,
			due = @due, stream = @stream, resource = @resource, stuck = @stuck, events = @events, result = @result`+unchanged),
		d.Bulk(lease, `UPDATE SCHEMA.semel_calls`+renew),
		// The lock makes the earlier call end after this commit, so its promotion sees this one.
		d.Bulk(`stamp bigint, key text`, `UPDATE SCHEMA.semel_calls AS c SET due = NULL {FROM ROWS}
			WHERE c.key = @key AND c.stamp = @stamp AND (`+earlier+` LIMIT 1 {FOR SHARE SKIP LOCKED}) = 1 {RETURNING c.stamp}`),
		// The CASE ties the test to a row of values. Alone it would look rare after a bulk load, and
		// PostgreSQL would scan the table for it, and find each stream's first call again for each match.
		d.Bulk(`stream bigint, now bigint`, `UPDATE SCHEMA.semel_calls AS c SET due = @now {FROM ROWS}
			WHERE c.id = (SELECT p.id FROM SCHEMA.semel_calls AS p WHERE p.stream = @stream ORDER BY p.id LIMIT 1 {FOR UPDATE})
			AND CASE WHEN c.due IS NULL AND c.state = 'pending' THEN @stream END IS NOT NULL`),
		d.Bulk(`key text, now bigint, holder bigint`, `UPDATE SCHEMA.semel_tasks AS c SET wakes = c.wakes + 1, due = coalesce(c.due, @now) {FROM ROWS}
			WHERE c.key = @key AND c.stamp <> @holder AND c.input IS NOT NULL AND (c.status <> 'cancelled' OR c.idle IS NULL)`),
	}
	if d.Dialect == store.Postgres {
		// Plans are cached, and one made while a queue was empty would scan it when it is full.
		s.limits = store.Limits(journalTimeout, journalTimeout/3) + `, concat(set_config('enable_seqscan', 'off', true),
			set_config('enable_bitmapscan', 'off', true), set_config('enable_hashjoin', 'off', true),
			set_config('enable_mergejoin', 'off', true), set_config('jit', 'off', true))`
	}
	return s
}
