package scenario

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
)

var snapshotScenarios = []Scenario{
	{Name: "snapshot", Summary: "What two plain SQLite connections see of each other's work.", OwnFile: true, play: playSnapshot},
	{Name: "snapshot-safe", Summary: "Package sqlite removes the traps of snapshots.", OwnFile: true, play: playSnapshotSafe},
}

// SQLite's result codes.
const (
	codeReadOnly     = 8
	codeBusy         = 5
	codeBusySnapshot = 517
)

// codeOf returns an error's result code: 0 for no error, and -1 for one that has none.
func codeOf(err error) int {
	var coded interface{ Code() int }
	switch {
	case err == nil:
		return 0
	case errors.As(err, &coded):
		return coded.Code()
	}
	return -1
}

// samples maps a sample's id to its millivolts.
type samples map[int]int

const createSamples = `CREATE TABLE samples (id INTEGER PRIMARY KEY, millivolts INTEGER NOT NULL);
	INSERT INTO samples VALUES (1, 1000), (2, 2000)`

func setFirst(millivolts int) string {
	return fmt.Sprintf(`UPDATE samples SET millivolts = %d WHERE id = 1`, millivolts)
}

// sampler works on the samples through a pool, a connection or a transaction.
type sampler struct {
	*run
	handle interface {
		ExecContext(context.Context, string, ...any) (sql.Result, error)
		QueryContext(context.Context, string, ...any) (*sql.Rows, error)
		QueryRowContext(context.Context, string, ...any) *sql.Row
	}
}

// try returns the result code of a statement that may fail.
func (s sampler) try(statement string) int {
	_, err := s.handle.ExecContext(s.ctx, statement)
	return codeOf(err)
}

func (s sampler) exec(statements ...string) {
	for _, statement := range statements {
		_, err := s.handle.ExecContext(s.ctx, statement)
		s.need(err)
	}
}

func (s sampler) text(query string) (text string) {
	s.need(s.handle.QueryRowContext(s.ctx, query).Scan(&text))
	return text
}

func (s sampler) read() samples {
	rows, err := s.handle.QueryContext(s.ctx, `SELECT id, millivolts FROM samples`)
	s.need(err)
	defer rows.Close()
	seen := samples{}
	for rows.Next() {
		var id, millivolts int
		s.need(rows.Scan(&id, &millivolts))
		seen[id] = millivolts
	}
	s.need(rows.Err())
	return seen
}

// observe reads the samples and records that as a step, with the reader as its caller.
func (s sampler) observe(reader, writer string) samples {
	seen := s.read()
	s.step(Step{Caller: reader, Service: writer, Data: fmt.Sprint(seen)})
	return seen
}

// inTransaction asks by beginning one, which SQLite refuses inside another.
func (s sampler) inTransaction() bool {
	if s.try(`BEGIN`) != 0 {
		return true
	}
	s.exec(`ROLLBACK`)
	return false
}

// connect opens a plain connection, through the driver that package sqlite registers.
func (r *run) connect(path string) (s sampler, disconnect func()) {
	db, err := sql.Open("sqlite", path)
	r.need(err)
	r.cleanup(func() { _ = db.Close() })
	conn, err := db.Conn(r.ctx)
	r.need(err)
	r.cleanup(func() { _ = conn.Close() })
	s = sampler{r, conn}
	s.exec(`PRAGMA journal_mode = WAL`, `PRAGMA read_uncommitted = OFF`, `PRAGMA busy_timeout = 0`)
	return s, func() { r.need(errors.Join(conn.Close(), db.Close())) }
}

func playSnapshot(r *run) {
	folder, err := os.MkdirTemp(r.Dir, "snapshot-")
	r.need(err)
	path := filepath.Join(folder, "samples.db")
	reader, closeReader := r.connect(path)
	writer, closeWriter := r.connect(path)
	writer.exec(createSamples)

	checkSetUp(reader, writer, path)
	before, committed := playIsolation(reader, writer)
	playConflicts(reader, writer)

	model := maps.Clone(before)
	model[1], model[3] = 1200, 3000
	delete(model, 2)
	check(r, "a map with the same changes equals W's commit, and not R's snapshot",
		[]bool{maps.Equal(model, committed), maps.Equal(model, before)}, []bool{true, false})

	closeReader()
	closeWriter()
	for _, suffix := range []string{"", "-wal", "-shm"} {
		if err := os.Remove(path + suffix); !errors.Is(err, fs.ErrNotExist) { // Closing may have removed the last two.
			r.need(err)
		}
	}
	checkError(r, "without the three known files, the folder is empty and can be removed", os.Remove(folder), nil)
}

func checkSetUp(reader, writer sampler, path string) {
	r := reader.run
	both := func(query string) []string { return []string{reader.text(query), writer.text(query)} }
	file, err := os.Stat(path)
	r.need(err)
	elsewhere := slices.ContainsFunc(both(`SELECT file FROM pragma_database_list WHERE name = 'main'`), func(name string) bool {
		opened, err := os.Stat(name)
		return err != nil || !os.SameFile(opened, file)
	})
	// A temporary table belongs to one connection.
	reader.exec(`CREATE TEMP TABLE mine (id)`)
	separate := writer.try(`SELECT * FROM mine`) != 0
	check(r, "R and W are two connections to the one file", separate && !elsewhere, true)
	check(r, "both use a write-ahead log", both(`PRAGMA journal_mode`), []string{"wal", "wal"})
	// In a shared cache, R would have W's cache size.
	reader.exec(`PRAGMA cache_size = 100`)
	writer.exec(`PRAGMA cache_size = 200`)
	check(r, "their caches are private, and read_uncommitted and the busy timeout are off",
		[][]string{both(`PRAGMA cache_size`), both(`PRAGMA read_uncommitted`), both(`PRAGMA busy_timeout`)},
		[][]string{{"100", "200"}, {"0", "0"}, {"0", "0"}})
}

// playIsolation returns R's first snapshot, and what W committed during it.
func playIsolation(reader, writer sampler) (before, committed samples) {
	r := reader.run
	reader.exec(`BEGIN DEFERRED`)
	writer.exec(setFirst(1100))
	before = reader.observe("R has begun, and reads", "W has committed 1100 since")
	check(r, "the snapshot starts at the first read", before, samples{1: 1100, 2: 2000})

	writer.exec(`BEGIN`, setFirst(1200), `INSERT INTO samples VALUES (3, 3000)`, `DELETE FROM samples WHERE id = 2`)
	check(r, "W sees its own changes", writer.read(), samples{1: 1200, 3: 3000})
	check(r, "R does not", reader.observe("R reads again", "W has changed, added and deleted a row"), before)

	writer.exec(`COMMIT`)
	committed = writer.read()
	seen := reader.observe("R reads again", "W has committed")
	check(r, "after W's commit, R keeps the old values", []int{seen[1], seen[2]}, []int{1100, 2000})
	check(r, "and the old set of rows", slices.Sorted(maps.Keys(seen)), []int{1, 2})

	check(r, "R was in its transaction until now", reader.inTransaction(), true)
	reader.exec(`COMMIT`)
	check(r, "after its commit, R sees W's", reader.observe("R has committed, and reads", "W is idle"), samples{1: 1200, 3: 3000})

	writer.exec(setFirst(1300))
	check(r, "outside a transaction, R sees the latest commit", reader.observe("R reads outside a transaction", "W has committed 1300")[1], 1300)

	reader.exec(`BEGIN`)
	first := reader.read()[1]
	writer.exec(`BEGIN`, setFirst(1400), `ROLLBACK`)
	check(r, "R never sees what W rolled back", []int{first, reader.observe("R has begun, and reads again", "W has rolled back 1400")[1]}, []int{1300, 1300})
	reader.exec(`ROLLBACK`)
	return before, committed
}

func playConflicts(reader, writer sampler) {
	r := reader.run
	reader.exec(`BEGIN`)
	reader.read()
	writer.exec(setFirst(1500))
	type refusal struct {
		Code, Sees int
		Open       bool
	}
	check(r, "R cannot write from an old snapshot, and keeps it",
		refusal{reader.try(setFirst(1550)), reader.observe("R has failed to write", "W has committed 1500")[1], reader.inTransaction()},
		refusal{codeBusySnapshot, 1300, true})
	reader.exec(`ROLLBACK`)
	check(r, "W's commit stands", reader.observe("R has rolled back, and reads", "W is idle")[1], 1500)

	reader.exec(`BEGIN IMMEDIATE`, setFirst(1600), `COMMIT`)
	check(r, "R can write if it begins as a writer", writer.observe("R has begun immediate and committed 1600", "W reads")[1], 1600)

	reader.exec(`BEGIN IMMEDIATE`)
	whileHeld := writer.try(`BEGIN IMMEDIATE`)
	reader.exec(`ROLLBACK`)
	check(r, "a second writer is busy until the first lets go", []int{whileHeld, writer.try(`BEGIN IMMEDIATE`)}, []int{codeBusy, 0})
	writer.exec(`ROLLBACK`)
}
