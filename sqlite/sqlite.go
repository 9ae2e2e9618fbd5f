// Package sqlite opens a SQLite file as an ordinary *sql.DB whose concurrent writes
// share their commits.
//
// Every commit is synced to disk before it is acknowledged. Write transactions take
// turns on one connection, each under its own savepoint, and one COMMIT serves all that
// were in line. Reads outside a transaction, and read-only transactions, run on
// snapshots in a separate pool. Several processes may open one file.
package sqlite

import (
	"cmp"
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"time"

	"github.com/semel-go/semel/internal/group"
	"github.com/semel-go/semel/internal/store"
)

// Errors of transactions that a program runs itself. Match them with errors.Is.
var (
	// ErrRetry: a transaction that shared this one's commit failed it. Nothing was
	// written, and it is safe to run the transaction again.
	ErrRetry error = store.Retry
	// ErrUnknown: the disk failed during the commit, which may yet turn out to stand.
	ErrUnknown error = store.Unclear
	// ErrOverloaded: the queue was full or a wait ran out. Nothing was written.
	ErrOverloaded error = store.Unavailable
)

// Config holds a database's limits. A zero field means the default.
type Config struct {
	// MaxQueue is how many transactions may wait for the writer. Default 10,000.
	MaxQueue int
	// MaxWait bounds a wait for the writer, a reader or another process. Default 15 s.
	MaxWait time.Duration
	// MaxHold is how long a transaction may keep the writer before it is rolled back.
	// One that is not a Semel operation may go on while it runs statements and nobody
	// waits, or if it began by changing the schema. Default 5 s.
	MaxHold time.Duration
	// MaxReaders is how many snapshots may be open at once. Default 64.
	MaxReaders int
	// MaxSnapshot is how long a query's rows or a read-only transaction may stay open.
	// Default 10 minutes.
	MaxSnapshot time.Duration
	// MaxWAL is the size in bytes of the write-ahead log at which snapshots that keep it
	// from being reused are ended. Default 1 GiB.
	MaxWAL int64
}

const groupSize = 1024

// groupAge is a variable so that tests can form a group on a machine of any speed.
var groupAge = 20 * time.Millisecond

// Open opens or creates the database at path, with the default limits.
func Open(path string) (*sql.DB, error) { return Config{}.Open(path) }

// Open opens or creates the database at path, which is a file name and not a DSN.
func (c Config) Open(path string) (*sql.DB, error) {
	d, err := c.open(path)
	if err != nil {
		return nil, fmt.Errorf("sqlite: open %q: %w", path, err)
	}
	// database/sql's connections are only tickets for the real ones, and cost next to nothing.
	d.pool = sql.OpenDB(d)
	d.pool.SetMaxIdleConns(2048)
	return d.pool, nil
}

func (c Config) open(path string) (*database, error) {
	switch {
	case path == "" || path == ":memory:":
		return nil, errors.New("a durable database needs a file; in tests, use one in a temporary folder")
	case strings.HasPrefix(path, "file:") || strings.Contains(path, "?"):
		return nil, errors.New("give a plain file name: URIs and ?options are not read")
	case min(int64(c.MaxQueue), int64(c.MaxWait), int64(c.MaxHold), int64(c.MaxReaders), int64(c.MaxSnapshot), c.MaxWAL) < 0:
		return nil, errors.New("a limit in Config is negative")
	}
	path, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	c = Config{
		MaxQueue:    cmp.Or(c.MaxQueue, 10_000),
		MaxWait:     cmp.Or(c.MaxWait, 15*time.Second),
		MaxHold:     cmp.Or(c.MaxHold, 5*time.Second),
		MaxReaders:  cmp.Or(c.MaxReaders, 64),
		MaxSnapshot: cmp.Or(c.MaxSnapshot, 10*time.Minute),
		MaxWAL:      cmp.Or(c.MaxWAL, 1<<30),
	}
	d := &database{path: path, config: c, readers: newReaders(path, c)}
	if d.writer, err = openWriter(path, c); err != nil {
		return nil, err
	}
	d.queue = group.New(d.writer, group.Limits{Line: c.MaxQueue, Wait: c.MaxWait, Hold: c.MaxHold, Size: groupSize, Age: groupAge})
	if d.writer.checkpointer, err = startCheckpointer(path, d); err != nil {
		return nil, errors.Join(err, d.writer.close())
	}
	return d, nil
}

// database is one open file: the connector and the driver behind its *sql.DB.
type database struct {
	path    string
	config  Config
	pool    *sql.DB
	writer  *writer
	queue   *group.Queue
	readers *readers
}

func (d *database) Connect(context.Context) (driver.Conn, error) { return &conn{db: d}, nil }

func (d *database) Driver() driver.Driver { return d }

func (d *database) Open(string) (driver.Conn, error) { return &conn{db: d}, nil }

// Close is called by sql.DB.Close.
func (d *database) Close() error {
	d.queue.Close()
	// The writer goes last, since the last connection empties the log into the file.
	return errors.Join(d.readers.close(), d.writer.checkpointer.close(), d.writer.close())
}
