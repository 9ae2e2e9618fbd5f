package pgserver

import (
	"context"
	"path/filepath"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
)

// Standby starts a copy of the server that follows it, and makes every commit wait for that copy.
func (s *Server) Standby(settings ...string) (*Server, error) {
	standby, err := New(filepath.Dir(s.Dir))
	if err != nil {
		return nil, err
	}
	if err = standby.Run("pg_basebackup", "-D", "data", "-d", s.URL(), "--write-recovery-conf", "--checkpoint=fast", "--no-sync"); err == nil {
		err = standby.Start(settings...)
	}
	if err == nil {
		err = s.until(`ALTER SYSTEM SET synchronous_standby_names = '*'`, `SELECT pg_reload_conf()`,
			// The checkpointer is what tells the sessions to wait, and it reloads before it works.
			`SELECT 1 FROM pg_stat_replication WHERE sync_state = 'sync'`, `CHECKPOINT`)
	}
	if err != nil {
		standby.Remove()
		return nil, err
	}
	return standby, nil
}

// Promote makes a standby a primary.
func (s *Server) Promote() error {
	return s.until(`SELECT pg_promote(false)`, `SELECT 1 WHERE NOT pg_is_in_recovery()`)
}

// until runs the statements in order, and repeats a query until it has a row.
func (s *Server) until(statements ...string) error {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	conn, err := pgconn.Connect(ctx, s.URL())
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	for len(statements) > 0 {
		switch result := conn.ExecParams(ctx, statements[0], nil, nil, nil, nil).Read(); {
		case result.Err != nil:
			return result.Err
		case result.CommandTag.Select() && len(result.Rows) == 0:
			time.Sleep(20 * time.Millisecond)
		default:
			statements = statements[1:]
		}
	}
	return nil
}
