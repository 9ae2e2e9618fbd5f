package main

import (
	"context"
	"database/sql"
	"errors"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/semel-go/semel/internal/server/servertest"
	"github.com/semel-go/semel/internal/testdb"
	"github.com/semel-go/semel/runner"
)

func TestCallsSettleAnUnsafeCall(t *testing.T) {
	t.Parallel()
	s, p := newShell(t), newProvider(t, dropReply)
	args := callTo(p.URL, "one")
	key := s.reports(5, args, reported{"unknown", 1, 0, ""})
	s.prints(1, callsDo("settle", key), "cannot be asked", "semel calls settle "+key+" --as applied|rejected|sealed|unsent --reason")
	s.prints(1, callsDo("retry", key, "--reason", "hope"), "may have run")
	p.got(t, 1)
	s.prints(0, callsDo("settle", key, "--as", "unsent", "--reason", "not in the log"), "by "+userName()+": not in the log")
	s.prints(5, callsDo("retry", key, "--reason", "once more"))
	s.prints(0, callsDo("settle", "--id", "one", "--as", "Applied", "--result", "po_81", "--by", "ada", "--reason", "on the statement"), "by ada: on the statement")
	if status := testdb.Value[string](t, s.journal.Audit(t), "SELECT status FROM semel_tasks"); status != "completed" {
		t.Errorf("its task is %s, which retention would never reach", status)
	}
	s.reports(0, args, reported{"applied", 2, 0, "po_81"})
	p.got(t, 2)
}

func TestCallsOfAnApplication(t *testing.T) {
	t.Parallel()
	s, ctx := newShell(t), t.Context()
	db := s.journal.Open(t)
	testdb.Exec(t, db, "CREATE TABLE other (a BIGINT)")
	s.prints(1, callsDo("list"), "check --journal")
	if _, err := runner.Open(ctx, db, runner.Config{VerifyOnly: true}); err == nil {
		t.Fatal("semel calls made the tables")
	}
	r, err := runner.Open(ctx, db, runner.Config{Logger: slog.New(slog.DiscardHandler)})
	if err != nil {
		t.Fatal(err)
	}
	const hostile = "\x1b[2J\u009b\u202e\nforged"
	var sent []string
	tool := runner.Register(r, runner.Tool[string, string]{Name: "mail", Func: func(_ context.Context, a runner.Attempt, in string) (string, error) {
		switch sent = append(sent, in); {
		case in == "lost":
			return "", errors.New(hostile)
		case in == "denied" && a.Number == 1:
			return "", &runner.Failure{Verdict: runner.Declined, Code: hostile}
		case in == "busy" && a.Number == 1:
			return "", runner.Transient(errors.New("busy"))
		}
		return in, nil
	}})
	task := runner.Define(r, "greet", runner.Budget{Attempts: 1}, func(ctx context.Context, run *runner.Run, in string) (string, error) {
		return tool.Call(ctx, run, "send", in)
	})
	work := func() {
		for n := 1; n > 0; {
			if n, err = r.WorkDue(ctx); err != nil {
				t.Fatal(err)
			}
		}
	}
	taskKey := func(id string) string { return runner.TaskID{Owner: "ann", Name: "greet", ID: id}.Key() }
	for _, id := range []string{"lost", "busy", "unwanted"} {
		if err := task.Start(ctx, "ann", id, id); err != nil {
			t.Fatal(err)
		}
	}
	s.prints(0, callsDo("cancel", taskKey("unwanted"), "--reason", "a mistake"), "cancelled")
	skipped := enqueueStream(t, db, tool, "denied", "next")[0]
	work()

	type page struct {
		Calls []struct {
			Key    string
			TaskID string `json:"task_id"`
		}
		Next int
	}
	text := s.prints(0, callsDo("list", "--stuck")) + s.prints(0, callsDo("list", "--stuck", "--limit", "2", "--json"))
	table, firstJSON, _ := strings.Cut(text, "{")
	first := printedJSON[page](t, "{"+firstJSON)
	second := printedJSON[page](t, s.prints(0, callsDo("list", "--stuck", "--limit", "2", "--json", "--before", strconv.Itoa(first.Next))))
	if strings.Count(table, "\n") != 4 || len(first.Calls) != 2 || len(second.Calls) != 1 || second.Calls[0].Key != skipped || second.Next != 0 {
		t.Fatalf("got %+v after:\n%s", second, text)
	}
	lost := printedJSON[page](t, s.prints(0, callsDo("show", taskKey("lost"), "--json"))).Calls[0].Key
	if text += s.prints(0, callsDo("show", lost), "attempt_started", `\x1b[2J`); strings.ContainsAny(text, "\x1b\u009b\u202e") {
		t.Errorf("stored text reached the terminal: %q", text)
	}

	s.prints(1, callsDo("retry", taskKey("lost"), "--reason", "hope"), "cannot be retried")
	s.prints(0, callsDo("settle", lost, "--as", "applied", "--result", `"found"`, "--reason", "in the inbox"))
	s.prints(0, callsDo("retry", taskKey("busy"), "--reason", "quiet now"))
	s.prints(0, callsDo("cancel", skipped, "--reason", "no such address"))
	work()
	s.prints(0, callsDo("list", "--tasks", "--status", "completed"), taskKey("lost"), taskKey("busy"))
	if result, err := task.Run(ctx, "ann", "lost", "lost"); result != "found" || len(sent) != 5 || !strings.Contains(strings.Join(sent[3:], " "), "next") {
		t.Errorf("got %q and %v, and %q was sent", result, err, sent)
	}
}

func enqueueStream(t *testing.T, db *sql.DB, tool *runner.Tool[string, string], texts ...string) (keys []string) {
	t.Helper()
	tx, err := db.BeginTx(t.Context(), nil)
	if err != nil {
		t.Fatal(err)
	}
	defer tx.Rollback()
	var messages []runner.Message[string]
	for _, text := range texts {
		messages = append(messages, runner.Message[string]{Params: text, Stream: "one"})
	}
	if keys, err = tool.Enqueue(t.Context(), tx, messages...); err == nil {
		err = tx.Commit()
	}
	if err != nil {
		t.Fatal(err)
	}
	return keys
}

func TestPayoutScript(t *testing.T) {
	t.Parallel()
	if servertest.Database(t).Postgres {
		return // Its journal is a file.
	}
	const script = "examples/payout/payout.sh"
	if quoted(t, "docs/call.md", "(?s)```sh\n(#!/bin/sh.*?)```") != quoted(t, script, "(?s)(.*)") {
		t.Errorf("docs/call.md and %s differ", script)
	}
	home, p := t.TempDir(), newProvider(t, replyWith(401, "expired"), dropReply, replyWith(201, `{"id":"po_81"}`))
	run := func(token string, code int, says string) {
		t.Helper()
		if err := os.WriteFile(filepath.Join(home, "token"), []byte(token+"\n"), 0o600); err != nil {
			t.Fatal(err)
		}
		cmd := exec.CommandContext(t.Context(), "../../"+script, "acme", "125000", "2027-01")
		cmd.Env = and(command(t.Context()).Env, "PAYOUT_URL="+p.URL, "PAYOUT_HOME="+home, "PATH="+filepath.Dir(binary)+":"+os.Getenv("PATH"))
		if out, err := cmd.CombinedOutput(); cmd.ProcessState.ExitCode() != code || !strings.Contains(string(out), says) || code == 0 && len(out) > 0 {
			t.Fatalf("got %v: %s", err, out)
		}
	}
	run("s3cret-old", 4, "acme has not been paid")
	run("s3cret-new", 0, "")
	run("s3cret-new", 0, "")
	requests := p.got(t, 3)
	if r := requests[2]; r.Header.Get("Authorization") != "Bearer s3cret-new" || r.body != `{"payee":"acme","cents":125000}` ||
		r.Header.Get("Idempotency-Key") != requests[1].Header.Get("Idempotency-Key") {
		t.Errorf("got %v and %s", r.Header, r.body)
	}
	if saved, err := os.ReadFile(filepath.Join(home, "2027-01-acme.json")); string(saved) != `{"id":"po_81"}` {
		t.Errorf("got %s, %v", saved, err)
	}
}
