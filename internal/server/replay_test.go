package server_test

import (
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/semel-go/semel"
	"github.com/semel-go/semel/internal/fault"
	"github.com/semel-go/semel/internal/server/servertest"
)

func TestSameMeaningReplays(t *testing.T) {
	t.Parallel()
	f := serve(t, setup{})
	const key, body = `a"b\c`, `{"amount":5,"note":"é/😀"}`
	first := f.Write("deposit", key, body).Applied(`{"balance":5}`)
	f.Write("deposit", "later", body).Applied(`{"balance":10}`)

	for _, same := range []string{
		body,
		`{"note":"é/😀","amount":5}`,
		" {\r\n\t\"amount\" : 5 ,\n \"note\": \"é/😀\" }\n",
		`{"\u0061mount":5,"note":"\u00e9\/\ud83d\uDE00"}`,
		"\uFEFF" + body,
	} {
		f.Write("deposit", key, same).Replays(first)
	}
	for _, contentType := range []string{"application/json", "application/json; charset=UTF-8", "application/x-www-form-urlencoded"} {
		f.With("Content-Type", contentType).Write("deposit", key, body).Replays(first)
	}
	f.Write("deposit", `"a\"b\\c"`, body).Replays(first)
	f.With("Idempotency-Key", key).Write("deposit", `"a\"b\\c"`, body).Replays(first)
	f.holds(2, 2)
}

func TestOtherMeaningIsAMismatch(t *testing.T) {
	t.Parallel()
	f := serve(t, setup{})
	first := f.Write("deposit", "k", `{"amount":731}`).Applied(`{"balance":731}`)
	for _, other := range []string{`{"amount":732}`, `{"amount":731.0}`, `{"amount":731,"account":"main"}`, `{"amount":"731"}`, `{}`} {
		a := f.Write("deposit", "k", other).Problem(422, "key_mismatch", "stop").Fresh("")
		if strings.Contains(a.Body, "731") {
			t.Errorf("the mismatch reveals the first request: %v", a)
		}
	}
	f.Write("deposit", "k", `{"amount":731}`).Replays(first)
	f.holds(1, 1)
}

func TestScopesAreApart(t *testing.T) {
	t.Parallel()
	f := serve(t, setup{})
	f.Write("deposit", "k", `{"amount":1}`).Applied(`{"balance":1}`)
	f.Write("deposit", "K", `{"amount":1}`).Applied(`{"balance":2}`)
	f.Write("deposit", `"k "`, `{"amount":1}`).Applied(`{"balance":3}`)
	f.Write("deposit", strings.Repeat("k", 255), `{"amount":1}`).Applied(`{"balance":4}`)
	f.Write("open", "k", `{"account":"new"}`).Applied(`{}`)
	f.holds(4, 5)
}

func TestLargeIntegersStayExact(t *testing.T) {
	t.Parallel()
	f := serve(t, setup{})
	first := f.Write("deposit", "k", `{"amount":9007199254740993}`).Applied(`{"balance":9007199254740993}`)
	f.Write("deposit", "k", `{"amount":9007199254740992}`).Problem(422, "key_mismatch", "stop")
	f.Write("deposit", "k", `{"amount":9007199254740993}`).Replays(first)
	f.Write("deposit", "rest", `{"amount":9214364837600034814}`).Applied(`{"balance":9223372036854775807}`)
	f.Get("/ops/balance").OK(`{"balance":9223372036854775807}`)
}

func TestRejectionIsFinal(t *testing.T) {
	t.Parallel()
	f := serve(t, setup{})
	const body = `{"account":"new","amount":5}`
	first := f.Write("deposit", "k", body).Rejected("unknown_account").Says("step 2 of deposit")
	f.Write("open", "k", `{"account":"new"}`).Applied(`{}`)
	f.Write("deposit", "k", body).Replays(first)
	f.holds(0, 2)
	f.Write("deposit", "another", body).Applied(`{"balance":5}`)
}

func TestReplayDoesNotMeetNewerRules(t *testing.T) {
	t.Parallel()
	old := serve(t, setup{})
	const body = `{"amount":5,"note":"x"}`
	first := old.Write("deposit", "k", body).Applied(`{"balance":5}`)
	for _, edit := range [][]string{
		{"minimum: 1", "minimum: 10"},
		{":note", ":memo", "note: {", "memo: {"},
		{", default: main", ""},
	} {
		newer := serve(t, setup{database: old.database, file: strings.NewReplacer(edit...).Replace(servertest.Bank)})
		newer.Write("deposit", "k", body).Replays(first)
		newer.Write("deposit", "new", body).Refused(http.StatusBadRequest, "invalid_request")
	}
	old.holds(1, 1)
}

func TestRetention(t *testing.T) {
	t.Parallel()
	var ahead atomic.Int64
	f := serve(t, setup{env: fault.Env{Now: func() time.Time { return time.Now().Add(time.Duration(ahead.Load())) }}})
	const body, rejected = `{"amount":1}`, `{"amount":1,"account":"none"}`
	dated := semel.NewKey()
	f.Write("deposit", "plain", body).Applied(`{"balance":1}`)
	f.Write("deposit", dated, body).Applied(`{"balance":2}`)
	f.Write("deposit", "no", rejected).Rejected("unknown_account")

	ahead.Store(int64(31 * 24 * time.Hour))
	if pruned := must(f.ledger.Prune(t.Context())); pruned != (semel.Pruned{Deleted: 1, Expired: 2}) {
		t.Fatalf("pruned %+v", pruned)
	}
	f.Write("deposit", "plain", body).Problem(410, "result_expired", "stop").Fresh("applied")
	f.Write("deposit", "no", rejected).Problem(410, "result_expired", "stop").Fresh("rejected")
	f.Write("deposit", "plain", `{"amount":2}`).Problem(422, "key_mismatch", "stop").Fresh("")
	f.Lookup("deposit", "plain").Receipt("applied")
	f.Write("deposit", dated, body).Problem(410, "forgotten", "stop").Fresh("forgotten")
	f.Lookup("deposit", dated).Receipt("forgotten")
	f.Seal("deposit", dated).Receipt("forgotten")
	f.holds(2, 2)
}
