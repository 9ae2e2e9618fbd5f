package main

import (
	"bufio"
	"context"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"time"

	"github.com/semel-go/semel/sqlite"
)

//go:embed service.yaml
var serviceFile []byte

// startSemelServe builds the real command and runs it.
func startSemelServe(ctx context.Context, s *system, database string, stored int) error {
	var filler system
	_, err := openLedger(ctx, &filler, sqlite.Open, database, stored)
	if err = errors.Join(err, filler.close()); err != nil {
		return err
	}
	binary, file := filepath.Join(filepath.Dir(database), "semel"), filepath.Join(filepath.Dir(database), "service.yaml")
	build := exec.CommandContext(ctx, "go", "build", "-C", "..", "-o", binary, "./cmd/semel")
	if out, err := build.CombinedOutput(); err != nil {
		return fmt.Errorf("%w: %s", err, out)
	}
	if err := os.WriteFile(file, serviceFile, 0o600); err != nil {
		return err
	}
	return s.spawn(exec.CommandContext(ctx, binary, "serve", file, "--db", database, "--listen", "127.0.0.1:0"))
}

// startServer runs one of this program's own servers in a process of its own.
func startServer(name string) starter {
	return func(ctx context.Context, s *system, database string, stored int) error {
		var filler system
		_, err := servers[name](ctx, &filler, database, stored)
		if err = errors.Join(err, filler.close()); err != nil {
			return err
		}
		self, err := os.Executable()
		if err != nil {
			return err
		}
		return s.spawn(exec.CommandContext(ctx, self, "-serve", name, database))
	}
}

var servers = map[string]func(ctx context.Context, s *system, database string, stored int) (http.Handler, error){
	"by hand":     byHandHandler,
	"middleware":  middlewareHandler,
	"semelmcp":    semelTools,
	"MCP by hand": byHandTools,
}

func byHandHandler(ctx context.Context, s *system, database string, stored int) (http.Handler, error) {
	h, err := openByHand(ctx, s, database, stored)
	return debitHandler(func(r *http.Request, d debit) ([]byte, error) {
		return h.do(r.Context(), r.Header.Get("Idempotency-Key"), d)
	}), err
}

// debitHandler is the HTTP around a debit.
func debitHandler(do func(*http.Request, debit) ([]byte, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		var d debit
		if err := json.NewDecoder(http.MaxBytesReader(w, r.Body, 1<<20)).Decode(&d); err != nil || d.Amount < 1 {
			http.Error(w, "bad request", http.StatusBadRequest)
			return
		}
		result, err := do(r, d)
		if err != nil {
			http.Error(w, err.Error(), http.StatusInternalServerError)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		_, _ = w.Write(result)
	}
}

func runServer(ctx context.Context, name, database string) error {
	var s system
	defer s.close() // Until then, it keeps what the handler needs alive.
	handler, err := servers[name](ctx, &s, database, 0)
	if err != nil {
		return err
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	fmt.Fprintf(os.Stderr, "http://%s\n", listener.Addr())
	return (&http.Server{Handler: handler, ReadHeaderTimeout: time.Minute}).Serve(listener)
}

var (
	announcement = regexp.MustCompile(`http://(127\.0\.0\.1:\d+)`)
	peakMemory   = regexp.MustCompile(`VmHWM:\s*(\d+) kB`)
)

// spawn starts a server and waits until it names its address.
func (s *system) spawn(cmd *exec.Cmd) error {
	stderr, err := cmd.StderrPipe()
	if err != nil {
		return err
	}
	started := time.Now()
	if err := cmd.Start(); err != nil {
		return err
	}
	s.onClose(func() error {
		defer cmd.Wait() //nolint:errcheck // It was killed.
		return cmd.Process.Kill()
	})
	log := bufio.NewReader(stderr)
	line, _ := log.ReadString('\n')
	address := announcement.FindStringSubmatch(line)
	if address == nil {
		return fmt.Errorf("the server said %q", line)
	}
	startup := time.Since(started)
	go io.Copy(os.Stderr, log) //nolint:errcheck // It ends with the server.
	s.connect = func() (doer, error) { return s.dial(address[1]) }
	s.note = func() string {
		note := fmt.Sprintf("started in %d ms", startup.Milliseconds())
		status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", cmd.Process.Pid)) // Only Linux has it.
		if peak := peakMemory.FindSubmatch(status); peak != nil {
			kib, _ := strconv.Atoi(string(peak[1]))
			note += fmt.Sprintf(", peak memory %d MiB", kib>>10)
		}
		return note
	}
	return nil
}
