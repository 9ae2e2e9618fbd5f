package main

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/semel-go/semel"
	"github.com/semel-go/semel/internal/dated"
	"github.com/semel-go/semel/internal/format"
)

// stock describes the old receipts that a database starts with.
type stock struct {
	receipts int
	// expired ones are past retention.
	expired bool
	dated   bool
}

// size does not shrink a backlog for pruning, which has to outlast the rounds.
func (s stock) size() int {
	if s.expired {
		return s.receipts
	}
	return s.receipts / *shrink
}

// receiptTable is where a contender keeps its receipts.
type receiptTable struct {
	name   string
	create func(ctx context.Context, s *system, database string) error
	// insert follows a common table "old" with the columns ms, key, fingerprint and result.
	insert string
}

var (
	semelReceipts = &receiptTable{
		name: "semel_receipts",
		create: func(ctx context.Context, s *system, database string) error {
			_, err := openLedger(ctx, s, openSemel, database, semel.Config{ManualPrune: true})
			return err
		},
		insert: `INSERT INTO semel_receipts (created_ns, key, purpose, caller, outcome, fingerprint, result)
			SELECT ms * 1000000, key, 'debit', 'local', 'applied', fingerprint, result FROM old`,
	}
	byHandReceipts = &receiptTable{
		name: "receipts",
		create: func(ctx context.Context, s *system, database string) (err error) {
			if isPostgres(database) {
				_, err = byHandOnPostgres(ctx, s, database)
			} else {
				_, err = createReceipts(ctx, s, database)
			}
			return err
		},
		insert: `INSERT INTO receipts SELECT 'local', 'debit', key, fingerprint, result, ms FROM old`,
	}
)

// Random keys would take minutes to insert, and one sorted run would pack every page of the index,
// so that each new key splits one. Several sorted runs, each over all keys, are fast and leave the
// pages about as full as random inserts do.
const (
	sortedRuns = 8
	// A key's place among all keys has 5 characters of 5 bits.
	placeCharacters = 5
	places          = 1 << (5 * placeCharacters)
	// keyAlphabet is that of rand.Text, in order, so that new keys fall evenly among the old.
	keyAlphabet = "234567ABCDEFGHIJKLMNOPQRSTUVWXYZ"
)

// dialect has the SQL in which the databases differ.
type dialect struct {
	// below is a random integer under %d, and hex is %[1]s in %[2]d digits.
	below, hex, bytes string
}

var (
	sqliteDialect   = dialect{below: `(random() & 0x7fffffffffffffff) %% %d`, hex: `printf('%%0%[2]dx', %[1]s)`, bytes: "BLOB"}
	postgresDialect = dialect{below: `CAST(floor(random() * %d) AS BIGINT)`, hex: `lpad(to_hex(%[1]s), %[2]d, '0')`, bytes: "BYTEA"}
)

// fill creates the table and stores the receipts, one for each millisecond.
func (s stock) fill(ctx context.Context, table *receiptTable, database string) error {
	var creator system
	if err := errors.Join(table.create(ctx, &creator, database), creator.close()); err != nil {
		return err
	}
	d, driver, source := sqliteDialect, "sqlite", database+"?_pragma=journal_mode(OFF)&_pragma=synchronous(OFF)&_pragma=cache_size(-65536)"
	finish := []string{`PRAGMA journal_mode = WAL`}
	if isPostgres(database) {
		// Or autovacuum would do so in the middle of a round.
		d, driver, source, finish = postgresDialect, "pgx", database, []string{`VACUUM (FREEZE, ANALYZE)`}
	}
	db, err := sql.Open(driver, source)
	if err != nil {
		return err
	}
	for _, statement := range append([]string{s.rows(d) + table.insert}, finish...) {
		if err == nil {
			_, err = db.ExecContext(ctx, statement)
		}
	}
	return errors.Join(err, db.Close())
}

// rows returns the common table "old".
func (s stock) rows(d dialect) string {
	newest, stride := time.Now(), 2*sortedRuns*int64(places)/int64(s.size())
	if s.expired { // Pruning goes by time, and must meet the keys in no order.
		newest, stride = newest.Add(-format.Retention-time.Hour), places
	}
	first := newest.UnixMilli() - int64(s.size())
	var key []string
	if s.dated {
		ms := fmt.Sprintf("(%d + i)", first)
		key = []string{`'` + dated.Prefix + `'`, fmt.Sprintf(d.hex, ms+" >> 16", 8), `'-'`, fmt.Sprintf(d.hex, ms+" & 65535", 4), `'-7000-8000-'`, fmt.Sprintf(d.hex, "place", 12)}
	} else {
		for i := placeCharacters - 1; i >= 0; i-- {
			key = append(key, fmt.Sprintf(`substr('%s', CAST((place >> %d) & 31 AS INTEGER) + 1, 1)`, keyAlphabet, 5*i))
		}
		key = append(key, `'AA'`, `CAST(1000000000000000000 + i AS TEXT)`) // These make the key unique, and 26 characters long.
	}
	return fmt.Sprintf(`WITH RECURSIVE n(i, place) AS (SELECT CAST(1 AS BIGINT), CAST(0 AS BIGINT) UNION ALL SELECT i + 1, (place + %s) %% %d FROM n WHERE i < %d),
		old AS (SELECT %d + i AS ms, %s AS key, CAST('a fingerprint, of 33 bytes in all' AS %[6]s) AS fingerprint, CAST('{"balance":999999999}' AS %[6]s) AS result FROM n) `,
		fmt.Sprintf(d.below, stride), int64(places), s.size(), first, strings.Join(key, " || "), d.bytes)
}
