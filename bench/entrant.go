package main

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"time"
)

// entrant is a contender in the course of a setting.
type entrant struct {
	contender
	system
	load
	stored stock
	// audit is an independent connection to its database.
	audit *sql.DB
	// pruned counts the receipts of all rounds, and pruneRates has those that count.
	pruned     int64
	pruneRates []float64
}

func (e *entrant) prepare(ctx context.Context, s setting, database string) (err error) {
	e.workload, e.contents, e.length, e.stored = s.workload, contentsOf(s.body), s.length(), s.stored
	e.handler, e.protocol, e.encode = s.handler, s.protocol, e.contents.fieldsOf
	open := openPlain
	if s.postgres {
		open = openForeign
	}
	if e.audit, err = open(database); err != nil {
		return err
	}
	e.onClose(e.audit.Close)
	if err := createAccounts(ctx, e.audit); err != nil {
		return err
	}
	if s.far {
		if database, err = farAway(ctx, &e.system, database); err != nil {
			return err
		}
	}
	return e.start(ctx, &e.system, database)
}

// dial connects the callers. That comes just before their first round, since a server closes a
// connection that stays silent.
func (e *entrant) dial(callers int) error {
	for len(e.doers)+len(e.readDoers) < callers+e.readers {
		do, err := e.connect()
		if err != nil {
			return err
		}
		if len(e.doers) < callers {
			e.doers = append(e.doers, do)
		} else {
			e.readDoers = append(e.readDoers, do)
		}
	}
	return nil
}

// turn is one round, with all that the contender does beside it.
func (e *entrant) turn(ctx context.Context, callers int, counts bool) error {
	if err := e.dial(callers); err != nil {
		return err
	}
	if e.kind == replays && e.originals == nil {
		if err := e.writeOriginals(ctx); err != nil {
			return err
		}
	}
	if e.prune == nil {
		return e.round(ctx, counts)
	}
	return e.roundWith(ctx, counts, func(during context.Context) error {
		start := time.Now()
		n, err := e.prune(during)
		if e.pruned += n; counts {
			e.pruneRates = append(e.pruneRates, float64(n)/time.Since(start).Seconds())
		}
		if during.Err() != nil {
			return nil
		}
		return cmp.Or(err, errors.New("the backlog ran out before the round ended: raise mostPruned"))
	})
}

// verify sends one key twice, and then compares the database with what was acknowledged.
func (e *entrant) verify(ctx context.Context) error {
	do, twice := e.doers[0], write{"sent-twice", e.newDebit()}
	for i := range 2 {
		if err := do.write(ctx, twice.key, twice.debit); err != nil {
			return err
		}
		if i == 0 || e.repeats {
			e.acknowledge(twice.debit)
		}
	}
	if e.kind == seals {
		if err := e.countReceipt(do.seal(ctx, "sealed-first")); err != nil {
			return err
		}
		if err := endsWith(errSealed, do.write(ctx, "sealed-first", twice.debit)); err != nil {
			return err
		}
	}
	var taken [accounts]int64
	for id := range taken {
		taken[id] = e.taken[id].Load()
	}
	if e.check != nil {
		return e.check(&taken)
	}
	return errors.Join(checkBalances(ctx, e.audit, &taken), e.checkEntries(ctx), e.checkReceipts(ctx))
}

func (e *entrant) checkEntries(ctx context.Context) error {
	switch applied := e.applied.Load(); e.handler {
	case order:
		return expect(ctx, e.audit, applied, `SELECT count(*) FROM entries WHERE memo = $1`, e.contents.memo)
	case fiveStatements:
		return errors.Join(expect(ctx, e.audit, 2*applied, `SELECT count(*) FROM entries`),
			expect(ctx, e.audit, 0, `SELECT (SELECT sum(amount) FROM entries) - (SELECT sum(spent) FROM totals)`))
	default:
		return nil
	}
}

func (e *entrant) checkReceipts(ctx context.Context) error {
	switch {
	case e.stored.expired:
		// The end of a round can cut off the report of a batch that commits.
		var left int64
		err := e.audit.QueryRowContext(ctx, `SELECT count(result) FROM semel_receipts`).Scan(&left)
		if gone := int64(e.stored.size()) + e.applied.Load() - left; err == nil && (gone < e.pruned || gone > 0 && e.prune == nil) {
			return fmt.Errorf("%d results are gone, and %d were pruned", gone, e.pruned)
		}
		return err
	case e.receipts != nil:
		return expect(ctx, e.audit, int64(e.stored.size())+e.applied.Load()+e.unapplied.Load(), `SELECT count(*) FROM `+e.receipts.name)
	default:
		return nil
	}
}

func (e *entrant) result() result {
	r := result{name: e.name, series: e.series, reads: e.reads, pruneRates: e.pruneRates}
	if e.server != nil {
		r.startup, r.peakMiB = e.server.startup, e.server.peakMiB()
	}
	return r
}
