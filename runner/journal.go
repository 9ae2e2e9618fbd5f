package runner

import (
	"context"
	"database/sql"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/semel-go/semel/internal/fault"
	"github.com/semel-go/semel/internal/format"
	"github.com/semel-go/semel/internal/store"
)

const (
	// journalTimeout bounds one read or one commit.
	journalTimeout = 30 * time.Second
	// A commit takes no more writes past either of these.
	maxBatch      = 2000
	maxBatchBytes = 8 << 20
	maxCommits    = 8
	splitBatch    = 128
)

// journal stores calls and tasks. Writes that arrive together share one commit.
type journal struct {
	db     *sql.DB
	store  store.Store
	schema store.Schema
	sql    statements
	env    fault.Env

	mu   sync.Mutex
	line []*write
	// leading is set while some writer commits for the line.
	leading bool
	// waking counts the writers of the last commit that have yet to take their answer.
	waking atomic.Int64
}

// write is a compare-and-set of one row. Its first value is a stamp.
type write struct {
	operation
	key    string
	values []any
	size   int
	// then may be set to a write that follows, whether or not this one won.
	then *write

	// done gets true when err is set, or false for the turn to lead.
	done chan bool
	err  error
}

func openJournal(ctx context.Context, db *sql.DB, config Config, env fault.Env) (_ *journal, err error) {
	j := &journal{db: db, env: env}
	if j.store, err = store.Open(ctx, db); err != nil {
		return nil, err
	}
	if j.schema, err = store.FindSchema(ctx, j.store, config.Schema); err != nil {
		return nil, err
	}
	j.sql = statementsFor(j.schema)
	return j, format.Reach(ctx, j.store, format.Journal(j.schema), config.VerifyOnly)
}

func (j *journal) now() time.Time { return j.env.Now().Truncate(time.Millisecond).UTC() }

// newStamp returns a number that no other write of the same row has, and never 0.
func (j *journal) newStamp() int64 { return 1 + int64(j.env.Random()*(1<<53)) }

// commit returns once w is durable, or errStale if its row is not as it expects. A caller's
// context cannot end it, since others share the commit.
func (j *journal) commit(ctx context.Context, w *write) error {
	if store.InHandler(ctx, j.db) {
		return fmt.Errorf("%w: %w", ErrJournal, store.ErrNested)
	}
	w.done = make(chan bool, 1)
	j.mu.Lock()
	j.line = append(j.line, w)
	follows := j.leading
	j.leading = true
	j.mu.Unlock()
	if !follows || !<-w.done {
		j.lead()
	}
	// The last one to wake passes the turn on. By then most others are back in line with their
	// next write, which would otherwise just miss the commit.
	if j.waking.Add(-1) == 0 {
		j.pass()
	}
	return w.err
}

// pass gives the turn to lead to the first in line, if there is one.
func (j *journal) pass() {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.leading = len(j.line) > 0; j.leading {
		j.line[0].done <- false
	}
}

// lead commits the front of the line, which starts with the leader's own write.
func (j *journal) lead() {
	batch := j.take()
	j.waking.Store(int64(len(batch)))
	var half sync.WaitGroup
	// A second backend takes half of a large batch, if each write locks only its own row.
	if len(batch) >= splitBatch && j.schema.Dialect == store.Postgres &&
		!slices.ContainsFunc(batch, func(w *write) bool { return w.operation != updateCall || w.then != nil }) {
		other := batch[len(batch)/2:]
		batch = batch[:len(batch)/2]
		half.Go(func() { j.answer(other) })
	}
	j.answer(batch)
	half.Wait()
}

// answer commits a batch, and tells each of its writers.
func (j *journal) answer(batch []*write) {
	won, err := j.flush(batch)
	for _, w := range batch {
		if w.err = err; err == nil && !won[w.values[0].(int64)] {
			w.err = errStale
		}
		w.done <- true
	}
}

func (j *journal) take() (batch []*write) {
	j.mu.Lock()
	defer j.mu.Unlock()
	size, taken := 0, make(map[string]bool, min(len(j.line), maxBatch))
	j.line = slices.DeleteFunc(j.line, func(w *write) bool {
		if len(batch) >= maxBatch || size >= maxBatchBytes || taken[w.key] { // A statement writes a row once.
			return false
		}
		batch, size, taken[w.key] = append(batch, w), size+w.size, true
		return true
	})
	return batch
}

// flush commits a batch, and returns the stamps that won.
func (j *journal) flush(batch []*write) (won map[int64]bool, err error) {
	// In one order on every node, so that two of them seldom deadlock.
	slices.SortFunc(batch, func(a, b *write) int { return strings.Compare(a.key, b.key) })
	var rows [operations][][]any
	for _, w := range batch {
		for ; w != nil; w = w.then {
			rows[w.operation] = append(rows[w.operation], w.values)
		}
	}
	for try := 1; ; try++ {
		if won, err = j.try(&rows, try > 1); err == nil {
			return won, nil
		}
		if class := store.Classify(err).Class; try == maxCommits || class != store.Retry && class != store.Unclear {
			return nil, fmt.Errorf("%w: %w", ErrJournal, err)
		}
	}
}

func (j *journal) try(rows *[operations][][]any, solo bool) (_ map[int64]bool, err error) {
	// The commit is shared, so a driver's panic must not leave the other writers waiting for ever.
	defer func() {
		if p := recover(); p != nil {
			err = fmt.Errorf("the database's driver panicked: %v", p)
		}
	}()
	var all []*store.Statement
	var results []func(map[int64]bool)
	for op := range operations {
		statements, written := j.sql.writes[op].Writing(rows[op]...)
		if all = append(all, statements...); op < promote {
			results = append(results, written)
		}
	}
	if err := j.env.Reach(fault.Recording); err != nil {
		return nil, err
	}
	if err := j.transact(context.Background(), store.Options{Solo: solo}, all...); err != nil {
		return nil, err
	}
	if err := j.env.Reach(fault.Recorded); err != nil {
		return nil, store.CommitError(err)
	}
	won := make(map[int64]bool, len(all))
	for _, add := range results {
		add(won)
	}
	return won, nil
}

// transact runs statements in a transaction of their own.
func (j *journal) transact(ctx context.Context, options store.Options, statements ...*store.Statement) error {
	ctx, cancel := context.WithTimeout(ctx, journalTimeout)
	defer cancel()
	if j.sql.limits != "" {
		statements = slices.Insert(statements, 0, &store.Statement{SQL: j.sql.limits})
	}
	options.Isolation = sql.LevelReadCommitted // Each statement must see what the one before waited for.
	tx, err := j.store.Begin(ctx, options, statements...)
	if err != nil {
		return err
	}
	if options.ReadOnly {
		return tx.Rollback()
	}
	return tx.Commit(ctx)
}

// read runs queries on one snapshot.
func (j *journal) read(ctx context.Context, statements ...*store.Statement) error {
	err := j.transact(ctx, store.Options{ReadOnly: true, Once: true}, statements...)
	switch {
	case err == nil:
		return nil
	case ctx.Err() != nil:
		return ctx.Err()
	}
	return fmt.Errorf("%w: %w", ErrJournal, err)
}
