package semelmcp_test

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/semel-go/semel"
	"github.com/semel-go/semel/internal/fault"
	"github.com/semel-go/semel/internal/testdb"
)

const (
	five     = `{"cents":5}`
	fiveAsK  = `{"cents":5,"idempotency_key":"k"}`
	hostsKey = `"semel/key":"host",`
)

// Each call has a request id of its own, and no session.
func TestResendHasOneEffect(t *testing.T) {
	s := openShop(t, semel.Config{}, fault.Env{Now: func() time.Time { return time.Date(2030, 1, 2, 3, 4, 5, 6e6, time.UTC) }})
	first := s.Call("pay", fiveAsK).Applied(five).Says("is done")
	if first.Meta.Time != "2030-01-02T03:04:05.006Z" {
		t.Errorf("the time is %q", first.Meta.Time)
	}
	s.Call("pay", `{"idempotency_key":"k", "cents":5}`).Replays(first).Says("2030-01-02T03:04:05Z")
	s.Call("pay", `{"cents":6,"idempotency_key":"k"}`).Problem("key_mismatch", "stop").Outcome("", false).Says("may have been carried out")
	s.holds(1, 1)
}

func TestTwinsHaveOneEffect(t *testing.T) {
	s := newShop(t)
	var fresh atomic.Int64
	var twins sync.WaitGroup
	for range 16 {
		twins.Go(func() {
			if !s.Call("pay", fiveAsK).OK(five).Meta.Replayed {
				fresh.Add(1)
			}
		})
	}
	if twins.Wait(); fresh.Load() != 1 {
		t.Errorf("%d answers were not marked as replays", fresh.Load())
	}
	s.holds(1, 1)
}

func TestHostsKeyWinsAndMetaIsNotFingerprinted(t *testing.T) {
	s := newShop(t)
	first := s.Call("pay", fiveAsK, hostsKey, `"progressToken":1,`).Applied(five)
	s.Call("pay", `{"cents":5,"idempotency_key":"reworded"}`, hostsKey, `"progressToken":2,"traceparent":"x",`).Replays(first)
	s.Call("pay", five, hostsKey).Replays(first)
	s.Call("pay", `{"cents":5,"idempotency_key":"host"}`).Replays(first)
	s.holds(1, 1)
}

func TestRefusalsSaveNothing(t *testing.T) {
	s := newShop(t)
	for _, c := range []struct{ arguments, meta, code, says string }{
		{five, "", "missing_key", "idempotency_key"},
		{`null`, "", "missing_key", "idempotency_key"},
		{`{"cents":5,"idempotency_key":""}`, "", "invalid_key", "empty"},
		{`{"cents":5,"idempotency_key":7}`, "", "invalid_key", "string"},
		{`{"cents":5,"idempotency_key":"é"}`, "", "invalid_key", "ASCII"},
		{fiveAsK, `"semel/key":null,`, "invalid_key", "string"},
		{fiveAsK, `"semel/key":"",`, "invalid_key", "empty"},
		{fiveAsK, `"semel/caller":"bob",`, "wrong_scope", "bob"},
		{fiveAsK, `"semel/purpose":"refund",`, "wrong_scope", "refund"},
		{`{"cents":5,"idempotency_key":"a","idempotency_key":"b"}`, "", "invalid_request", "twice"},
		{`{"cents":5,"Cents":6}`, hostsKey, "invalid_request", "letter case"},
		{`{"cnets":5}`, hostsKey, "invalid_request", "cnets"},
		{`{"cents":0}`, hostsKey, "invalid_request", "at least 1"},
		{`[5]`, hostsKey, "invalid_request", "object"},
	} {
		s.Call("pay", c.arguments, c.meta).Refused(c.code).Says(c.says).Says("keep the key")
	}
	s.as("").Call("pay", fiveAsK).Refused("unauthenticated")
	s.holds(0, 0)
	s.Call("pay", fiveAsK, `"semel/caller":"alice","semel/purpose":"pay",`).Applied(five)
}

func TestLargeIntegersStayExact(t *testing.T) {
	s := newShop(t)
	const odd = `{"cents":9007199254740993}`
	first := s.Call("pay", odd, hostsKey).Applied(odd)
	s.Call("pay", odd, hostsKey).Replays(first).OK(odd)
	s.Call("pay", `{"cents":9007199254740992}`, hostsKey).Problem("key_mismatch", "stop")
	if stored := testdb.Value[int64](t, s.audit, `SELECT cents FROM payments`); stored != 1<<53+1 {
		t.Errorf("the database has %d", stored)
	}
	declined := s.Call("pay", `{"cents":9007199254740993,"memo":"decline","idempotency_key":"k"}`)
	if !strings.Contains(declined.JSON(), `"data":{"short":9007199254740993}`) {
		t.Errorf("the rejection is %s", declined.JSON())
	}
}

func TestFailedCallCommitsNothing(t *testing.T) {
	s := newShop(t)
	for i, memo := range []string{"error", "panic", "unencodable"} {
		r := s.Call("pay", fmt.Sprintf(`{"cents":5,"memo":%q,"idempotency_key":"k"}`, memo)).
			Problem("not_applied", "retry_same_key").Outcome("", false).Says(`key "k"`).Says("Do not change the key")
		if s.writes.Load() != int64(i+1) || strings.Contains(r.Answer.Body, "secret") {
			t.Errorf("%s: after %d writes: %s", memo, s.writes.Load(), r.Answer.Body)
		}
		s.holds(0, 0)
	}
	s.Call("pay", fiveAsK).Applied(five)
}

func TestRejectionIsFinal(t *testing.T) {
	s := newShop(t)
	const declined = `{"cents":5,"memo":"decline","idempotency_key":"k"}`
	first := s.Call("pay", declined).Problem("declined", "use_new_key").Outcome("rejected", false).Says("no funds").Says("new key")
	s.Call("pay", declined).Replays(first)
	s.ask("semel_seal", "k").Outcome("rejected", false)
	s.holds(0, 1)
}

func TestUnclearCommitKeepsTheKey(t *testing.T) {
	var cuts atomic.Int64
	s := openShop(t, semel.Config{}, fault.Env{
		Reach: func(at fault.Point) error {
			if at == fault.Committed {
				cuts.Add(1)
				return errors.New("cut")
			}
			return nil
		},
		Sleep: func(context.Context, time.Duration) error { return errors.New("no time to settle it") },
	})
	s.Call("pay", fiveAsK).Problem("unknown", "retry_same_key").Outcome("", false).Says("may have been applied").Says("semel_seal")
	s.Call("pay", fiveAsK).OK(five).Outcome("applied", true)
	if s.holds(1, 1); cuts.Load() != 1 {
		t.Errorf("%d commits were cut", cuts.Load())
	}
}

func TestRetentionNeverInvitesANewKey(t *testing.T) {
	var age atomic.Int64
	s := openShop(t, semel.Config{}, fault.Env{Now: func() time.Time { return time.Now().Add(time.Duration(age.Load())) }})
	key := semel.NewKey()
	dated := fmt.Sprintf(`"semel/key":%q,`, key)
	s.Call("pay", fiveAsK).Applied(five)
	s.Call("pay", five, dated).Applied(five)
	age.Store(int64(31 * 24 * time.Hour))
	if _, err := s.ledger.Prune(t.Context()); err != nil {
		t.Fatal(err)
	}
	s.Call("pay", fiveAsK).Problem("result_expired", "stop").Outcome("applied", false).Says("is done")
	s.Call("pay", five, dated).Problem("forgotten", "stop").Outcome("forgotten", false).Says("tell the user")
	s.ask("semel_seal", key).Outcome("forgotten", false).Says("tell the user")
	s.holds(2, 1)
}

func TestCallersAreApartAndAuthorizedBeforeAReplay(t *testing.T) {
	var revoked atomic.Bool
	s := openShop(t, semel.Config{Authorize: func(_ context.Context, scope semel.Scope) error {
		switch {
		case scope.Caller == "mallory":
			panic("a fault in a hook")
		case revoked.Load():
			return errors.New("revoked")
		}
		return nil
	}}, fault.Env{})
	s.Call("pay", fiveAsK).Applied(five)
	s.as("bob").Call("semel_lookup", `{"purpose":"pay","idempotency_key":"k"}`).Outcome("absent", false)
	s.as("bob").Call("pay", fiveAsK).Applied(five)
	s.as("mallory").Call("pay", fiveAsK).Problem("unknown", "retry_same_key")
	revoked.Store(true)
	s.Call("pay", fiveAsK).Refused("forbidden")
	s.ask("semel_lookup", "k").Refused("forbidden")
	s.holds(2, 2)
}

func TestLookupAndSeal(t *testing.T) {
	s := newShop(t)
	s.ask("semel_lookup", "k").OK(`{"caller":"alice","purpose":"pay","key":"k","outcome":"absent"}`).Outcome("absent", false).Says("may still arrive")
	s.ask("semel_seal", "k").Outcome("sealed", false).Says("new key")
	s.Call("pay", fiveAsK).Problem("sealed", "use_new_key").Outcome("sealed", false)
	s.Call("pay", five, hostsKey).Applied(five)
	s.Call("semel_seal", `{"purpose":"pay"}`, hostsKey).Outcome("applied", false).Says("was carried out")

	for _, c := range []struct{ arguments, meta, code string }{
		{`{"purpose":"pay"}`, "", "missing_key"},
		{`{"purpose":"pay","idempotency_key":"model"}`, hostsKey, "invalid_key"},
		{`{"purpose":"Pay"}`, hostsKey, "unknown_operation"},
		{`{"purpose":"pay","key":"other"}`, hostsKey, "invalid_request"},
		{`{}`, hostsKey, "invalid_request"},
		{`{"purpose":"pay","idempotency_key":"x"}`, `"semel/caller":"bob",`, "wrong_scope"},
	} {
		s.Call("semel_seal", c.arguments, c.meta).Refused(c.code).Says("settles nothing")
	}
	s.holds(1, 2)
}

// verbatim is fingerprinted by its bytes.
type verbatim []byte

func (v *verbatim) UnmarshalJSON(data []byte) error {
	*v = append(verbatim{}, data...)
	return nil
}

func TestScopeIsOneOperationOverHTTPAndMCP(t *testing.T) {
	s := newShop(t)
	s.Write("pay", "k", five).Applied(five)
	s.Call("pay", fiveAsK).OK(five).Outcome("applied", true)
	s.Call("pay", five, hostsKey).Applied(five)
	s.Write("pay", "host", five).OK(five).Has("Idempotent-Replayed", "true")
	s.holds(2, 2)

	type note struct {
		Body verbatim        `json:"body"`
		More json.RawMessage `json:"more"`
	}
	serveBoth(s, semel.Define(s.ledger, "note", func(_ context.Context, _ *sql.Tx, in *note) (int, error) { return len(in.Body), nil }))
	const body = `{"body":{"b": "<", "a":1.0},"more":[1]}`
	s.Write("note", "host", body).Applied("19")
	if r := s.Call("note", body, hostsKey).Outcome("applied", true); r.JSON() != "19" || r.StructuredContent != nil {
		t.Errorf("got %v", r.Answer)
	}
}
