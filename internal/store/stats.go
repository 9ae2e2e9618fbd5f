package store

// Stats describes a SQLite file's writer in this process.
type Stats struct {
	// Transactions counts those that have committed, and Commits the commits that they shared.
	Transactions, Commits int64
	// Waiting is the length of the line for the writer.
	Waiting int64
	// WALSize is the size in bytes of the write-ahead log's file.
	WALSize int64
}

// Measured is a driver that has Stats. Through it, telemetry needs to import no back end.
type Measured interface {
	Stats() (Stats, error)
}
