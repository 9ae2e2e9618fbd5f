package simulation

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"time"

	"github.com/semel-go/semel"
	"github.com/semel-go/semel/runner"
)

// intent is one thing that is to happen once at most. It is every request's body.
type intent struct {
	Name string
	// Refuse makes the handler write and then reject.
	Refuse bool `json:",omitempty"`
	// Stream and Place are an outbox call's.
	Stream string `json:",omitempty"`
	Place  int    `json:",omitempty"`
}

// truth is what really happened, and what has been said of it.
type truth struct {
	*world
	db *sql.DB
	// outside counts the effects at receivers that have no ledger.
	outside map[string]int
	// denied holds who was told that an intent has no effect and never will.
	denied map[string]string
	// reached is the place in each stream up to which calls have had their effect.
	reached map[string]int
}

func (t *truth) number(query string, args ...any) (n int) {
	err := t.db.QueryRowContext(context.Background(), query, args...).Scan(&n)
	t.require(err == nil, "reading the truth: %v", err)
	return n
}

func (t *truth) effects(name string) int {
	return t.outside[name] + t.number(`SELECT count(*) FROM effects WHERE intent = $1`, name)
}

// audit follows every request that may have had an effect.
func (t *truth) audit(in intent, before int) {
	n := t.effects(in.Name)
	t.require(n <= 1, "second effect: %s happened %d times", in.Name, n)
	t.require(n == 0 || t.denied[in.Name] == "", "false final answer: %s happened after %s", in.Name, t.denied[in.Name])
	if n > before && in.Stream != "" {
		t.require(in.Place > t.reached[in.Stream], "stream out of order: %s came after place %d", in.Name, t.reached[in.Stream])
		t.reached[in.Stream] = in.Place
	}
}

// told checks a final answer now, and holds the future to it.
func (t *truth) told(who, name string, happened bool) {
	t.count("final answers checked")
	n := t.effects(name)
	t.require(happened == (n == 1), "false final answer: %s was told that %s happened: %v; it has %d effects", who, name, happened, n)
	if !happened {
		t.denied[name] = who + " was told that it never would"
	}
}

// service is a receiver with the real ledger.
type service struct {
	*truth
	ledger *semel.Ledger
	op     *semel.Operation[intent, string]
	local  runner.Sealer
}

func newService(t *truth, ledger *semel.Ledger, purpose string, guarded bool) *service {
	op := semel.Define(ledger, purpose, func(ctx context.Context, tx *sql.Tx, in intent) (string, error) {
		// A guard makes a request that runs again after its success look stale.
		result, err := tx.ExecContext(ctx, `INSERT INTO effects SELECT $1 WHERE NOT ($2 AND EXISTS (SELECT 1 FROM effects WHERE intent = $1))`, in.Name, guarded)
		if err = semel.Guard(result, err, 0, nil); err == nil && in.Refuse {
			err = semel.Reject("refused", "")
		}
		return in.Name, err
	})
	return &service{t, ledger, op, runner.Local(op)}
}

var anyNetwork = link{doubles: true, longest: 3 * retention}

// serve runs a request, and then holds its effect against its receipt.
func (s *service) serve(caller, key string, in intent, request func()) {
	s.count("operations")
	before := s.effects(in.Name)
	request()
	s.audit(in, before)
	if after := s.effects(in.Name); after > before {
		applied := s.number(`SELECT count(*) FROM semel_receipts WHERE key = $1 AND purpose = $2 AND caller = $3 AND outcome = 'applied'`, key, s.op.Purpose(), caller)
		s.require(applied == 1, "effect without a receipt: %s", in.Name)
	}
}

func paramsOf(a runner.Attempt) (in intent) {
	_ = json.Unmarshal(a.Params, &in)
	return in
}

func (s *service) Send(_ context.Context, a runner.Attempt) ([]byte, error) {
	return send(s.world, anyNetwork, func() (result []byte, err error) {
		s.serve(a.Owner, a.Key, paramsOf(a), func() { result, err = s.local.Send(context.Background(), a) })
		return result, err
	})
}

func (s *service) Identify(ctx context.Context, a runner.Attempt) (semel.Scope, error) {
	return s.local.Identify(ctx, a)
}

func (s *service) Seal(_ context.Context, a runner.Attempt) (semel.Outcome, error) {
	return send(s.world, anyNetwork, func() (semel.Outcome, error) {
		s.count("operations")
		s.count("seals")
		return s.local.Seal(context.Background(), a)
	})
}

// provider is a receiver without a ledger. It keeps keys for ttl, which may be 0.
type provider struct {
	*truth
	ttl  time.Duration
	seen map[string]time.Time
}

// A keyed request that is later than the key's lifetime is beyond any sender's help.
const providerDelay = keyTTL/10 - 4*maxSkew

func (p *provider) Send(_ context.Context, a runner.Attempt) ([]byte, error) {
	in := paramsOf(a)
	return send(p.world, link{doubles: p.ttl > 0, longest: providerDelay}, func() ([]byte, error) {
		if in.Refuse {
			return nil, semel.Reject("refused", "")
		}
		if before := p.outside[in.Name]; !p.now.Before(p.seen[a.Key].Add(p.ttl)) {
			p.outside[in.Name], p.seen[a.Key] = before+1, p.now
			p.audit(in, before)
		}
		return json.Marshal(in.Name)
	})
}

// find can tell that a call has happened, and never that it will not.
func (p *provider) find(_ context.Context, _ runner.Attempt, in intent) (string, runner.Outcome, error) {
	if p.outside[in.Name] > 0 {
		return in.Name, runner.Applied, nil
	}
	return "", runner.Unknown, nil
}

// client is a caller without a journal. It sends one intent until it has a final answer, and
// then some more, as retries that were held up would.
func (s *service) client(in intent, key string) {
	scope := semel.Scope{Caller: "client", Purpose: s.op.Purpose(), Key: key}
	for finals := 0; finals < 3 && s.violation == nil; s.sleep(s.upTo(retention)) {
		action := s.rand.IntN(10)
		receipt, err := send(s.world, anyNetwork, func() (receipt semel.Receipt, err error) {
			sent := in
			if action == 2 && finals > 0 {
				sent.Name += ", reworded"
			}
			s.serve(scope.Caller, key, in, func() {
				switch action {
				case 0:
					s.count("seals")
					receipt, err = s.ledger.Seal(context.Background(), scope)
				case 1:
					receipt, err = s.ledger.Lookup(context.Background(), scope)
				default:
					_, receipt, err = s.op.Do(context.Background(), scope.Caller, key, sent)
				}
			})
			s.require(sent == in || receipt.Outcome != semel.Applied && receipt.Outcome != semel.Rejected, "false final answer: another request got the answer of %s", in.Name)
			return receipt, err
		})
		switch {
		case receipt.Outcome == semel.Forgotten:
			s.count("forgotten keys")
			finals++
		case receipt.Outcome != "" && receipt.Outcome != semel.Absent:
			s.told("a client", in.Name, receipt.Outcome == semel.Applied)
			finals++
		case errors.Is(err, semel.ErrMismatch):
			s.count("mismatches")
		}
	}
}
