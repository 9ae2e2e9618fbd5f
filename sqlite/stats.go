package sqlite

import (
	"os"
	"path/filepath"

	"github.com/semel-go/semel/internal/store"
)

// Stats implements store.Measured. It does not wait for the writer. An error is about WALSize alone.
func (d *database) Stats() (store.Stats, error) {
	s := store.Stats{Commits: d.writer.commits.Load(), Transactions: d.writer.transactions.Load(), Waiting: int64(d.queue.Waiting())}
	path, err := filepath.EvalSymlinks(d.path) // SQLite keeps the log beside a link's target.
	if err != nil {
		return s, err
	}
	wal, err := os.Stat(path + "-wal")
	if err == nil {
		s.WALSize = wal.Size()
	}
	return s, err
}
