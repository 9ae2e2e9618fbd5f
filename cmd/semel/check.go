package main

import (
	"cmp"
	"context"
	"encoding/xml"
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/semel-go/semel/internal/check"
)

type checkFlags struct{ init, json, xml, verbose, allowRemote bool }

func checkCommand() *cobra.Command {
	var flags checkFlags
	cmd := &cobra.Command{
		Use:   "check FILE",
		Short: "Test any HTTP API for retry safety, by counting the effects of real writes",
		Long: `Test any HTTP API for retry safety, by counting the effects of real writes.

The exit code is 0 if every check passes, 3 if any fails, and otherwise 5: inconclusive.`,
		Example: `  semel check --init > check.yaml
  semel check check.yaml`,
		Args: func(_ *cobra.Command, args []string) error {
			switch {
			case flags.init && len(args) > 0:
				return errors.New("--init prints a file and takes none: semel check --init > check.yaml")
			case !flags.init && len(args) != 1:
				return errors.New("check takes one check file; --init prints one to start from")
			}
			return nil
		},
		RunE: action(func(cmd *cobra.Command, args []string) error {
			if flags.init {
				_, err := io.WriteString(cmd.OutOrStdout(), check.Template)
				return err
			}
			return runCheck(cmd, args[0], flags)
		}),
	}
	cmd.Flags().BoolVar(&flags.init, "init", false, "print a commented check file to start from")
	cmd.Flags().BoolVar(&flags.json, "json", false, "print the evidence as JSON")
	cmd.Flags().BoolVar(&flags.xml, "xml", false, "print the evidence as XML")
	cmd.Flags().BoolVarP(&flags.verbose, "verbose", "v", false, "show the requests and counts of passed checks too")
	cmd.Flags().BoolVar(&flags.allowRemote, "allow-remote", false, "permit real writes to a host other than loopback")
	cmd.MarkFlagsMutuallyExclusive("init", "json", "xml")
	return cmd
}

func runCheck(cmd *cobra.Command, path string, flags checkFlags) error {
	file, err := check.Load(path)
	if err != nil {
		return err
	}
	report, err := check.Run(cmd.Context(), file, check.Options{
		AllowRemote: flags.allowRemote,
		Progress:    func(number, total int, name string) { cmd.PrintErrf("[%d/%d] %s\n", number, total, name) },
	})
	switch out := cmd.OutOrStdout(); {
	case errors.Is(err, check.ErrRemote):
		return fmt.Errorf("%w; add --allow-remote if you may write there", err)
	case errors.Is(err, context.Canceled):
		return errors.New("interrupted before a verdict")
	case err != nil:
		return err
	case flags.json:
		err = printJSON(out, report)
	case flags.xml:
		var text []byte
		if text, err = xml.MarshalIndent(report, "", "  "); err == nil {
			_, err = fmt.Fprintf(out, "%s%s\n", xml.Header, text)
		}
	default:
		_, err = io.WriteString(out, report.Text(flags.verbose))
	}
	return cmp.Or(err, verdictExits[report.Verdict])
}

// verdictExits has no entry for a pass.
var verdictExits = map[check.Verdict]error{check.Fail: exit(3), check.Inconclusive: exit(5)}
