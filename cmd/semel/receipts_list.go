package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"

	"github.com/semel-go/semel/internal/inspect"
)

type listReceiptsFlags struct {
	ledgerFlags
	filter       inspect.Filter
	since, until string
	searchAll    bool
}

// receiptPage is what semel receipts list --json prints.
type receiptPage struct {
	Receipts []inspect.Receipt `json:"receipts"`
	Next     *string           `json:"next"`
	Partial  bool              `json:"partial"`
}

func listReceiptsCommand() *cobra.Command {
	var f listReceiptsFlags
	cmd := &cobra.Command{
		Use:   "list --db PATH-OR-URL",
		Short: "List receipts, newest first",
		Long: `List receipts, newest first. Matches are exact.

An index serves a search by key or by time. Any other reads 50,000 receipts, unless it has --search-all.
If it stops there with room on the page, older receipts may match too, and the exit code is 5.`,
		Example: `  semel receipts list --db shop.db --caller acme --since 2h
  semel receipts list --db postgres://localhost/shop --outcome sealed --search-all --json`,
		Args: f.check,
		RunE: f.with(f.list),
	}
	f.addTo(cmd)
	flags, q := cmd.Flags(), &f.filter
	flags.StringVar(&q.Key, "key", "", "only receipts with this key")
	flags.StringVar(&q.Caller, "caller", "", "only this caller's")
	flags.StringVar(&q.Purpose, "purpose", "", "only this operation's")
	addChoice(cmd, &q.Outcome, "outcome", "only receipts with this outcome", inspect.Outcomes[:]...)
	flags.StringVar(&f.since, "since", "", "only from this `TIME` on: 2026-03-01, '2026-03-01 14:30' (UTC), RFC 3339, or an age such as 90m or 7d")
	flags.StringVar(&f.until, "until", "", "only before this `TIME`")
	flags.IntVar(&q.Limit, "limit", 50, "rows on a page, 1000 at most")
	flags.StringVar(&q.After, "before", "", "where the page starts, as the page before gave it")
	flags.BoolVar(&f.searchAll, "search-all", false, "search until the page is full or no receipt is left, however long that takes")
	return cmd
}

func (f *listReceiptsFlags) check(cmd *cobra.Command, args []string) (err error) {
	q, now := &f.filter, time.Now()
	if len(args) > 0 {
		return errors.New("list takes no arguments; to search for a key, use --key")
	}
	if q.Since, err = inspect.ParseTime(f.since, now); err != nil {
		return fmt.Errorf("--since: %w", err)
	}
	if q.Until, err = inspect.ParseTime(f.until, now); err != nil {
		return fmt.Errorf("--until: %w", err)
	}
	switch {
	case !q.Until.IsZero() && !q.Since.Before(q.Until):
		return errors.New("--since must be earlier than --until, or nothing could match")
	case q.Limit < 1 || q.Limit > 1000:
		return errors.New("--limit takes 1 to 1000")
	}
	return cmp.Or(f.require(cmd), refuseEmpty(cmd, "key", "caller", "purpose", "since", "until"))
}

func (f *listReceiptsFlags) list(cmd *cobra.Command, ledger *inspect.Ledger) (err error) {
	var page inspect.Page[inspect.Receipt]
	if f.searchAll {
		page, err = searchAll(cmd, ledger, f.filter)
	} else {
		page, err = ledger.List(cmd.Context(), f.filter)
	}
	if err == nil {
		err = f.print(cmd.OutOrStdout(), page)
	}
	switch {
	case err != nil:
		return err
	case page.Partial:
		cmd.PrintErrf("The search is not complete: it read %d receipts, and older ones may match. Add --search-all, or go on with --before %s\n", ledger.Window, page.Next)
		return exitUnknown
	case f.json:
	case page.Next != "":
		cmd.PrintErrln("For older ones, add --before", page.Next)
	case len(page.Rows) == 0 && f.filter.Key != "":
		cmd.PrintErrf("No receipts match. For a key, %s.\n", noReceiptIsNotNo)
	case len(page.Rows) == 0:
		cmd.PrintErrln("No receipts match.")
	}
	return nil
}

func searchAll(cmd *cobra.Command, ledger *inspect.Ledger, filter inspect.Filter) (inspect.Page[inspect.Receipt], error) {
	p := startProgress(cmd.ErrOrStderr())
	return ledger.ListAll(cmd.Context(), filter, func(read int64) { p.report("Searched %d receipts", read) })
}

func (f *listReceiptsFlags) print(out io.Writer, page inspect.Page[inspect.Receipt]) (err error) {
	if f.json {
		printed := receiptPage{Receipts: append([]inspect.Receipt{}, page.Rows...), Partial: page.Partial}
		if page.Next != "" {
			printed.Next = &page.Next
		}
		return printJSON(out, printed)
	}
	if len(page.Rows) > 0 {
		_, err = io.WriteString(out, receiptTable(page.Rows).String())
	}
	return err
}
