package main

import (
	"bufio"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/semel-go/semel/internal/server/servertest"
	"github.com/semel-go/semel/internal/testdb"
)

const inventory = "../../examples/inventory/inventory.yaml"

const builtVersion = "v1.2.3-test"

// binary is the command as users build it.
var binary string

func TestMain(m *testing.M) {
	folder, err := os.MkdirTemp("", "semel-test")
	if err != nil {
		panic(err)
	}
	binary = filepath.Join(folder, "semel")
	info, _ := debug.ReadBuildInfo()
	race := slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
	if out, err := exec.Command("go", "build", fmt.Sprint("-race=", race), "-buildvcs=false", "-ldflags=-X main.version="+builtVersion, "-o", binary, ".").CombinedOutput(); err != nil {
		panic(fmt.Sprintf("building the command: %v\n%s", err, out))
	}
	testdb.Main(servertest.Twice{M: m, After: func() { _ = os.RemoveAll(folder) }})
}

func command(ctx context.Context, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, binary, args...)
	cmd.Env = append(os.Environ(), "GORACE=halt_on_error=1 atexit_sleep_ms=0")
	return cmd
}

// process is a running semel serve.
type process struct {
	servertest.Client
	cmd *exec.Cmd
	// stopping and exited are closed when it has begun to stop, and when it has ended.
	stopping, exited chan struct{}
}

// launch starts n servers together, and returns once each has logged its URL.
func launch(t *testing.T, n int, file string, d testdb.Database, flags ...string) []*process {
	t.Helper()
	processes, urls := make([]*process, n), make([]chan string, n)
	for i := range processes {
		p := &process{stopping: make(chan struct{}), exited: make(chan struct{})}
		p.T, p.cmd = t, command(t.Context(), append([]string{"serve", file, "--db", d.Address, "--listen", "127.0.0.1:0"}, flags...)...)
		log, err := p.cmd.StderrPipe()
		if err == nil {
			err = p.cmd.Start()
		}
		if err != nil {
			t.Fatal(err)
		}
		processes[i], urls[i] = p, make(chan string, 1)
		go p.follow(bufio.NewScanner(log), urls[i])
		t.Cleanup(func() { <-p.exited }) // The end of the test's context kills it.
	}
	for i, p := range processes {
		if p.URL = servertest.Await(t, urls[i]); p.URL == "" {
			t.Fatal("the server ended before it served")
		}
	}
	return processes
}

func (p *process) follow(log *bufio.Scanner, url chan<- string) {
	for log.Scan() {
		p.T.Log(log.Text())
		if _, address, found := strings.Cut(log.Text(), " url="); found {
			url <- address
		} else if strings.Contains(log.Text(), "msg=stopping") {
			close(p.stopping)
		}
	}
	close(url)
	if err := p.cmd.Wait(); p.cmd.ProcessState.ExitCode() > 0 {
		p.T.Errorf("the server failed: %v", err)
	}
	close(p.exited)
}

func (p *process) signal(s syscall.Signal) {
	if err := p.cmd.Process.Signal(s); err != nil {
		p.T.Errorf("sending %v: %v", s, err)
	}
}

// ends waits for the process, and checks how it ended.
func (p *process) ends(how string) {
	p.T.Helper()
	if servertest.Await(p.T, p.exited); p.cmd.ProcessState.String() != how {
		p.T.Errorf("the server ended with %v, want %s", p.cmd.ProcessState, how)
	}
}

// together releases n calls at once, and returns their answers.
func together(n int, call func(i int) servertest.Answer) []servertest.Answer {
	answers, start := make([]servertest.Answer, n), make(chan struct{})
	var calls sync.WaitGroup
	for i := range n {
		calls.Go(func() {
			<-start
			answers[i] = call(i)
		})
	}
	close(start)
	calls.Wait()
	return answers
}
