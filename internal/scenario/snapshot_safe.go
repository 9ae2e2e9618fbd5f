package scenario

import (
	"database/sql"
	"path/filepath"

	"github.com/semel-go/semel/sqlite"
)

// open opens the file as another process would: two handles share nothing else.
func (r *run) open(path string) *sql.DB {
	db, err := sqlite.Open(path)
	r.need(err)
	r.cleanup(func() { _ = db.Close() })
	return db
}

func (r *run) begin(db *sql.DB, opts *sql.TxOptions) *sql.Tx {
	tx, err := db.BeginTx(r.ctx, opts)
	r.need(err)
	r.cleanup(func() { _ = tx.Rollback() })
	return tx
}

func playSnapshotSafe(r *run) {
	path := filepath.Join(r.Dir, "samples.db")
	db := r.open(path)
	pool, other := sampler{r, db}, sampler{r, r.open(path)}
	pool.exec(createSamples)

	tx := r.begin(db, &sql.TxOptions{ReadOnly: true})
	reader := sampler{r, tx}
	check(r, "a read-only transaction blocks no writer, here or in another process",
		[]int{pool.try(setFirst(1100)), other.try(setFirst(1200))}, []int{0, 0})
	check(r, "its snapshot starts when it begins", reader.observe("R has begun read-only, and reads", "W has committed twice since"), samples{1: 1000, 2: 2000})
	check(r, "it cannot write", reader.try(setFirst(1250)), codeReadOnly)
	other.exec(`DELETE FROM samples WHERE id = 2`)
	check(r, "it stays one snapshot", reader.observe("R has failed to write, and reads", "W has deleted a row"), samples{1: 1000, 2: 2000})
	r.need(tx.Commit())

	// The steps that give code 517 on plain connections.
	tx = r.begin(db, nil)
	updater := sampler{r, tx}
	seen := updater.observe("R has begun to write, and reads", "W is idle")
	plain, _ := r.connect(path)
	check(r, "after a transaction has read, nobody can write before it", plain.try(setFirst(1500)), codeBusy)
	waited := make(chan int, 1)
	go func() { waited <- other.try(`UPDATE samples SET millivolts = millivolts + 10 WHERE id = 1`) }()
	check(r, "so its write never meets code 517", updater.try(setFirst(seen[1]+100)), 0)
	r.need(tx.Commit())
	check(r, "another process waits for its turn, and does not fail", <-waited, 0)
	check(r, "both writes stand", pool.observe("R has committed 100 more", "W has waited, and committed 10 more"), samples{1: 1310})
}
