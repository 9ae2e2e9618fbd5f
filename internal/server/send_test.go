package server_test

import (
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/semel-go/semel/internal/server/servertest"
	"github.com/semel-go/semel/internal/testdb"
)

// auditedBank is the bank, with each new balance sent to a target.
func auditedBank(url, kind string) string {
	return strings.Replace(servertest.Bank, "else: unknown_account\n", "else: unknown_account\n      - {send: audit, stream: account}\n", 1) +
		fmt.Sprintf("targets: {audit: {url: %q, kind: %s}}", url, kind)
}

func TestOneServiceSendsToAnotherInOrder(t *testing.T) {
	t.Parallel()
	// It rejects a balance that comes twice or out of turn.
	auditor := serve(t, setup{file: `
migrations: [CREATE TABLE seen (balance BIGINT), INSERT INTO seen VALUES (0)]
writes:
  note:
    params: {balance: {type: integer}}
    steps: [{sql: "UPDATE seen SET balance = :balance WHERE balance + 1 = :balance", else: out_of_turn}]
`})
	f := serve(t, setup{file: auditedBank(auditor.URL+"/ops/note", "sealable")})
	const deposits = 16
	var all sync.WaitGroup
	for i := range 2 * deposits {
		all.Go(func() { f.Write("deposit", fmt.Sprint(i/2), `{"amount":1}`).Has("Semel-Outcome", "applied") })
	}
	all.Wait()
	all.Go(func() { f.runner.Work(t.Context()) })
	t.Cleanup(all.Wait)
	for i := range deposits {
		servertest.Eventually(t, func() bool { return f.Lookup("deposit", fmt.Sprint(i)).Field("delivery") != "pending" })
		f.Lookup("deposit", fmt.Sprint(i)).Delivery("delivered")
	}
	if got := testdb.Value[int](t, auditor.audit, `SELECT balance FROM seen`); got != deposits {
		t.Errorf("the auditor got to %d", got)
	}
}

func TestOnlyWritesThatSendReadTheJournal(t *testing.T) {
	t.Parallel()
	f := serve(t, setup{file: auditedBank("http://127.0.0.1:1", "unsafe")})
	const deposit, asked = `{"amount":1,"idempotency_key":"k"}`, `{"purpose":"deposit","idempotency_key":"k"}`
	first := f.Call("deposit", deposit).Applied(`{"balance":1}`).Delivery("pending")
	f.Lookup("deposit", "k").Receipt("applied").Delivery("pending")
	f.Call("semel_seal", asked).Outcome("applied", false).Delivery("pending")

	testdb.Exec(t, f.audit, `ALTER TABLE semel_calls RENAME TO away`)
	f.Call("deposit", deposit).Replays(first).Delivery("unavailable")
	f.Lookup("deposit", "k").Receipt("applied").Delivery("unavailable")
	f.Call("open", `{"account":"new","idempotency_key":"k"}`).Applied(`{}`).Delivery("")
	// A write whose call cannot be saved has no effect.
	f.Write("deposit", "other", `{"amount":1}`).Problem(500, "not_applied", "retry_same_key")
	f.holds(1, 2)
}
