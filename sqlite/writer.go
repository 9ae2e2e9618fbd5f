package sqlite

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync/atomic"
	"time"

	modernc "modernc.org/sqlite"
	lib "modernc.org/sqlite/lib"

	"github.com/semel-go/semel/internal/group"
	"github.com/semel-go/semel/internal/store"
)

// SQLite's write lock has no queue, so a busy process would starve the others. Each looks
// for the lock every lockPoll, and after holding it for lockRun lets go for lockPause.
const (
	lockPoll  = time.Millisecond
	lockPause = 3 * time.Millisecond
	lockRun   = 500 * time.Millisecond
)

// writer is the one connection that writes. It implements group.Conn.
type writer struct {
	*native
	checkpointer *checkpointer
	mode         group.Mode
	// broken is set once a member's work could be neither kept nor undone.
	broken bool
	// defersKeys is set while a member has PRAGMA defer_foreign_keys on.
	defersKeys bool
	// The start of the present run of transactions, and the end of the last one.
	runStart, lastEnd time.Time
	// kept counts the open group's members that left work behind.
	kept                  int64
	commits, transactions atomic.Int64
}

func openWriter(path string, c Config) (*writer, error) {
	n, err := openNative(path, c.MaxWait,
		"journal_mode = WAL", "foreign_keys = ON",
		// Savepoints keep their undo pages in temporary storage.
		"temp_store = MEMORY",
		"cache_size = -32768",
		"wal_autocheckpoint = 0", fmt.Sprint("journal_size_limit = ", min(keptWAL, c.MaxWAL)))
	if e, ok := errors.AsType[coded](err); ok && e.Code() == lib.SQLITE_READONLY_DIRECTORY {
		return nil, errors.New("the folder is read-only, and the write-ahead log must be made there")
	} else if ok && e.Code()&0xff == lib.SQLITE_CANTOPEN {
		return nil, cmp.Or(checkFolder(filepath.Dir(path)), err)
	}
	if err != nil {
		return nil, err
	}
	mode, err := n.firstRow("PRAGMA journal_mode")
	if readOnly, _ := n.conn.IsReadOnly("main"); readOnly {
		err = errors.New("the file is read-only")
	} else if err == nil && mode.Text(0) != "wal" {
		err = errors.New("the file system does not support a write-ahead log")
	}
	if err != nil {
		return nil, errors.Join(err, n.close())
	}
	return &writer{native: n}, nil
}

// checkFolder finds the system's reason behind SQLite's "unable to open database file". It
// leaves the database itself alone, since closing that would drop this process's locks on it.
func checkFolder(folder string) error {
	probe, err := os.CreateTemp(folder, ".semel")
	if err != nil {
		return fmt.Errorf("no file can be made in its folder: %w", errors.Unwrap(err))
	}
	return errors.Join(probe.Close(), os.Remove(probe.Name()))
}

func (w *writer) Begin(ctx context.Context, deadline time.Time, mode group.Mode) error {
	w.mode, w.broken, w.kept = mode, false, 0
	if mode == group.Bare {
		return nil
	}
	if now := time.Now(); now.Sub(w.lastEnd) >= lockPause {
		w.runStart = now
	} else if now.Sub(w.runStart) >= lockRun {
		time.Sleep(lockPause)
		w.runStart = time.Now()
	}
	var err error
	if mode == group.Unchecked {
		err = w.pragma("foreign_keys = OFF")
	}
	if err == nil {
		err = whileLocked(ctx, deadline, func() error { return w.do("BEGIN IMMEDIATE") })
	}
	if err != nil {
		return errors.Join(err, w.End(false))
	}
	return nil
}

func (w *writer) Enter() error {
	if w.mode == group.Bare {
		return nil
	}
	return w.do(store.Mark)
}

func (w *writer) Alive() bool { return w.mode == group.Bare || !w.broken && w.inTransaction() }

// checkDeferred is needed because RELEASE checks nothing: a member's violation would fail
// the whole group's commit, or be hidden by a later member's write.
func (w *writer) checkDeferred() error {
	if w.status(modernc.DBStatusDeferredFKs, false) != 0 {
		return &store.Error{Class: store.Constraint, Reason: "a deferred FOREIGN KEY constraint failed"}
	}
	return nil
}

func (w *writer) Leave(keep bool) error {
	w.closeCursors()
	if w.mode == group.Bare || !w.Alive() {
		return nil
	}
	var refusal, err error
	if keep {
		refusal = w.checkDeferred()
	}
	if !keep || refusal != nil {
		err = w.do(store.Undo)
	}
	if err == nil {
		err = w.do("RELEASE " + store.Savepoint)
	}
	if err == nil && w.defersKeys {
		err = w.pragma("defer_foreign_keys = OFF")
	}
	if keep && refusal == nil {
		w.kept++
	}
	w.broken, w.defersKeys = err != nil, false
	return errors.Join(refusal, err)
}

func (w *writer) End(commit bool) (err error) {
	if commit && w.inTransaction() {
		err = w.gathering(func() error { return w.do("COMMIT") })
		if err == nil && w.kept > 0 {
			w.transactions.Add(w.kept)
			w.commits.Add(1)
		}
	}
	// These two fail only for lack of memory, and the next BEGIN then says so.
	if w.inTransaction() {
		_ = w.do("ROLLBACK")
	}
	if w.mode == group.Unchecked {
		_ = w.pragma("foreign_keys = ON")
	}
	w.lastEnd = time.Now()
	w.checkpointer.wrote(w.status(modernc.DBStatusCacheWrite, true))
	return err
}
