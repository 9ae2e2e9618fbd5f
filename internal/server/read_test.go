package server_test

import (
	"fmt"
	"net/url"
	"sync"
	"testing"

	"github.com/semel-go/semel/internal/server/servertest"
)

func TestRead(t *testing.T) {
	t.Parallel()
	f := serve(t, setup{})
	f.Get("/ops/balance?account=main").OK(`{"balance":0}`).Fresh("")
	f.Get("/ops/balance?account=none").Problem(404, "unknown_account", "").Fresh("")
	f.Get("/ops/balance?account="+url.QueryEscape("x' OR '1' = '1")).Problem(404, "unknown_account", "")
	for query, cause := range map[string]string{
		"acount=main":         `unknown parameter "acount"`,
		"account=a&account=b": "given once",
		"account=%ff":         "UTF-8",
		"account=%zz":         "malformed",
	} {
		f.Get("/ops/balance?"+query).Refused(400, "invalid_request").Says(cause)
	}
	f.holds(0, 0)
}

func TestQueryTextTakesTheDeclaredType(t *testing.T) {
	t.Parallel()
	f := serve(t, setup{file: `
reads:
  text: {params: {v: {type: string, maxLength: 4}}, steps: [{sql: "SELECT CAST(:v AS TEXT) AS v"}]}
  whole: {params: {v: {type: [integer, "null"]}}, steps: [{sql: "SELECT CAST(:v AS BIGINT) AS v"}]}
  flag: {params: {v: {type: boolean}}, steps: [{sql: "SELECT CASE WHEN :v THEN 'yes' ELSE 'no' END AS v"}]}
  list: {params: {v: {type: array}}, steps: [{sql: "SELECT CAST(:v AS TEXT) AS v"}]}
  choice: {params: {v: {enum: [red, 7]}}, steps: [{sql: "SELECT 1 AS v WHERE :v = 7", else: not_seven}]}
`})
	for path, want := range map[string]string{
		"text?v=007": `"007"`, "text?v=12": `"12"`, "text?v=null": `"null"`, "text?v=": `""`, "text?v=%22a%22": `"\"a\""`,
		"whole?v=9007199254740993": "9007199254740993", "whole?v=null": "null",
		"flag?v=true": `"yes"`, "flag?v=false": `"no"`, "list?v=[1,2]": `"[1,2]"`, "choice?v=7": "1",
	} {
		f.Get("/ops/" + path).OK(`{"v":` + want + `}`)
	}
	for path, cause := range map[string]string{
		"text?v=12345": "maxLength", "text?v=%22abc%22": "maxLength", "whole?v=one": "got string", "choice?v=%22red%22": "must be one of",
	} {
		f.Get("/ops/"+path).Refused(400, "invalid_request").Says(cause)
	}
}

func TestReadSeesOneSnapshot(t *testing.T) {
	t.Parallel()
	// The middle step takes long enough for deposits to commit between the other two.
	f := serve(t, setup{file: servertest.Bank + `
  drift:
    steps:
      - sql: SELECT balance FROM accounts
        as: before
      - sql: WITH RECURSIVE n(i) AS (VALUES (1) UNION ALL SELECT i + 1 FROM n WHERE i < 2000) SELECT count(*) FROM n
      - sql: SELECT balance - :before.balance AS drift FROM accounts
`})
	done := make(chan struct{})
	var readers sync.WaitGroup
	readers.Go(func() {
		for running := true; running; {
			f.Get("/ops/drift").OK(`{"drift":0}`)
			select {
			case <-done:
				running = false
			default:
			}
		}
	})
	for i := 1; i <= 50; i++ {
		f.Write("deposit", fmt.Sprint(i), `{"amount":1}`).Applied(fmt.Sprintf(`{"balance":%d}`, i))
	}
	close(done)
	readers.Wait()
}
