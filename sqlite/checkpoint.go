package sqlite

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/semel-go/semel/internal/group"
	"github.com/semel-go/semel/internal/store"
)

const (
	// checkpointEvery is large so that a page written many times is copied once.
	checkpointEvery = 64 << 20
	// maxCommits brings one sooner for small commits, which sync twice as slowly until the log starts over.
	maxCommits = 1024
	// maxPasses bounds how often a checkpoint chases the writer before it stops it.
	maxPasses = 6
	// keptWAL is the size that the log's file keeps. Overwriting syncs faster than growing.
	keptWAL = 192 << 20
	// readerGrace is how long writes pause for snapshots to end, per checkpointEvery of log.
	readerGrace = 50 * time.Millisecond
)

// checkpointer copies the write-ahead log into the database, beside the writer.
type checkpointer struct {
	db       *database
	conn     *native
	pageSize int64
	every    int64
	written  atomic.Int64
	due      chan struct{}
	stop     context.CancelFunc
	stopped  sync.WaitGroup
}

func startCheckpointer(path string, d *database) (*checkpointer, error) {
	conn, err := openNative(path, d.config.MaxWait)
	if err != nil {
		return nil, err
	}
	size, err := conn.firstRow("PRAGMA page_size")
	if err == nil {
		err = whileLocked(context.Background(), time.Now().Add(d.config.MaxWait), func() error {
			// Before anybody replays from that commit, and before it is copied.
			err := conn.secureLastCommit(size.Int(0))
			if err == nil {
				_, _, err = conn.checkpoint("PASSIVE")
			}
			return err
		})
	}
	if err != nil {
		return nil, errors.Join(err, conn.close())
	}
	ctx, stop := context.WithCancel(context.Background())
	c := &checkpointer{
		db: d, conn: conn, pageSize: size.Int(0), every: max(1, min(checkpointEvery, d.config.MaxWAL/4)),
		due: make(chan struct{}, 1), stop: stop,
	}
	c.stopped.Go(func() {
		for {
			select {
			case <-c.due:
				_ = c.run(ctx) // A failed checkpoint loses nothing, and more writes bring another.
				c.written.Store(0)
			case <-ctx.Done():
				return
			}
		}
	})
	return c, nil
}

// wrote is told of the pages that each group added to the log.
func (c *checkpointer) wrote(pages int) {
	if pages == 0 {
		return
	}
	added := max(int64(pages)*c.pageSize, c.every/maxCommits)
	if total := c.written.Add(added); total >= c.every && total-added < c.every {
		select {
		case c.due <- struct{}{}:
		default:
		}
	}
}

// run copies most of the log while writes go on. The log starts over only once all of
// it is copied and no snapshot needs it, so the rest is copied with the writer held.
func (c *checkpointer) run(ctx context.Context) error {
	var size int64
	for range maxPasses {
		_, frames, err := c.conn.checkpoint("PASSIVE")
		if err != nil {
			return err
		}
		before := size
		if size = frames * c.pageSize; size-before < c.every/32 {
			break
		}
	}
	member, err := c.db.queue.Take(ctx, group.Ask{Mode: group.Bare, Tenure: group.Maintenance, Background: true})
	if err != nil {
		return err
	}
	defer member.Rollback()
	return use(member, func() error {
		grace := min(readerGrace*time.Duration(max(1, size/c.every)), c.db.config.MaxHold)
		done, err := c.restart(grace)
		if err != nil || done || size < c.db.config.MaxWAL {
			return err
		}
		c.db.readers.revoke(grace, &store.Error{Class: store.Unavailable, Reason: fmt.Sprintf(
			"the snapshot was ended because the write-ahead log grew past %d bytes while it was open", c.db.config.MaxWAL)})
		_, err = c.restart(grace)
		return err
	})
}

// restart finishes the checkpoint, and reports false if a snapshot outlasted the wait.
func (c *checkpointer) restart(wait time.Duration) (bool, error) {
	// SQLite's own wait can starve: it needs one reader slot to fall free, and new
	// snapshots keep joining it. Each fresh try sees that those are no obstacle.
	for deadline := time.Now().Add(wait); ; time.Sleep(lockPoll) {
		if done, _, err := c.conn.checkpoint("RESTART"); err != nil || done || time.Now().After(deadline) {
			return done, err
		}
	}
}

func (c *checkpointer) close() error {
	c.stop()
	c.stopped.Wait()
	return c.conn.close()
}
