package scenario_test

import (
	"testing"

	"github.com/semel-go/semel/internal/scenario"
	"github.com/semel-go/semel/internal/testdb"
)

func TestMain(m *testing.M) {
	scenario.Child()
	testdb.Main(m)
}

func TestScenarios(t *testing.T) {
	for _, s := range scenario.All() {
		t.Run(s.Name, func(t *testing.T) {
			if s.OwnFile {
				play(t, s, scenario.Stage{Dir: t.TempDir()})
				return
			}
			testdb.Each(t, func(t *testing.T, d testdb.Database) {
				stage := scenario.Stage{DB: d.Open(t), Audit: d.Audit(t), Dir: t.TempDir()}
				if d.Tuned { // The others show that a stage needs no address.
					stage.Address = d.Address
				}
				play(t, s, stage)
			})
		})
	}
}

func play(t *testing.T, s scenario.Scenario, stage scenario.Stage) {
	t.Helper()
	report := s.Run(t.Context(), stage)
	if report.Err != nil || len(report.Checks) == 0 || len(report.Steps) == 0 {
		t.Errorf("stopped after %d steps and %d checks: %v", len(report.Steps), len(report.Checks), report.Err)
	}
	for _, c := range report.Checks {
		if !c.Passed {
			t.Errorf("%s:\n got %s\nwant %s", c.Name, c.Got, c.Want)
		}
	}
}
