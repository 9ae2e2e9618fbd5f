package inspect

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/semel-go/semel"
	"github.com/semel-go/semel/internal/store"
)

// InProgress is the stored outcome of an operation whose task has not ended.
const InProgress semel.Outcome = "in_progress"

// Outcomes lists what a stored receipt can say.
var Outcomes = [...]semel.Outcome{semel.Applied, semel.Rejected, semel.Sealed, InProgress, semel.Forgotten}

// Receipt is a scope with its outcome.
type Receipt struct {
	Caller  string        `json:"caller"`
	Purpose string        `json:"purpose"`
	Key     string        `json:"key"`
	Outcome semel.Outcome `json:"outcome"`
	// Time is zero if no receipt is stored.
	Time time.Time `json:"time,omitzero"`
}

// Scope returns the receipt's scope.
func (r Receipt) Scope() semel.Scope {
	return semel.Scope{Caller: r.Caller, Purpose: r.Purpose, Key: r.Key}
}

// Detail is a receipt with all that is stored beside it.
type Detail struct {
	Receipt
	// Result is nil once it has expired, and so is Request, which only some operations store.
	// A rejection's result is a semel.Rejection in JSON.
	Result, Request []byte `json:"-"`
	// Decision is set if an operator sealed the scope. Time says when.
	Decision *Decision `json:"decision,omitempty"`
}

// Filter selects receipts. Each field that is set must match exactly, as it is or after Tidy.
type Filter struct {
	Key, Caller, Purpose string
	Outcome              semel.Outcome
	// Since is included, and Until is not.
	Since, Until time.Time
	// After is the Next of the page before.
	After string
	// Limit defaults to 50, and is 1,000 at most.
	Limit int
}

// position is a place in the order of receipts. On PostgreSQL many share one time.
type position struct {
	Time                 int64
	Key, Purpose, Caller string
}

func (p position) encode() string {
	data, _ := json.Marshal(p) // Only a number and text.
	return base64.RawURLEncoding.EncodeToString(data)
}

var errPosition = invalid("this is not the position of a page; start again from the first")

// start returns the position that the page lies before.
func (f Filter) start() (position, error) {
	p := position{Time: math.MaxInt64}
	if f.After != "" {
		data, err := base64.RawURLEncoding.DecodeString(f.After)
		if err != nil || json.Unmarshal(data, &p) != nil {
			return p, errPosition
		}
	}
	if until := nanos(f.Until); !f.Until.IsZero() && until <= p.Time {
		p = position{Time: until}
	}
	return p, nil
}

// nanos is UnixNano without its overflow.
func nanos(t time.Time) int64 { return max(0, int64(t.Sub(time.Unix(0, 0)))) }

// List returns a page of receipts. A search by key or by time alone is complete. Any other
// reads one window of receipts, and its page may be Partial.
func (l *Ledger) List(ctx context.Context, f Filter) (page Page[Receipt], err error) {
	limit, err := pageSize(f.Limit)
	if err != nil {
		return page, err
	}
	start, err := f.start()
	if err != nil {
		return page, err
	}
	if f.Outcome != "" && !slices.Contains(Outcomes[:], f.Outcome) {
		return page, invalid("a receipt's outcome is one of %v, and not %.40q", Outcomes, f.Outcome)
	}
	// "|| ''" and "+ 0" keep the planner on the one index that bounds the search.
	var c conditions
	c.match("key", "key IN (%s, %s)", forms(f.Key)...)
	byKey, created := len(c.terms) > 0, "created_ns"
	c.match("caller", "caller || '' IN (%s, %s)", forms(f.Caller)...)
	c.match("purpose", "purpose || '' IN (%s, %s)", forms(f.Purpose)...)
	c.match("outcome", "outcome = %s", string(f.Outcome))
	floor := nanos(f.Since)
	switch {
	case c.err != nil:
		return page, c.err
	case byKey:
		created += " + 0"
	case len(c.terms) > 0:
		end, err := l.windowFloor(ctx, "SCHEMA.semel_receipts", created, floor, start.Time)
		if err != nil {
			return page, err
		}
		floor, page.Partial = max(floor, end), end != 0
	}
	c.add(created+" BETWEEN %s AND %s", floor, start.Time)
	c.add("(created_ns + 0, key, purpose, caller) < (%s, %s, %s, %s)", start.Time, start.Key, start.Purpose, start.Caller)
	last, full := position{Time: floor}, false
	err = l.read(ctx, l.query(fmt.Sprintf(`SELECT caller, purpose, key, outcome, created_ns FROM SCHEMA.semel_receipts%s
		ORDER BY %s DESC, key DESC, purpose DESC, caller DESC LIMIT %d`, c.where(), created, limit+1), c.args, func(r store.Row) {
		if full = len(page.Rows) == limit; !full {
			page.Rows = append(page.Rows, scanReceipt(r))
			last = position{r.Int(4), r.Text(2), r.Text(1), r.Text(0)}
		}
	}))
	if full {
		page.Next, page.Partial = last.encode(), false
	} else if page.Partial {
		page.Next, page.Partial = position{Time: floor}.encode(), len(page.Rows) < limit
	}
	return page, err
}

// ListAll is List that reads window after window, so its page is never Partial. progress is
// told how many receipts it has passed.
func (l *Ledger) ListAll(ctx context.Context, f Filter, progress func(read int64)) (Page[Receipt], error) {
	var rows []Receipt
	for read := l.Window; ; read += l.Window {
		page, err := l.List(ctx, f)
		if rows = append(rows, page.Rows...); err != nil || !page.Partial {
			page.Rows = rows
			return page, err
		}
		limit, _ := pageSize(f.Limit) // List has checked it.
		f.After, f.Limit = page.Next, limit-len(page.Rows)
		progress(read)
	}
}

func scanReceipt(r store.Row) Receipt {
	return Receipt{r.Text(0), r.Text(1), r.Text(2), semel.Outcome(r.Text(3)), time.Unix(0, r.Int(4)).Truncate(time.Millisecond).UTC()}
}
