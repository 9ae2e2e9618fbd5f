package inspect

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/semel-go/semel/internal/store"
)

// Counts holds a number for each of Outcomes.
type Counts [len(Outcomes)]int64

// Bucket counts the receipts of one stretch of time.
type Bucket struct {
	Start  time.Time
	Counts Counts
	// Estimated is set if only its start has been read, and the rest is taken to be alike.
	Estimated bool
}

// settling is how long after its time a receipt may still be committed, by default.
const settling = 30 * time.Second

// tally counts the receipts after one time and up to another, in Unix nanoseconds.
type tally struct {
	after, upTo int64
	counts      Counts
}

// tallies remembers, by the width and the start of a bucket, what has been counted of it.
type tallies struct {
	mu      sync.Mutex
	byWidth map[time.Duration]map[int64]tally
}

// span is a part of a bucket that is being counted.
type span struct {
	tally
	bucket *Bucket
	end    int64
	// last is the time of its newest receipt, if the count did not get that far.
	last int64
	// settled is set if no more receipts can arrive in it.
	settled bool
}

// Count returns n buckets of one width, the last of which holds now. It reads about one window
// of receipts and remembers them, so estimates turn exact as it is called again.
func (l *Ledger) Count(ctx context.Context, now time.Time, width time.Duration, n int) ([]Bucket, error) {
	l.tallies.mu.Lock()
	known := l.tallies.byWidth[width]
	l.tallies.mu.Unlock()

	buckets, settled := make([]Bucket, n), now.Add(-settling).UnixNano()
	var spans []*span
	for i := range buckets {
		b := &buckets[i]
		b.Start = now.Truncate(width).Add(time.Duration(i+1-n) * width).UTC()
		after := b.Start.UnixNano() - 1
		t, found := known[after]
		if !found {
			t = tally{after: after, upTo: after}
		}
		end := after + int64(width)
		cut := min(max(settled, t.upTo), end)
		spans = append(spans, &span{tally: t, bucket: b, end: cut, settled: true}, &span{tally: tally{after: cut, upTo: cut}, bucket: b, end: end})
	}
	open := slices.DeleteFunc(slices.Clone(spans), func(s *span) bool { return s.upTo == s.end })
	statements := make([]*store.Statement, len(open))
	for i, s := range open {
		statements[i] = l.advance(s, l.Window/int64(len(open)))
	}
	if err := l.read(ctx, statements...); err != nil {
		return nil, err
	}

	keep := make(map[int64]tally, n)
	for _, s := range spans {
		s.addToBucket()
		if s.settled && s.counts[slices.Index(Outcomes[:], InProgress)] == 0 { // That outcome will change.
			keep[s.after] = s.tally
		}
	}
	l.tallies.mu.Lock()
	defer l.tallies.mu.Unlock()
	if l.tallies.byWidth == nil {
		l.tallies.byWidth = map[time.Duration]map[int64]tally{}
	}
	l.tallies.byWidth[width] = keep
	return buckets, nil
}

// advance returns the query that counts about limit more receipts of a span. It ends between
// two times, since on PostgreSQL receipts share them.
func (l *Ledger) advance(s *span, limit int64) *store.Statement {
	const rest = ` FROM SCHEMA.semel_receipts WHERE created_ns > $1 AND created_ns <= `
	columns := `SELECT max(created_ns), (SELECT max(created_ns)` + rest + `$2)`
	for _, outcome := range Outcomes {
		columns += `, count(*) FILTER (WHERE outcome = '` + string(outcome) + `')`
	}
	return l.query(columns+rest+`coalesce((SELECT created_ns`+rest+`$2 ORDER BY created_ns LIMIT 1 OFFSET $3), $2)`, []any{s.upTo, s.end, limit}, func(r store.Row) {
		if s.upTo = s.end; r.Int(0) < r.Int(1) {
			s.upTo, s.last = r.Int(0), r.Int(1)
		}
		for i := range s.counts {
			s.counts[i] += r.Int(2 + i)
		}
	})
}

func (s *span) addToBucket() {
	scale := 1.0
	if s.last != 0 {
		s.bucket.Estimated = true
		scale = float64(s.last-s.after) / float64(max(s.upTo-s.after, int64(time.Millisecond)))
	}
	for i, count := range s.counts {
		s.bucket.Counts[i] += int64(float64(count) * max(scale, 1))
	}
}
