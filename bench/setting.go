package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"sync"
	"time"
)

// starter gets a database that holds the accounts and the old receipts.
type starter func(ctx context.Context, s *system, database string) error

// contender is one way to do the work.
type contender struct {
	name  string
	start starter
	// receipts is its table, if that can be filled and counted.
	receipts *receiptTable
	// repeats is set if a key that is sent twice is applied twice.
	repeats bool
}

// setting is one comparison of contenders.
type setting struct {
	name     string
	postgres bool
	// far puts PostgreSQL at a distance.
	far     bool
	callers int
	workload
	stored stock
	// longer multiplies the length of a round, if it is not zero.
	longer     int
	protocol   protocol
	contenders []contender
}

func (s setting) length() time.Duration { return time.Duration(cmp.Or(s.longer, 1)) * *duration }

// among returns the setting with only the contenders whose names match.
func (s setting) among(wanted *regexp.Regexp) setting {
	s.contenders = slices.DeleteFunc(slices.Clone(s.contenders), func(c contender) bool { return !wanted.MatchString(c.name) })
	return s
}

// compare has the contenders take turns, and checks their effects.
func (s setting) compare(ctx context.Context, h *host) (results []result, err error) {
	err = s.withEntrants(ctx, h, func(entrants []*entrant) error {
		if err := s.takeTurns(ctx, entrants); err != nil {
			return err
		}
		for _, e := range entrants {
			results = append(results, e.result())
		}
		return nil
	})
	return results, err
}

// takeTurns spreads any drift of the machine over everybody. Round 0 warms up.
func (s setting) takeTurns(ctx context.Context, entrants []*entrant) error {
	for round := range *rounds + 1 {
		for _, e := range entrants {
			if err := e.turn(ctx, s.callers, round > 0); err != nil {
				return fmt.Errorf("%s: %w", e.name, err)
			}
		}
	}
	return nil
}

// withEntrants starts each contender on a database of its own, and verifies it after use.
func (s setting) withEntrants(ctx context.Context, h *host, use func([]*entrant) error) (err error) {
	defer func() { err = errors.Join(err, h.removeCreated(ctx)) }()
	databases, errs := make([]string, len(s.contenders)), make([]error, len(s.contenders))
	var filling sync.WaitGroup
	for i, c := range s.contenders {
		filling.Go(func() { databases[i], errs[i] = h.createWith(ctx, s.postgres, c.receipts, s.stored) })
	}
	filling.Wait()
	entrants := make([]*entrant, len(s.contenders))
	for i, c := range s.contenders {
		e := &entrant{contender: c}
		entrants[i] = e
		defer func() { err = errors.Join(err, e.close()) }()
		if err = errs[i]; err == nil {
			err = e.prepare(ctx, s, databases[i])
		}
		if err != nil {
			return fmt.Errorf("%s: %w", c.name, err)
		}
	}
	if err := use(entrants); err != nil {
		return err
	}
	for _, e := range entrants {
		if err := e.verify(ctx); err != nil {
			return fmt.Errorf("%s: %w", e.name, err)
		}
	}
	return nil
}
