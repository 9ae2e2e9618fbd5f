//go:build amd64 || arm64

package sqlite_test

import (
	"context"
	"database/sql"
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"syscall"
	"testing"
	"unsafe"

	"github.com/semel-go/semel"
	"github.com/semel-go/semel/sqlite"
)

func init() {
	roles["failing sync"] = failingSync
	roles["full disk"] = fullDisk
	roles["torn write"] = tornWrite
	roles["read-only"] = readOnly
	roles["lock"] = findLock
}

// failCall makes a system call fail in this process for good, wherever its fourth
// argument, which for pwrite is the offset, is at least from.
func (f *fixture) failCall(call, from uint32, errno syscall.Errno) {
	const (
		load, ifEqual, ifAtLeast, answer = 0x20, 0x15, 0x35, 0x06
		fail, allow                      = 0x0005_0000, 0x7fff_0000
		noNewPrivileges                  = 38
		setFilter, allThreads            = 1, 1
	)
	filter := []syscall.SockFilter{
		{Code: load, K: 0}, {Code: ifEqual, K: call, Jf: 3},
		{Code: load, K: 40}, {Code: ifAtLeast, K: from, Jf: 1},
		{Code: answer, K: fail | uint32(errno)}, {Code: answer, K: allow},
	}
	program := syscall.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}
	seccomp := map[string]uintptr{"amd64": 317, "arm64": 277}[runtime.GOARCH]
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	_, _, err := syscall.Syscall6(syscall.SYS_PRCTL, noNewPrivileges, 1, 0, 0, 0, 0)
	if err == 0 {
		_, _, err = syscall.Syscall(seccomp, setFilter, allThreads, uintptr(unsafe.Pointer(&program)))
	}
	if err != 0 {
		f.Fatalf("no seccomp filter: %v", err)
	}
}

func failingSync(t *testing.T, path string) {
	f := openFixture(t, sqlite.Config{}, path)
	f.failCall(syscall.SYS_FSYNC, 0, syscall.EIO)
	f.failCall(syscall.SYS_FDATASYNC, 0, syscall.EIO)
	f.is(errorOf(f.db.Exec(fill, 1)), sqlite.ErrUnknown)
	unknown := func(key string) func() {
		return func() {
			err := f.do(key, nil)
			f.is(err, semel.ErrUnknown)
			if errors.Is(err, semel.ErrNotApplied) {
				f.Errorf("%v also claims that it was not applied", err)
			}
		}
	}
	f.together(unknown("a"), unknown("b"), unknown("a"))
	unknown("c")()
	f.stands("")
	tell(t, "failed")
	awaitParent()
}

func TestFailedSyncIsUnknown(t *testing.T) {
	t.Parallel()
	path := tempFile(t)
	c := startChild(t, "failing sync", path)
	c.await("failed")
	c.kill()
	f := openFixture(t, sqlite.Config{}, path)
	f.stands("c") // No reader saw the last commit, and yet it is back.
	for _, key := range []string{"a", "b", "c"} {
		f.applies(key)()
	}
	f.stands("a b c")
}

func fullDisk(t *testing.T, path string) {
	f := openFixture(t, sqlite.Config{}, path)
	f.failCall(syscall.SYS_PWRITE64, 512<<10, syscall.ENOSPC)
	full := func(err error) {
		f.is(err, semel.ErrOverloaded)
		f.says(err, "disk is full")
	}
	// The disk fills up during the group's COMMIT.
	var first *sql.Tx
	f.together(f.applies("a"), func() {
		full(f.do("big", func(ctx context.Context, tx *sql.Tx) error {
			if first == nil {
				first = tx
				f.shares(tx, "a")
			}
			return statement(fill, 1<<20)(ctx, tx)
		}))
	}, f.applies("b"))
	// With a small cache, it fills up during a statement.
	f.exec(`PRAGMA cache_size = 10`)
	_, err := f.between(f.Context(), carryOn(fill, 1<<20))
	full(err)
	f.is(errorOf(f.db.Exec(fill, 1<<20)), sqlite.ErrOverloaded)
	tell(t, "failed")
	awaitParent()
}

func TestFullDisk(t *testing.T) {
	t.Parallel()
	path := tempFile(t)
	c := startChild(t, "full disk", path)
	c.await("failed")
	c.kill()
	f := openFixture(t, sqlite.Config{}, path)
	f.stands("a after b before")
	f.holds(`SELECT count(*) FROM blobs`, "0")
}

// The limit cuts short the one gathered write of a commit, which is made only at its sync.
func tornWrite(t *testing.T, path string) {
	f := openFixture(t, sqlite.Config{}, path)
	var limit syscall.Rlimit
	f.must(syscall.Getrlimit(syscall.RLIMIT_FSIZE, &limit))
	end := f.walSize() + 6000
	f.must(syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: uint64(end), Max: limit.Max}))
	f.is(f.do("torn", nil), semel.ErrUnknown)
	if f.walSize() != end {
		f.Errorf("the log has %d bytes, so no write was cut short at %d", f.walSize(), end)
	}
	f.must(syscall.Setrlimit(syscall.RLIMIT_FSIZE, &limit))
	f.applies("later")()
	tell(t, "recovered")
	awaitParent()
}

func TestTornWrite(t *testing.T) {
	t.Parallel()
	path := tempFile(t)
	c := startChild(t, "torn write", path)
	c.await("recovered")
	c.kill()
	openFixture(t, sqlite.Config{}, path).stands("later")
}

func readOnly(t *testing.T, path string) {
	f := &fixture{T: t}
	if os.Getuid() == 0 { // Root may write anything.
		const nobody = 65534
		f.must(syscall.Setuid(nobody))
	}
	f.is(errorOf(os.OpenFile(path, os.O_WRONLY, 0)), os.ErrPermission)
	f.says(errorOf(sqlite.Open(path)), "read-only")
}

func TestReadOnlyFile(t *testing.T) {
	for name, folderMode := range map[string]os.FileMode{"file": 0o777, "folder too": 0o555} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, sqlite.Config{})
			f.applies("a")()
			folder := filepath.Dir(f.path)
			f.must(errors.Join(f.db.Close(), os.Chmod(f.path, 0o444), os.Chmod(folder, folderMode), os.Chmod(filepath.Dir(folder), 0o755)))
			startChild(t, "read-only", f.path).finish()
			f.must(errors.Join(os.Chmod(folder, 0o755), os.Chmod(f.path, 0o644)))
			f.stands("a")
		})
	}
}

// findLock fails unless another process holds a lock on the file.
func findLock(t *testing.T, path string) {
	f := &fixture{T: t}
	file, err := os.Open(path)
	f.must(err)
	lock := syscall.Flock_t{Type: syscall.F_WRLCK}
	if f.must(syscall.FcntlFlock(file.Fd(), syscall.F_GETLK, &lock)); lock.Type == syscall.F_UNLCK {
		f.Error("nobody holds a lock")
	}
}

// Closing any descriptor of a file drops all of the process's POSIX locks on it, and
// another process would then delete the log under this one.
func TestSecondHandleLeavesTheLocks(t *testing.T) {
	f := newFixture(t, sqlite.Config{})
	second, err := sqlite.Open(f.path)
	f.must(err)
	f.must(errors.Join(second.Ping(), second.Close()))
	startChild(t, "lock", f.path).finish()
}
