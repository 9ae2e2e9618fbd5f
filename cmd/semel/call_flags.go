package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/semel-go/semel/internal/httpcall"
	"github.com/semel-go/semel/runner"
)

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
