package postgres

import (
	"context"
	"errors"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/semel-go/semel/internal/store"
)

// session sends the engines' statements in a pgx transaction.
type session struct{ tx pgx.Tx }

func (s session) Send(ctx context.Context, statements ...*store.Statement) error {
	for _, statement := range statements {
		if err := s.send(ctx, statement); err != nil {
			return err
		}
	}
	return nil
}

func (s session) send(ctx context.Context, statement *store.Statement) error {
	args := make([]any, 0, 1+len(statement.Args))
	if statement.Columns != nil && statement.Each != nil {
		args = append(args, pgx.QueryResultFormats{pgx.TextFormatCode})
	}
	for _, arg := range statement.Args {
		if typed, ok := arg.(store.Typed); ok {
			arg = typed.Text
		}
		args = append(args, arg)
	}
	if statement.Each == nil {
		tag, err := s.tx.Exec(ctx, statement.SQL, args...)
		if err != nil {
			return err
		}
		return statement.SetChanged(tag.RowsAffected())
	}
	rows, err := s.tx.Query(ctx, statement.SQL, args...)
	if err != nil {
		return err
	}
	return each(rows, statement)
}

func queue(batch *pgx.Batch, s *store.Statement) *pgx.QueuedQuery {
	queued := batch.Queue(s.SQL, s.Args...)
	if s.Each != nil {
		queued.Query(func(rows pgx.Rows) error { return each(rows, s) })
	} else {
		queued.Exec(func(tag pgconn.CommandTag) error { return s.SetChanged(tag.RowsAffected()) })
	}
	return queued
}

func each(rows pgx.Rows, s *store.Statement) (err error) {
	for first := true; err == nil && rows.Next(); first = false {
		var row store.Row
		if s.Columns == nil {
			row, err = rows.Values()
		} else {
			if first {
				*s.Columns = columns(rows.Conn(), rows.FieldDescriptions())
			}
			row, err = exactRow(rows)
		}
		if err == nil {
			err = s.Each(row)
		}
	}
	if rows.Close(); err == nil || errors.Is(err, store.ErrEnough) {
		return rows.Err()
	}
	return err
}

func columns(conn *pgx.Conn, fields []pgconn.FieldDescription) []store.Column {
	described := make([]store.Column, len(fields))
	for i, f := range fields {
		described[i].Name = f.Name
		if t, known := conn.TypeMap().TypeForOID(f.DataTypeOID); known {
			described[i].Type = strings.ToUpper(t.Name)
		}
	}
	return described
}

func (s session) CheckDeferred(ctx context.Context) error {
	return s.send(ctx, &store.Statement{SQL: store.CheckConstraints})
}

func (s session) Describe(ctx context.Context, sql string) (d store.Description, err error) {
	conn := s.tx.Conn()
	described, err := conn.PgConn().Prepare(ctx, "", sql, nil)
	if err != nil {
		return d, err
	}
	d.Columns = columns(conn, described.Fields)
	// The plan shows whether it writes, and making it checks the role's rights.
	plan := conn.PgConn().ExecParams(ctx, "EXPLAIN (FORMAT JSON) "+sql, make([][]byte, len(described.ParamOIDs)), described.ParamOIDs, nil, nil).Read()
	for _, row := range plan.Rows {
		d.Writes = strings.Contains(string(row[0]), `"Node Type": "ModifyTable"`)
	}
	return d, plan.Err
}
