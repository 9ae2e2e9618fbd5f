package sqlite

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"time"

	modernc "modernc.org/sqlite"
)

const (
	// backupStep is how many pages are copied between two looks at the context.
	backupStep = 1024
	backupWait = 15 * time.Second
)

// sideFiles are the suffixes of the files that SQLite keeps beside a database.
var sideFiles = []string{"-wal", "-shm", "-journal"}

// Backup copies the database at path, as of one moment, into a new file that only its user may
// read. Writers go on meanwhile, in any process. The copy gets its name once it is whole and
// synced, and never replaces a file. progress may be nil; it is told of the pages copied so far.
func Backup(ctx context.Context, path, to string, progress func(copied, total int)) error {
	if err := backup(ctx, path, to, progress); err != nil {
		return fmt.Errorf("sqlite: back up to %q: %w", to, err)
	}
	return nil
}

func backup(ctx context.Context, path, to string, progress func(copied, total int)) error {
	if _, err := os.Stat(path); err != nil { // Or SQLite would create it.
		return err
	}
	if err := checkUnused(to); err != nil {
		return err
	}
	partial, err := os.CreateTemp(filepath.Dir(to), "."+filepath.Base(to)+".*.partial")
	if err != nil {
		return err
	}
	defer os.Remove(partial.Name())
	if err = copyPages(ctx, path, partial.Name(), progress); err == nil {
		err = partial.Sync()
	}
	if err := errors.Join(err, partial.Close()); err != nil {
		return err
	}
	return publish(partial.Name(), to)
}

// checkUnused also refuses a name with an old log beside it, which SQLite would play into the copy.
func checkUnused(path string) error {
	for _, suffix := range append([]string{""}, sideFiles...) {
		if suffix != "" && strings.HasSuffix(path, suffix) {
			return fmt.Errorf("SQLite takes a file whose name ends in %s for its own; choose another name", suffix)
		}
		if _, err := os.Lstat(path + suffix); err == nil {
			return fmt.Errorf("%q: %w; choose another name", path+suffix, fs.ErrExist)
		}
	}
	return nil
}

func copyPages(ctx context.Context, path, to string, progress func(copied, total int)) (err error) {
	if path, err = filepath.Abs(path); err != nil {
		return err
	}
	if to, err = filepath.Abs(to); err != nil {
		return err
	}
	source, err := openNative(path, backupWait, "query_only = ON", fmt.Sprint("busy_timeout = ", backupWait.Milliseconds()))
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, source.close()) }()
	// Without one snapshot, each commit of another connection would start the copy over.
	if err := errors.Join(source.do("BEGIN"), source.do("SELECT 1 FROM sqlite_schema LIMIT 1")); err != nil {
		return err
	}
	var conn interface {
		NewBackup(uri string) (*modernc.Backup, error)
	}
	if !assign(&conn, source.conn) {
		return errors.New("this version of modernc.org/sqlite cannot make backups")
	}
	target := url.URL{Scheme: "file", Path: "/" + strings.TrimPrefix(filepath.ToSlash(to), "/"), RawQuery: "_pragma=journal_mode(OFF)&_pragma=synchronous(OFF)"}
	pages, err := conn.NewBackup(target.String())
	if err != nil {
		return err
	}
	err = stepThrough(ctx, pages, progress)
	if finishErr := pages.Finish(); err == nil { // It repeats the error of a step.
		err = finishErr
	}
	return err
}

func stepThrough(ctx context.Context, pages *modernc.Backup, progress func(copied, total int)) error {
	for ctx.Err() == nil {
		if more, err := pages.Step(backupStep); !more {
			return err
		}
		if progress != nil {
			progress(pages.PageCount()-pages.Remaining(), pages.PageCount())
		}
	}
	return ctx.Err()
}

// publish claims the name first, since a rename replaces what it finds, and not every file
// system has hard links.
func publish(partial, to string) error {
	claim, err := os.OpenFile(filepath.Clean(to), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	if err = claim.Close(); err == nil {
		err = os.Rename(partial, to)
	}
	if err == nil {
		err = syncFolder(filepath.Dir(to))
	}
	if err != nil {
		return errors.Join(err, os.Remove(to))
	}
	return nil
}

func syncFolder(path string) error {
	if runtime.GOOS == "windows" { // It has no such call.
		return nil
	}
	folder, err := os.Open(filepath.Clean(path))
	if err != nil {
		return err
	}
	return errors.Join(folder.Sync(), folder.Close())
}
