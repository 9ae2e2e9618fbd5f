package store

import (
	"context"
	"crypto/sha256"
	"database/sql"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/semel-go/semel/internal/fault"
)

// Plan is an ordered list of migrations, each of which runs once.
type Plan struct {
	// Name tells the plan's records from those of others in the same database.
	Name string
	// Schema holds the records.
	Schema Schema
	Steps  []string
	// Own is set if the steps are an engine's, written for Schema.SQL.
	Own bool
	// Check, if set, runs after pending steps and can undo them by failing.
	Check func(Tx) error
}

// StepError is the failure of one step of a Plan.
type StepError struct {
	Index int
	Err   error
}

func (e *StepError) Error() string { return fmt.Sprintf("migration %d: %v", e.Index+1, e.Err) }

func (e *StepError) Unwrap() error { return e.Err }

// NewerError reports a database that has run more steps than the Plan has.
type NewerError struct{ Stored, Known int }

func (e *NewerError) Error() string {
	return fmt.Sprintf("the database has run %d migrations, and only %d are known here", e.Stored, e.Known)
}

var (
	errEdited = errors.New("it was edited after it ran, or another file's migrations ran on this database; restore it and add a new one instead")
	errEnds   = errors.New("migrations run in one transaction, so leave out BEGIN, COMMIT and ROLLBACK")
)

const createMigrations = `CREATE TABLE IF NOT EXISTS SCHEMA.semel_migrations (
	plan TEXT NOT NULL, version BIGINT NOT NULL, checksum TEXT NOT NULL, PRIMARY KEY (plan, version))`

// The lock's number is "semel" in ASCII.
const lockMigrations = "SELECT pg_advisory_xact_lock(495622907244)"

var dropsTable = regexp.MustCompile(`(?i)\bDROP\s+TABLE\b`)

// Version returns how many of the plan's steps have run. It writes nothing.
func (p Plan) Version(ctx context.Context, s Store) (int, error) {
	exists := false
	probe := &Statement{SQL: p.Schema.hasTable, Args: []any{p.Schema.SQL("SCHEMA.semel_migrations")}, Each: func(Row) error { exists = true; return nil }}
	tx, err := s.Begin(ctx, Options{ReadOnly: true}, probe)
	if err != nil {
		return 0, err
	}
	defer tx.Rollback()
	if !exists {
		return 0, nil
	}
	return p.version(ctx, tx)
}

func (p Plan) version(ctx context.Context, tx Tx) (int, error) {
	var sums []string
	if err := tx.Send(ctx, &Statement{
		SQL:  p.Schema.SQL("SELECT checksum FROM SCHEMA.semel_migrations WHERE plan = $1 ORDER BY version"),
		Args: []any{p.Name},
		Each: func(r Row) error { sums = append(sums, r.Text(0)); return nil },
	}); err != nil {
		return 0, err
	}
	if len(sums) > len(p.Steps) {
		return 0, &NewerError{Stored: len(sums), Known: len(p.Steps)}
	}
	for i, sum := range sums {
		if sum != p.checksum(i) {
			return 0, &StepError{i, errEdited}
		}
	}
	return len(sums), nil
}

// checksum covers a step's tokens, so that new layout or comments are no edit.
func (p Plan) checksum(i int) string {
	hash := sha256.New()
	for _, token := range p.Schema.Scan(p.Steps[i]).All() {
		hash.Write([]byte(token.Text + "\x00"))
	}
	return fmt.Sprintf("%x", hash.Sum(nil))
}

// Apply runs the pending steps in one transaction. Processes that start together
// run them once.
func (p Plan) Apply(ctx context.Context, s Store) error {
	// A SQLite handle without a busy timeout fails at once while another process migrates.
	const tries, pause = 500, 20 * time.Millisecond
	for try := 1; ; try++ {
		err := p.apply(ctx, s)
		if err == nil || try == tries || Classify(err).Class != Retry || fault.Sleep(ctx, pause) != nil {
			return err
		}
	}
}

func (p Plan) apply(ctx context.Context, s Store) error {
	done, err := p.Version(ctx, s)
	if err != nil || done == len(p.Steps) {
		return err
	}
	// Read committed, so that the statement after the lock sees the last holder's work.
	tx, err := s.Begin(ctx, Options{Migration: true, Isolation: sql.LevelReadCommitted, Rebuild: slices.ContainsFunc(p.Steps[done:], dropsTable.MatchString)})
	if err != nil {
		return err
	}
	defer tx.Rollback()
	if err := p.prepare(ctx, tx); err != nil {
		return err
	}
	if done, err = p.version(ctx, tx); err != nil {
		return err
	}
	for i := done; i < len(p.Steps); i++ {
		step, record := p.step(i)
		if p.Schema.EndsTransaction(step) {
			return &StepError{i, errEnds}
		}
		if err := tx.Send(ctx, &Statement{SQL: step}, &Statement{SQL: record}); err != nil {
			return &StepError{i, err}
		}
	}
	if p.Check != nil {
		if err := p.Check(tx); err != nil {
			return err
		}
	}
	return tx.Commit(ctx)
}

// prepare waits for other migrators, and makes the schema and the table of records.
func (p Plan) prepare(ctx context.Context, tx Tx) error {
	if p.Schema.Dialect == Postgres {
		// Asked first, because even IF NOT EXISTS needs the right to create schemas.
		exists := false
		err := tx.Send(ctx, &Statement{SQL: lockMigrations}, &Statement{
			SQL: "SELECT 1 FROM pg_namespace WHERE nspname = $1", Args: []any{p.Schema.Name},
			Each: func(Row) error { exists = true; return nil },
		})
		if err == nil && !exists {
			err = tx.Send(ctx, &Statement{SQL: p.createSchema()})
		}
		if err != nil {
			return err
		}
	}
	return tx.Send(ctx, &Statement{SQL: p.Schema.SQL(createMigrations)})
}

func (p Plan) createSchema() string { return "CREATE SCHEMA IF NOT EXISTS " + p.Schema.quoted() }

// step returns the SQL of a step and the SQL that records it.
func (p Plan) step(i int) (step, record string) {
	if step = p.Steps[i]; p.Own {
		step = p.Schema.SQL(step)
	}
	return step, p.Schema.SQL(fmt.Sprintf("INSERT INTO SCHEMA.semel_migrations (plan, version, checksum) VALUES ('%s', %d, '%s')", p.Name, i+1, p.checksum(i)))
}

// Script returns the SQL that Apply would run for plans of one schema, on a database that
// has none of them.
func Script(plans ...Plan) string {
	var statements []string
	if plans[0].Schema.Name != "" {
		statements = append(statements, plans[0].createSchema())
	}
	statements = append(statements, plans[0].Schema.SQL(createMigrations))
	for _, p := range plans {
		for i := range p.Steps {
			step, record := p.step(i)
			statements = append(statements, step, record)
		}
	}
	return strings.Join(statements, ";\n") + ";\n"
}
