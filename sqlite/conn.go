package sqlite

import (
	"context"
	"database/sql/driver"
	"errors"
	"slices"

	"github.com/semel-go/semel/internal/group"
	"github.com/semel-go/semel/internal/sqltext"
	"github.com/semel-go/semel/internal/store"
)

// conn is what database/sql takes for a connection. It routes each statement to a real one.
type conn struct {
	db *database
	tx *transaction
	// unchecked is this connection's PRAGMA foreign_keys = OFF. The writer takes the
	// setting only for this connection's transactions.
	unchecked bool
}

// call is one statement with its arguments and its answer.
type call struct {
	statement
	args      []driver.NamedValue
	wantsRows bool
	result    driver.Result
	rows      driver.Rows
}

func (c *conn) ExecContext(ctx context.Context, script string, args []driver.NamedValue) (driver.Result, error) {
	call, err := c.script(ctx, script, args, false)
	return call.result, err
}

func (c *conn) QueryContext(ctx context.Context, script string, args []driver.NamedValue) (driver.Rows, error) {
	call, err := c.script(ctx, script, args, true)
	return call.rows, err
}

// script runs each statement in turn and returns the last one's answer.
func (c *conn) script(ctx context.Context, script string, args []driver.NamedValue, wantsRows bool) (call, error) {
	for {
		sql, rest := sqltext.Cut(script)
		call := call{statement: classify(sql), args: args, wantsRows: wantsRows && rest == "", result: driver.RowsAffected(0), rows: noRows{}}
		if sql == "" {
			return call, nil
		}
		if err := c.route(ctx, &call); err != nil || rest == "" {
			return call, err
		}
		script = rest
	}
}

func (c *conn) route(ctx context.Context, call *call) (err error) {
	if call.kind == commit || call.kind == rollback {
		if c.tx == nil || !c.tx.managed {
			return c.end(call.kind == commit)
		}
	}
	if c.tx != nil {
		if call.kind == savepoint {
			call.sql = renameSavepoint(call.sql)
		}
		return call.in(ctx, c.tx, false)
	}
	switch call.kind {
	case begin:
		c.tx, err = c.db.writing(ctx, c.ask(group.Shared))
		return err
	case savepoint:
		return errors.New("sqlite: a savepoint needs a transaction")
	case pragma, bare:
		return c.alone(ctx, call)
	case query:
		if done, err := c.read(ctx, call); done {
			return err
		}
	default:
	}
	err = c.write(ctx, call, c.ask(group.Shared))
	if errors.Is(err, store.Retry) {
		err = c.write(ctx, call, c.ask(group.Solo))
	}
	return err
}

func (c *conn) ask(mode group.Mode) group.Ask {
	if c.unchecked {
		return group.Ask{Mode: group.Unchecked, Tenure: group.Maintenance}
	}
	return group.Ask{Mode: mode, Tenure: group.Polite}
}

// alone runs a statement on the writer, outside any transaction.
func (c *conn) alone(ctx context.Context, call *call) error {
	if call.name == "busy_timeout" && call.value != "" {
		return nil // Programs set it from habit. SQLite's wait would ignore contexts and MaxWait.
	}
	if call.name == "foreign_keys" {
		if call.value != "" {
			c.unchecked = !slices.Contains(on, call.value)
			return nil
		}
		if c.unchecked {
			call.statement = classify("SELECT 0 AS foreign_keys")
		}
	}
	return c.write(ctx, call, group.Ask{Mode: group.Bare, Tenure: group.Maintenance})
}

// read runs the call on a reader, or reports that it is for the writer: it writes, or
// names something that only the writer may know, such as a temporary table.
func (c *conn) read(ctx context.Context, call *call) (done bool, err error) {
	t, err := c.db.reading(ctx, false)
	if err != nil {
		return true, err
	}
	p, err := t.inspect(ctx, call.statement)
	switch {
	case err != nil || p.writes:
		return false, t.end(false)
	case p.needsWriter:
		err = errors.New("sqlite: last_insert_rowid() and changes() need a transaction; outside one, use the sql.Result or RETURNING")
	default:
		err = call.in(ctx, t, false)
	}
	if live, ok := call.rows.(*liveRows); ok && err == nil {
		live.owns = true
		return true, nil
	}
	return true, errors.Join(err, t.end(false))
}

// write runs the call as a transaction of its own. Its rows are held back until the commit.
func (c *conn) write(ctx context.Context, call *call, ask group.Ask) error {
	t, err := c.db.writing(ctx, ask)
	if err != nil {
		return err
	}
	if err := call.in(ctx, t, true); err != nil {
		if lost := t.end(false); lost != nil {
			return lost // The statement may have failed on work that was never committed.
		}
		return err
	}
	return t.end(true)
}

// in runs the call in t. With hold, its rows are read to their end at once.
func (c *call) in(ctx context.Context, t *transaction, hold bool) error {
	return t.run(ctx, c.statement, func(n *native) (err error) {
		if !c.wantsRows {
			c.result, err = n.exec(c.sql, c.args)
			return err
		}
		cursor, err := n.query(c.sql, c.args)
		switch {
		case err != nil:
		case hold || cursor.prepared.writes:
			c.rows, err = holdRows(cursor)
		default:
			c.rows = &liveRows{header: header{cursor.Rows}, cursor: cursor, turn: t.turn, ctx: ctx, unwatch: t.turn.Watch(ctx)}
		}
		return err
	})
}

// inspect compiles a statement and returns what that showed.
func (t *transaction) inspect(ctx context.Context, s statement) (facts prepared, err error) {
	err = t.run(ctx, s, func(n *native) error {
		p, err := n.prepare(s.sql)
		if err == nil {
			facts = *p
			p.done()
		}
		return err
	})
	return facts, err
}

func (c *conn) BeginTx(ctx context.Context, opts driver.TxOptions) (_ driver.Tx, err error) {
	if c.tx != nil {
		return nil, c.tx.admit(statement{kind: begin})
	}
	if lent, ok := ctx.Value(lendKey{}).(*storeTx); ok {
		c.tx = lent.transaction
		return lentTx{ctx, c, lent}, nil
	}
	// Every transaction is serializable, which satisfies any level asked for.
	if opts.ReadOnly {
		c.tx, err = c.db.reading(ctx, true)
	} else {
		c.tx, err = c.db.writing(ctx, c.ask(group.Shared))
	}
	return plainTx{c}, err
}

func (c *conn) Begin() (driver.Tx, error) { return c.BeginTx(context.Background(), driver.TxOptions{}) }

type plainTx struct{ conn *conn }

func (t plainTx) Commit() error { return t.conn.end(true) }

func (t plainTx) Rollback() error { return t.conn.end(false) }

func (c *conn) end(commit bool) error {
	t := c.tx
	if t == nil {
		return errors.New("sqlite: no transaction is active")
	}
	c.tx = nil
	return t.end(commit)
}

// IsValid keeps a connection on which BEGIN was executed out of the pool, where a
// stranger's write would be acknowledged and never committed.
func (c *conn) IsValid() bool { return c.tx == nil }

func (c *conn) ResetSession(context.Context) error { return nil }

func (c *conn) Ping(ctx context.Context) error {
	_, err := c.ExecContext(ctx, "SELECT 1 FROM sqlite_schema LIMIT 1", nil)
	return err
}

func (c *conn) Close() error {
	if c.tx == nil || c.tx.managed {
		return nil
	}
	return c.end(false)
}
