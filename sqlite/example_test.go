package sqlite_test

import (
	"fmt"
	"log"
	"os"
	"path/filepath"
	"sync"

	"github.com/semel-go/semel/sqlite"
)

// Concurrent writes share their commits, and none meets SQLITE_BUSY.
func Example() {
	folder, err := os.MkdirTemp("", "example")
	if err != nil {
		log.Panic(err)
	}
	defer os.RemoveAll(folder)
	path := filepath.Join(folder, "shop.db")

	db, err := sqlite.Open(path)
	if err != nil {
		log.Panic(err)
	}
	defer db.Close()
	if _, err := db.Exec(`CREATE TABLE visits (n INTEGER)`); err != nil {
		log.Panic(err)
	}

	var writers sync.WaitGroup
	for n := range 100 {
		writers.Go(func() {
			if _, err := db.Exec(`INSERT INTO visits VALUES (?)`, n); err != nil {
				fmt.Println(err)
			}
		})
	}
	writers.Wait()

	var visits int
	err = db.QueryRow(`SELECT count(*) FROM visits`).Scan(&visits)
	fmt.Println(visits, err)
	// Output: 100 <nil>
}
