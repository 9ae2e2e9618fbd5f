package frozen

import (
	"errors"
	"flag"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"testing"
	"time"

	"github.com/semel-go/semel/internal/testdb"
	"github.com/semel-go/semel/internal/testdb/pgserver"
)

var freeze = flag.String("freeze", "", "write new frozen databases into this folder of testdata")

func TestMain(m *testing.M) {
	dialOnlyTargets()
	testdb.Main(m)
}

// A part is some of a database's contents. It shares no name with another, so each can be checked alone.
type part struct {
	name string
	// write and check run in different processes, and often in different versions.
	write, check func(*process)
}

// parts are in every frozen database. What they expect of one never changes.
var parts = []part{
	{"operations", writeOperations, checkOperations},
	{"endpoints", writeEndpoints, checkEndpoints},
	{"middleware", writeMiddleware, checkMiddleware},
	{"service", writeService, checkService},
	{"tasks", writeTasks, checkTasks},
	{"unsafe", writeUnsafe, checkUnsafe},
	{"sealable", writeSealable, checkSealable},
	{"agent", writeAgent, checkAgent},
	{"outbox", writeOutbox, checkOutbox},
	{"semel-call", writeCalls, checkCalls},
}

func write(t *testing.T, d testdb.Database) {
	db := d.Open(t)
	for _, part := range parts {
		part.write(newProcess(t, db, 0))
	}
	must(t, db.Close())
}

func check(t *testing.T, d testdb.Database) {
	db := d.Open(t)
	for _, part := range parts {
		t.Run(part.name, func(t *testing.T) {
			p := newProcess(t, db, time.Minute)
			part.check(p)
			p.ran()
		})
	}
}

func eachDatabase(t *testing.T, f func(*testing.T, testdb.Database)) {
	testdb.Where(t, func(d testdb.Database) bool { return d.Tuned && !d.Bounced }, f)
}

func frozenFile(folder string, d testdb.Database) string {
	if d.Postgres {
		return filepath.Join("testdata", folder, "postgres.sql")
	}
	return filepath.Join("testdata", folder, "sqlite.db")
}

func TestFrozenDatabasesReplayAndResume(t *testing.T) {
	for _, folder := range []string{"1"} {
		t.Run(folder, func(t *testing.T) {
			eachDatabase(t, func(t *testing.T, d testdb.Database) {
				data, err := os.ReadFile(frozenFile(folder, d))
				must(t, err)
				if d.Postgres {
					testdb.Exec(t, d.Audit(t), string(data))
				} else {
					must(t, os.WriteFile(d.Address, data, 0o600))
				}
				check(t, d)
			})
		})
	}
}

// TestWriter keeps the writer fit for the next format. With -freeze it saves what it wrote.
func TestWriter(t *testing.T) {
	eachDatabase(t, func(t *testing.T, d testdb.Database) {
		write(t, d)
		var data []byte
		if *freeze != "" {
			data = dump(t, d)
		}
		if check(t, d); *freeze != "" && !t.Failed() {
			save(t, frozenFile(*freeze, d), data)
		}
	})
}

// local matches what ties a dump to psql, a machine or a server's version.
var local = regexp.MustCompile(`(?m)^(--.*|\\(un)?restrict .*|SET (\w+_timeout|default_table\w+) .*|)\n`)

func dump(t *testing.T, d testdb.Database) []byte {
	if !d.Postgres {
		data, err := os.ReadFile(d.Address)
		must(t, err)
		return data
	}
	bin, err := pgserver.Binaries()
	must(t, err)
	cmd := exec.Command(filepath.Join(bin, "pg_dump"), "--no-owner", "--no-privileges", "--column-inserts", d.Address)
	cmd.Stderr = t.Output()
	data, err := cmd.Output()
	must(t, err)
	return local.ReplaceAll(data, nil)
}

func save(t *testing.T, path string, data []byte) {
	must(t, os.MkdirAll(filepath.Dir(path), 0o755))
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	if errors.Is(err, fs.ErrExist) {
		t.Fatalf("%s is frozen: give -freeze a new name", path)
	}
	must(t, err)
	_, err = file.Write(data)
	must(t, errors.Join(err, file.Close()))
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
