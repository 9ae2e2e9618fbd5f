package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os/exec"
)

// post is one write that a process sends to semel serve.
type post struct{ url, key, body, database string }

// A contender here is a process for each write.
var (
	semelCall = contender{name: "semel call", receipts: semelReceipts, start: startProcesses(semelCommand, func(p post) []string {
		journal := []string{"--journal", p.database + ".journal"}
		if isPostgres(p.database) {
			journal = []string{"--journal", p.database, "--schema", "journal"}
		}
		return append([]string{"call", p.url, "--id", p.key, "--kind", "sealable", "--data", p.body}, journal...)
	})}
	plainPost = contender{name: byHandName, receipts: semelReceipts, start: startProcesses(postCommand, func(p post) []string {
		return []string{p.url, p.key, p.body}
	})}
	curl = contender{name: "curl", receipts: semelReceipts, start: startProcesses("", func(p post) []string {
		return []string{"-q", "-sSf", "--noproxy", "*", p.url, "-H", "Content-Type: application/json", "-H", "Idempotency-Key: " + p.key, "-d", p.body}
	})}
)

// startProcesses runs the program that is built from source or, if that is empty, curl.
func startProcesses(source string, args func(post) []string) starter {
	return func(ctx context.Context, s *system, database string) error {
		program, err := exec.LookPath("curl")
		if source != "" {
			program, err = built(ctx, source)
		}
		if err == nil {
			err = startSemelServe()(ctx, s, database)
		}
		if err != nil {
			return err
		}
		url := "http://" + s.server.address + writePath
		s.server = nil // Its memory is not the contender's.
		s.share(doer{write: func(ctx context.Context, key string, d debit) error {
			out, err := exec.CommandContext(ctx, program, args(post{url, key, "{" + s.encode(d) + "}", database})...).CombinedOutput()
			if err != nil || !bytes.HasPrefix(out, []byte(balanceAnswer)) {
				return errors.Join(fmt.Errorf("it said %q", out), err)
			}
			return nil
		}})
		return nil
	}
}
