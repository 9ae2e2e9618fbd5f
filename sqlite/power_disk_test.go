package sqlite_test

import (
	"bytes"
	"math/rand/v2"
	"runtime"
	"sync"

	"github.com/semel-go/semel/sqlite"
)

const sectorSize, pageSize = 512, 4096

// damage counts what disks went through.
type damage struct {
	Cuts, Kills                  int
	Dropped, Torn, FailedSyncs   int
	Gathered, Syncs, Checkpoints int
}

// disk holds a database and its log, and knows which of their bytes a power cut would spare.
type disk struct {
	mu       sync.Mutex
	random   *rand.Rand
	counts   *damage
	db, wal  diskFile
	lies     bool    // Syncs succeed and do nothing.
	failRate float64 // The share of syncs that fail.
	// callsLeft counts down to the moment at which the machine stops. From then on every call
	// fails, so an answer that is given later must be true of the disk as it was.
	callsLeft int
}

func newDisk(random *rand.Rand, counts *damage) *disk {
	d := &disk{random: rand.New(rand.NewPCG(random.Uint64(), 0)), counts: counts}
	d.db.disk, d.wal.disk = d, d
	return d
}

type diskFile struct {
	*disk
	// cached is the file as a program reads it, and durable as it is after a power cut.
	cached, durable []byte
	unsynced        []change
	failedSyncs     int
	failNext        bool
}

// descriptor is one opening of a file. As on Linux, a failed sync is reported once to each.
type descriptor struct {
	*diskFile
	reported int
}

func (f *diskFile) open() sqlite.Medium {
	f.mu.Lock()
	defer f.mu.Unlock()
	return &descriptor{f, f.failedSyncs}
}

// change is a write or, without data, a truncation.
type change struct {
	offset int
	data   []byte
}

func (c change) applyTo(content []byte) []byte {
	if short := c.offset + len(c.data) - len(content); short > 0 {
		content = append(content, make([]byte, short)...)
	}
	if c.data == nil {
		return content[:c.offset]
	}
	copy(content[c.offset:], c.data)
	return content
}

// plan makes the disk serve that many more calls.
func (d *disk) plan(calls int, failRate float64) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.callsLeft, d.failRate = calls, failRate
}

// holds evaluates a condition between two calls.
func (d *disk) holds(condition func() bool) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	return condition()
}

func (d *disk) stopped() bool { return d.holds(func() bool { return d.callsLeft == 0 }) }

// call runs f unless the machine has stopped.
func (d *disk) call(f func() bool) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.callsLeft == 0 {
		return false
	}
	d.callsLeft--
	return f()
}

func (f *diskFile) Write(offset int64, data []byte) bool {
	return f.record(change{int(offset), bytes.Clone(data)})
}

func (f *diskFile) Truncate(size int64) bool { return f.record(change{offset: int(size)}) }

func (f *diskFile) record(c change) bool {
	return f.call(func() bool {
		if len(c.data) > pageSize { // SQLite itself writes a page at most.
			f.counts.Gathered++
		}
		f.cached, f.unsynced = c.applyTo(f.cached), append(f.unsynced, c)
		return true
	})
}

func (f *descriptor) Sync() bool {
	runtime.Gosched() // A real one takes time, in which others line up or answer too early.
	return f.call(func() bool {
		if f.random.Float64() < f.failRate || f.failNext {
			// Linux marks the pages clean, so no later sync makes up for this one.
			f.counts.FailedSyncs++
			f.failedSyncs, f.failNext = f.failedSyncs+1, false
			f.keepSome()
		}
		if f.reported < f.failedSyncs {
			f.reported = f.failedSyncs
			return false
		}
		if f.counts.Syncs++; f.diskFile == &f.db {
			f.counts.Checkpoints++
		}
		if !f.lies {
			for _, c := range f.unsynced {
				f.durable = c.applyTo(f.durable)
			}
			f.unsynced = nil
		}
		return true
	})
}

// keepSome makes each unsynced change durable whole, not at all, or in any subset of its sectors.
func (f *diskFile) keepSome() {
	for _, c := range f.unsynced {
		chance, kept := []float64{0, 0.5, 0.95, 1}[f.random.IntN(4)], 0
		pieces := c.sectors()
		for _, piece := range pieces {
			if f.random.Float64() < chance {
				f.durable = piece.applyTo(f.durable)
				kept++
			}
		}
		if kept == 0 {
			f.counts.Dropped++
		} else if kept < len(pieces) {
			f.counts.Torn++
		}
	}
	f.unsynced = nil
}

func (c change) sectors() (pieces []change) {
	for {
		size := sectorSize - c.offset%sectorSize
		if size >= len(c.data) {
			return append(pieces, c)
		}
		pieces = append(pieces, change{c.offset, c.data[:size]})
		c = change{c.offset + size, c.data[size:]}
	}
}

// losePower leaves only what had reached the disk. No connection may be open.
func (d *disk) losePower() {
	d.counts.Cuts++
	for _, f := range []*diskFile{&d.db, &d.wal} {
		f.keepSome()
		f.cached = bytes.Clone(f.durable)
	}
}
