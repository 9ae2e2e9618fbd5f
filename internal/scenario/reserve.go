package scenario

import (
	"context"
	"errors"
	"net/http"
	"path/filepath"
	"sync"
	"sync/atomic"

	"github.com/semel-go/semel"
	"github.com/semel-go/semel/runner"
)

var equipmentScenarios = []Scenario{
	{Name: "reserve", Summary: "A task makes three reads and one write.", play: playReserve},
	{Name: "transient", Summary: "An attempt that was turned away is made again.", play: playTransient},
	{Name: "reserve-lost-reply", Summary: "A resend after a lost reply gets the saved result.", play: playReserveLostReply},
	{Name: "crash-after-commit", Summary: "A new process takes up the call that a killed one left.", play: playCrashAfterCommit},
	{Name: "no-retry", Summary: "Giving up leaves the outcome unknown, and holds the resource.", play: playNoRetry},
	{Name: "settle-applied", Summary: "A seal finds out that an unknown call was applied.", play: playSettleApplied},
	{Name: "settle-sealed", Summary: "A seal makes sure that a delayed request never runs.", play: playSettleSealed},
	{Name: "budget", Summary: "A spent budget stops a task, and says nothing of what it did.", play: playBudget},
	{Name: "contract-errors", Summary: "Each kind of no has its own code, and is not retried.", play: playContractErrors},
	{Name: "policy-error", Summary: "A malformed or forbidden action is never sent.", play: playPolicyError},
	{Name: "revoked", Summary: "Every attempt is authorized, and a refusal settles nothing.", play: playRevoked},
}

var (
	noRetry   = runner.Budget{Attempts: 1}
	oneCamera = reservation{Item: "camera", Quantity: 1}
	// retried lists the events of a call whose second attempt was answered.
	retried = []runner.EventType{runner.EventPrepared, runner.EventAttemptStarted, runner.EventTransient, runner.EventAttemptStarted, runner.EventObserved}
)

const reservedResult = `{"available":2,"version":1}`

func playReserve(r *run) {
	d := r.openDepot()
	check(r, "the start", d.observe("has a request for one camera", "idle"), untouched())
	f := d.attend(firstTask, terms{})
	d.expect(f, "has answered three reads and one reserve", standing{runner.Completed, 4, runner.Applied}, 4, reservedOnce())
	check(r, "the result", string(f.record.Result), reservedResult)
	check(r, "finishing is a decision, and no call", f.state.Decisions, 5)
}

func playTransient(r *run) {
	d := r.openDepot()
	d.befall(func(w http.ResponseWriter, _ packet) { w.WriteHeader(http.StatusTooManyRequests) })
	f := d.attend(firstTask, terms{})
	d.expect(f, "has turned one reserve away, and run the next", standing{runner.Completed, 5, runner.Applied}, 5, reservedOnce())
	check(r, "the reserve's events", f.events(), retried)
}

func playReserveLostReply(r *run) {
	d := r.openDepot()
	var between shelf
	authorize := func(_ context.Context, request runner.Request) error {
		if _, reserves := d.arrived(); request.Tool == "reserve" && len(reserves) == 1 {
			between = d.observe("reserve: unknown; about to resend", "has committed; its reply was lost")
		}
		return nil
	}
	d.befall(d.loseReply)
	f := d.attend(firstTask, terms{authorize: authorize})
	check(r, "version 0 is stale before the resend", between, reservedOnce())
	d.expectReplayed(f)
}

// expectReplayed checks a task whose second reserve got the first one's result.
func (d *depot) expectReplayed(f file) {
	d.expect(f, "has replayed the receipt", standing{runner.Completed, 5, runner.Applied}, 5, reservedOnce())
	d.checkResent()
	check(d.run, "the result", string(f.record.Result), reservedResult)
	check(d.run, "the reserve's events", f.events(), retried)
}

func playNoRetry(r *run) {
	d := r.openDepot()
	d.befall(d.loseReply)
	f := d.attend(firstTask, terms{budget: noRetry})
	d.expect(f, "has committed; its reply was lost", standing{runner.RetryExhausted, 4, runner.Unknown}, 4, reservedOnce())
	checkError(r, "the caller hears unknown", f.err, runner.ErrUnknown)
	check(r, "only the reads are observed", len(f.state.Observations), 3)

	f = d.attend("request-2", terms{})
	checkError(r, "a new reserve of cameras is held back", f.err, runner.ErrHeld)
	d.expect(f, "has had a second task's reads, and no reserve", standing{runner.ToolError, 3, ""}, 7, reservedOnce())
}

func playSettleApplied(r *run) {
	d := r.openDepot()
	d.befall(d.loseReply)
	f := d.settling(func(f file) {
		d.expect(f, "has committed; its reply was lost", standing{runner.Running, 4, runner.Unknown}, 4, reservedOnce())
	})
	d.expect(f, "has told the seal applied, and replayed the receipt", standing{runner.Completed, 4, runner.Applied}, 5, reservedOnce())
	d.checkResent()
	check(r, "the result", string(f.record.Result), reservedResult)
}

func playSettleSealed(r *run) {
	d := r.openDepot()
	held := make(chan packet, 1)
	d.befall(func(_ http.ResponseWriter, p packet) {
		held <- p
		panic(http.ErrAbortHandler)
	})
	f := d.settling(func(f file) {
		receipt, err := d.ledger.Lookup(r.ctx, semel.Scope{Caller: demoCaller, Purpose: "reserve", Key: f.reserve.Key})
		r.need(err)
		check(r, "a look-up alone gives absent", receipt.Outcome, semel.Absent)
		d.expect(d.read(r.Audit, firstTask), "has not seen the reserve: a look-up says absent", standing{runner.Running, 4, runner.Unknown}, 4, untouched())
	})
	sealed := shelf{untouched().stock, []string{"sealed"}}
	d.expect(f, "has sealed the key", standing{runner.RetryExhausted, 4, runner.Sealed}, 4, sealed)
	check(r, "the caller no longer hears unknown", f.err != nil && !errors.Is(f.err, runner.ErrUnknown), true)
	check(r, "the late request is refused", d.deliver(<-held), "sealed")
	check(r, "and has no effect", d.observe("reserve: sealed", "has refused the late request"), sealed)
}

// settling runs a task with a sealable tool and no retry, and calls meanwhile while its seal is on the way.
func (d *depot) settling(meanwhile func(file)) file {
	arrived, pass := make(chan struct{}), make(chan struct{})
	release := sync.OnceFunc(func() { close(pass) })
	defer release()
	d.mu.Lock()
	d.beforeSeal = sync.OnceFunc(func() { close(arrived); <-pass })
	d.mu.Unlock()
	c, ended := d.hire(d.DB, terms{kind: runner.Sealable, budget: noRetry}), make(chan error, 1)
	go func() { ended <- c.run(d.ctx, firstTask) }()
	select {
	case <-arrived:
	case err := <-ended:
		d.need(errors.Join(errors.New("the task ended without a seal"), err))
	}
	meanwhile(d.read(d.Audit, firstTask))
	release()
	err := <-ended
	f := d.read(d.Audit, firstTask)
	f.err = err
	return f
}

func playBudget(r *run) {
	d := r.openDepot()
	f := d.attend(firstTask, terms{budget: runner.Budget{Calls: 3}})
	d.expect(f, "has answered three reads", standing{runner.BudgetExhausted, 3, ""}, 3, untouched())

	d.befall(d.loseReply)
	f = d.attend("request-2", terms{budget: runner.Budget{Calls: 4}})
	d.expect(f, "has committed a second task's reserve; its reply was lost", standing{runner.BudgetExhausted, 4, runner.Unknown}, 7, reservedOnce())
	checkError(r, "the caller hears unknown", f.err, runner.ErrUnknown)
}

func playContractErrors(r *run) {
	d := r.openDepot()
	only := func(in reservation) terms { return terms{script: []runner.Action{reserving(in)}} }
	first, left := d.attend(firstTask, only(oneCamera)), reservedOnce()
	d.expect(first, "has reserved one camera", standing{runner.Completed, 1, runner.Applied}, 1, left)

	// Only a runner that has lost its journal lets a step's key go out with other bytes.
	blank := filepath.Join(r.Dir, "blank.db")
	_ = d.hire(r.open(blank), only(reservation{"camera", 2, 0})).run(r.ctx, firstTask) // The journal says how it went.
	f := d.read(r.open(blank), firstTask)
	check(r, "the same key with quantity 2", []string{f.reserve.Key, f.reserve.Code}, []string{first.reserve.Key, "key_mismatch"})
	d.expect(f, "has refused the same key with quantity 2: key_mismatch", standing{runner.ToolError, 1, runner.Unknown}, 2, left)

	for i, c := range []struct {
		what, code string
		in         reservation
	}{
		{"a new key with version 0", "version_conflict", oneCamera},
		{"an unknown item", "unknown_item", reservation{"tripod", 1, 0}},
		{"more than is in stock", "out_of_stock", reservation{"camera", 3, 1}},
	} {
		f, left.Receipts = d.attend(c.code, only(c.in)), append(left.Receipts, "rejected")
		check(r, c.what, f.reserve.Code, c.code)
		d.expect(f, "has rejected "+c.what+": "+c.code, standing{runner.ToolError, 1, runner.Rejected}, 3+i, left)
	}
}

func playPolicyError(r *run) {
	d := r.openDepot()
	forbid := func(context.Context, runner.Request) error { return errors.New("this task may only read") }
	for _, c := range []struct {
		what string
		terms
	}{
		{"a malformed action", terms{script: []runner.Action{{Tool: "reserve", Params: []byte(`{"item":"camera","quantity":"one"}`)}}}},
		{"an unknown tool", terms{script: []runner.Action{{Tool: "sell"}}}},
		{"a forbidden reserve", terms{script: []runner.Action{reserving(oneCamera)}, authorize: forbid}},
		{"a forbidden finish", terms{script: []runner.Action{{Tool: runner.Finish}}, authorize: forbid}},
	} {
		d.expect(d.attend(c.what, c.terms), "has heard nothing of "+c.what, standing{runner.PolicyError, 0, ""}, 0, untouched())
	}
}

func playRevoked(r *run) {
	d := r.openDepot()
	var revoked atomic.Bool
	d.befall(func(w http.ResponseWriter, p packet) {
		revoked.Store(true)
		d.loseReply(w, p)
	})
	f := d.attend(firstTask, terms{authorize: func(context.Context, runner.Request) error {
		if revoked.Load() {
			return errors.New("the permission was revoked")
		}
		return nil
	}})
	d.expect(f, "has committed; its reply was lost; no resend came", standing{runner.ToolError, 4, runner.Unknown}, 4, reservedOnce())
	checkError(r, "the caller hears unknown", f.err, runner.ErrUnknown)
	check(r, "why it stopped", f.reserve.Code, "forbidden")
}
