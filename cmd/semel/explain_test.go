package main

import (
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/semel-go/semel/internal/scenario"
)

func TestExplainPlaysEveryScenario(t *testing.T) {
	t.Parallel()
	temp := filepath.Join(t.TempDir(), "odd #1 %")
	if err := os.Mkdir(temp, 0o700); err != nil {
		t.Fatal(err)
	}
	out, _ := finish(t, 0, []string{"TMPDIR=" + temp}, "explain", "--json")
	var e explanation
	if err := json.Unmarshal([]byte(out), &e); err != nil || e.Verdict != "pass" || len(e.Scenarios) != len(scenario.All()) ||
		!strings.HasPrefix(e.Database, "SQLite 3.") || !strings.Contains(e.Go, "go1.") || len(e.NotShown) == 0 {
		t.Fatalf("got %v:\n%s", err, out)
	}
	if left, _ := os.ReadDir(temp); len(left) > 0 {
		t.Errorf("it left %v behind", left)
	}
	for _, width := range []int{minWidth, minTableWidth - 1, minTableWidth, 80, 200} {
		for line := range strings.SplitSeq(e.text(width), "\n") {
			if utf8.RuneCountInString(line) > width {
				t.Errorf("this is wider than %d: %q", width, line)
			}
		}
	}
}

func TestExplainOneScenario(t *testing.T) {
	t.Parallel()
	for columns, want := range map[string]string{"COLUMNS=200": "1  unknown  has committed; its reply was lost", "COLUMNS=40": "Step 1\n  Caller    unknown\n"} {
		if out, _ := finish(t, 0, []string{columns}, "explain", "lost-reply"); !strings.Contains(out, want) || strings.Contains(out, "rollback") {
			t.Errorf("with %s, got:\n%s", columns, out)
		}
	}
	if _, said := finish(t, 2, nil, "explain", "lost"); !strings.Contains(said, `unknown scenario "lost"`) || !strings.Contains(said, "\n  lost-reply ") {
		t.Errorf("got %s", said)
	}
}

func TestExplainEndsWithTheWorstVerdict(t *testing.T) {
	t.Parallel()
	passed := []scenario.Check{{Name: "holds", Passed: true}}
	for _, c := range []struct {
		report scenario.Report
		code   exit
		says   string
	}{
		{scenario.Report{Checks: []scenario.Check{{Name: "stock", Got: "1\x1b", Want: "2"}}}, 3, "fail  stock\n      got   1\\x1b\n      want  2\n"},
		{scenario.Report{Checks: passed, Err: errors.New("disk full")}, 5, "inconclusive: disk full"},
		{scenario.Report{}, 5, "it checked nothing"},
	} {
		var e explanation
		e.add(scenario.Scenario{}, c.report)
		e.add(scenario.Scenario{}, scenario.Report{Checks: passed})
		if err := e.print(new(strings.Builder), false); !errors.Is(err, c.code) || !strings.Contains(e.text(80), c.says) {
			t.Errorf("got %v:\n%s", err, e.text(80))
		}
	}
}

func TestWrap(t *testing.T) {
	if got := strings.Join(wrap("héllo to you\n{\"a\":1,\"bc\":2}\nunbreakable", 8), "|"); got != `héllo to|you|{"a":1,|"bc":2}|unbreaka|ble` {
		t.Errorf("got %s", got)
	}
}
