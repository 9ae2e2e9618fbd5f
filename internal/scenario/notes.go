package scenario

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"sync"

	"github.com/semel-go/semel"
	"github.com/semel-go/semel/internal/fault"
)

const (
	demoCaller  = "caller-demo"
	demoPurpose = "rename-public-note"
	demoKey     = "request-a"
)

type note struct {
	ID      string `json:"id"`
	Title   string `json:"title"`
	Version int64  `json:"version"`
}

var (
	teaNote     = note{"tea", "Tea note", 1}
	updatedNote = note{"tea", "Updated note", 2}
	// demoRename asks for the title, and expects the version.
	demoRename = note{"tea", "Updated note", 1}
)

// notes is the service that renames a note.
type notes struct {
	*run
	ledger  *semel.Ledger
	rename  *semel.Operation[note, note]
	revoked sync.Map
}

func (r *run) openNotes(env fault.Env) *notes {
	n := &notes{run: r}
	n.exec(`CREATE TABLE notes (id TEXT PRIMARY KEY, title TEXT NOT NULL, version BIGINT NOT NULL)`)
	n.exec(`CREATE TABLE mutations (title TEXT NOT NULL)`)
	n.exec(`INSERT INTO notes VALUES ('tea', 'Tea note', 1)`)
	var err error
	n.ledger, err = semel.Open(fault.With(r.ctx, env), r.DB, semel.Config{ManualPrune: true, Authorize: func(_ context.Context, scope semel.Scope) error {
		if _, revoked := n.revoked.Load(scope.Caller); revoked {
			return errors.New("the permission was revoked")
		}
		return nil
	}})
	r.need(err)
	r.cleanup(n.ledger.Close)
	n.rename = semel.Define(n.ledger, demoPurpose, renameNote)
	return n
}

func renameNote(ctx context.Context, tx *sql.Tx, in note) (note, error) {
	result, err := tx.ExecContext(ctx, `UPDATE notes SET title = $1, version = version + 1 WHERE id = $2 AND version = $3`, in.Title, in.ID, in.Version)
	err = semel.Guard(result, err, in.Version, func() (current int64, err error) {
		err = tx.QueryRowContext(ctx, `SELECT version FROM notes WHERE id = $1`, in.ID).Scan(&current)
		return current, err
	})
	if err == nil {
		_, err = tx.ExecContext(ctx, `INSERT INTO mutations VALUES ($1)`, in.Title)
	}
	return note{in.ID, in.Title, in.Version + 1}, err
}

func (n *notes) exec(statement string) {
	_, err := n.Audit.ExecContext(n.ctx, statement)
	n.need(err)
}

// state is what an independent connection sees.
type state struct {
	Note      note
	Mutations int
	// Receipts holds the outcome and the result of each, oldest first.
	Receipts []string
}

func applied(result note) string {
	data, _ := json.Marshal(result)
	return "applied " + string(data)
}

// observe records a step and returns the state at it.
func (n *notes) observe(caller, service string) (s state) {
	n.need(n.Audit.QueryRowContext(n.ctx, `SELECT id, title, version, (SELECT count(*) FROM mutations) FROM notes`).
		Scan(&s.Note.ID, &s.Note.Title, &s.Note.Version, &s.Mutations))
	rows, err := n.Audit.QueryContext(n.ctx, `SELECT outcome, result FROM semel_receipts ORDER BY created_ns, result`)
	n.need(err)
	defer rows.Close()
	for rows.Next() {
		var outcome string
		var result []byte
		n.need(rows.Scan(&outcome, &result))
		s.Receipts = append(s.Receipts, strings.TrimSpace(outcome+" "+string(result)))
	}
	n.need(rows.Err())
	n.step(Step{caller, service, fmt.Sprintf("%q, version %d", s.Note.Title, s.Note.Version), strings.Join(s.Receipts, "\n")})
	return s
}

// renamedOnce is the state after the rename has committed.
func renamedOnce() state { return state{updatedNote, 1, []string{applied(updatedNote)}} }
