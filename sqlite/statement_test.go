package sqlite_test

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/semel-go/semel/internal/store"
	"github.com/semel-go/semel/sqlite"
)

func TestTableRebuildKeepsChildren(t *testing.T) {
	const (
		off, on = `PRAGMA foreign_keys = OFF;`, `PRAGMA foreign_keys = ON;`
		rebuild = `CREATE TABLE next (id INTEGER PRIMARY KEY, name TEXT); INSERT INTO next (id) SELECT id FROM parents;
			DROP TABLE parents; ALTER TABLE next RENAME TO parents;`
	)
	commit := func(f *fixture, tx *sql.Tx, script string) {
		f.must(errorOf(tx.Exec(script)))
		f.must(tx.Commit())
	}
	for name, migrate := range map[string]func(*fixture){
		"one script":            func(f *fixture) { f.exec(off + `BEGIN;` + rebuild + `PRAGMA foreign_key_check; COMMIT;` + on) },
		"no transaction":        func(f *fixture) { f.exec(off, rebuild, on) },
		"pragma after BEGIN":    func(f *fixture) { f.exec(`BEGIN TRANSACTION; pragma main.foreign_keys(0);` + rebuild + on + `END`) },
		"pragma in a Tx":        func(f *fixture) { commit(f, f.begin(nil), off+rebuild+on) },
		"pragma never restored": func(f *fixture) { commit(f, f.begin(nil), off+rebuild) },
		"pragma on the pool": func(f *fixture) {
			f.exec(off)
			commit(f, f.begin(nil), rebuild)
			f.exec(on)
		},
		"pragma on a Conn": func(f *fixture) {
			conn, err := f.db.Conn(f.Context())
			f.must(err)
			defer conn.Close()
			f.must(errorOf(conn.ExecContext(f.Context(), off)))
			f.gives(conn.QueryRowContext(f.Context(), `PRAGMA foreign_keys`), "0")
			f.says(f.do("orphan", statement(`INSERT INTO children VALUES (9)`)), "FOREIGN KEY")
			tx, err := conn.BeginTx(f.Context(), nil)
			f.must(err)
			commit(f, tx, rebuild)
			f.must(errorOf(conn.ExecContext(f.Context(), on)))
		},
		"Semel's own migration": func(f *fixture) {
			s, err := store.Open(f.Context(), f.db)
			f.must(err)
			apply := func(script string) error {
				tx, err := s.Begin(f.Context(), store.Options{Migration: true, Rebuild: true}, &store.Statement{SQL: script})
				f.must(err)
				return tx.Commit(f.Context())
			}
			f.says(apply(rebuild+`DELETE FROM parents`), "without its parent")
			f.must(apply(rebuild))
		},
		"between other writes": func(f *fixture) {
			tx := f.begin(nil)
			f.together(f.applies("a"), func() { f.is(errors.Join(errorOf(tx.Exec(off+rebuild)), tx.Commit()), nil) }, f.applies("b"))
		},
		"after a pragma that came too late": func(f *fixture) {
			f.says(errorOf(f.db.Exec(`BEGIN; SELECT 1;`+off+rebuild+`COMMIT`)), "must come before")
			f.exec(off + rebuild + on)
		},
		"after a drop that would cascade": func(f *fixture) {
			f.says(errorOf(f.db.Exec(`BEGIN;`+rebuild+`COMMIT`)), `would delete or change rows of "children"`)
			f.says(errorOf(f.db.Exec(`drop table if exists main."PARENTS"`)), "PRAGMA foreign_keys = OFF")
			f.exec(`CREATE TABLE a (id PRIMARY KEY); CREATE TABLE b (a REFERENCES a ON DELETE CASCADE); INSERT INTO a VALUES (1); DROP TABLE a`)
			f.exec(off + rebuild + on)
		},
		"after a failure": func(f *fixture) {
			f.says(errorOf(f.db.Exec(off+`BEGIN;`+rebuild+`SELECT missing; COMMIT;`+on)), "missing")
			f.gives(f.db.QueryRow(`PRAGMA foreign_keys`), "1")
			f.exec(off + rebuild + on)
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, sqlite.Config{}, `CREATE TABLE parents (id INTEGER PRIMARY KEY); INSERT INTO parents VALUES (1);
				CREATE TABLE children (parent REFERENCES parents ON DELETE CASCADE); INSERT INTO children VALUES (1)`)
			migrate(f)
			f.holds(`SELECT count(*) FROM children JOIN parents ON id = parent WHERE name IS NULL`, "1")
			f.says(errorOf(f.db.Exec(`INSERT INTO children VALUES (9)`)), "FOREIGN KEY")
		})
	}
}

func TestVacuumGetsTheWriterAlone(t *testing.T) {
	f := newFixture(t, sqlite.Config{}, `INSERT INTO blobs VALUES (zeroblob(100000)); DELETE FROM blobs`)
	f.holds(`SELECT freelist_count > 0 FROM pragma_freelist_count`, "1")
	f.together(f.applies("a"), func() { f.is(errorOf(f.db.Exec(`VACUUM`)), nil) }, f.applies("b"))
	f.holds(`PRAGMA freelist_count`, "0")
	backup := tempFile(t)
	f.must(errorOf(f.db.Exec(`VACUUM INTO ?`, backup)))
	openFixture(t, sqlite.Config{}, backup).stands("a b")
}

func TestDurabilityCannotBeWeakened(t *testing.T) {
	f := newFixture(t, sqlite.Config{})
	for _, pragma := range []string{
		`PRAGMA synchronous = NORMAL`, `pragma main."Synchronous"(0)`, `PRAGMA synchronous = ''`, `PRAGMA synchronous = +1`,
		`EXPLAIN PRAGMA synchronous = OFF`, `SELECT 1; /**/ PRAGMA synchronous = 1`, `PRAGMA journal_mode = DELETE`,
		`PRAGMA locking_mode = EXCLUSIVE`, `PRAGMA fullfsync = 0`, `PRAGMA wal_autocheckpoint = 10`, `PRAGMA query_only = ON`,
	} {
		f.says(errorOf(f.db.Exec(pragma)), "stays at")
	}
	prepared, err := f.db.Prepare(`PRAGMA synchronous = OFF`) // Compiling it would be enough.
	f.must(err)
	f.says(errorOf(prepared.Exec()), "stays at")
	f.exec(`PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA foreign_keys = ON; PRAGMA busy_timeout = 5000`)
	f.is(f.do("a", func(_ context.Context, tx *sql.Tx) error {
		for pragma, want := range map[string]string{
			"synchronous": "2", "journal_mode": "wal", "fullfsync": "1", "checkpoint_fullfsync": "1", "foreign_keys": "1", "busy_timeout": "0",
		} {
			f.gives(tx.QueryRow(`PRAGMA `+pragma), want)
		}
		return nil
	}), nil)
}

func TestVersionIsPastTheWALResetRace(t *testing.T) {
	f := newFixture(t, sqlite.Config{})
	var text string
	f.must(f.db.QueryRow(`SELECT sqlite_version()`).Scan(&text))
	v := make([]int, 3)
	f.must(errorOf(fmt.Sscanf(text, "%d.%d.%d", &v[0], &v[1], &v[2])))
	if slices.Compare(v, []int{3, 51, 3}) < 0 {
		f.Errorf("SQLite %s can lose commits", text)
	}
}

// Programs with GORM's driver register "sqlite3" themselves.
func TestDriverNameIsLeftFree(t *testing.T) {
	if slices.Contains(sql.Drivers(), "sqlite3") {
		t.Error(`"sqlite3" is registered`)
	}
}

func TestPragmaIsNeverAnsweredFromTheCache(t *testing.T) {
	f := newFixture(t, sqlite.Config{})
	for _, size := range []string{"100", "200", "100"} {
		f.exec(`PRAGMA cache_size = `+size, `BEGIN; PRAGMA user_version = `+size+`; COMMIT`)
		f.gives(f.db.QueryRow(`PRAGMA cache_size`), size)
		f.holds(`PRAGMA user_version`, size)
	}
	f.says(f.do("a", statement(`PRAGMA cache_size = 100`)), "inside a transaction")
}

func TestScripts(t *testing.T) {
	f := newFixture(t, sqlite.Config{}, ``, `-- nothing`, `
		CREATE TABLE log (line TEXT); -- one; two
		CREATE TRIGGER logged AFTER INSERT ON effects BEGIN
			INSERT INTO log VALUES (CASE NEW.key WHEN 'a' THEN 'first;' ELSE 'other;' END);
			INSERT INTO log VALUES ('end');
		END;
		INSERT INTO effects VALUES ('a');`)
	f.gives(f.db.QueryRow(`INSERT INTO effects VALUES (:key); SELECT group_concat(line, '') FROM log;`, sql.Named("key", "b")), "first;endother;end")
	f.says(errorOf(f.db.Exec(`DELETE FROM log; SELECT missing; DELETE FROM effects`)), "missing")
	f.says(errorOf(f.db.Exec(`BEGIN; DELETE FROM effects; SELECT missing; COMMIT`)), "missing")
	f.says(errorOf(f.db.Exec("DELETE FROM effects\x00 WHERE 0")), "NUL")
	f.is(f.db.QueryRow(`-- nothing`).Scan(), sql.ErrNoRows)
	f.says(errorOf(f.db.Exec(`SAVEPOINT s`)), "needs a transaction")
	f.exec(`BEGIN; SAVEPOINT s; DELETE FROM effects; ROLLBACK TRANSACTION TO s; INSERT INTO blobs VALUES (1); RELEASE s; COMMIT`)
	f.holds(`SELECT (SELECT count(*) FROM log) || (SELECT count(*) FROM effects) || (SELECT count(*) FROM blobs)`, "021")
}

func TestBeginOnThePoolCatchesNoStranger(t *testing.T) {
	f := newFixture(t, sqlite.Config{}, `BEGIN; INSERT INTO effects VALUES ('abandoned')`, `INSERT INTO effects VALUES ('stranger')`)
	f.holds(`SELECT group_concat(key) FROM effects`, "stranger")
	f.says(errorOf(f.db.Exec(`COMMIT`)), "no transaction")
}

func TestResultDescribesItsOwnStatement(t *testing.T) {
	f := newFixture(t, sqlite.Config{})
	tx := f.begin(nil)
	for _, c := range []struct {
		sql  string
		want int64
	}{
		{`INSERT INTO blobs VALUES (1), (2), (3)`, 3}, {`SELECT 1`, 0}, {`CREATE TABLE other (id)`, 0},
		{`WITH n AS (SELECT 1) DELETE FROM blobs WHERE data IN n`, 1}, {`UPDATE blobs SET data = 0 WHERE 0`, 0},
	} {
		result, err := tx.Exec(c.sql)
		f.must(err)
		if got, err := result.RowsAffected(); err != nil || got != c.want {
			f.Errorf("%s changed %d rows (%v), want %d", c.sql, got, err, c.want)
		}
	}
	f.gives(tx.QueryRow(`SELECT last_insert_rowid()`), "3")
	f.must(tx.Commit())
	f.says(f.db.QueryRow(`SELECT last_insert_rowid()`).Err(), "need a transaction")
	result, err := f.db.Exec(fill, 1)
	f.must(err)
	if id, err := result.LastInsertId(); err != nil || id != 4 {
		f.Errorf("the row's id is %d (%v), want 4", id, err)
	}
}

func TestValuesAndColumnTypes(t *testing.T) {
	f := newFixture(t, sqlite.Config{}, `CREATE TABLE kinds (at DATETIME, text TEXT, data BLOB)`)
	at := time.Date(2026, 1, 2, 3, 4, 5, 6000, time.UTC)
	for _, query := range []string{`INSERT INTO kinds VALUES (?, ?, ?) RETURNING *`, `SELECT * FROM kinds WHERE (at, text, data) = (?, ?, ?)`} {
		rows, err := f.db.Query(query, at, "a\x00é", []byte{0, 255})
		f.must(err)
		types, err := rows.ColumnTypes()
		f.must(err)
		var gotAt time.Time
		var text, data string
		rows.Next()
		f.must(errors.Join(rows.Scan(&gotAt, &text, &data), rows.Err(), rows.Close()))
		if !gotAt.Equal(at) || text != "a\x00é" || data != "\x00\xff" || types[0].DatabaseTypeName() != "DATETIME" {
			f.Errorf("%s gave %v, %q, %q and the type %s", query, gotAt, text, data, types[0].DatabaseTypeName())
		}
	}
	f.holds(`SELECT date(at) FROM kinds`, "2026-01-02")
}

func TestWhatOnlyTheWriterKnows(t *testing.T) {
	f := newFixture(t, sqlite.Config{}, `CREATE TEMP TABLE scratch (id); INSERT INTO scratch VALUES (1)`)
	f.must(errorOf(f.db.Exec(`ATTACH ? AS other; CREATE TABLE other.far AS SELECT 2 AS id`, tempFile(t))))
	for table, want := range map[string]string{"scratch": "1", "other.far": "2"} {
		prepared, err := f.db.Prepare(`SELECT id FROM ` + table)
		f.must(err)
		f.gives(prepared.QueryRow(), want)
	}
}

func TestPreparedStatements(t *testing.T) {
	f := newFixture(t, sqlite.Config{})
	f.says(errorOf(f.db.Prepare(`SELECT * FROM missing`)), "no such table")
	insert, err := f.db.Prepare(`INSERT INTO blobs (data) VALUES (?)`)
	f.must(err)
	all, err := f.db.Prepare(`SELECT * FROM blobs LIMIT 1`)
	f.must(err)
	f.must(errorOf(insert.Exec(1)))
	f.says(errorOf(insert.Exec()), "missing argument")
	f.is(f.do("a", func(_ context.Context, tx *sql.Tx) error {
		f.says(errorOf(tx.Prepare(`SELECT missing`)), "missing")
		return errors.Join(errorOf(tx.Stmt(insert).Exec(2)), errHandler)
	}), errHandler)
	f.gives(all.QueryRow(), "1")
	f.exec(`ALTER TABLE blobs ADD COLUMN added DEFAULT 5`)
	f.is(all.QueryRow().Scan(new(int), new(int)), nil)
	f.holds(`SELECT count(*) FROM blobs`, "1")
}

func TestCacheEvictsAroundOpenRows(t *testing.T) {
	f := newFixture(t, sqlite.Config{}, `INSERT INTO blobs VALUES (1), (2), (3)`)
	const query = `SELECT data FROM blobs WHERE data >= ?`
	tx := f.begin(nil)
	rows, err := tx.Query(query, 1)
	f.must(err)
	seen := 0
	for ; rows.Next(); seen++ {
		f.gives(tx.QueryRow(query, 3), "3") // The cached one is in use.
		for i := range 2 * sqlite.MaxCached {
			f.must(errorOf(tx.Exec(fmt.Sprint(`SELECT `, seen, `, `, i))))
		}
	}
	f.gives(tx.QueryRow(`SELECT 1 -- `+strings.Repeat("long", 5000)), "1")
	f.must(errors.Join(rows.Err(), tx.Commit()))
	if cached := sqlite.Cached(f.db); seen != 3 || cached != sqlite.MaxCached {
		f.Errorf("%d rows and %d cached statements, want 3 and %d", seen, cached, sqlite.MaxCached)
	}
	f.applies("a")()
}

func TestOneOpenConnection(t *testing.T) {
	f := newFixture(t, sqlite.Config{})
	f.db.SetMaxOpenConns(1)
	var running sync.WaitGroup
	for _, key := range strings.Fields("a b c d e f") {
		running.Go(f.applies(key))
		running.Go(func() { f.is(errorOf(f.db.Exec(fill, 1)), nil) })
		running.Go(func() { f.is(f.db.Ping(), nil) })
	}
	running.Wait()
	f.stands("a b c d e f")
	f.holds(`SELECT count(*) FROM blobs`, "6")
}
