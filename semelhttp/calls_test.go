package semelhttp_test

import (
	"database/sql"
	"encoding/json"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"testing"

	"github.com/semel-go/semel"
	"github.com/semel-go/semel/internal/server/servertest"
	"github.com/semel-go/semel/internal/testdb"
	"github.com/semel-go/semel/internal/wire"
	"github.com/semel-go/semel/runner"
	"github.com/semel-go/semel/semelhttp"
)

// notifying serves "notify" and "other", which enqueue as many calls as their key's number says.
func notifying(t *testing.T, script ...http.HandlerFunc) (servertest.Client, *sender) {
	s := newSender(t)
	send, ledger := s.tool(runner.Keyed, newPeer(t, script...).target()), must(semel.Open(t.Context(), s.db, semel.Config{ManualPrune: true}))
	receiver := semelhttp.New(ledger, semelhttp.Config{Runner: s.Runner, Logger: slog.New(slog.DiscardHandler), Caller: func(r *http.Request) (string, error) {
		return "ada" + r.Header.Get("User"), nil
	}})
	notify := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		word, count, _ := strings.Cut(r.Header.Get("Idempotency-Key"), "-")
		for range must(strconv.Atoi(count)) {
			must(send.Enqueue(r.Context(), semelhttp.Tx[*sql.Tx](r.Context()), runner.Message[[]byte]{Params: []byte("private"), Stream: "private"}))
		}
		if word == "kept" {
			semelhttp.KeepWrites(r.Context())
		}
		if word != "ok" {
			w.WriteHeader(http.StatusPaymentRequired)
		}
	})
	mux := http.NewServeMux()
	mux.Handle("/ops/notify", receiver.Middleware("notify", semelhttp.Options{})(notify))
	mux.Handle("/ops/other", receiver.Middleware("other", semelhttp.Options{})(notify))
	mux.Handle("/receipts/", receiver.Receipts())
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	return servertest.Client{T: t, URL: server.URL}, s
}

func callsIn(a servertest.Answer) (calls wire.Calls) {
	return must(calls, json.Unmarshal([]byte(a.Body), &calls))
}

func TestReceiptShowsItsCalls(t *testing.T) {
	c, s := notifying(t, reply(200, "private"), reply(400, "private"), fine)
	c.Write("notify", "ok-2", "").Fresh("applied")
	keys := must(s.Outbox(t.Context(), semel.Scope{Caller: "ada", Purpose: "notify", Key: "ok-2"}))
	shows := func(delivery, first, second string) {
		t.Helper()
		want := fmt.Sprintf(`"delivery":%q,"calls":[{"tool":"tool-1","key":%q,%s},{"tool":"tool-1","key":%q,%s}]}`, delivery, keys[0].Key, first, keys[1].Key, second)
		for _, a := range []servertest.Answer{c.Lookup("notify", "ok-2"), c.Seal("notify", "ok-2")} {
			if !strings.HasSuffix(a.Receipt("applied").Body, want+"\n") || strings.Contains(a.Body, "private") {
				t.Errorf("got %v, want %s", a, want)
			}
		}
	}
	const unsent, applied = `"state":"pending","outcome":"unsent","attempts":0`, `"state":"done","outcome":"applied","attempts":1`
	shows("pending", unsent, unsent)
	c.With("User", "2").Seal("notify", "ok-2").Receipt("sealed").Delivery("")
	c.Lookup("other", "ok-2").Receipt("absent").Delivery("")

	s.work()
	s.await(keys[1].Key, func(c runner.Call) bool { return c.State == runner.Parked })
	shows("stopped", applied, `"state":"parked","outcome":"refused","attempts":1`)
	must(s.Retry(t.Context(), keys[1].Key, runner.Budget{}, operator))
	s.await(keys[1].Key, isDone)
	shows("delivered", applied, `"state":"done","outcome":"applied","attempts":2`)
}

func TestReceiptsWithNoCallsOrMany(t *testing.T) {
	c, s := notifying(t, fine)
	for key, want := range map[string][2]int{"ok-0": {0, 0}, "undone-1": {0, 0}, "kept-1": {1, 0}, "ok-103": {100, 3}} {
		c.Write("notify", key, "")
		if got := callsIn(c.Lookup("notify", key)); got.List == nil || [2]int{len(got.List), got.Omitted} != want || (got.Delivery == "") != (want[0] == 0) {
			t.Errorf("%s: %d calls, %d omitted, delivery %q", key, len(got.List), got.Omitted, got.Delivery)
		}
	}

	testdb.Exec(t, s.db, `ALTER TABLE semel_calls RENAME TO away`)
	for _, a := range []servertest.Answer{c.Lookup("notify", "ok-103"), c.Seal("notify", "ok-103")} {
		if strings.Contains(a.Receipt("applied").Delivery("unavailable").Body, `"calls"`) {
			t.Errorf("a journal that cannot be read gave %v", a)
		}
	}
}
