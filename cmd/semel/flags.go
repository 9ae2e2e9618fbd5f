package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/semel-go/semel/internal/httpcall"
	"github.com/semel-go/semel/runner"
)

// choice is a flag that takes one of a few words, in any letter case.
type choice[T ~string] struct {
	value   *T
	allowed []T
}

func addChoice[T ~string](cmd *cobra.Command, value *T, name, usage string, allowed ...T) {
	c := choice[T]{value, allowed}
	cmd.Flags().Var(c, name, usage+": "+c.words())
	completeFlag(cmd, name, cobra.FixedCompletions(strings.Split(c.words(), "|"), cobra.ShellCompDirectiveNoFileComp))
}

func (c choice[T]) String() string { return string(*c.value) }

func (choice[T]) Type() string { return "string" }

func (c choice[T]) words() (words string) {
	for _, word := range c.allowed {
		words = joinSet("|", words, string(word))
	}
	return words
}

func (c choice[T]) Set(text string) error {
	if *c.value = T(strings.ToLower(strings.TrimSpace(text))); !slices.Contains(c.allowed, *c.value) {
		return fmt.Errorf("it takes %s", c.words())
	}
	return nil
}

// addDecision adds the flags that fill in the record of a decision.
func addDecision(cmd *cobra.Command, d *runner.Decision) {
	cmd.Flags().StringVar(&d.By, "by", "", "who decides (default: your user name)")
	cmd.Flags().StringVar(&d.Reason, "reason", "", "why, for the record (required for a decision)")
}

func checkDecision(cmd *cobra.Command, d *runner.Decision) error {
	if strings.TrimSpace(d.Reason) == "" {
		return fmt.Errorf("%s needs --reason, which is recorded with the decision", cmd.Name())
	}
	d.By = cmp.Or(d.By, userName())
	return nil
}

// refuseEmpty catches a shell variable that is not set, which would pass for a flag left out.
func refuseEmpty(cmd *cobra.Command, names ...string) error {
	for _, name := range names {
		if flag := cmd.Flag(name); flag.Changed && strings.TrimSpace(flag.Value.String()) == "" {
			return fmt.Errorf("--%s is empty; give it a value, or leave it out", name)
		}
	}
	return nil
}

// sendFlags are for the commands that make a semel call's requests.
type sendFlags struct {
	header, headerEnv []string
	retries           int
	timeout, deadline time.Duration
}

const maxRetries = 1000

// defaultSend also bounds the commands that have only some of the flags.
var defaultSend = sendFlags{retries: 5, timeout: 30 * time.Second, deadline: 5 * time.Minute}

func (f *sendFlags) addHeadersTo(cmd *cobra.Command) {
	cmd.Flags().StringArrayVarP(&f.header, "header", "H", nil, "a header, as `'Name: value'`; the value is never stored")
	cmd.Flags().StringArrayVar(&f.headerEnv, "header-env", nil, "a header whose value is in a variable, as `Name=VARIABLE`")
}

func (f *sendFlags) addBudgetTo(cmd *cobra.Command) {
	cmd.Flags().IntVar(&f.retries, "retries", f.retries, "how often this run may resend, where that is safe")
	cmd.Flags().DurationVar(&f.timeout, "timeout", f.timeout, "limit of one attempt")
	cmd.Flags().DurationVar(&f.deadline, "deadline", f.deadline, "limit of the whole run")
}

// run returns a run that still needs its runner and its id.
func (f *sendFlags) run() (*httpcall.Run, error) {
	switch {
	case f.retries < 0 || f.retries > maxRetries:
		return nil, fmt.Errorf("--retries takes 0 to %d", maxRetries)
	case min(f.timeout, f.deadline) <= 0 || max(f.timeout, f.deadline) > 365*24*time.Hour:
		return nil, errors.New("--timeout and --deadline must be above zero, and a year at most")
	}
	headers, err := httpcall.ParseHeaders(f.header, f.headerEnv)
	return &httpcall.Run{Headers: headers, Budget: runner.Budget{Attempts: f.retries + 1, Timeout: f.timeout, Deadline: f.deadline}}, err
}

// readData returns a flag's text or, after an @, that of a file or of standard input.
func readData(ctx context.Context, flag, text string) ([]byte, error) {
	path, isFile := strings.CutPrefix(text, "@")
	if !isFile {
		return []byte(text), nil
	}
	var data []byte
	done := make(chan error, 1)
	go func() { // An interrupt does not end the wait for a pipe.
		source, err := os.Stdin, error(nil)
		if path != "-" {
			source, err = os.Open(filepath.Clean(path))
		}
		if err == nil {
			defer source.Close()
			data, err = io.ReadAll(io.LimitReader(source, httpcall.MaxBody+1))
		}
		done <- err
	}()
	select {
	case <-ctx.Done():
		return nil, fmt.Errorf("interrupted while reading %s", flag)
	case err := <-done:
		if err != nil {
			return nil, fmt.Errorf("%s: %w", flag, err)
		} else if len(data) > httpcall.MaxBody {
			return nil, fmt.Errorf("%s is over the limit of %d bytes", flag, httpcall.MaxBody)
		}
		return data, nil
	}
}
