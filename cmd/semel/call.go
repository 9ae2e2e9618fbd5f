package main

import (
	"context"
	"errors"
	"net/http"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/semel-go/semel/internal/format"
	"github.com/semel-go/semel/internal/httpcall"
	"github.com/semel-go/semel/internal/payload"
	"github.com/semel-go/semel/internal/printable"
	"github.com/semel-go/semel/runner"
)

type callFlags struct {
	journal  journalFlags
	send     sendFlags
	request  httpcall.Request
	id, data string
	keyTTL   time.Duration
	json     bool
}

// pruneTime bounds what one run spends on retention. The next one goes on with it.
const pruneTime = 2 * time.Second

func callCommand() *cobra.Command {
	f := callFlags{send: defaultSend, request: httpcall.Request{Kind: runner.Unsafe}}
	var run *httpcall.Run
	cmd := &cobra.Command{
		Use:   "call URL --id ID",
		Short: "Make an HTTP request that is safe to run again",
		Long: `Make an HTTP request that is safe to run again. With the same id it resumes, or prints the stored answer.

The exit code is 0 for applied, 3 for rejected, 4 for unsent, refused or sealed, and 5 for unknown.
1 is any other error and 2 a mistake of usage; neither says anything of the outcome.`,
		Example: `  semel call http://localhost:8080/ops/reserve --id order-17 --kind sealable \
    --data '{"item":"camera","quantity":1,"version":0}'
  semel call https://pay.example/v1/payouts --id payout-2027-01 --journal payouts.db \
    --header-env Authorization=PAYOUT_AUTH --data @payout.json`,
		Args: func(cmd *cobra.Command, args []string) (err error) {
			run, err = f.check(cmd, args)
			return err
		},
		RunE: action(func(cmd *cobra.Command, _ []string) error { return f.call(cmd, run) }),
	}
	flags := cmd.Flags()
	flags.StringVar(&f.id, "id", "", "what makes this request the same as an earlier one, such as an order's number (required)")
	flags.StringVarP(&f.data, "data", "d", "", "the body, as `TEXT`, @FILE, or @- for standard input")
	addChoice(cmd, &f.request.Kind, "kind", "what the target promises about a resend",
		runner.Unsafe, runner.Keyed, runner.Sealable, runner.ReadOnly)
	flags.StringVarP(&f.request.Method, "method", "X", http.MethodPost, "HTTP method")
	flags.StringVar(&f.request.ContentType, "content-type", "application/json", "media type of the body")
	flags.StringVar(&f.request.KeyHeader, "key-header", "Idempotency-Key", "header in which the target wants the key")
	flags.DurationVar(&f.keyTTL, "key-ttl", 0, "how long a keyed target keeps keys (default 5m)")
	flags.StringVar(&f.request.Receipts, "receipts", "", "`URL` of a sealable target's receipts (default: from a URL that ends in /ops/NAME)")
	flags.StringSliceVar(&f.request.NotSecret, "not-secret", nil, "`NAME` of a header, a cookie or a query parameter whose value may be stored")
	flags.DurationVar(&f.journal.retention, "retention", format.Retention, "how long the journal keeps what is finished")
	flags.BoolVar(&f.json, "json", false, "print the outcome and the answer as JSON")
	f.journal.addTo(cmd)
	f.send.addHeadersTo(cmd)
	f.send.addBudgetTo(cmd)
	return cmd
}

// check finds the mistakes of usage, before anything is opened.
func (f *callFlags) check(cmd *cobra.Command, args []string) (*httpcall.Run, error) {
	q, given := &f.request, cmd.Flags().Changed
	f.id = strings.TrimSpace(f.id) // A line end from a file must not make it another call.
	switch {
	case len(args) != 1:
		return nil, errors.New("call takes one URL")
	case f.id == "":
		return nil, errors.New("call needs --id: a name for this request that is the same each time you run it")
	case q.Kind == runner.Unsafe && f.journal.named() == "":
		return nil, errors.New("an unsafe call needs --journal or SEMEL_JOURNAL, since only the journal keeps it from being sent twice; " +
			"if the target takes idempotency keys, say --kind keyed")
	case given("key-ttl") && (f.keyTTL <= 0 || q.Kind != runner.Keyed && q.Kind != runner.Sealable):
		return nil, errors.New("--key-ttl must be above zero, and is for --kind keyed or sealable")
	case f.journal.retention <= 0:
		return nil, errors.New("--retention must be above zero")
	}
	run, err := f.send.run()
	if err != nil {
		return nil, err
	}
	// It is part of what the request means, so it is stored and compared.
	if contentType, ok := run.Headers.Values["Content-Type"]; ok {
		if given("content-type") && contentType != q.ContentType {
			return nil, errors.New("--content-type and the header Content-Type differ; give one")
		}
		q.ContentType = contentType
		delete(run.Headers.Variables, "Content-Type")
	}
	q.URL, q.Headers = args[0], run.Headers.Variables
	if err := errors.Join(payload.CheckName("id", f.id), q.Normalize()); err != nil {
		return nil, err
	}
	if f.data != "" && (q.Method == http.MethodGet || q.Method == http.MethodHead) {
		return nil, errors.New("GET and HEAD send no --data; put the parameters in the URL")
	}
	run.ID, run.KeyTTL, run.Decision = f.id, f.keyTTL, runner.Decision{By: userName(), Reason: "semel call was run again"}
	return run, nil
}

func (f *callFlags) call(cmd *cobra.Command, run *httpcall.Run) (err error) {
	ctx := cmd.Context()
	if f.request.Body, err = readData(ctx, "--data", f.data); err != nil {
		return err
	}
	return f.journal.use(ctx, true, func(r *runner.Runner) error {
		run.Runner = r
		report, err := run.Do(ctx, f.request)
		if err != nil {
			return err
		}
		ending := printReport(cmd, f.id, report, f.json)
		// No worker may ever see this journal.
		pruning, cancel := context.WithTimeout(ctx, pruneTime)
		defer cancel()
		if _, err := r.Prune(pruning); err != nil && pruning.Err() == nil {
			cmd.PrintErrln("semel: warning:", printable.Text(err.Error()))
		}
		return ending
	})
}
