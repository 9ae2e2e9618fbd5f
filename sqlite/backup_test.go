package sqlite_test

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"testing"

	"github.com/semel-go/semel/internal/testdb"
	"github.com/semel-go/semel/sqlite"
)

func TestBackupBetweenItsSteps(t *testing.T) {
	t.Parallel()
	source := testdb.Database{Tuned: true, Address: filepath.Join(t.TempDir(), "source.db")}
	db := source.Open(t)
	testdb.Exec(t, db, `CREATE TABLE pages (data BLOB)`, `INSERT INTO pages VALUES (zeroblob(9000000))`)
	// backUp calls between after each step but the last, and checks what is left in the folder.
	backUp := func(ctx context.Context, want error, files int, between func(to string)) string {
		t.Helper()
		to, steps := filepath.Join(t.TempDir(), "copy #1 50%.db"), 0
		err := sqlite.Backup(ctx, source.Address, to, func(copied, total int) {
			if steps++; copied >= total || steps > 2 {
				t.Fatalf("step %d copied %d of %d pages", steps, copied, total)
			}
			between(to)
		})
		if left, _ := os.ReadDir(filepath.Dir(to)); !errors.Is(err, want) || len(left) != files || steps == 0 {
			t.Fatalf("got %v and %v after %d steps, want %v and %d files", err, left, steps, want, files)
		}
		return to
	}

	to := backUp(t.Context(), nil, 1, func(to string) {
		if _, err := os.Stat(to); err == nil {
			t.Error("the copy has its name before it is whole")
		}
		testdb.Exec(t, db, `INSERT INTO pages VALUES ('later')`)
	})
	if rows := testdb.Value[int](t, testdb.Database{Address: to}.Audit(t), `SELECT count(*) FROM pages`); rows != 1 {
		t.Errorf("the copy has %d rows, and so is not of its first moment", rows)
	}

	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	backUp(ctx, context.Canceled, 0, func(string) { cancel() })

	to = backUp(t.Context(), fs.ErrExist, 1, func(to string) { _ = os.WriteFile(to, []byte("another's"), 0o600) })
	if kept, err := os.ReadFile(to); string(kept) != "another's" {
		t.Errorf("a file that appeared meanwhile holds %.20q: %v", kept, err)
	}

	if err := sqlite.Backup(t.Context(), to+".missing", to+".new", nil); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("a missing database gave %v", err)
	}
}
