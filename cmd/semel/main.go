// Command semel serves writes that are safe to retry.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/semel-go/semel/internal/printable"
	"github.com/semel-go/semel/internal/scenario"
)

const (
	exitFailure = 1
	exitUsage   = 2
)

// failure is an error that came after the command line was understood.
type failure struct{ error }

func (f failure) Unwrap() error { return f.error }

// exit means that the command has said all it has to say, and ends with this code.
type exit int

func (e exit) Error() string { return fmt.Sprintf("exit code %d", int(e)) }

// action adapts a command's work, so that its errors are told from mistakes of usage.
func action(work func(cmd *cobra.Command, args []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		if err := work(cmd, args); err != nil {
			return failure{err}
		}
		return nil
	}
}

func main() {
	scenario.Child()
	root := &cobra.Command{
		Use:           "semel",
		Short:         "Semel makes writes safe to retry",
		Example:       "  semel serve inventory.yaml",
		Version:       thisBuild().Version,
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.AddCommand(serveCommand(), callCommand(), callsCommand(), receiptsCommand(), consoleCommand(), backupCommand(),
		migrateCommand(), checkCommand(), explainCommand(), versionCommand())
	addCompletion(root)

	// By the time the command hears of a signal, a second one ends the process at once.
	ctx, cancel := context.WithCancel(context.Background())
	signalled, stop := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(signalled, func() { stop(); cancel() })
	cmd, err := root.ExecuteContextC(ctx)
	if err == nil {
		return
	}
	if code, ok := errors.AsType[exit](err); ok {
		os.Exit(int(code))
	}
	// An error may quote a file or a server. Its lines stay, and cobra's tabs become spaces.
	message := "semel: " + strings.TrimPrefix(err.Error(), "semel: ")
	for line := range strings.SplitSeq(strings.ReplaceAll(message, "\t", "  "), "\n") {
		fmt.Fprintln(os.Stderr, printable.Text(line))
	}
	if _, failed := errors.AsType[failure](err); failed {
		os.Exit(exitFailure)
	}
	fmt.Fprintf(os.Stderr, "Run '%s --help' for usage.\n", cmd.CommandPath())
	os.Exit(exitUsage)
}
