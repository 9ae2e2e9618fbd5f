package server_test

import (
	"testing"
	"time"

	"github.com/semel-go/semel/internal/fault"
	"github.com/semel-go/semel/internal/server/servertest"
)

func TestLookupAndSeal(t *testing.T) {
	t.Parallel()
	f := serve(t, setup{env: fault.Env{Now: func() time.Time { return time.Date(2030, 1, 2, 3, 4, 5, 6e6, time.UTC) }}})
	const key, body = "a+b =%/?", `{"amount":1}`
	f.Lookup("deposit", key).OK(`{"caller":"local","purpose":"deposit","key":"a+b =%/?","outcome":"absent"}`)
	first := f.Write("deposit", key, body).Applied(`{"balance":1}`)
	const applied = `{"caller":"local","purpose":"deposit","key":"a+b =%/?","outcome":"applied","time":"2030-01-02T03:04:05.006Z"}`
	f.Lookup("deposit", key).OK(applied)
	f.Lookup("deposit", `"`+key+`"`).OK(applied)
	f.Seal("deposit", key).OK(applied)
	f.Write("deposit", key, body).Replays(first)
	f.Lookup("open", key).Receipt("absent")

	f.Write("deposit", "no", `{"amount":1,"account":"none"}`).Rejected("unknown_account")
	f.Lookup("deposit", "no").Receipt("rejected")
	f.Seal("deposit", "no").Receipt("rejected")

	sealed := f.Seal("deposit", "late").Receipt("sealed")
	f.Write("deposit", "late", body).Problem(410, "sealed", "use_new_key").Fresh("sealed")
	f.Lookup("deposit", "late").Receipt("sealed")
	if again := f.Seal("deposit", "late"); again.Body != sealed.Body {
		t.Errorf("the second seal gave %v, and the first %v", again, sealed)
	}
	f.holds(1, 3)
}

func TestSealNeedsOneWholeKey(t *testing.T) {
	t.Parallel()
	f := serve(t, setup{})
	for query, code := range map[string]string{
		"":             "missing_key",
		"?id=a":        "missing_key",
		"?key=a&key=b": "invalid_key",
		"?key=a&b":     "invalid_request",
		"?key=a;b":     "invalid_request",
		"?key=100%":    "invalid_request",
	} {
		f.Get("/receipts/deposit"+query).Refused(400, code)
		f.Send("POST", "/receipts/deposit/seal"+query, nil).Refused(400, code)
	}
	f.holds(0, 0)
}

func TestRequestInFlightDecidesForTwinAndSeal(t *testing.T) {
	t.Parallel()
	p := pauseAt(t, fault.Handled)
	f := serve(t, setup{env: p.env})
	const body = `{"amount":1}`
	first := background(func() servertest.Answer { return f.Write("deposit", "k", body) })
	servertest.Await(t, p.reached)
	seal := background(func() servertest.Answer { return f.Seal("deposit", "k") })
	twin := f.BeginUpload("deposit", "k", len(body))
	twin.Send(body)

	// Nothing shows before the commit, and reading does not wait for it.
	f.Lookup("deposit", "k").Receipt("absent")
	f.Get("/ops/balance").OK(`{"balance":0}`)
	p.resume()
	twin.Answer().Replays(servertest.Await(t, first).Applied(`{"balance":1}`))
	servertest.Await(t, seal).Receipt("applied")
	f.holds(1, 1)
}
