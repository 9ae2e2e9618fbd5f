package runner_test

import (
	"context"
	"database/sql"
	"errors"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/semel-go/semel"
	"github.com/semel-go/semel/internal/testdb"
	"github.com/semel-go/semel/internal/testdb/pgserver"
	"github.com/semel-go/semel/runner"
)

type message = runner.Message[string]

// order returns an operation that enqueues its request, and then ends as that says.
func order[Tx any](n node, mail *tool) *semel.Operation[string, string] {
	return semel.Define(n.ledger(n.t.Context()), "order", func(ctx context.Context, tx Tx, in string) (string, error) {
		if _, err := mail.Enqueue(ctx, tx, message{Params: in, Stream: "all"}); err != nil {
			return "", err
		}
		return in, map[string]error{"fails": errors.New("a bug"), "is rejected": semel.Reject("no", "")}[in]
	})
}

func TestOnlyACommittedOperationSends(t *testing.T) {
	t.Parallel()
	testdb.Each(t, func(t *testing.T, d testdb.Database) {
		n, inbox := open(t.Context(), t, d, runner.Config{}), new(remote)
		define := order[*sql.Tx]
		if d.Postgres && d.Tuned && !d.Bounced {
			define = order[pgx.Tx]
		}
		op := define(n, runner.Register(n.Runner, tool{Name: "mail", Target: inbox}))
		for _, in := range []string{"fails", "is rejected", "commits", "commits"} {
			_, _, err := op.Do(t.Context(), owner, in, in)
			equal(t, "applied", err == nil, in == "commits")
		}
		scope := semel.Scope{Caller: owner, Purpose: "order", Key: "commits"}
		for _, state := range []runner.State{runner.Pending, runner.Done} {
			calls, err := n.Outbox(t.Context(), scope)
			must(t, err)
			equal(t, "one call, in the state", len(calls) == 1 && calls[0].State == state, true)
			n.workDue()
		}
		equal(t, "sent", inbox.params(), []string{`"commits"`})
		scope.Caller = "bob"
		calls, err := n.Outbox(t.Context(), scope)
		must(t, err)
		equal(t, "another caller's view", len(calls), 0)
	})
}

func TestEnqueueRefusesBadInputWhole(t *testing.T) {
	n := onFile(t)
	mail := runner.Register(n.Runner, tool{Name: "mail", Target: new(remote)})
	_, err := mail.Enqueue(t.Context(), n.db, message{})
	wantText(t, err, "*sql.DB")
	tx, err := n.db.BeginTx(t.Context(), nil)
	must(t, err)
	defer tx.Rollback()
	_, err = mail.Enqueue(t.Context(), tx, message{}, message{Stream: "a\x00"})
	wantText(t, err, "call 2")
	_, err = mail.Enqueue(t.Context(), tx, make([]message, 10_001)...)
	wantText(t, err, "the limit is 10000")
	must(t, tx.Commit())
	equal(t, "stored", testdb.Value[int](t, n.db, `SELECT count(*) FROM semel_calls`), 0)
}

func onPostgres(t *testing.T) testdb.Database {
	return testdb.Database{Postgres: true, Tuned: true, Address: testdb.PostgresURL(t)}
}

func TestTransactionThatCommitsLateIsNotSkipped(t *testing.T) {
	t.Parallel()
	d, inbox := onPostgres(t), new(remote)
	n := open(t.Context(), t, d, runner.Config{})
	mail := runner.Register(n.Runner, tool{Name: "mail", Target: inbox})
	conn, err := pgx.Connect(t.Context(), d.Address)
	must(t, err)
	defer conn.Close(t.Context())
	slow, err := conn.Begin(t.Context())
	must(t, err)
	_, err = mail.Enqueue(t.Context(), slow, message{Params: "late", Stream: "a"})
	must(t, err)
	enqueue(n, mail, message{Params: "early", Stream: "b"})
	n.workDue()

	// One on the slow transaction's stream waits for it, and so cannot overtake it.
	behind, ended := order[*sql.Tx](n, mail), make(chan error, 1)
	_, err = mail.Enqueue(t.Context(), slow, message{Params: "later", Stream: "all"})
	must(t, err)
	go func() { _, _, err := behind.Do(t.Context(), owner, "k", "last"); ended <- err }()
	eventually(t, "waiting", func() bool {
		return testdb.Value[bool](t, n.db, `SELECT count(*) > 0 FROM pg_stat_activity WHERE datname = current_database() AND wait_event = 'advisory'`)
	})
	n.workDue()
	equal(t, "sent", inbox.params(), []string{`"early"`})
	must(t, slow.Commit(t.Context()))
	must(t, <-ended)
	n.workDue()
	equal(t, "sent, and the last", []any{inbox.count(), inbox.params()[3]}, []any{4, `"last"`})
}

func TestParkedCallBlocksOnlyItsStream(t *testing.T) {
	dialects(t, func(t *testing.T, d testdb.Database) {
		n := open(t.Context(), t, d, runner.Config{})
		inbox := &remote{reply: func(_ context.Context, _ int, a runner.Attempt) error {
			if a.Number > 1 {
				return nil
			}
			return map[string]error{`"gone"`: &runner.Failure{Verdict: runner.Declined}, `"lost"`: errLost}[string(a.Params)]
		}}
		mail := runner.Register(n.Runner, tool{Name: "mail", Target: inbox})
		keys := enqueue(n, mail, message{Params: "gone", Stream: "a"}, message{Params: "lost", Stream: "a"}, message{Params: "skipped", Stream: "a"}, message{Params: "last", Stream: "a"})
		n.workDue()
		enqueue(n, mail, message{Params: "free", Stream: "b"})
		must(t, n.retry(keys[3])) // That lets it jump no queue.
		must(t, n.cancel(keys[2]))
		n.workDue()
		equal(t, "sent", inbox.params(), []string{`"gone"`, `"free"`})
		stuck, err := n.Calls(t.Context(), runner.CallFilter{Stuck: true})
		must(t, err)
		equal(t, "only the head is stuck", len(stuck) == 1 && stuck[0].Key == keys[0], true)

		must(t, n.retry(keys[0]))
		n.workDue()
		equal(t, "sent after a retry", inbox.params()[2:], []string{`"gone"`, `"lost"`})
		must(t, n.cancel(keys[1]))
		n.workDue()
		equal(t, "sent after a skip", inbox.params()[4:], []string{`"last"`})
		wantCall(t, n.call(keys[1]), runner.Parked, runner.Unknown, 1)
	})
}

func TestHungToolDelaysNoOther(t *testing.T) {
	t.Parallel()
	n, g, inbox := open(t.Context(), t, file(t), runner.Config{Concurrency: 2, Lease: time.Hour}), newGate(t), new(remote)
	hung := g.remote(nil)
	tools := n.register(tool{Name: "hung", Target: hung}, tool{Name: "mail", Target: inbox})
	enqueue(n, tools[0], make([]message, 5)...)
	n.work()
	eventually(t, "its share is full", func() bool { return hung.count() == 2 })
	enqueue(n, tools[1], make([]message, 20)...)
	eventually(t, "the others are delivered", func() bool { return inbox.count() == 20 })
	equal(t, "hung requests", hung.count(), 2)
	g.open()
	eventually(t, "the rest follow", func() bool { return hung.count() == 5 })
}

func TestStoppingWorkerDrains(t *testing.T) {
	t.Parallel()
	n, inbox := open(t.Context(), t, file(t), runner.Config{Drain: time.Hour}), new(remote)
	ctx, stop := context.WithCancel(t.Context())
	inbox.reply = func(ctx context.Context, _ int, _ runner.Attempt) error { stop(); return ctx.Err() }
	keys := enqueue(n, runner.Register(n.Runner, tool{Name: "mail", Target: inbox}), message{Params: "1", Stream: "a"}, message{Params: "2", Stream: "a"}, message{Params: "3", Stream: "a"})
	n.Work(ctx)
	for _, key := range keys {
		wantCall(t, n.call(key), runner.Done, runner.Applied, 1)
	}
}

func TestDrainIsBounded(t *testing.T) {
	t.Parallel()
	n, g := open(t.Context(), t, file(t), runner.Config{Drain: 20 * time.Millisecond, Lease: time.Hour}), newGate(t)
	keys := enqueue(n, runner.Register(n.Runner, tool{Name: "mail", Delivery: patient, Target: g.remote(nil)}), message{Params: "1", Stream: "a"}, message{Params: "2", Stream: "a"})
	stop := n.work()
	<-g.reached
	stop()
	wantCall(t, n.call(keys[0]), runner.Sending, runner.Unknown, 1)
	g.open()
	eventually(t, "the late answer is recorded", func() bool { return n.call(keys[0]).Outcome == runner.Applied })
	wantCall(t, n.call(keys[1]), runner.Pending, runner.Unsent, 0)
}

func TestPendingCallsSurviveADumpAndRestore(t *testing.T) {
	t.Parallel()
	from, to := onPostgres(t), onPostgres(t)
	bin, err := pgserver.Binaries()
	if err != nil {
		testdb.Skip(t, err)
	}
	inbox := failing(nil, errLost)
	mail := tool{Name: "mail", Kind: runner.Keyed, KeyTTL: 100 * time.Hour, Delivery: runner.Budget{Backoff: time.Hour}, Target: inbox}
	old := open(t.Context(), t, from, runner.Config{})
	enqueue(old, runner.Register(old.Runner, mail), message{Params: "1", Stream: "a"}, message{Params: "2", Stream: "a"}, message{Params: "3", Stream: "a"})
	old.workDue()
	dump := filepath.Join(t.TempDir(), "dump")
	for _, command := range [][]string{{"pg_dump", "-Fc", "-f", dump, from.Address}, {"pg_restore", "-d", to.Address, dump}} {
		if said, err := exec.Command(filepath.Join(bin, command[0]), command[1:]...).CombinedOutput(); err != nil {
			t.Fatalf("%s: %v: %s", command[0], err, said)
		}
	}
	restored := open(ahead(t, 2*time.Hour), t, to, runner.Config{})
	enqueue(restored, runner.Register(restored.Runner, mail), message{Params: "4", Stream: "a"})
	restored.workDue()
	equal(t, "sent", inbox.params(), []string{`"1"`, `"2"`, `"2"`, `"3"`, `"4"`})
	equal(t, "the resend's key", inbox.attempts()[2].Key, inbox.attempts()[1].Key)
}
