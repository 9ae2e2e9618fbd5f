package main

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"os"
	"os/user"
	"path/filepath"
	"strconv"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/semel-go/semel/internal/httpcall"
	"github.com/semel-go/semel/runner"
)

// journalFlags name the journal of semel call and semel calls.
type journalFlags struct {
	databaseFlags
	retention time.Duration
}

func (f *journalFlags) addTo(cmd *cobra.Command) {
	f.flag = "--journal"
	// The variable is not the flag's default, which --help would print with its password.
	cmd.Flags().StringVar(&f.db, "journal", "", "SQLite file or postgres:// URL (default: $SEMEL_JOURNAL, or else ~/.local/state/semel/journal.db)")
	// Beside a ledger the journal is in the database that the other commands call --db.
	cmd.Flags().SetNormalizeFunc(func(_ *pflag.FlagSet, name string) pflag.NormalizedName {
		if name == "db" {
			return "journal"
		}
		return pflag.NormalizedName(name)
	})
	f.addSchemaTo(cmd)
}

// named returns the journal that the user chose, or "".
func (f *journalFlags) named() string { return cmp.Or(f.db, os.Getenv("SEMEL_JOURNAL")) }

// use lends a runner. Unless create is set, the journal and its tables must exist.
func (f *journalFlags) use(ctx context.Context, create bool, work func(*runner.Runner) error) error {
	if f.db = f.named(); f.db == "" {
		// No XDG variable moves it, since cron and a login shell must find the same one.
		home, err := os.UserHomeDir()
		if f.db = filepath.Join(home, ".local", "state", "semel", "journal.db"); err == nil && create {
			err = os.MkdirAll(filepath.Dir(f.db), 0o700)
		}
		if err != nil {
			return fmt.Errorf("the default journal cannot be used, so give --journal: %w", err)
		}
	}
	open := f.openExisting
	if create {
		open = f.openPrivate
	}
	db, err := open()
	if err != nil {
		return fmt.Errorf("the journal cannot be opened: %w", err)
	}
	defer db.Close() // All is committed by then, and its error must not hide an outcome.
	r, err := runner.Open(ctx, db, runner.Config{
		Schema: f.schema, VerifyOnly: !create, Retention: f.retention, Lease: httpcall.Lease, Logger: slog.New(slog.DiscardHandler),
	})
	if err != nil {
		return fmt.Errorf("the journal cannot be opened, so check --journal and --schema: %w", err)
	}
	return work(r)
}

// userName returns who runs the command, for the record of a decision.
func userName() string {
	if u, err := user.Current(); err == nil && u.Username != "" {
		return u.Username
	}
	return "uid " + strconv.Itoa(os.Getuid())
}
