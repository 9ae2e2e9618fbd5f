// Package scenario holds the reference behaviour, as ordinary code that runs on real
// databases and reports what it saw.
package scenario

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"reflect"
	"slices"
)

// Scenario is one story with exact values.
type Scenario struct {
	Name    string
	Summary string
	// OwnFile is set if it makes its own SQLite file, and needs only Stage.Dir.
	OwnFile bool
	play    func(*run)
}

// All returns every scenario.
func All() []Scenario {
	return slices.Concat(noteScenarios, equipmentScenarios, retentionScenarios, snapshotScenarios)
}

// Stage is where a scenario runs.
type Stage struct {
	// DB is an empty database, and Audit an independent connection to it.
	DB, Audit *sql.DB
	// Dir is an empty folder.
	Dir string
	// Address may be DB's SQLite path or PostgreSQL URL, for a second process. Without it, that
	// process keeps its journal in Dir.
	Address string
}

// Report is what a scenario saw.
type Report struct {
	Steps  []Step
	Checks []Check
	// Err is set if the scenario could not be played to its end.
	Err error
}

// Step is one moment: what the caller knows, what the service is doing, and what an
// independent connection sees of the data and of the receipts.
type Step struct{ Caller, Service, Data, Receipts string }

// Check is one thing that must hold.
type Check struct {
	Name, Got, Want string
	Passed          bool
}

// run is a scenario in progress.
type run struct {
	Stage
	ctx      context.Context //nolint:containedctx // A run is one call.
	report   Report
	cleanups []func()
}

// stopped unwinds a scenario that cannot go on.
type stopped struct{ error }

// Run plays the scenario.
func (s Scenario) Run(ctx context.Context, stage Stage) (report Report) {
	r := &run{Stage: stage, ctx: ctx}
	defer func() {
		if p := recover(); p != nil {
			stop, ok := p.(stopped)
			if !ok {
				panic(p)
			}
			r.report.Err = stop.error
		}
		for _, cleanup := range slices.Backward(r.cleanups) {
			cleanup()
		}
		report = r.report
	}()
	s.play(r)
	return r.report
}

// need stops the scenario if a step that is not under test has failed.
func (r *run) need(err error) {
	if err != nil {
		panic(stopped{err})
	}
}

func (r *run) cleanup(f func()) { r.cleanups = append(r.cleanups, f) }

func (r *run) step(s Step) { r.report.Steps = append(r.report.Steps, s) }

func check[T any](r *run, name string, got, want T) {
	r.report.Checks = append(r.report.Checks, Check{name, fmt.Sprintf("%+v", got), fmt.Sprintf("%+v", want), reflect.DeepEqual(got, want)})
}

func checkError(r *run, name string, got, want error) {
	r.report.Checks = append(r.report.Checks, Check{name, fmt.Sprint(got), fmt.Sprint(want), errors.Is(got, want)})
}
