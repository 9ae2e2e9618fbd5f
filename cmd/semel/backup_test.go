package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/semel-go/semel/internal/server/servertest"
	"github.com/semel-go/semel/internal/testdb"
)

func TestBackupUnderLoad(t *testing.T) {
	t.Parallel()
	s, file := newShell(t), servertest.File(t, servertest.Bank)
	copied := testdb.Database{Tuned: true, Address: filepath.Join(t.TempDir(), "copy.db")}
	backup := []string{"backup", "--db", s.journal.Address, copied.Address}
	if s.journal.Postgres {
		s.prints(1, backup, "pg_dump")
		return
	}
	p := launch(t, 1, file, s.journal)[0]
	first := deposit(p, "first").Fresh("applied")
	testdb.Exec(t, s.journal.Audit(t), `CREATE TABLE ballast AS SELECT zeroblob(10000000)`) // So that the copy takes several steps.
	var answered atomic.Int64
	var stop atomic.Bool
	var load sync.WaitGroup
	defer load.Wait()
	defer stop.Store(true)
	for caller := range 4 {
		load.Go(func() {
			for i := 0; !stop.Load(); i++ {
				deposit(p, fmt.Sprint(caller, "-", i)).Fresh("applied")
				answered.Add(1)
			}
		})
	}
	servertest.Eventually(t, func() bool { return answered.Load() >= 20 })
	before := answered.Load()
	s.prints(0, backup)
	servertest.Eventually(t, func() bool { return answered.Load() > before })
	stop.Store(true)
	deposit(p, "late").Fresh("applied")

	left, _ := os.ReadDir(filepath.Dir(copied.Address))
	if info, err := os.Stat(copied.Address); err != nil || info.Mode().Perm() != 0o600 || len(left) != 1 {
		t.Fatalf("the copy is %v, %v, among %v", info, err, left)
	}
	db := copied.Audit(t)
	receipts := testdb.Value[int64](t, db, `SELECT count(*) FROM semel_receipts`)
	if check := testdb.Value[string](t, db, `PRAGMA integrity_check`); check != "ok" || receipts <= before {
		t.Fatalf("the copy is %q, with %d receipts after %d answers", check, receipts, before+1)
	}
	for _, effects := range []string{
		`SELECT balance FROM accounts`, `SELECT count(*) FROM entries`, `SELECT count(DISTINCT key) FROM entries JOIN semel_receipts ON key = note`,
	} {
		if got := testdb.Value[int64](t, db, effects); got != receipts {
			t.Errorf("%s gives %d, beside %d receipts", effects, got, receipts)
		}
	}

	restored := launch(t, 1, file, copied)[0]
	deposit(restored, "first").Replays(first)
	deposit(restored, "late").Applied(fmt.Sprintf(`{"balance":%d}`, receipts+1))
}

func TestBackupLeavesNothingAfterAFailure(t *testing.T) {
	t.Parallel()
	s, source, folder := shell{T: t}, servertest.SQLite(t), t.TempDir()
	backup := []string{"backup", "--db", source.Address}
	s.prints(0, []string{"migrate", "--db", source.Address})
	testdb.Exec(t, source.Audit(t), `CREATE TABLE ballast AS SELECT zeroblob(1000000)`, `PRAGMA wal_checkpoint(TRUNCATE)`)
	s.prints(1, and(backup, source.Address), "already exists")
	s.prints(1, and(backup, folder), "already exists")
	s.prints(1, and(backup, filepath.Join(folder, "copy.db-wal")), "ends in -wal")
	s.prints(1, and(backup, filepath.Join(folder, "missing", "copy.db")), "no such file or directory")
	old := filepath.Join(t.TempDir(), "old.db")
	if err := os.WriteFile(old+"-wal", nil, 0o600); err != nil {
		t.Fatal(err)
	}
	s.prints(1, and(backup, old), "old.db-wal", "already exists")

	full := exec.CommandContext(t.Context(), "sh", and([]string{"-c", `ulimit -f 256 && exec "$@"`, "sh", binary}, and(backup, filepath.Join(folder, "copy.db"))...)...)
	if out, err := full.CombinedOutput(); err == nil || !strings.Contains(string(out), "back up to") || !strings.Contains(string(out), "disk") {
		t.Errorf("a disk without room gave %v: %s", err, out)
	}
	if left, err := os.ReadDir(folder); err != nil || len(left) > 0 {
		t.Errorf("the folder holds %v: %v", left, err)
	}
}
