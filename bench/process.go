package main

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"time"
)

// The folders of the programs that the benchmark builds, from its own.
const (
	semelCommand = "../cmd/semel"
	postCommand  = "./post"
)

// programs is the folder that they are built into, for as long as the run lasts.
var programs string

// built returns the path of a program, which it builds the first time, in the program's own module.
func built(ctx context.Context, source string) (string, error) {
	binary := filepath.Join(programs, filepath.Base(source))
	if _, err := os.Stat(binary); err == nil {
		return binary, nil
	}
	if out, err := exec.CommandContext(ctx, "go", "build", "-C", source, "-o", binary, ".").CombinedOutput(); err != nil {
		return "", fmt.Errorf("%w: %s", err, out)
	}
	return binary, nil
}

// process is a running server.
type process struct {
	pid     int
	address string
	startup time.Duration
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
	s.server, s.connect = &process{pid: cmd.Process.Pid, address: address[1], startup: time.Since(started)}, s.dialServer
	go relay(log)
	return nil
}

// relay shows the start of a server's log. Under overload it may have a line for each request.
func relay(log *bufio.Reader) {
	for range 5 {
		line, _ := log.ReadString('\n')
		fmt.Fprint(os.Stderr, line)
	}
	_, _ = io.Copy(io.Discard, log) // It ends with the server.
}

// peakMiB returns the most memory that has been resident, or 0 where the system is not Linux.
func (p *process) peakMiB() int {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", p.pid))
	peak := peakMemory.FindSubmatch(status)
	if peak == nil {
		return 0
	}
	kib, _ := strconv.Atoi(string(peak[1]))
	return kib >> 10
}
