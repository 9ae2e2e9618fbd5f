package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/spf13/cobra"

	"github.com/semel-go/semel"
	"github.com/semel-go/semel/internal/inspect"
)

const noReceiptIsNotNo = "that is not a final no: an attempt may still land, or the receipt may have been pruned. " +
	"semel receipts show tells which, given --caller and --purpose"

// scopeFlags are those of a command about one scope.
type scopeFlags struct {
	ledgerFlags
	scope semel.Scope
}

func (f *scopeFlags) addTo(cmd *cobra.Command) {
	f.ledgerFlags.addTo(cmd)
	cmd.Flags().StringVar(&f.scope.Caller, "caller", "", "who sent the request")
	cmd.Flags().StringVar(&f.scope.Purpose, "purpose", "", "the operation's name")
}

func (f *scopeFlags) check(cmd *cobra.Command, args []string) error {
	if len(args) != 1 || inspect.Tidy(args[0]) == "" {
		return fmt.Errorf("%s takes one KEY", cmd.Name())
	}
	f.scope.Key = args[0]
	return cmp.Or(f.require(cmd), refuseEmpty(cmd, "caller", "purpose"))
}

func (f *scopeFlags) whole() bool { return f.scope.Caller != "" && f.scope.Purpose != "" }

func showReceiptCommand() *cobra.Command {
	var f scopeFlags
	cmd := &cobra.Command{
		Use:   "show KEY --db PATH-OR-URL",
		Short: "Show what became of a key",
		Long:  "Show what became of a key. It needs --caller and --purpose only if the key has no receipt, or several.",
		Example: `  semel receipts show order-17 --db shop.db
  semel receipts show order-17 --caller acme --purpose reserve --db shop.db --json`,
		Args: f.check,
		RunE: f.with(func(cmd *cobra.Command, ledger *inspect.Ledger) error {
			scope, err := f.find(cmd.Context(), ledger)
			if err != nil {
				return err
			}
			detail, err := ledger.Show(cmd.Context(), scope)
			if err != nil {
				return err
			}
			return f.print(cmd, ledger, detail)
		}),
	}
	f.addTo(cmd)
	return cmd
}

// find returns the one scope that the flags can mean.
func (f *scopeFlags) find(ctx context.Context, ledger *inspect.Ledger) (semel.Scope, error) {
	if f.whole() {
		return f.scope, nil
	}
	page, err := ledger.List(ctx, inspect.Filter{Key: f.scope.Key, Caller: f.scope.Caller, Purpose: f.scope.Purpose})
	switch {
	case err != nil:
		return f.scope, err
	case len(page.Rows) == 0:
		return f.scope, errors.New("no receipt matches, and " + noReceiptIsNotNo)
	case len(page.Rows) > 1:
		return f.scope, fmt.Errorf("several receipts have this key; choose one with --caller and --purpose. The newest are:\n%s", receiptTable(page.Rows))
	}
	return page.Rows[0].Scope(), nil
}

// shownReceipt has a nil Request or Result if none is stored.
type shownReceipt struct {
	inspect.Detail
	Request *body `json:"request"`
	Result  *body `json:"result"`
	// Others have the same key, which gives away a mistyped caller or purpose.
	Others []inspect.Receipt `json:"others,omitempty"`
}

func storedBody(data []byte) *body {
	if data == nil {
		return nil
	}
	return new(bodyOf(data))
}

func (f *scopeFlags) print(cmd *cobra.Command, ledger *inspect.Ledger, d inspect.Detail) error {
	// An interrupt must not hide a seal that has committed.
	page, err := ledger.List(context.WithoutCancel(cmd.Context()), inspect.Filter{Key: d.Key})
	if err != nil {
		return err
	}
	others := slices.DeleteFunc(page.Rows, func(r inspect.Receipt) bool { return r.Scope() == d.Scope() })
	shown := shownReceipt{d, storedBody(d.Request), storedBody(d.Result), others}
	if f.json {
		return printJSON(cmd.OutOrStdout(), shown)
	}
	_, err = io.WriteString(cmd.OutOrStdout(), shown.text())
	return err
}

var meanings = map[semel.Outcome]string{
	semel.Applied:      "it happened, once",
	semel.Rejected:     "the operation said no, for good",
	semel.Sealed:       "it did not happen, and never will",
	semel.Forgotten:    "the ledger no longer knows whether it happened; it never runs again",
	semel.Absent:       "it has no receipt, and a delayed attempt may still land; semel receipts seal makes that final",
	inspect.InProgress: "its task has not ended; semel calls list --tasks shows it",
}

func (r shownReceipt) text() string {
	var t table
	t.field("Key", r.Key)
	t.field("Outcome", joinSet(": ", string(r.Outcome), meanings[r.Outcome]))
	t.field("Caller", r.Caller)
	t.field("Purpose", r.Purpose)
	t.field("Time", timeText(r.Time))
	if r.Decision != nil {
		t.field("Sealed by", r.Decision.By)
		t.field("Reason", r.Decision.Reason)
	}
	t.field("Request", string(r.Detail.Request))
	if r.Result == nil && (r.Outcome == semel.Applied || r.Outcome == semel.Rejected) {
		t.field("Result", "(not kept)")
	}
	t.field("Result", string(r.Detail.Result))
	if len(r.Others) == 0 {
		return t.String()
	}
	return t.String() + "\nThe key also has receipts in other scopes:\n" + receiptTable(r.Others).String()
}
