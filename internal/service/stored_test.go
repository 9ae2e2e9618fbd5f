package service_test

import (
	"strings"
	"testing"

	"github.com/semel-go/semel/internal/server/servertest"
	"github.com/semel-go/semel/internal/testdb"
)

func TestStoreRequest(t *testing.T) {
	t.Parallel()
	const file = `writes:
  kept:
    store_request: true
    params: {n: {type: integer}, page: {type: string}}
    steps: [{sql: SELECT 1 AS one}]
  plain:
    params: {n: {type: integer}, page: {type: string}}
    steps: [{sql: SELECT 1 AS one}]
`
	request := `{"n":9007199254740993,"page":"` + strings.Repeat("<>", 400_000) + `"}` // Too large to store, if it were escaped.
	d := servertest.Database(t)
	r := run(t, d, file)
	for name, want := range map[string]string{"kept": request, "plain": ""} {
		r.gives(name, request, `{"one":1}`)
		if got := testdb.Value[[]byte](t, d.Audit(t), `SELECT request FROM semel_receipts WHERE purpose = '`+name+`'`); string(got) != want {
			t.Errorf("%s stored %.80q", name, got)
		}
	}
	refuses(t, d, strings.Replace(file, "true", "always", 1), 3, "true or false")
}
