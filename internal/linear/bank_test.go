package linear

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"math/rand/v2"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/semel-go/semel"
	"github.com/semel-go/semel/internal/testdb"
)

const handles, clients, callsEach = 3, 5, 6

// bank is several ledgers, each with a handle of its own, on one database.
type bank struct {
	ledgers  []*semel.Ledger
	auditor  *sql.DB
	accounts int
}

func newBank(t *testing.T, d testdb.Database) *bank {
	b := &bank{auditor: d.Audit(t)}
	testdb.Exec(t, b.auditor, `CREATE TABLE accounts (name TEXT PRIMARY KEY, balance INTEGER NOT NULL)`)
	for range handles {
		ledger, err := semel.Open(t.Context(), d.Open(t), semel.Config{ManualPrune: true})
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(ledger.Close)
		b.ledgers = append(b.ledgers, ledger)
	}
	return b
}

// mishap is what goes wrong with one call.
type mishap int

const (
	none mishap = iota
	handlerFails
	// cancelInHandler ends the context between the effect and the commit.
	cancelInHandler
	// cancelAnywhere ends it at a moment that races with the call.
	cancelAnywhere
	// hangUp is cancelAnywhere by a caller that does not stay for the answer.
	hangUp
	mishaps
)

// recording is a history in the making.
type recording struct {
	*bank
	t       *testing.T
	account string
	clock   atomic.Int64
	mu      sync.Mutex
	history []event
}

// record runs concurrent clients on a new account, and then reads its whole state.
func (b *bank) record(t *testing.T, random *rand.Rand) []event {
	b.accounts++
	r := &recording{bank: b, t: t, account: fmt.Sprint("account-", b.accounts)}
	testdb.Exec(t, b.auditor, fmt.Sprintf(`INSERT INTO accounts VALUES ('%s', %d)`, r.account, opening))
	var running sync.WaitGroup
	for client := range clients {
		random := rand.New(rand.NewPCG(random.Uint64(), 0))
		running.Go(func() {
			for call := range callsEach {
				// Clients move through the keys together, so that they meet on free ones.
				in := input{verb: []verb{do, do, do, do, do, do, seal, lookup, lookup, audit}[random.IntN(10)], key: max(0, call*keys/callsEach-random.IntN(4)/3)}
				if in.verb == do {
					in.amount, in.attempt = 1+in.key%3+random.IntN(5)/4, 1+client*callsEach+call
				}
				trouble := none
				if (in.verb == do || in.verb == seal) && random.IntN(3) == 0 {
					trouble = 1 + mishap(random.IntN(int(mishaps-1)))
				}
				r.call(b.ledgers[random.IntN(handles)], in, trouble, time.Duration(random.IntN(3000))*time.Microsecond)
			}
		})
	}
	running.Wait()
	for key := range keys {
		r.call(b.ledgers[key%handles], input{verb: seal, key: key}, none, 0)
	}
	r.call(nil, input{verb: audit}, none, 0)
	return r.history
}

func (r *recording) call(ledger *semel.Ledger, in input, trouble mishap, delay time.Duration) {
	ctx, cancel := context.WithCancel(r.t.Context())
	defer cancel()
	if trouble == cancelAnywhere || trouble == hangUp {
		defer time.AfterFunc(delay, cancel).Stop()
	}
	e := event{in: in, start: r.clock.Add(1)}
	out, err := r.send(ctx, ledger, in, func() error {
		if trouble == handlerFails {
			return errors.New("the handler failed")
		}
		if trouble == cancelInHandler {
			cancel()
		}
		return nil
	})
	e.out, e.end = out, r.clock.Add(1)
	switch {
	case trouble == hangUp, errors.Is(err, semel.ErrUnknown):
		e.out = output{outcome: unknown}
	case errors.Is(err, semel.ErrMismatch):
		e.out = output{outcome: mismatch}
	case err != nil && out.outcome == "":
		e.out = output{outcome: notApplied}
	}
	if trouble == none && (e.out.outcome == unknown || e.out.outcome == notApplied) { // The model would accept a ledger that only fails.
		r.t.Errorf("%+v failed for no reason: %v", in, err)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.history = append(r.history, e)
}

func (r *recording) send(ctx context.Context, ledger *semel.Ledger, in input, afterEffect func() error) (out output, err error) {
	scope := semel.Scope{Caller: r.account, Purpose: "withdraw", Key: strconv.Itoa(in.key)}
	var receipt semel.Receipt
	switch in.verb {
	case audit:
		err = r.auditor.QueryRowContext(ctx, `SELECT balance FROM accounts WHERE name = $1`, r.account).Scan(&out.result.Balance)
	case lookup:
		receipt, err = ledger.Lookup(ctx, scope)
	case seal:
		receipt, err = ledger.Seal(ctx, scope)
	case do:
		op := semel.Define(ledger, scope.Purpose, func(ctx context.Context, tx *sql.Tx, amount int) (result, error) {
			done := result{Attempt: in.attempt}
			// It writes before it looks, so that a rejection has something to undo.
			err := tx.QueryRowContext(ctx, `UPDATE accounts SET balance = balance - $1 WHERE name = $2 RETURNING balance`, amount, r.account).Scan(&done.Balance)
			if err == nil {
				err = afterEffect()
			}
			if err == nil && done.Balance < 0 {
				err = semel.Reject("overdrawn", strconv.Itoa(in.attempt))
			}
			return done, err
		})
		if ledger != r.ledgers[0] { // Lanes meet each other, and transactions that have none.
			op.Lane = func(int) string { return r.account }
		}
		out.result, receipt, err = op.Do(ctx, scope.Caller, scope.Key, in.amount)
		if rejection, ok := errors.AsType[*semel.Rejection](err); ok {
			out.result.Attempt, err = strconv.Atoi(rejection.Detail)
		}
	}
	out.outcome, out.replayed = receipt.Outcome, receipt.Replayed
	return out, err
}
