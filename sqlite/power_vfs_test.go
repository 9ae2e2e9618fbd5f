package sqlite

import (
	"sync"
	"testing"
	"unsafe"

	"modernc.org/libc"
	lib "modernc.org/sqlite/lib"
)

// Medium is what lies under one open file. It is told of each change before the real file is,
// and fails the call by returning false. Syncs go no further than to it.
type Medium interface {
	Write(offset int64, data []byte) bool
	Truncate(size int64) bool
	Sync() bool
}

// Mount puts media under the files that SQLite opens at their paths, until t ends. It works
// as the default VFS, so it sees the system calls that are left after gathering.
func Mount(t *testing.T, media map[string]func() Medium) {
	registerVFS()
	for path, open := range media {
		mounts.Store(path, open)
		t.Cleanup(func() { mounts.Delete(path) })
	}
}

var (
	mounts       sync.Map // A path to the function that opens its Medium.
	mountedFiles sync.Map // The address of an open file to its mountedFile.
	systemVFS    uintptr
)

type mountedFile struct {
	Medium
	real, wrapped uintptr
}

type (
	openFunc  = func(tls *libc.TLS, vfs, name, file uintptr, flags int32, outFlags uintptr) int32
	closeFunc = func(tls *libc.TLS, file uintptr) int32
)

// registerVFS leaves a file that is not mounted with the system's own methods.
var registerVFS = sync.OnceFunc(func() {
	tls := libc.NewTLS()
	defer tls.Close()
	systemVFS = lib.Xsqlite3_vfs_find(tls, 0)
	address, vfs := copyOf[lib.Tsqlite3_vfs](tls, systemVFS)
	vfs.FzName, _ = libc.CString("mounted") // It fails only for lack of memory.
	vfs.FxOpen = convert[uintptr, openFunc](mountedOpen)
	lib.Xsqlite3_vfs_register(tls, address, 1)
})

// copyOf copies a T within C memory.
func copyOf[T any](tls *libc.TLS, original uintptr) (uintptr, *T) {
	address := libc.Xmalloc(tls, libc.Tsize_t(unsafe.Sizeof(*new(T))))
	*at[T](address) = *at[T](original)
	return address, at[T](address)
}

func mountedOpen(tls *libc.TLS, _, name, file uintptr, flags int32, outFlags uintptr) int32 {
	code := convert[openFunc](at[lib.Tsqlite3_vfs](systemVFS).FxOpen)(tls, systemVFS, name, file, flags, outFlags)
	open, mounted := mounts.Load(libc.GoString(name))
	if code != lib.SQLITE_OK || !mounted {
		return code
	}
	opened := at[lib.Tsqlite3_file](file)
	address, methods := copyOf[lib.Tsqlite3_io_methods](tls, opened.FpMethods)
	methods.FxWrite = convert[uintptr, transferFunc](mountedWrite)
	methods.FxTruncate = convert[uintptr, truncateFunc](mountedTruncate)
	methods.FxSync = convert[uintptr, syncFunc](mountedSync)
	methods.FxClose = convert[uintptr, closeFunc](mountedClose)
	mountedFiles.Store(file, mountedFile{open.(func() Medium)(), opened.FpMethods, address})
	opened.FpMethods = address
	return code
}

func mountOf(file uintptr) (mountedFile, *lib.Tsqlite3_io_methods) {
	found, _ := mountedFiles.Load(file)
	m := found.(mountedFile)
	return m, at[lib.Tsqlite3_io_methods](m.real)
}

func mountedWrite(tls *libc.TLS, file, data uintptr, size int32, offset int64) int32 {
	m, system := mountOf(file)
	if !m.Write(offset, libc.GoBytes(data, int(size))) {
		return lib.SQLITE_IOERR_WRITE
	}
	return convert[transferFunc](system.FxWrite)(tls, file, data, size, offset)
}

func mountedTruncate(tls *libc.TLS, file uintptr, size int64) int32 {
	m, system := mountOf(file)
	if !m.Truncate(size) {
		return lib.SQLITE_IOERR_TRUNCATE
	}
	return convert[truncateFunc](system.FxTruncate)(tls, file, size)
}

func mountedSync(_ *libc.TLS, file uintptr, _ int32) int32 {
	if m, _ := mountOf(file); !m.Sync() {
		return lib.SQLITE_IOERR_FSYNC
	}
	return lib.SQLITE_OK
}

func mountedClose(tls *libc.TLS, file uintptr) int32 {
	m, system := mountOf(file)
	mountedFiles.Delete(file)
	at[lib.Tsqlite3_file](file).FpMethods = m.real
	libc.Xfree(tls, m.wrapped)
	return convert[closeFunc](system.FxClose)(tls, file)
}
