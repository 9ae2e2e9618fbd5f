package inspect_test

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/semel-go/semel"
	"github.com/semel-go/semel/internal/inspect"
	"github.com/semel-go/semel/internal/testdb"
	"github.com/semel-go/semel/runner"
)

// walk returns the names on all pages of a list, and how many pages were partial.
func walk[T any](t *testing.T, list func(after string) (inspect.Page[T], error), name func(T) string) (names []string, partial int) {
	t.Helper()
	for after, pages := "", 0; pages < 100; pages++ {
		page, err := list(after)
		must(t, err)
		for _, row := range page.Rows {
			names = append(names, name(row))
		}
		if page.Partial {
			partial++
		}
		if after = page.Next; after == "" {
			return names, partial
		}
	}
	t.Fatal("the list does not end")
	return nil, 0
}

// countdown returns the numbers below 30 that are wanted.
func countdown(wanted func(int) bool) (names []string) {
	for i := 29; i >= 0; i-- {
		if wanted(i) {
			names = append(names, fmt.Sprintf("%02d", i))
		}
	}
	return names
}

func TestReceiptsAreListedOnceEach(t *testing.T) {
	t.Parallel()
	testdb.Each(t, func(t *testing.T, d testdb.Database) {
		s := newShop(t, d)
		for i := range 30 { // Five share each time.
			s.ahead.Store(int64(i/5) * int64(time.Minute))
			s.send(fmt.Sprint("caller ", i%3), fmt.Sprintf("%02d", i), i%29)
		}
		for _, c := range []struct {
			inspect.Filter
			wanted  func(int) bool
			partial bool
		}{
			{inspect.Filter{Limit: 4}, func(int) bool { return true }, false},
			{inspect.Filter{Key: "00"}, func(i int) bool { return i == 0 }, false},
			{inspect.Filter{Key: " '07'\n", Purpose: "pay"}, func(i int) bool { return i == 7 }, false},
			{inspect.Filter{Key: "07", Caller: "caller 0"}, func(int) bool { return false }, false},
			{inspect.Filter{Purpose: "pay", Limit: 3}, func(int) bool { return true }, false},
			{inspect.Filter{Caller: "caller 1"}, func(i int) bool { return i%3 == 1 }, true},
			{inspect.Filter{Caller: "caller 2", Limit: 4}, func(i int) bool { return i%3 == 2 }, true},
			{inspect.Filter{Caller: "' OR 1=1 --"}, func(int) bool { return false }, true},
			{inspect.Filter{Outcome: semel.Rejected}, func(i int) bool { return i%29 == 0 }, true},
			{inspect.Filter{Since: s.start.Add(time.Minute), Until: s.start.Add(3 * time.Minute), Limit: 3}, func(i int) bool { return i >= 5 && i < 15 }, false},
			{inspect.Filter{Since: time.Date(1, 2, 3, 0, 0, 0, 0, time.UTC), Until: s.start.AddDate(5000, 0, 0)}, func(int) bool { return true }, false},
		} {
			keys, partial := walk(t, func(after string) (inspect.Page[inspect.Receipt], error) {
				c.After = after
				return s.List(t.Context(), c.Filter)
			}, func(r inspect.Receipt) string { return r.Key })
			equal(t, fmt.Sprintf("%+v", c.Filter), keys, countdown(c.wanted))
			equal(t, fmt.Sprintf("partial pages of %+v", c.Filter), partial > 0, c.partial)
			windows := 0
			keys, partial = walk(t, func(after string) (inspect.Page[inspect.Receipt], error) {
				c.After = after
				page, err := s.ListAll(t.Context(), c.Filter, func(int64) { windows++ })
				equal(t, "a page is full or the last", page.Next == "" || len(page.Rows) == cmp.Or(c.Limit, 50), true)
				return page, err
			}, func(r inspect.Receipt) string { return r.Key })
			equal(t, fmt.Sprintf("all of %+v", c.Filter), []any{keys, partial, windows > 0}, []any{countdown(c.wanted), 0, c.partial})
		}
		for _, f := range []inspect.Filter{{Key: "a\x00"}, {Caller: "\xff"}, {Outcome: "done"}, {After: "?"}, {Limit: 1001}} {
			_, err := s.List(t.Context(), f)
			wantError(t, err, semel.ErrInvalid)
		}
	})
}

func TestJournalIsSearchedAWindowAtATime(t *testing.T) {
	t.Parallel()
	testdb.Where(t, tuned, func(t *testing.T, d testdb.Database) {
		db, ctx := d.Open(t), t.Context()
		_, err := inspect.Open(ctx, db, inspect.Config{})
		wantError(t, err, inspect.ErrNoTables)
		r, err := runner.Open(ctx, db, runner.Config{})
		must(t, err)
		echo := runner.Register(r, runner.Tool[int, int]{Name: "echo", Func: func(_ context.Context, _ runner.Attempt, in int) (int, error) { return in, nil }})
		task := runner.Define(r, "job", runner.Budget{}, func(ctx context.Context, run *runner.Run, in int) (int, error) {
			return echo.Call(ctx, run, "echo", in)
		})
		for i := range 30 {
			_, err := task.Run(ctx, fmt.Sprint("owner ", i%3), fmt.Sprintf("%02d", i), i)
			must(t, err)
		}
		view, err := inspect.Open(ctx, db, inspect.Config{Window: window})
		must(t, err)
		equal(t, "ledger", view.Ledger, nil)

		for limit, partials := range map[int]int{2: 0, 50: 3} {
			ids, partial := walk(t, func(after string) (inspect.Page[runner.Call], error) {
				return view.Journal.ListCalls(ctx, runner.CallFilter{Owner: "owner 2", Limit: limit}, after)
			}, func(c runner.Call) string { return c.TaskID })
			equal(t, "calls", ids, countdown(func(i int) bool { return i%3 == 2 }))
			equal(t, "partial pages", partial >= partials, true)
		}
		ids, partial := walk(t, func(after string) (inspect.Page[runner.TaskRecord], error) {
			return view.Journal.ListTasks(ctx, runner.TaskFilter{ID: "00"}, after)
		}, func(t runner.TaskRecord) string { return t.ID })
		equal(t, "tasks", ids, []string{"00"})
		equal(t, "partial pages", partial, 3)
	})
}

func TestEstimatesTurnExact(t *testing.T) {
	t.Parallel()
	testdb.Where(t, tuned, func(t *testing.T, d testdb.Database) {
		s := newShop(t, d)
		for i := range 40 {
			s.ahead.Store(int64(i/2) * int64(time.Minute))
			s.send("ada", fmt.Sprint(i), i%4)
		}
		s.ahead.Store(int64(time.Hour))
		finish := s.begin("slow")
		s.ahead.Store(int64(150 * time.Minute))
		s.send("ada", "just now", 1)

		count := func() (counts []inspect.Counts, estimated bool) {
			buckets, err := s.Count(t.Context(), s.now(), time.Hour, 3)
			must(t, err)
			equal(t, "start", buckets[0].Start, s.start)
			for _, b := range buckets {
				counts = append(counts, b.Counts)
			}
			return counts, slices.ContainsFunc(buckets, func(b inspect.Bucket) bool { return b.Estimated })
		}
		counts, estimated := count()
		equal(t, "the first count is estimated", estimated, true)
		for range 40 {
			counts, estimated = count()
		}
		equal(t, "estimated", estimated, false)
		equal(t, "counts", counts, []inspect.Counts{{30, 10}, {3: 1}, {1}})

		finish([]byte("1"), nil)
		s.send("ada", "in the same instant", 0)
		counts, _ = count()
		equal(t, "counts after changes", counts, []inspect.Counts{{30, 10}, {}, {2, 1}}) // A receipt dates from its answer.
	})
}

func TestParseTime(t *testing.T) {
	t.Parallel()
	now := time.Date(2026, 3, 8, 14, 30, 0, 0, time.UTC)
	for _, text := range []string{"7d", " 168h ", "2026-03-01 14:30", "2026-03-01t14:30:00", "2026-03-01 14:30:00 UTC", "2026-03-01T15:30:00+01:00"} {
		got, err := inspect.ParseTime(text, now)
		must(t, err)
		equal(t, text, got.UTC(), now.AddDate(0, 0, -7))
	}
	for _, text := range []string{"7", "-1h", "01/03/2026", "yesterday"} {
		_, err := inspect.ParseTime(text, now)
		wantError(t, err, semel.ErrInvalid)
	}
}
