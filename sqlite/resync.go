package sqlite

import (
	"errors"
	"fmt"
	"sync/atomic"
	"unsafe"

	"modernc.org/libc"
	lib "modernc.org/sqlite/lib"
)

// When a sync fails, Linux marks the pages clean. They can still be read, and the next sync
// succeeds without writing them. So what a failed sync covered has to be written again, and
// SQLite does not do that in the two cases of this file.

// The layouts of the log and of its index in shared memory, which are part of SQLite's file format.
const (
	logHeaderSize, frameHeaderSize = 32, 24
	indexRegionSize                = 32 << 10
)

type logIndex struct {
	header     [2]lib.TWalIndexHdr
	checkpoint lib.TWalCkptInfo
}

// frames returns how many of the log's frames are copied into the database, and how many are
// committed. It reads them in that order, since a log that is all copied can start over at any time.
func (i *logIndex) frames() (copied, last int64) {
	copied = int64(atomic.LoadUint32(&i.checkpoint.FnBackfill))
	return copied, int64(atomic.LoadUint32(&i.header[0].FmxFrame))
}

type mapFunc = func(tls *libc.TLS, file uintptr, region, size, extend int32, address uintptr) int32

// file returns the database's or the log's open file, as op selects, with its methods.
func (n *native) file(op int32) (uintptr, *lib.Tsqlite3_io_methods) {
	address := n.addressFrom(func(out uintptr) { lib.Xsqlite3_file_control(n.tls, n.handle, 0, op, out) })
	return address, at[lib.Tsqlite3_io_methods](at[lib.Tsqlite3_file](address).FpMethods)
}

// addressFrom returns the address that call stores in C memory, or 0.
func (n *native) addressFrom(call func(out uintptr)) uintptr {
	const size = int(unsafe.Sizeof(uintptr(0)))
	out := n.tls.Alloc(size)
	defer n.tls.Free(size)
	*at[uintptr](out) = 0
	call(out)
	return *at[uintptr](out)
}

// logIndex returns nil if the connection has not mapped it.
func (n *native) logIndex() *logIndex {
	file, methods := n.file(lib.SQLITE_FCNTL_FILE_POINTER)
	return at[logIndex](n.addressFrom(func(out uintptr) {
		convert[mapFunc](methods.FxShmMap)(n.tls, file, 0, indexRegionSize, 0, out)
	}))
}

// checkpoint runs one in the given mode. SQLite counts the pages of a pass that the writer
// outran as copied, and leaves their sync to a later pass. If that fails, all are copied
// again: the log would otherwise start over while it has their only durable copy.
func (n *native) checkpoint(mode string) (done bool, frames int64, err error) {
	row, err := n.firstRow("PRAGMA wal_checkpoint(" + mode + ")")
	if err != nil {
		if index := n.logIndex(); index != nil {
			if copied, last := index.frames(); copied < last { // Or else all is synced, and the log may be starting over.
				atomic.StoreUint32(&index.checkpoint.FnBackfill, 0)
			}
		}
		return false, 0, err
	}
	return row.Int(0) == 0, row.Int(1), nil
}

// secureLastCommit writes and syncs the log's last commit again. A process that ended before
// that commit's sync, or after it failed, leaves it readable and not durable. No earlier one
// can be in doubt, since a commit that follows a failed one takes its place.
func (n *native) secureLastCommit(pageSize int64) (err error) {
	// The snapshot keeps other processes from starting the log over under these writes.
	if err := n.do("BEGIN"); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, n.do("ROLLBACK")) }()
	if _, err := n.firstRow("PRAGMA schema_version"); err != nil {
		return err
	}
	index := n.logIndex()
	if index == nil {
		return errors.New("the write-ahead log has no index")
	}
	copied, last := index.frames()
	if last <= copied {
		return nil
	}

	file, methods := n.file(lib.SQLITE_FCNTL_JOURNAL_POINTER)
	size := frameHeaderSize + pageSize
	buffer := n.tls.Alloc(int(size))
	defer n.tls.Free(int(size))
	code := int32(lib.SQLITE_OK)
	for frame := last; frame > copied && code == lib.SQLITE_OK; frame-- {
		offset := logHeaderSize + (frame-1)*size
		code = convert[transferFunc](methods.FxRead)(n.tls, file, buffer, int32(size), offset)
		// A header's second word is set in the frame that ends a commit.
		if code != lib.SQLITE_OK || frame < last && at[[2]uint32](buffer)[1] != 0 {
			break
		}
		code = convert[transferFunc](methods.FxWrite)(n.tls, file, buffer, int32(size), offset)
	}
	if code == lib.SQLITE_OK {
		code = convert[syncFunc](methods.FxSync)(n.tls, file, lib.SQLITE_SYNC_FULL)
	}
	if code != lib.SQLITE_OK {
		return fmt.Errorf("syncing the write-ahead log: %s", libc.GoString(lib.Xsqlite3_errstr(n.tls, code)))
	}
	return nil
}
