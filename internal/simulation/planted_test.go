package simulation

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

// bug is an edit to a copy of a source file. BUG in it is true if this is the bug under test.
type bug struct {
	name, file, sound, faulty string
	// caught matches what the check must then report.
	caught string
}

var bugs = []bug{
	{"the receipt in a second transaction", "claim.go", "	last, restored := make(", `	if BUG && !a.undo {
		err := c.tx.Commit(ctx)
		if err == nil {
			err = l.env.Reach("handled")
		}
		if err != nil {
			return err
		}
		c.tx, _ = l.store.Begin(ctx, req.options)
		defer c.tx.Rollback()
	}
	last, restored := make(`, "second effect|effect without a receipt"},
	{"the guard before the receipt", "transact.go", "	if !c.won {\n", `	if !c.won {
		if BUG && req.handle != nil && c.Outcome == Applied {
			if a, err := l.handle(ctx, req, c.tx); err == nil && a.outcome == Rejected {
				c.Outcome, c.result = Rejected, a.result
			}
		}
`, "false final answer"},
	{"an answer before the sync", "sqlite/native.go", `"synchronous = FULL"`, `map[bool]string{true: "synchronous = NORMAL", false: "synchronous = FULL"}[BUG]`, `power_test.go:\d+: (the tables cannot be read|an answer is lost)`},
	{"a rejection that keeps its writes", "result.go", "!rejection.KeepWrites}", "!rejection.KeepWrites && !BUG}", "effect without a receipt|sent without a commit|false final answer"},
	{"no fingerprint", "request.go", "case !bytes.Equal(r.fingerprint, req.fingerprint):", "case !bytes.Equal(r.fingerprint, req.fingerprint) && !BUG:", "another request got the answer"},
	{"no horizon", "read.go", "*forgotten = date <= row.Int(0)", "*forgotten = date <= row.Int(0) && !BUG", "second effect|false final answer"},
	{"a seal that only looks", "ledger.go", "	receipt, _, err := l.run(", `	if r, err := l.Lookup(ctx, scope); BUG && err == nil && r.Outcome == Absent {
		return Receipt{Scope: scope, Outcome: Sealed}, nil
	}
	receipt, _, err := l.run(`, "false final answer"},
	{"absent taken as final", "runner/settle.go", "case outcome == Sealed:", "case outcome == Sealed, BUG:", "false final answer"},
	{"a new key on retry", "runner/attempt.go", "	err = r.guard(c.Tool,", "	if BUG && c.doubt {\n		attempt.Key += \"-again\"\n	}\n	err = r.guard(c.Tool,", "second effect|false final answer"},
	{"an unsafe call sent again", "runner/call.go", "case !c.doubt, kind == ReadOnly,", "case BUG && kind == Unsafe, !c.doubt, kind == ReadOnly,", "second effect"},
	{"a key that is trusted for ever", "runner/call.go", "	return c.keyed.Add(ttl - ttl/10)", "	if BUG {\n		return time.Time{}\n	}\n	return c.keyed.Add(ttl - ttl/10)", "second effect"},
	{"the last answer taken as the outcome", "runner/event.go", "c.doubt || e.Outcome == Unknown,", "c.doubt && !BUG || e.Outcome == Unknown,", "false final answer|second effect"},
	{"an expired lease taken as unsent", "runner/answer.go", `if c.Kind == Sealable && c.as.Caller == ""`, `if BUG || c.Kind == Sealable && c.as.Caller == ""`, "false final answer|second effect"},
	{"no compare-and-set", "runner/journal.go", "err == nil && !won[", "err == nil && !(BUG && w.operation == updateCall) && !won[", "unrecorded request|second effect|false final answer"},
	{"a compensation after an unknown", "runner/run.go", "unknown != nil && t.kind != ReadOnly {", "unknown != nil && t.kind != ReadOnly && !BUG {", "false final answer"},
	{"one attempt too many", "runner/answer.go", "	used := c.Attempts - c.granted\n", "	used := c.Attempts - c.granted\n	if BUG {\n		used--\n	}\n", "budget broken"},
	{"a stream without order", "runner/rows.go", "	if c.blocks() {", "	if c.blocks() && !BUG {", "stream out of order"},
	{"a task that is never woken", "runner/rows.go", "case after.State != Done, c.outbox():", "case after.State != Done, c.outbox(), BUG:", "no progress"},
}

// plant returns the path of an overlay that has all the bugs, each behind its name.
func plant(t *testing.T) string {
	root, err := filepath.Abs("../..")
	if err != nil {
		t.Fatal(err)
	}
	sources, switches := map[string]string{}, map[string]string{}
	for _, b := range bugs {
		path := filepath.Join(root, b.file)
		if sources[path] == "" {
			source, _ := os.ReadFile(path)
			sources[path] = string(source)
		}
		if strings.Count(sources[path], b.sound) != 1 {
			t.Fatalf("%s no longer has one place for %q", b.file, b.name)
		}
		sources[path] = strings.Replace(sources[path], b.sound, strings.ReplaceAll(b.faulty, "BUG", fmt.Sprintf("(planted == %q)", b.name)), 1)
		clause, _, _ := strings.Cut(sources[path], "\n")
		switches[filepath.Join(filepath.Dir(path), "planted.go")] = clause + "\nimport \"os\"\nvar planted = os.Getenv(\"SEMEL_PLANTED\")\n"
	}
	maps.Copy(sources, switches)
	dir, files := t.TempDir(), 0
	save := func(text string) string {
		files++
		path := filepath.Join(dir, fmt.Sprint(files))
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		return path
	}
	for path, source := range sources {
		sources[path] = save(source)
	}
	overlay, _ := json.Marshal(map[string]map[string]string{"Replace": sources})
	return save(string(overlay))
}

func TestPlantedBugsAreCaught(t *testing.T) {
	t.Parallel()
	overlay, dir := plant(t), t.TempDir()
	if out, err := exec.Command("go", "test", "-c", "-vet=off", "-overlay", overlay, "-o", dir, ".", "../../sqlite").CombinedOutput(); err != nil {
		t.Fatalf("building with the bugs: %v\n%s", err, out)
	}
	check := func(planted, binary string, args ...string) (string, error) {
		cmd := exec.CommandContext(t.Context(), filepath.Join(dir, binary), args...)
		cmd.Env = append(os.Environ(), "SEMEL_PLANTED="+planted)
		out, err := cmd.CombinedOutput()
		return string(out), err
	}
	if out, err := check("", "simulation.test", "-test.run=TestSimulation", "-seed=1"); err != nil {
		t.Fatalf("with no bug switched on: %v\n%s", err, out)
	}
	for _, b := range bugs {
		t.Run(b.name, func(t *testing.T) {
			binary, args := "simulation.test", []string{"-test.run=TestSimulation", "-operations=50000"}
			if strings.HasPrefix(b.file, "sqlite/") {
				binary, args = "sqlite.test", []string{"-test.run=TestPowerLoss$", "-test.failfast"}
			}
			out, err := check(b.name, binary, args...)
			report := regexp.MustCompile(`.*(` + b.caught + `).*`).FindString(out)
			if err == nil || report == "" {
				t.Fatalf("it was not caught as %q:\n%.2000s", b.caught, out)
			}
			t.Logf("%.200s", strings.TrimSpace(report))
		})
	}
}
