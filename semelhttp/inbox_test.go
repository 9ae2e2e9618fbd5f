package semelhttp_test

import (
	"context"
	"database/sql"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	webhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/semel-go/semel"
	"github.com/semel-go/semel/internal/server/servertest"
	"github.com/semel-go/semel/runner"
	"github.com/semel-go/semel/semelhttp"
)

const oldSecret, newSecret, otherSecret = "whsec_b2xkLXNlY3JldA==", "bmV3LXNlY3JldA==", "whsec_b3RoZXI="

type event struct{ N int }

func inboxSite(t *testing.T) (*site, *semel.Operation[*event, string]) {
	s := onSQLite(t, semelhttp.Config{MaxBody: 100})
	op := semel.Define(s.ledger, "paid", func(ctx context.Context, tx *sql.Tx, e *event) (string, error) {
		_, err := tx.ExecContext(ctx, `INSERT INTO orders VALUES ($1)`, e.N)
		if e.N < 0 {
			err = semel.Reject("negative", "it is below zero")
		}
		return "private", err
	})
	s.mux.Handle("/hook", must(semelhttp.Inbox(s.receiver, op, "provider", oldSecret, newSecret)))
	return s, op
}

func (s *site) signed(secret, id string, age time.Duration, body string) servertest.Client {
	at := time.Now().Add(-age)
	return s.With("Webhook-Id", id).With("Webhook-Timestamp", fmt.Sprint(at.Unix())).
		With("Webhook-Signature", must(must(webhooks.NewWebhook(secret)).Sign(id, at, []byte(body))))
}

func hook(c servertest.Client, body string) servertest.Answer {
	return c.Send(http.MethodPost, "/hook", strings.NewReader(body))
}

func TestInboxRunsAWebhookOnce(t *testing.T) {
	s, _ := inboxSite(t)
	send := func(secret, id, body string) servertest.Answer {
		return hook(s.signed(secret, id, time.Minute, body), body)
	}
	s.want(send(oldSecret, "a", `{"n":1,"unknown":true}`), 204, "").Fresh("applied")
	s.want(send(newSecret, "a", `{"n":1}`), 204, "").Has("Idempotent-Replayed", "true")
	send(newSecret, "a", `{"n":2}`).Problem(422, "key_mismatch", "stop")
	send(newSecret, "b", `{"n":-1}`).Rejected("negative")
	s.wantRows(1, 2)
}

func TestInboxRefuses(t *testing.T) {
	s, op := inboxSite(t)
	const body = `{"n":1}`
	hook(s.Client, body).Refused(401, "unauthenticated").Says("missing")
	hook(s.signed(otherSecret, "a", 0, body), body).Refused(401, "unauthenticated").Says("signature")
	hook(s.signed(newSecret, "a", 0, body), `{"n":9}`).Refused(401, "unauthenticated")
	hook(s.signed(newSecret, "a", time.Hour, body), body).Refused(401, "unauthenticated").Says("too old")
	hook(s.signed(newSecret, "a", -time.Hour, body), body).Refused(401, "unauthenticated").Says("too new")
	hook(s.signed(newSecret, "a.1", 0, body), body).Refused(400, "invalid_key").Says("dot")
	hook(s.signed(newSecret, strings.Repeat("a", 256), 0, body), body).Refused(400, "invalid_key")
	hook(s.signed(newSecret, "a", 0, body).With("Semel-Caller", "other"), body).Refused(400, "wrong_scope")
	s.signed(newSecret, "a", 0, "").Get("/hook").Refused(405, "wrong_method")
	large := body + strings.Repeat(" ", 100)
	hook(s.signed(newSecret, "a", 0, large), large).Refused(413, "too_large")
	for _, bad := range []string{"", "null", `{"n":"one"}`, body + body} {
		hook(s.signed(newSecret, "a", 0, bad), bad).Refused(400, "invalid_request")
	}
	s.wantRows(0, 0)

	for _, args := range [][]string{{"provider"}, {"provider", ""}, {"provider", "whsec_"}, {"provider", "not base64"}, {"", newSecret}} {
		if _, err := semelhttp.Inbox(s.receiver, op, args[0], args[1:]...); err == nil {
			t.Errorf("an inbox was made of %q", args)
		}
	}
}

func TestWebhookKeepsItsIDAndIsSignedAfresh(t *testing.T) {
	s := newSender(t)
	p := newPeer(t, reply(503, "", "Retry-After", "1"), fine)
	key := s.enqueue(s.tool(runner.Keyed, &semelhttp.Target{URL: p.URL, WebhookSecret: oldSecret}), "", `{"n":1}`)
	s.work()
	s.want("webhook", s.await(key, isDone), runner.Applied, 2)
	got := p.requests()
	for _, r := range got {
		if err := must(webhooks.NewWebhook(oldSecret)).Verify([]byte(r.body), r.Header); err != nil || r.Header.Get("Webhook-Id") != key || strings.Contains(key, ".") {
			t.Errorf("%v: %v", r.Header, err)
		}
	}
	if got[0].Header.Get("Webhook-Timestamp") == got[1].Header.Get("Webhook-Timestamp") || strings.Contains(s.journal(), oldSecret[6:]) {
		t.Error("the time was used twice, or the secret is stored")
	}
}

func TestBadReceiverDelaysOnlyItsOwnStreams(t *testing.T) {
	s := newSender(t)
	hang := func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }
	drip := func(w http.ResponseWriter, r *http.Request) { _ = http.NewResponseController(w).Flush(); hang(w, r) }
	answers := map[string]http.HandlerFunc{"hang": hang, "drip": drip, "redirect": reply(307, "", "Location", "/good"), "gone": reply(410, ""), "endless": endless(500)}
	p := newPeer(t, func(w http.ResponseWriter, r *http.Request) {
		if bad := answers[r.URL.Path[1:]]; bad != nil {
			bad(w, r)
		}
	})
	send := s.tool(runner.Unsafe, &semelhttp.Target{URL: p.URL + "/{to}"})
	first, second := map[string]string{}, map[string]string{}
	for name := range answers {
		first[name], second[name] = s.enqueue(send, name, `{"to":"`+name+`"}`), s.enqueue(send, name, `{"to":"behind"}`)
	}
	s.work()
	servertest.Eventually(t, func() bool { return len(p.requests()) == len(answers) })
	for name, outcome := range map[string]runner.Outcome{"redirect": runner.Unknown, "gone": runner.Refused, "endless": runner.Unknown} {
		s.want(name, s.await(first[name], func(c runner.Call) bool { return c.State == runner.Parked }), outcome, 1)
	}
	for _, other := range []*tool{send, s.tool(runner.Keyed, p.target())} {
		s.want("another stream", s.await(s.enqueue(other, "good", `{"to":"good"}`), isDone), runner.Applied, 1)
	}
	for name, key := range second {
		s.want("behind "+name, must(s.Call(t.Context(), key)), runner.Unsent, 0)
	}
	must(s.Cancel(t.Context(), first["gone"], operator))
	s.want("after a cancel", s.await(second["gone"], isDone), runner.Applied, 1)
}
