package main

import (
	"context"
	"errors"
	"time"

	"github.com/spf13/cobra"

	"github.com/semel-go/semel/internal/inspect"
)

func receiptsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "receipts",
		Short: "See, seal and prune the receipts of a ledger",
		Example: `  semel receipts show order-17 --db shop.db
  semel receipts list --outcome rejected --since 2h --db shop.db`,
		Args: cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			return errors.New("receipts needs one of list, show, seal and prune")
		},
	}
	cmd.AddCommand(listReceiptsCommand(), showReceiptCommand(), sealReceiptCommand(), pruneReceiptsCommand())
	return cmd
}

// ledgerFlags are those of every command of semel receipts.
type ledgerFlags struct {
	databaseFlags
	// retention is only for pruning.
	retention time.Duration
	json      bool
}

func (f *ledgerFlags) addTo(cmd *cobra.Command) {
	f.addExistingTo(cmd)
	cmd.Flags().BoolVar(&f.json, "json", false, "print JSON")
}

// with returns the work of a command on a ledger that exists.
func (f *ledgerFlags) with(work func(*cobra.Command, *inspect.Ledger) error) func(*cobra.Command, []string) error {
	return action(func(cmd *cobra.Command, _ []string) error {
		db, err := f.openExisting()
		if err != nil {
			return err
		}
		defer db.Close() // All is committed by then, and its error must not hide an outcome.
		found, err := inspect.Open(cmd.Context(), db, inspect.Config{Schema: f.schema, Retention: f.retention})
		if err != nil {
			return err
		} else if found.Ledger == nil {
			return errors.New("the database has a journal and no ledger: check --db and --schema, or use semel calls")
		}
		if err = work(cmd, found.Ledger); errors.Is(err, context.Canceled) {
			return errors.New("interrupted before the end")
		}
		return err
	})
}

func receiptTable(receipts []inspect.Receipt) table {
	t := table{{"KEY", "TIME", "CALLER", "PURPOSE", "OUTCOME"}}
	for _, r := range receipts {
		t.add(r.Key, timeText(r.Time), r.Caller, r.Purpose, string(r.Outcome))
	}
	return t
}
