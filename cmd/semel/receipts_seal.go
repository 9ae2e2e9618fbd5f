package main

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/semel-go/semel"
	"github.com/semel-go/semel/internal/inspect"
	"github.com/semel-go/semel/runner"
)

type sealFlags struct {
	scopeFlags
	decision runner.Decision
	force    bool
}

// sealExits has no entry for sealed, so that a script goes on only after a final no.
var sealExits = map[semel.Outcome]error{semel.Applied: exit(3), semel.Rejected: exit(3), semel.Forgotten: exitUnknown}

func sealReceiptCommand() *cobra.Command {
	var f sealFlags
	cmd := &cobra.Command{
		Use:   "seal KEY --caller CALLER --purpose PURPOSE --reason TEXT --db PATH-OR-URL",
		Short: "Make sure that a request without a receipt never has an effect",
		Long: `Make sure that a request without a receipt never has an effect. One that has an outcome keeps it.

The exit code is 0 for sealed, 3 for applied or rejected, and 5 for forgotten. An error settles nothing.`,
		Example: `  semel receipts seal order-17 --caller acme --purpose reserve --reason "the customer cancelled" --db shop.db`,
		Args: func(cmd *cobra.Command, args []string) error {
			if !f.whole() {
				return errors.New("seal needs --caller and --purpose, since a key alone names no request")
			}
			return cmp.Or(f.check(cmd, args), checkDecision(cmd, &f.decision))
		},
		RunE: f.with(f.seal),
	}
	f.addTo(cmd)
	addDecision(cmd, &f.decision)
	cmd.Flags().BoolVar(&f.force, "force", false, "seal even if no receipt has this caller and purpose")
	return cmd
}

func (f *sealFlags) seal(cmd *cobra.Command, ledger *inspect.Ledger) error {
	if !f.force {
		if err := f.refuseStranger(cmd, ledger); err != nil {
			return err
		}
	}
	detail, err := ledger.Seal(cmd.Context(), f.scope, inspect.Decision(f.decision))
	if err != nil {
		return err
	}
	return cmp.Or(f.print(cmd, ledger, detail), sealExits[detail.Outcome])
}

// refuseStranger guards against a mistyped scope, whose seal would say "never" of a request that
// may well have happened.
func (f *sealFlags) refuseStranger(cmd *cobra.Command, ledger *inspect.Ledger) error {
	if d, err := ledger.Show(cmd.Context(), f.scope); err != nil || d.Outcome != semel.Absent {
		return err
	}
	page, err := searchAll(cmd, ledger, inspect.Filter{Caller: f.scope.Caller, Purpose: f.scope.Purpose, Limit: 1})
	if err == nil && len(page.Rows) == 0 {
		err = fmt.Errorf("no receipt has the caller %q and the purpose %q, so nothing was sealed: check both and --db, and if they are right, add --force",
			f.scope.Caller, f.scope.Purpose)
	}
	return err
}
