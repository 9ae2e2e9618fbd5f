package sqlite

import (
	"unsafe"

	"modernc.org/libc"
	lib "modernc.org/sqlite/lib"
)

// gatherer stands in for the write-ahead log's file methods during a COMMIT. SQLite makes
// two system calls for each page; it joins neighbouring writes into one.
//
// Nothing is written later than SQLite needs it: every other use of the file flushes
// first, and a commit always ends with a sync, before any reader learns of it. The struct
// lives in C memory, and starts with the methods so that the file's pointer finds it.
type gatherer struct {
	methods lib.Tsqlite3_io_methods
	real    uintptr
	// file receives the log's address from SQLite.
	file   uintptr
	offset int64
	size   int32
	// SQLite's own xWrite takes less than 128 KiB at a time.
	buffer [120 << 10]byte
}

// at reads C memory as a T.
func at[T any](address uintptr) *T { return *(**T)(unsafe.Pointer(&address)) } //nolint:gosec // It is not Go's memory.

// convert turns a Go function into a C function pointer or back, which in modernc's
// translation are the same word.
func convert[To, From any](f From) To { return *(*To)(unsafe.Pointer(&f)) } //nolint:gosec // As the driver does for its hooks.

type (
	transferFunc = func(tls *libc.TLS, file, data uintptr, size int32, offset int64) int32
	syncFunc     = func(tls *libc.TLS, file uintptr, flags int32) int32
	sizeFunc     = func(tls *libc.TLS, file, size uintptr) int32
	truncateFunc = func(tls *libc.TLS, file uintptr, size int64) int32
	traitsFunc   = func(tls *libc.TLS, file uintptr) int32
)

// gathering runs commit with the log's writes gathered.
func (n *native) gathering(commit func() error) error {
	size := int(unsafe.Sizeof(gatherer{}))
	address := n.tls.Alloc(size)
	defer n.tls.Free(size)
	g := at[gatherer](address)
	if lib.Xsqlite3_file_control(n.tls, n.handle, 0, lib.SQLITE_FCNTL_JOURNAL_POINTER, address+unsafe.Offsetof(g.file)) != lib.SQLITE_OK {
		return commit()
	}
	file := at[lib.Tsqlite3_file](g.file)
	g.real, g.size = file.FpMethods, 0
	// On other devices SQLite pads a commit, and writes part of that after the sync.
	if g.real == 0 || convert[traitsFunc](g.original().FxDeviceCharacteristics)(n.tls, g.file)&lib.SQLITE_IOCAP_POWERSAFE_OVERWRITE == 0 {
		return commit()
	}
	g.methods = *g.original()
	g.methods.FxWrite = convert[uintptr, transferFunc](gatheredWrite)
	g.methods.FxRead = convert[uintptr, transferFunc](gatheredRead)
	g.methods.FxSync = convert[uintptr, syncFunc](gatheredSync)
	g.methods.FxFileSize = convert[uintptr, sizeFunc](gatheredSize)
	g.methods.FxTruncate = convert[uintptr, truncateFunc](gatheredTruncate)
	file.FpMethods = address
	defer func() { file.FpMethods = g.real }()
	return commit()
}

func (g *gatherer) original() *lib.Tsqlite3_io_methods { return at[lib.Tsqlite3_io_methods](g.real) }

func gathererOf(file uintptr) (g *gatherer, buffer uintptr) {
	address := at[lib.Tsqlite3_file](file).FpMethods
	return at[gatherer](address), address + unsafe.Offsetof(g.buffer)
}

// flushThen writes what is gathered and then calls one of the file's real methods.
func flushThen(tls *libc.TLS, file uintptr, call func(*lib.Tsqlite3_io_methods) int32) int32 {
	g, buffer := gathererOf(file)
	if size := g.size; size > 0 {
		g.size = 0
		if code := convert[transferFunc](g.original().FxWrite)(tls, file, buffer, size, g.offset); code != lib.SQLITE_OK {
			return code
		}
	}
	return call(g.original())
}

func gatheredWrite(tls *libc.TLS, file, data uintptr, size int32, offset int64) int32 {
	g, _ := gathererOf(file)
	add := func(*lib.Tsqlite3_io_methods) int32 {
		g.offset = offset - int64(g.size)
		copy(g.buffer[g.size:g.size+size], libc.GoBytes(data, int(size))) // A page has 64 KiB at most.
		g.size += size
		return lib.SQLITE_OK
	}
	if offset == g.offset+int64(g.size) && int(g.size+size) <= len(g.buffer) {
		return add(nil)
	}
	return flushThen(tls, file, add)
}

func gatheredRead(tls *libc.TLS, file, data uintptr, size int32, offset int64) int32 {
	return flushThen(tls, file, func(m *lib.Tsqlite3_io_methods) int32 {
		return convert[transferFunc](m.FxRead)(tls, file, data, size, offset)
	})
}

func gatheredSync(tls *libc.TLS, file uintptr, flags int32) int32 {
	return flushThen(tls, file, func(m *lib.Tsqlite3_io_methods) int32 { return convert[syncFunc](m.FxSync)(tls, file, flags) })
}

func gatheredSize(tls *libc.TLS, file, size uintptr) int32 {
	return flushThen(tls, file, func(m *lib.Tsqlite3_io_methods) int32 { return convert[sizeFunc](m.FxFileSize)(tls, file, size) })
}

func gatheredTruncate(tls *libc.TLS, file uintptr, size int64) int32 {
	return flushThen(tls, file, func(m *lib.Tsqlite3_io_methods) int32 { return convert[truncateFunc](m.FxTruncate)(tls, file, size) })
}
