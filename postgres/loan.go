package postgres

import (
	"context"
	"database/sql"
	"errors"
	"sync"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/semel-go/semel/internal/store"
)

var errNotYours = errors.New("postgres: this transaction commits together with its receipt: a handler must return, not commit or roll back")

// loan watches the handles that a transaction has lent to its handler.
type loan struct {
	mu    sync.Mutex
	lent  bool
	sqlTx *sql.Tx
	// refusal is why the transaction may not commit.
	refusal error
	// returned is set once the handler is done, and its handles no longer work.
	returned bool
	// exposed is set if the handler got at the connection, where nothing is watched.
	exposed bool
	// objects is set if the handler has asked for large objects.
	objects bool
	// rows are those of the handler's last query through pgx.Tx.
	rows pgx.Rows
	// inLane is the connection, if neighbours share its transaction.
	inLane *pgx.Conn
	// follows is set if a neighbour's work precedes this handler's there.
	follows bool
	// verbs are what its statements may start with there.
	verbs []string
}

func (t *transaction) Lend(into any) bool {
	t.mu.Lock() // Each of a handler's goroutines may ask.
	defer t.mu.Unlock()
	if t.returned {
		return false
	}
	t.lent = true
	switch p := into.(type) {
	case *pgx.Tx:
		*p = &lentPgx{Tx: t.tx, loan: &t.loan}
		return true
	case **sql.Tx:
		if t.sqlTx == nil {
			// conn.BeginTx sends nothing for it. It has no context, since only the store ends it.
			t.sqlTx, _ = t.pinned.BeginTx(context.Background(), nil)
		}
		*p = t.sqlTx
		return t.sqlTx != nil
	}
	return false
}

// takeBack ends the loan, closes the rows that the handler left open, and returns why the
// transaction may not commit, if there is a reason.
func (l *loan) takeBack() error {
	l.mu.Lock()
	rows := l.rows
	l.returned, l.rows = true, nil
	l.mu.Unlock()
	if rows != nil {
		rows.Close()
		_ = l.note(rows.Err())
	}
	if l.sqlTx != nil {
		_ = l.sqlTx.Rollback() // It may have ended already.
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.refusal
}

// admit refuses a statement after the loan, or one that would end the transaction.
func (l *loan) admit(script string) error {
	if store.Postgres.EndsTransaction(script) {
		return l.refuse()
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.returned {
		return pgx.ErrTxClosed
	}
	if l.inLane != nil && !fitsLane(script, l.verbs) {
		if l.refusal = errUnmarked; !fitsLane(script, markedVerbs) {
			l.refusal = leftLane(store.ErrNoLane)
		}
		return leftLane(nil) // Not the refusal, which a DoTx in the handler would take for its own.
	}
	if l.rows != nil {
		l.noteLocked(l.rows.Err())
	}
	return nil
}

// refuse fails the transaction for a handler that tries to end it, since the handler may go
// on as if its writes were gone.
func (l *loan) refuse() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.returned && l.refusal == nil {
		l.refusal = errNotYours
	}
	return errNotYours
}

// note remembers a collision, so that the transaction runs again even if the handler turns
// the error into a rejection or a response.
func (l *loan) note(err error) error {
	if err != nil {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.noteLocked(err)
	}
	return err
}

func (l *loan) noteLocked(err error) {
	if err == nil {
		return
	}
	_, refused := errors.AsType[*pgconn.PgError](err)
	switch e := store.Classify(err); {
	case e.Class == store.Retry:
		l.refusal = e
	// A lane's waits are short, and what neighbours share, such as now(), can break a constraint.
	case e.Class == store.LockWait && l.inLane != nil, refused && l.follows:
		l.refusal = leftLane(err)
	}
}

// expose is called, under the lock, before the handler gets something that cannot be watched. In
// a lane it gets that closed, since it could end its neighbours' transaction.
func (l *loan) expose() {
	if l.inLane != nil {
		l.refusal = leftLane(store.ErrNoLane)
		_ = l.inLane.Close(context.Background())
	}
}
