package main

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/semel-go/semel/internal/inspect"
	"github.com/semel-go/semel/internal/store"
	"github.com/semel-go/semel/sqlite"
)

func backupCommand() *cobra.Command {
	var flags databaseFlags
	cmd := &cobra.Command{
		Use:   "backup --db PATH NEW-FILE",
		Short: "Copy a SQLite database as of one moment, while it is in use",
		Long: `Copy a SQLite database as of one moment, while it is in use. The copy has your tables and Semel's,
only you can read it, and it never replaces a file. For PostgreSQL, use pg_dump.`,
		Example: `  semel backup --db shop.db "backups/shop-$(date -u +%Y%m%dT%H%M%S).db"`,
		Args: func(cmd *cobra.Command, args []string) error {
			if len(args) != 1 || args[0] == "" || args[0] == "-" {
				return errors.New("backup takes the name of one new file")
			}
			return flags.require(cmd)
		},
		RunE: action(func(cmd *cobra.Command, args []string) error {
			if err := checkBackupSource(cmd.Context(), flags); err != nil {
				return err
			}
			p := startProgress(cmd.ErrOrStderr())
			err := sqlite.Backup(cmd.Context(), flags.db, args[0], func(copied, total int) { p.report("Copied %d of %d pages", copied, total) })
			if errors.Is(err, context.Canceled) {
				return errors.New("interrupted, and no backup was made")
			}
			return err
		}),
	}
	cmd.Flags().StringVar(&flags.db, "db", "", "SQLite file (required)")
	return cmd
}

func checkBackupSource(ctx context.Context, flags databaseFlags) error {
	if dialect, _ := flags.dialect(); dialect == store.Postgres { // openExisting reports the error.
		return errors.New("backup is for SQLite; for PostgreSQL, run pg_dump --format=custom on the whole database, " +
			"so that your tables and Semel's are of one moment")
	}
	db, err := flags.openExisting()
	if err != nil {
		return err
	}
	defer db.Close() // Nothing was written.
	// Tables of another format are no obstacle, since a backup comes before an upgrade.
	if _, err := inspect.Open(ctx, db, inspect.Config{}); errors.Is(err, inspect.ErrNoTables) {
		return err
	}
	return nil
}
