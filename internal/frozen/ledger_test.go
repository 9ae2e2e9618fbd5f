package frozen

import (
	"context"
	"database/sql"
	"encoding/json"
	"net/netip"
	"time"

	"github.com/semel-go/semel"
	"github.com/semel-go/semel/internal/inspect"
	"github.com/semel-go/semel/runner"
)

// order has a field for each rule of a Go value's fingerprint.
type order struct {
	Item     string `json:"item"`
	Quantity int    `json:"quantity,omitempty"`
	Secret   string `json:"-"`
	Shadow   string `json:"Secret,omitempty"`
	details  `json:"-"`
}

type details struct {
	Gift     bool
	Discount int8
	Serial   uint64
	Weight   float64
	Floor    *int
	Nothing  *[]string
	Tags     []string
	Size     [2]int
	Photo    []byte
	Labels   map[string]any
	Extra    json.RawMessage
	Twins    json.RawMessage
	Due      time.Time
	From     netip.Addr
	Code     code
}

type code struct{ n byte }

func (c code) MarshalBinary() ([]byte, error) { return []byte{c.n}, nil }

var fullOrder = order{Item: "camera", Quantity: 2, Secret: "hidden", Shadow: "shown", details: details{
	Gift: true, Discount: -5, Serial: 1 << 63, Weight: 0.1, Floor: new(0), Nothing: new([]string),
	Tags: []string{"né", ""}, Size: [2]int{3, 300}, Photo: []byte{0, 0xff},
	Labels: map[string]any{"b": 1, "aa": []any{false, nil}, "c": map[string]any{"n": json.Number("1")}},
	Extra:  json.RawMessage(`{"z": [1.0, true, false, null], "a": "\u00e9"}`), Twins: json.RawMessage(`{"a":1,"A":2}`),
	Due: time.Date(2026, 2, 3, 4, 5, 6, 7, time.UTC), From: netip.MustParseAddr("192.0.2.1"), Code: code{7},
}}

type stock struct {
	Item string `json:"item"`
	Left int    `json:"left"`
}

// Keys dated longAgo, a millisecond after that, and frozenAt.
const (
	oldKey    = "semel1_019a4470-4600-7000-8000-000000000001"
	laterKey  = "semel1_019a4470-4601-7000-8000-000000000001"
	recentKey = "semel1_019b796d-d600-7000-8000-000000000001"
)

func scope(key string) semel.Scope { return semel.Scope{Caller: "acme", Purpose: "order", Key: key} }

func (p *process) orders() (*semel.Ledger, func(key string, in order) string) {
	ledger := p.ledger()
	op := semel.Define(ledger, "order", func(_ context.Context, _ *sql.Tx, in order) (stock, error) {
		p.note("order %s", in.Item)
		switch in.Item {
		case "lens":
			return stock{}, &semel.Rejection{Code: "out_of_stock", Detail: "none left", Data: json.RawMessage(`{"next":"May"}`)}
		case "tripod":
			return stock{}, semel.Guard(nil, sql.ErrNoRows, 3, func() (int64, error) { return 4, nil })
		}
		return stock{in.Item, 1}, nil
	})
	op.StoreRequest = true
	return ledger, func(key string, in order) string { return receipted(op.Do(p.ctx(), "acme", key, in)) }
}

func (p *process) inspector() *inspect.Ledger {
	d, err := inspect.Open(p.ctx(), p.db, inspect.Config{})
	must(p.T, err)
	return d.Ledger
}

func writeOperations(p *process) {
	ledger, do := p.orders()
	p.at(longAgo)
	do(oldKey, order{Item: "camera"})
	do("expired", order{Item: "camera"})
	do("expired-no", order{Item: "lens"})
	_, err := p.inspector().Seal(p.ctx(), scope("sealed-by-ops"), inspect.Decision{By: "ops", Reason: "ticket 7"})
	must(p.T, err)

	p.at(0)
	p.want(answer(ledger.Prune(p.ctx())), "{Deleted:1 Expired:2}")
	do("applied", fullOrder)
	do(recentKey, order{Item: "camera"})
	do("rejected", order{Item: "lens"})
	do("stale", order{Item: "tripod"})
	_, err = ledger.Seal(p.ctx(), scope("sealed"))
	must(p.T, err)
}

func checkOperations(p *process) {
	ledger, do := p.orders()
	camera := order{Item: "camera"}
	p.want(do("applied", fullOrder), "{Item:camera Left:1}; applied, replayed from 0s")
	p.want(do("applied", camera), "error: mismatch")
	p.want(do(recentKey, camera), "{Item:camera Left:1}; applied, replayed from 0s")
	p.want(do("rejected", order{Item: "lens"}), `rejection {Code:out_of_stock Detail:none left Data:{"next":"May"}}; rejected, replayed from 0s`)
	p.want(do("stale", order{Item: "tripod"}),
		"rejection {Code:version_conflict Detail:expected version 3, found 4 Conflict:{Expected:3 Current:4}}; rejected, replayed from 0s")
	p.want(do("sealed", camera), "error: sealed; sealed, replayed from 0s")
	p.want(do("sealed-by-ops", camera), "error: sealed; sealed, replayed from -1440h0m0s")
	p.want(do("expired", camera), "error: result expired; applied, replayed from -1440h0m0s")
	p.want(do("expired", fullOrder), "error: mismatch")
	p.want(do("expired-no", order{Item: "lens"}), "error: result expired; rejected, replayed from -1440h0m0s")
	p.want(do(oldKey, camera), "error: forgotten; forgotten")
	p.ran()

	shown, err := p.inspector().Show(p.ctx(), scope("applied"))
	p.want(answer(shown.Request, err), `{"item":"camera","quantity":2,"Secret":"shown"}`)
	shown, err = p.inspector().Show(p.ctx(), scope("sealed-by-ops"))
	p.want(answer(shown.Decision, err), "{By:ops Reason:ticket 7}")

	p.want(do(laterKey, camera), "{Item:camera Left:1}; applied")
	p.ran("order camera")
	p.want(answer(ledger.Prune(p.ctx())), "{}")
}

func (p *process) endpoint() (*runner.Runner, func(key, in string) string) {
	r := p.runner()
	book := runner.Register(r, runner.Tool[string, string]{Name: "book", Kind: runner.Keyed, KeyTTL: day, Func: p.send})
	op := runner.DefineOperation(r, p.ledger(), runner.Endpoint{Purpose: "trip"}, steps(book))
	return r, func(key, in string) string { return receipted(op.Do(p.ctx(), "acme", key, in)) }
}

func writeEndpoints(p *process) {
	r, do := p.endpoint()
	p.faults = map[string]error{"ferry": errDenied, "hotel": errLost}
	do("answered", "bus")
	do("half-done", "taxi ferry")
	p.work(r)
	must(p.T, r.CancelTask(p.ctx(), runner.TaskID{Owner: "acme", Name: "trip", ID: "half-done"}.Key(), operator))
	do("under-way", "flight hotel")
	p.want(answer(r.WorkDue(p.ctx())), "error: left")
}

func checkEndpoints(p *process) {
	r, do := p.endpoint()
	p.want(do("answered", "bus"), "bus done; applied, replayed from 0s")
	p.want(do("half-done", "taxi ferry"), "error: forgotten; forgotten, replayed from 0s")
	p.want(do("under-way", "flight hotel"), "error: in progress")
	p.want(do("under-way", "flight"), "error: mismatch")
	p.want(p.taskHistory(r, "trip", "half-done"),
		"cancelled, final true",
		"{Time:0s Type:started Until:0s}",
		"{Time:0s Type:resumed Until:10s}",
		"{Time:0s Type:stopped Status:tool_error}",
		"{Time:0s Type:cancelled Status:cancelled Until:0s By:ops Reason:ticket 7}",
		"{Time:0s Type:closed Code:answered}")
	p.ran()
	p.work(r)
	p.ran("send hotel, attempt 2, key 180ca402300987454668b9dba5f6-c9065d4ff0ac346a")
	p.want(do("under-way", "flight hotel"), "flight done, hotel done; applied, replayed from 1m0s")
}
