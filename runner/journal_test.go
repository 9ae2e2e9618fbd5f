package runner_test

import (
	"errors"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/semel-go/semel/internal/fault"
	"github.com/semel-go/semel/runner"
)

func TestJournalOutlivesAPanicInACommit(t *testing.T) {
	t.Parallel()
	var commits, failed atomic.Int64
	n := open(fault.With(t.Context(), fault.Env{Reach: func(at fault.Point) error {
		if at == fault.Recording && commits.Add(1) <= 2 {
			panic("a driver's hook is broken")
		}
		return nil
	}}), t, file(t), runner.Config{})
	task := n.define(quick, tool{Name: "pay", Target: new(remote)})
	var writers sync.WaitGroup
	for i := range 16 {
		writers.Go(func() {
			for err := runner.ErrJournal; err != nil; {
				if err = task.Start(t.Context(), owner, strconv.Itoa(i), "in"); errors.Is(err, runner.ErrJournal) {
					failed.Add(1)
				} else if err != nil {
					t.Error(err)
					return
				}
			}
		})
	}
	writers.Wait()
	tasks, err := n.Tasks(t.Context(), runner.TaskFilter{})
	must(t, err)
	equal(t, "tasks, and whether both panics were reported", []any{len(tasks), failed.Load() >= 2}, []any{16, true})
}
