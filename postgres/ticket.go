package postgres

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/semel-go/semel/internal/store"
)

var errTaken = errors.New("another transaction has its claim")

// ticket is an operation from its arrival at a lane until it has its answer.
type ticket struct {
	*store.Ticket
	// alone belongs to whoever has the lane's turn.
	alone bool
	// retired is made by the first twin that waits for it.
	retired chan struct{}
}

// tickets keeps out of a lane's groups the operations whose claim would lose them.
type tickets struct {
	mu         sync.Mutex
	byClaim    map[[4]any]*ticket
	unscreened map[*ticket]struct{}
}

// issue makes a twin wait for the first, and then run alone.
func (ts *tickets) issue(ctx context.Context, asked *store.Ticket, patience time.Duration) (*ticket, error) {
	ts.mu.Lock()
	first := ts.byClaim[asked.Claim]
	if first == nil {
		defer ts.mu.Unlock()
		t := &ticket{Ticket: asked}
		ts.byClaim[asked.Claim], ts.unscreened[t] = t, struct{}{}
		return t, nil
	}
	if first.retired == nil {
		first.retired = make(chan struct{})
	}
	ts.mu.Unlock()
	select {
	case <-first.retired:
	case <-time.After(patience): // Its handler may never return.
	case <-ctx.Done():
	}
	return nil, leftLane(errTaken)
}

func (ts *tickets) retire(t *ticket) {
	ts.mu.Lock()
	defer ts.mu.Unlock()
	delete(ts.byClaim, t.Claim)
	delete(ts.unscreened, t)
	if t.retired != nil {
		close(t.retired)
	}
}

// screen serves all that have come since the last time. It runs outside the group's transaction,
// where its reads would collide with other lanes' writes.
func (ts *tickets) screen(ctx context.Context, screen store.Bulk, conn *pgx.Conn) error {
	ts.mu.Lock()
	waiting, asked := make([]*ticket, 0, len(ts.unscreened)), make([]*store.Ticket, 0, len(ts.unscreened))
	for t := range ts.unscreened {
		waiting, asked = append(waiting, t), append(asked, t.Ticket)
	}
	clear(ts.unscreened)
	ts.mu.Unlock()
	if len(asked) == 0 {
		return nil
	}
	statement, batch := screen.For(claims(asked)...)[0], &pgx.Batch{}
	statement.Each = func(row store.Row) error { waiting[row.Int(0)].alone = true; return nil }
	queue(batch, statement)
	err := conn.SendBatch(ctx, batch).Close()
	for _, t := range waiting {
		t.alone = t.alone || err != nil // Or a repeat's handler would run.
	}
	return err
}

// claims returns the rows that Lanes.Screen takes.
func claims(all []*store.Ticket) [][]any {
	rows := make([][]any, len(all))
	for i, t := range all {
		rows[i] = append([]any{int64(i)}, t.Claim[:]...)
	}
	return rows
}
