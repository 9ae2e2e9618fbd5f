package runner_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/semel-go/semel"
	"github.com/semel-go/semel/internal/fault"
	"github.com/semel-go/semel/internal/testdb"
	"github.com/semel-go/semel/runner"
)

func wantText(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Fatalf("got %.500v, want an error with %q", err, text)
	}
}

func TestMistakenStepEndsTheRun(t *testing.T) {
	t.Parallel()
	for text, c := range map[string]struct {
		unregistered bool
		step, in     string
	}{
		"twice in one run":       {step: "first"},
		"unknown to this runner": {unregistered: true, step: "second"},
		"name is empty":          {},
		"the limit is 4194304":   {step: "second", in: strings.Repeat("x", 4<<20)},
	} {
		t.Run(text, func(t *testing.T) {
			n, bank := onFile(t), new(remote)
			raw := runner.Tool[[]byte, []byte]{Name: "pay", Target: bank}
			pay := runner.Register(n.Runner, raw)
			mistaken := pay
			if c.unregistered {
				mistaken = &raw
			}
			err := n.run(runner.Define(n.Runner, "task", quick, func(ctx context.Context, run *runner.Run, _ string) (string, error) {
				_, _ = pay.Call(ctx, run, "first", nil)
				_, _ = mistaken.Call(ctx, run, c.step, []byte(c.in+"x"))
				_, _ = pay.Call(ctx, run, "third", nil)
				return "the code ignores every error", nil
			}))
			wantStop(t, err, runner.PolicyError)
			wantText(t, err, text)
			equal(t, "requests", bank.count(), 1)
		})
	}
}

func TestStepWithOtherParametersIsRefused(t *testing.T) {
	n, bank, runs := onFile(t), failing(errDenied), 0
	pay := runner.Register(n.Runner, tool{Name: "pay", Target: bank})
	task := runner.Define(n.Runner, "task", quick, func(ctx context.Context, run *runner.Run, _ string) (string, error) {
		runs++
		return pay.Call(ctx, run, "pay", fmt.Sprint(runs))
	})
	wantStop(t, n.run(task), runner.ToolError)
	wantError(t, n.run(task), semel.ErrMismatch)
	equal(t, "requests", bank.count(), 1)
}

func TestOversizedResultIsAppliedAndLost(t *testing.T) {
	n, sent := onFile(t), 0
	export := runner.Register(n.Runner, runner.Tool[string, []byte]{Name: "export", Kind: runner.Keyed, Func: func(context.Context, runner.Attempt, string) ([]byte, error) {
		sent++
		return make([]byte, 4<<20+1), nil
	}})
	task := runner.Define(n.Runner, "task", quick, func(ctx context.Context, run *runner.Run, in string) (string, error) {
		_, err := export.Call(ctx, run, "export", in)
		return "", err
	})
	for range 2 {
		err := n.run(task)
		wantError(t, err, semel.ErrResultExpired)
		wantText(t, err, "too_large")
	}
	wantCall(t, n.first(), runner.Done, runner.Applied, sent)
	equal(t, "requests", sent, 1)
}

func TestOddBytesAreStoredAsTheyAre(t *testing.T) {
	t.Parallel()
	testdb.Each(t, func(t *testing.T, d testdb.Database) {
		n := open(t.Context(), t, d, runner.Config{})
		echo := runner.Register(n.Runner, runner.Tool[[]byte, []byte]{Name: `{"echo",NULL}`, Kind: runner.Keyed, Target: failing(errors.New("a\x00\xff\nb"))})
		task := runner.Define(n.Runner, "NULL", quick, func(ctx context.Context, run *runner.Run, in []byte) ([]byte, error) {
			return echo.Call(ctx, run, "echo", in)
		})
		for i, in := range []string{"", "", "\x00\xff\\", "\x00\xff\\"} {
			out, err := task.Run(t.Context(), "NULL", fmt.Sprint(i/2), []byte(in))
			must(t, err)
			equal(t, "result", string(out), in)
		}
		_, err := task.Run(t.Context(), "NULL", "0", []byte("other"))
		wantError(t, err, semel.ErrMismatch)
		_, err = task.Run(t.Context(), owner, "\x00", nil)
		wantError(t, err, semel.ErrInvalid)
		_, err = n.Call(t.Context(), "\x00\xff")
		wantError(t, err, runner.ErrNotFound)
		wantError(t, n.CancelTask(t.Context(), "\x00\xff", operator), runner.ErrNotFound)
	})
}

func TestUnwritableJournalSendsNothing(t *testing.T) {
	dialects(t, func(t *testing.T, d testdb.Database) {
		clock, bank := new(clock), new(remote)
		n := open(clock.in(t), t, d, runner.Config{})
		task := n.define(quick, tool{Name: "pay", Target: bank})
		refuse, mend := `CREATE TRIGGER no_room BEFORE INSERT ON semel_calls BEGIN SELECT RAISE(ABORT, 'no_room'); END`, `DROP TRIGGER no_room`
		if d.Postgres {
			refuse, mend = `ALTER TABLE semel_calls ADD CONSTRAINT no_room CHECK (false)`, `ALTER TABLE semel_calls DROP CONSTRAINT no_room`
		}
		testdb.Exec(t, n.db, refuse)
		err := n.run(task)
		wantError(t, err, runner.ErrJournal)
		wantText(t, err, "no_room")
		equal(t, "requests", bank.count(), 0)
		testdb.Exec(t, n.db, mend)
		clock.skip(time.Minute)
		must(t, n.run(task))
		equal(t, "requests", bank.count(), 1)
	})
}

// Each of a task's writes in turn fails for good, or commits unclearly once.
func TestFaultAtEveryWrite(t *testing.T) {
	const writes = 6 // The task's start and end, and those of two attempts.
	dialects(t, func(t *testing.T, d testdb.Database) {
		var point fault.Point
		var left atomic.Int64
		clock, bank := new(clock), new(remote)
		n := open(fault.With(t.Context(), fault.Env{
			Now:   clock.now,
			Sleep: func(_ context.Context, _ time.Duration) error { clock.skip(time.Hour); return nil },
			Reach: func(p fault.Point) error {
				if p == point && (left.Add(-1) == 0 || p == fault.Recording && left.Load() < 0) {
					return errors.New("injected")
				}
				return nil
			},
		}), t, d, longLease)
		task := n.define(patient, tool{Name: "debit", Target: bank}, tool{Name: "credit", Target: bank})
		for i := range 2 * writes {
			id, before, unclear := fmt.Sprint(i), bank.count(), i >= writes
			if point = fault.Recording; unclear {
				point = fault.Recorded
			}
			left.Store(int64(i%writes + 1))
			_, err := task.Run(t.Context(), owner, id, "in")
			equal(t, "the fault fired", left.Load() <= 0, true)
			if point = ""; unclear {
				must(t, err)
			} else {
				wantError(t, err, runner.ErrJournal)
				equal(t, "requests before the fault", bank.count()-before, i/2)
			}
			_, err = task.Run(t.Context(), owner, id, "in")
			equal(t, "an answer went unrecorded", errors.Is(err, runner.ErrUnknown), i == 2 || i == 4)
			equal(t, "recorded attempts", n.task("task", id).AgentState().Calls, bank.count()-before)
			for _, c := range n.task("task", id).Calls {
				equal(t, "attempts", c.Attempts, 1)
			}
		}
	})
}

func TestAnswerOutlastsAShortFailureOfTheJournal(t *testing.T) {
	t.Parallel()
	var failures atomic.Int64
	n := open(fault.With(t.Context(), fault.Env{Reach: func(p fault.Point) error {
		if p == fault.Answered {
			failures.Store(3)
		} else if p == fault.Recording && failures.Load() > 0 {
			return fmt.Errorf("injected, %d to come", failures.Add(-1))
		}
		return nil
	}}), t, file(t), longLease)
	must(t, n.run(n.define(quick, tool{Name: "pay", Target: new(remote)})))
	wantCall(t, n.first(), runner.Done, runner.Applied, 1)
	equal(t, "failures left", failures.Load(), 0)
}

func TestClockThatStepsBackLosesNoStep(t *testing.T) {
	t.Parallel()
	clock := new(clock)
	n := open(fault.With(t.Context(), fault.Env{Now: func() time.Time { clock.skip(-20 * time.Millisecond); return clock.now() }}), t, file(t), longLease)
	must(t, n.run(n.define(quick, tool{Name: "pay", Target: new(remote)})))
}

func TestMalformedToolPanics(t *testing.T) {
	n := onFile(t)
	n.register(tool{Name: "taken", Target: new(remote)})
	for text, malformed := range map[string]tool{
		"either Func or Target": {Name: "a"},
		"is not a kind":         {Name: "a", Target: new(remote), Kind: "safe"},
		"is a Sealer":           {Name: "a", Target: new(remote), Kind: runner.Sealable},
		"for a keyed tool":      {Name: "a", Target: new(remote), KeyTTL: time.Hour},
		"no negative value":     {Name: "a", Target: new(remote), Delivery: runner.Budget{Attempts: -1}},
		"is taken":              {Name: "taken", Target: new(remote)},
	} {
		func() {
			defer func() { wantText(t, fmt.Errorf("%v", recover()), text) }()
			n.register(malformed)
		}()
	}
}
