package store_test

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"testing"
	"time"

	"github.com/semel-go/semel/internal/store"
)

// silent is a connection whose server begins a transaction and then stops answering.
type silent struct {
	driver.Conn
	driver.Tx
	asked chan string
}

func (s silent) Connect(context.Context) (driver.Conn, error) { return s, nil }
func (s silent) Driver() driver.Driver                        { return nil }
func (s silent) Begin() (driver.Tx, error)                    { return s, nil }
func (s silent) Rollback() error                              { return driver.ErrBadConn }
func (s silent) Close() error                                 { return nil }

func (s silent) ExecContext(ctx context.Context, text string, _ []driver.NamedValue) (driver.Result, error) {
	s.asked <- text
	<-ctx.Done()
	return nil, ctx.Err()
}

func TestRollbackOnASilentServerEndsWithTheRequest(t *testing.T) {
	server := silent{asked: make(chan string)}
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	tx, err := store.Portable(sql.OpenDB(server), store.Postgres).Begin(ctx, store.Options{})
	if err != nil || !tx.Lend(new(*sql.Tx)) {
		t.Fatalf("no transaction to lend: %v", err)
	}
	done := make(chan error, 1)
	go func() { done <- tx.Rollback() }()
	if text := <-server.asked; text != store.Undo {
		t.Fatalf("the server got %q", text)
	}
	cancel()
	select {
	case err := <-done:
		if !errors.Is(err, store.ErrEscaped) {
			t.Errorf("got %v, although nothing showed that the borrower did not commit", err)
		}
	case <-time.After(store.Patience / 2):
		t.Fatal("the rollback hangs")
	}
}
