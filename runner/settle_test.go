package runner_test

import (
	"context"
	"database/sql"
	"errors"
	"sync/atomic"
	"testing"
	"time"

	"github.com/semel-go/semel"
	"github.com/semel-go/semel/internal/testdb"
	"github.com/semel-go/semel/runner"
)

// shop is a real ledger's operation, behind a network that fails the first request.
type shop struct {
	runner.Sealer
	op *semel.Operation[string, string]
	// dropped is set if that request is lost, and not just its reply.
	dropped bool
	// away fails the seals.
	away                  atomic.Bool
	sends, seals, effects atomic.Int64
}

func newShop(t *testing.T, verdict error) *shop {
	s := new(shop)
	s.op = semel.Define(open(t.Context(), t, file(t), runner.Config{}).ledger(t.Context()), "buy", func(_ context.Context, _ *sql.Tx, in string) (string, error) {
		s.effects.Add(1)
		return "bought " + in, verdict
	})
	s.Sealer = runner.Local(s.op)
	return s
}

func (s *shop) tool() tool { return tool{Name: "buy", Kind: runner.Sealable, Target: s} }

func (s *shop) Send(ctx context.Context, a runner.Attempt) ([]byte, error) {
	if s.sends.Add(1) > 1 {
		return s.Sealer.Send(ctx, a)
	}
	if !s.dropped {
		_, _ = s.Sealer.Send(ctx, a)
	}
	return nil, errLost
}

func (s *shop) Seal(ctx context.Context, a runner.Attempt) (semel.Outcome, error) {
	if s.seals.Add(1); s.away.Load() {
		return "", errBusy
	}
	return s.Sealer.Seal(ctx, a)
}

func TestSealSettlesInlineAndInTheBackground(t *testing.T) {
	t.Parallel()
	for outcome, status := range map[runner.Outcome]runner.Status{runner.Applied: runner.Completed, runner.Rejected: runner.ToolError, runner.Sealed: runner.RetryExhausted} {
		for where, away := range map[string]bool{" inline": false, " in the background": true} {
			t.Run(string(outcome)+where, func(t *testing.T) {
				n := onFile(t)
				s := newShop(t, map[runner.Outcome]error{runner.Rejected: semel.Reject("sold_out", "")}[outcome])
				s.dropped = outcome == runner.Sealed
				s.away.Store(away)
				task := n.define(runner.Budget{Attempts: 1, Backoff: 10 * time.Millisecond}, s.tool())
				equal(t, "unknown", errors.Is(n.run(task), runner.ErrUnknown), away)
				if away {
					wantCall(t, n.first(), runner.Settling, runner.Unknown, 1)
					s.away.Store(false)
					n.work()
					eventually(t, "the task goes on", func() bool { return n.first().State == runner.Done && n.task("task", "1").Status == status })
				}
				wantCall(t, n.first(), runner.Done, outcome, 1)
				switch out, err := task.Run(t.Context(), owner, "1", "in"); outcome {
				case runner.Applied:
					equal(t, "result", out, "bought in")
				case runner.Rejected:
					wantRejection(t, err, "sold_out")
				default:
					wantStop(t, err, status)
					_, _, err = s.op.Do(t.Context(), owner, n.first().Key, "in")
					wantError(t, err, semel.ErrSealed)
				}
				equal(t, "the handler ran", s.effects.Load() == 1, outcome != runner.Sealed)
			})
		}
	}
}

func TestAnotherRequestsReceiptSettlesNothing(t *testing.T) {
	n, s := onFile(t), newShop(t, nil)
	s.dropped = true
	s.away.Store(true)
	wantError(t, n.run(n.define(oneTry, s.tool())), runner.ErrUnknown)
	_, _, err := s.op.Do(t.Context(), owner, n.first().Key, "something else")
	must(t, err)
	s.away.Store(false)
	c, err := n.Ask(t.Context(), n.first().Key, operator)
	must(t, err)
	wantCall(t, c, runner.Parked, runner.Unknown, 1)
	equal(t, "code", c.Code, "key_mismatch")
}

func TestSettlingHasABudgetAndIsAuthorized(t *testing.T) {
	t.Parallel()
	p, s := new(permission), newShop(t, nil)
	n := open(t.Context(), t, file(t), p.config())
	s.away.Store(true)
	wantError(t, n.run(n.define(runner.Budget{Attempts: 1, Settling: 3, Backoff: time.Millisecond}, s.tool())), runner.ErrUnknown)
	eventually(t, "parked", func() bool { n.workDue(); return n.first().State == runner.Parked })
	equal(t, "seals and authorizations", []int64{s.seals.Load(), p.asked.Load()}, []int64{3, 4})

	s.away.Store(false)
	p.revoked.Store(true)
	c, err := n.Ask(t.Context(), n.first().Key, operator)
	must(t, err)
	wantCall(t, c, runner.Parked, runner.Unknown, 1)
	equal(t, "seals", s.seals.Load(), 3)

	p.revoked.Store(false)
	p.asked.Store(0)
	c, err = n.Ask(t.Context(), c.Key, operator)
	must(t, err)
	wantCall(t, c, runner.Done, runner.Applied, 1)
	equal(t, "authorizations of the seal and the replay", p.asked.Load(), 2)
}

func TestKeyPastItsLifetimeIsNotSealed(t *testing.T) {
	t.Parallel()
	clock, s := new(clock), newShop(t, nil)
	n, buy := open(clock.in(t), t, file(t), longLease), s.tool()
	buy.KeyTTL, s.dropped = time.Hour, true // The shop now looks like one that has dropped the key.
	s.away.Store(true)
	wantError(t, n.run(n.define(oneTry, buy)), runner.ErrUnknown)
	s.away.Store(false)
	clock.skip(time.Hour)
	n.workDue()
	wantCall(t, n.first(), runner.Parked, runner.Unknown, 1)
	equal(t, "seals", s.seals.Load(), 1)
}

func TestOnlyAnOperatorSealsInTheOutboxOrWithNoSeal(t *testing.T) {
	t.Parallel()
	for _, outbox := range []bool{false, true} {
		n, s := open(t.Context(), t, file(t), runner.Config{}), newShop(t, nil)
		buy, key := s.tool(), ""
		if s.dropped, buy.NoSeal, buy.Delivery = true, !outbox, oneTry; outbox {
			key = enqueue(n, runner.Register(n.Runner, buy), message{Params: "in"})[0]
		} else {
			wantError(t, n.run(n.define(oneTry, buy)), runner.ErrUnknown)
			key = n.first().Key
		}
		n.workDue()
		wantCall(t, n.call(key), runner.Parked, runner.Unknown, 1)
		c, err := n.Ask(t.Context(), key, operator)
		must(t, err)
		wantCall(t, c, runner.Done, runner.Sealed, 1)
	}
}

func TestReconcile(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		says runner.Outcome
		err  error
		want runner.Outcome
	}{
		{runner.Applied, nil, runner.Applied},
		{runner.Sealed, nil, runner.Sealed},
		{runner.Unknown, nil, runner.Unknown},
		{runner.Unsent, nil, runner.Unknown},
		{runner.Applied, semel.Reject("not_found", ""), runner.Unknown},
	} {
		n, bank := open(t.Context(), t, file(t), runner.Config{}), failing(errLost)
		out, err := n.define(quick, tool{Name: "pay", Target: bank, Reconcile: func(_ context.Context, a runner.Attempt, in string) (string, runner.Outcome, error) {
			equal(t, "key", a.Key, bank.attempts()[0].Key)
			return "found " + in, c.says, c.err
		}}).Run(t.Context(), owner, "1", "in")
		equal(t, "outcome", n.first().Outcome, c.want)
		equal(t, "unknown", errors.Is(err, runner.ErrUnknown), c.want == runner.Unknown)
		equal(t, "has the result", out == "found in", c.want == runner.Applied)
		equal(t, "requests", bank.count(), 1)
	}
}

func TestKeyedStepSurvivesTheLossOfTheJournal(t *testing.T) {
	dialects(t, func(t *testing.T, d testdb.Database) {
		s := newShop(t, nil)
		for _, journal := range []testdb.Database{file(t), d} {
			n := open(t.Context(), t, journal, runner.Config{})
			out, err := n.define(quick, s.tool()).Run(t.Context(), owner, "1", "in")
			must(t, err)
			equal(t, "result", out, "bought in")
		}
		equal(t, "requests and effects", []int64{s.sends.Load(), s.effects.Load()}, []int64{3, 1})
	})
}

// token is a shop whose credentials may come to name another caller, or none.
type token struct {
	*shop
	caller string
}

func (k *token) Identify(context.Context, runner.Attempt) (semel.Scope, error) {
	if k.caller == "" {
		return semel.Scope{}, errDenied
	}
	return semel.Scope{Caller: k.caller, Purpose: "buy"}, nil
}

func TestCallStaysInTheScopeThatItBeganIn(t *testing.T) {
	n, k := onFile(t), &token{shop: newShop(t, nil)}
	task := n.define(runner.Budget{Attempts: 2}, tool{Name: "buy", Kind: runner.Sealable, Target: k})
	wantStop(t, n.run(task), runner.ToolError)
	wantCall(t, n.first(), runner.Parked, runner.Unsent, 1)

	k.caller = owner
	k.away.Store(true)
	wantError(t, n.run(task), runner.ErrUnknown)
	k.caller = "bob" // A seal in this scope would say that nothing happened.
	k.away.Store(false)
	c, err := n.Ask(t.Context(), n.first().Key, operator)
	must(t, err)
	equal(t, "outcome", c.Outcome, runner.Applied)
}
