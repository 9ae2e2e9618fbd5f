package check

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/semel-go/semel/internal/fault"
)

const (
	startWait = time.Minute
	// stopWait bounds each wait for the server to end.
	stopWait  = 5 * time.Second
	maxOutput = 64 << 10
)

// server is the file's start command. No other process is ever signalled.
type server struct {
	*run
	cmd *exec.Cmd
	// exited is closed once cmd has ended and its output is complete.
	exited chan struct{}
}

// tail keeps the end of a process's output.
type tail []byte

func (t *tail) Write(p []byte) (int, error) {
	*t = append(*t, p...)
	*t = (*t)[max(0, len(*t)-maxOutput):]
	return len(p), nil
}

// start returns once the server answers the read of the count.
func (s *server) start(ctx context.Context) error {
	ready, err := s.file.reading(s.file.Count, s.first)
	if err != nil {
		return err
	}
	if s.target.listening(ctx) {
		return fmt.Errorf("something listens at %s already; stop it, or remove start from the file", s.target.address)
	}
	cmd, exited, output := shell(s.file.Start), make(chan struct{}), new(tail)
	cmd.Dir, cmd.Stdout, cmd.Stderr, cmd.WaitDelay = filepath.Dir(s.file.path), output, output, time.Second
	if err := cmd.Start(); err != nil {
		return fmt.Errorf("the start command cannot run: %w", err)
	}
	s.cmd, s.exited = cmd, exited
	go func() {
		_ = cmd.Wait() // ProcessState tells how it ended.
		close(exited)
	}()

	starting, cancel := context.WithTimeout(ctx, startWait)
	defer cancel()
	for wait := poll; ; wait = min(2*wait, 200*time.Millisecond) {
		a := s.target.exchange(starting, ready)
		if a.err == nil && a.status < http.StatusInternalServerError {
			return nil
		}
		if s.ended() {
			return fmt.Errorf("the start command ended (%v) before it answered at %s; it must stay in the foreground. It said: %s",
				cmd.ProcessState, s.target.address, s.lastWords(*output))
		}
		if fault.Sleep(starting, wait) != nil {
			return fmt.Errorf("the server at %s was not ready within %v: %s", s.target.address, startWait, s.show(a.String()))
		}
	}
}

func (s *server) lastWords(output tail) string {
	text := s.hide(strings.TrimSpace(string(output)))
	return s.show(text[max(0, len(text)-maxShown/2):])
}

func (s *server) ended() bool {
	select {
	case <-s.exited:
		return true
	default:
		return false
	}
}

// kill ends the command and its children without warning, and makes sure that they were the server.
func (s *server) kill(ctx context.Context) error {
	if s.ended() {
		return errors.New("the start command has ended by itself; it must stay in the foreground")
	}
	s.end()
	for deadline := time.Now().Add(stopWait); s.target.listening(ctx); {
		if time.Now().After(deadline) || fault.Sleep(ctx, 10*poll) != nil {
			return errors.New("the server still listens after its start command was killed; it must be a child of that command")
		}
	}
	return nil
}

// stop lets the server end in good order, unless the run was interrupted.
func (s *server) stop(ctx context.Context) {
	if s.cmd != nil {
		terminate(s.cmd.Process)
		s.await(ctx.Done())
		s.end()
	}
}

func (s *server) end() {
	killAll(s.cmd.Process)
	s.await(nil)
	s.cmd = nil // Its id may soon be another process's.
}

func (s *server) await(interrupted <-chan struct{}) {
	select {
	case <-s.exited:
	case <-interrupted:
	case <-time.After(stopWait):
	}
}
