package server_test

import (
	"errors"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/semel-go/semel/internal/fault"
	"github.com/semel-go/semel/internal/server/servertest"
	"github.com/semel-go/semel/internal/testdb"
	"github.com/semel-go/semel/sqlite"
)

// failOnce makes the first transaction that reaches a point fail there, after calling before.
func failOnce(t *testing.T, point fault.Point, before func()) fault.Env {
	var fired atomic.Bool
	t.Cleanup(func() {
		if !fired.Load() && !t.Skipped() {
			t.Errorf("no transaction reached %q", point)
		}
	})
	return fault.Env{Reach: func(at fault.Point) error {
		if at != point || fired.Swap(true) {
			return nil
		}
		before()
		return errors.New("injected secret")
	}}
}

func TestNotApplied(t *testing.T) {
	t.Parallel()
	for _, point := range []fault.Point{fault.Claimed, fault.Handled} {
		f := serve(t, setup{env: failOnce(t, point, func() {})})
		a := f.Write("deposit", "k", `{"amount":1}`).Problem(500, "not_applied", "retry_same_key").Fresh("").Says("changed nothing")
		if strings.Contains(a.Body, "secret") {
			t.Errorf("the cause reached the caller: %v", a)
		}
		f.holds(0, 0)
		f.Write("deposit", "k", `{"amount":1}`).Applied(`{"balance":1}`)
	}
}

func TestUnclearCommitIsSettled(t *testing.T) {
	t.Parallel()
	f := serve(t, setup{env: failOnce(t, fault.Committed, func() {})})
	f.Write("deposit", "k", `{"amount":1}`).OK(`{"balance":1}`).Has("Semel-Outcome", "applied")
	f.holds(1, 1)
}

func TestUnclearCommitWithTheDatabaseGone(t *testing.T) {
	t.Parallel()
	database := servertest.Database(t)
	db := database.Open(t)
	f := serve(t, setup{database: database, db: db, env: failOnce(t, fault.Committed, func() { db.Close() })})
	f.Get("/healthz").OK(`{"status":"ok"}`)
	f.Write("deposit", "k", `{"amount":1}`).Problem(503, "unknown", "retry_same_key").Fresh("").Has("Retry-After", "1")

	for _, a := range []servertest.Answer{
		f.Write("deposit", "other", `{"amount":1}`), f.Lookup("deposit", "k"), f.Seal("deposit", "k"), f.Get("/ops/balance"), f.Get("/healthz"),
	} {
		a.Problem(503, "overloaded", "retry_same_key").Fresh("").Has("Retry-After", "1")
	}
	restarted := serve(t, setup{database: database})
	restarted.Write("deposit", "k", `{"amount":1}`).OK(`{"balance":1}`).Has("Idempotent-Replayed", "true")
	restarted.holds(1, 1)
}

// serveSQLite serves the bank on a SQLite file with other limits than the defaults.
func serveSQLite(t *testing.T, config sqlite.Config, env fault.Env) fixture {
	database := servertest.SQLite(t)
	db := must(config.Open(database.Address))
	t.Cleanup(func() { db.Close() })
	return serve(t, setup{database: database, db: db, env: env})
}

func TestFullQueue(t *testing.T) {
	t.Parallel()
	p := pauseAt(t, fault.Handled)
	f := serveSQLite(t, sqlite.Config{MaxQueue: 1, MaxHold: servertest.Patience}, p.env)
	answers := make(chan servertest.Answer, 3)
	deposit := func(key string) { answers <- f.Write("deposit", key, `{"amount":1}`) }
	go deposit("holder")
	servertest.Await(t, p.reached)
	go deposit("a")
	go deposit("b")
	servertest.Await(t, answers).Problem(503, "overloaded", "retry_same_key").Fresh("").Has("Retry-After", "1").Says("queue is full")
	p.resume()
	servertest.Await(t, answers).Fresh("applied")
	servertest.Await(t, answers).Fresh("applied")
	f.holds(2, 2)
}

func TestLockedFile(t *testing.T) {
	t.Parallel()
	f := serveSQLite(t, sqlite.Config{MaxWait: 500 * time.Millisecond}, fault.Env{})
	other := must(f.audit.Begin())
	defer other.Rollback()
	must(other.Exec("UPDATE accounts SET balance = 100"))
	f.Write("deposit", "k", `{"amount":1}`).Problem(503, "overloaded", "retry_same_key").Fresh("").Says("locked")
	f.Get("/ops/balance").OK(`{"balance":0}`)
	other.Rollback()
	f.Write("deposit", "k", `{"amount":1}`).Applied(`{"balance":1}`)
}

func TestFullDisk(t *testing.T) {
	t.Parallel()
	f := serve(t, setup{database: servertest.SQLite(t)})
	body := `{"amount":1,"note":"` + strings.Repeat("x", 100_000) + `"}`
	testdb.Exec(t, f.db, "PRAGMA max_page_count = 1") // SQLite raises it to the file's present size.
	f.Write("deposit", "k", body).Problem(503, "overloaded", "retry_same_key").Fresh("").Says("disk is full")
	f.holds(0, 0)
	testdb.Exec(t, f.db, "PRAGMA max_page_count = 10000")
	f.Write("deposit", "k", body).Applied(`{"balance":1}`)
}

func TestResultOverTheLimit(t *testing.T) {
	t.Parallel()
	f := serve(t, setup{file: `
migrations:
  - CREATE TABLE entries (note TEXT)
writes:
  grow:
    params: {note: {type: string}}
    steps:
      - sql: INSERT INTO entries VALUES (:note), (:note), (:note)
      - sql: SELECT a.note FROM entries a, entries b
        many: true
`})
	f.Write("grow", "k", `{"note":"`+strings.Repeat("x", 500_000)+`"}`).
		Problem(500, "not_applied", "retry_same_key").Fresh("").Says("the result is larger than 4194304 bytes")
	f.holds(0, 0)
}
