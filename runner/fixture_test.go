package runner_test

import (
	"context"
	"database/sql"
	"errors"
	"log/slog"
	"reflect"
	"sync"
	"testing"
	"time"

	"github.com/semel-go/semel/internal/testdb"
	"github.com/semel-go/semel/runner"
)

func TestMain(m *testing.M) {
	beChild()
	testdb.Main(m)
}

const owner = "ada"

var (
	quick    = runner.Budget{Backoff: time.Millisecond}
	operator = runner.Decision{By: "on-call", Reason: "checked with the provider"}
	errLost  = errors.New("the reply was lost")
)

// node is one process's view of a journal.
type node struct {
	*runner.Runner
	t  *testing.T
	db *sql.DB
}

func open(ctx context.Context, t *testing.T, d testdb.Database, config runner.Config) node {
	t.Helper()
	if config.Poll == 0 {
		config.Poll = 5 * time.Millisecond
	}
	if config.Logger == nil {
		config.Logger = slog.New(slog.DiscardHandler)
	}
	db := d.Open(t)
	r, err := runner.Open(ctx, db, config)
	must(t, err)
	return node{r, t, db}
}

// work runs a worker until the test ends, or stop is called.
func (n node) work() (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	var working sync.WaitGroup
	working.Go(func() { n.Work(ctx) })
	stop = func() { cancel(); working.Wait() }
	n.t.Cleanup(stop)
	return stop
}

func (n node) task(name, id string) runner.TaskRecord {
	n.t.Helper()
	record, err := n.Task(n.t.Context(), runner.TaskID{Owner: owner, Name: name, ID: id}.Key())
	must(n.t, err)
	return record
}

func (n node) call(key string) runner.Call {
	n.t.Helper()
	c, err := n.Call(n.t.Context(), key)
	must(n.t, err)
	return c
}

// enqueue commits messages in a transaction of their own.
func enqueue[In, Out any](n node, tool *runner.Tool[In, Out], messages ...runner.Message[In]) []string {
	n.t.Helper()
	tx, err := n.db.BeginTx(n.t.Context(), nil)
	must(n.t, err)
	defer tx.Rollback()
	keys, err := tool.Enqueue(n.t.Context(), tx, messages...)
	must(n.t, err)
	must(n.t, tx.Commit())
	return keys
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Fatalf("%s: got %+v, want %+v", what, got, want)
	}
}

func wantError(t *testing.T, got, want error) {
	t.Helper()
	if !errors.Is(got, want) {
		t.Fatalf("got %v, want %v", got, want)
	}
}

// eventually waits for a state of the database, which gives no signal.
func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for start := time.Now(); !holds(); time.Sleep(2 * time.Millisecond) {
		if time.Since(start) > time.Minute {
			t.Fatalf("never: %s", what)
		}
	}
}
