package main

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/semel-go/semel"
	"github.com/semel-go/semel/internal/format"
	"github.com/semel-go/semel/internal/store"
	"github.com/semel-go/semel/runner"
)

func migrateCommand() *cobra.Command {
	var flags databaseFlags
	var printOnly bool
	cmd := &cobra.Command{
		Use:   "migrate --db PATH-OR-URL",
		Short: "Create or upgrade Semel's own tables",
		Example: `  semel migrate --db postgres://owner@localhost/shop --schema semel
  semel migrate --db postgres:// --print > migrations/0007_semel.sql`,
		Args: func(cmd *cobra.Command, args []string) error {
			return cmp.Or(flags.require(cmd), cobra.NoArgs(cmd, args))
		},
		RunE: action(func(cmd *cobra.Command, _ []string) error {
			if printOnly {
				return printMigrations(cmd, flags)
			}
			return migrate(cmd, flags)
		}),
	}
	flags.addTo(cmd, "")
	cmd.Flags().BoolVar(&printOnly, "print", false, "print the SQL for that kind of database, without connecting")
	return cmd
}

func migrate(cmd *cobra.Command, flags databaseFlags) (err error) {
	db, err := flags.open()
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, db.Close()) }()
	ledger, err := semel.Open(cmd.Context(), db, semel.Config{Schema: flags.schema, ManualPrune: true})
	if err != nil {
		return err
	}
	ledger.Close()
	if _, err := runner.Open(cmd.Context(), db, runner.Config{Schema: flags.schema}); err != nil {
		return err
	}
	_, err = fmt.Fprintln(cmd.OutOrStdout(), "Semel's tables are up to date.")
	return err
}

func printMigrations(cmd *cobra.Command, flags databaseFlags) error {
	dialect, err := flags.dialect()
	if err != nil {
		return err
	}
	schema, err := store.NewSchema(dialect, flags.schema)
	if err != nil {
		return err
	}
	_, err = fmt.Fprint(cmd.OutOrStdout(), store.Script(format.Ledger(schema), format.Journal(schema)))
	return err
}
