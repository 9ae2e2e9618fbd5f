package scenario

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/semel-go/semel/internal/fault"
	"github.com/semel-go/semel/postgres"
	"github.com/semel-go/semel/runner"
	"github.com/semel-go/semel/sqlite"
)

const (
	childVariable = "SEMEL_SCENARIO_CHILD"
	childAnswered = "answered\n"
)

// orders is what a child reads from its standard input, which no other process can see.
type orders struct{ Journal, URL string }

// Child returns at once, unless a scenario has started this process in order to kill it. A
// program that plays scenarios must call it before anything else.
func Child() {
	if os.Getenv(childVariable) == "" {
		return
	}
	fmt.Fprintln(os.Stderr, "a scenario's child process was not killed:", runUntilKilled())
	os.Exit(1)
}

// runUntilKilled runs the task, and stands still between the reserve's answer and its record.
func runUntilKilled() error {
	var o orders
	if err := json.NewDecoder(os.Stdin).Decode(&o); err != nil {
		return err
	}
	open := sqlite.Open
	if strings.Contains(o.Journal, "://") {
		open = postgres.Open
	}
	db, err := open(o.Journal)
	if err != nil {
		return err
	}
	reserving := false
	ctx := fault.With(context.Background(), fault.Env{Reach: func(p fault.Point) error {
		if p != fault.Answered || !reserving {
			return nil
		}
		fmt.Print(childAnswered)
		_, _ = io.Copy(io.Discard, os.Stdin) // It ends if the parent dies first.
		return errors.New("the parent has gone")
	}})
	c, err := openClerk(ctx, db, o.URL, terms{authorize: func(_ context.Context, request runner.Request) error {
		reserving = request.Tool == "reserve"
		return nil
	}})
	if err != nil {
		return err
	}
	return c.run(ctx, firstTask)
}

// killChild runs this program again, and kills it once its reserve has been answered.
func (r *run) killChild(o orders) {
	if os.Getenv(childVariable) != "" { // Or each child would start the next.
		r.need(errors.New("this program does not call scenario.Child first"))
	}
	program, err := os.Executable()
	r.need(err)
	ctx, cancel := context.WithTimeout(r.ctx, 2*time.Minute)
	defer cancel()
	var complaints strings.Builder
	child := exec.CommandContext(ctx, program) //nolint:gosec // It is this very program.
	child.Env, child.Stderr = append(os.Environ(), childVariable+"=1"), &complaints
	input, err := child.StdinPipe()
	r.need(err)
	output, err := child.StdoutPipe()
	r.need(err)
	r.need(child.Start())
	// If any of these fails, the child has ended and its line is missing.
	_ = json.NewEncoder(input).Encode(o)
	line, _ := bufio.NewReader(output).ReadString('\n')
	_ = child.Process.Kill()
	if err := child.Wait(); line != childAnswered {
		r.need(fmt.Errorf("the child process did not get to its reserve: %w: %s", err, &complaints))
	}
	check(r, "the process was killed", !child.ProcessState.Success() && complaints.Len() == 0, true)
}

func playCrashAfterCommit(r *run) {
	d := r.openDepot()
	address, db, audit := r.Address, r.DB, r.Audit
	if address == "" {
		address = filepath.Join(r.Dir, "journal.db")
		db, audit = r.open(address), r.open(address)
	}
	r.killChild(orders{address, d.url})
	f := d.read(audit, firstTask)
	d.expect(f, "has committed and answered; the caller's process was killed", standing{runner.Running, 4, runner.Unknown}, 4, reservedOnce())
	check(r, "the journal has the reserve as pending", f.state.Pending, new(reserving(oneCamera)))

	// A minute on, the dead process's leases have run out.
	later := fault.With(r.ctx, fault.Env{Now: func() time.Time { return time.Now().Add(time.Minute) }})
	var last runner.AgentState
	c, err := openClerk(later, db, d.url, terms{watch: func(s runner.AgentState) { last = s }})
	r.need(err)
	checkError(r, "a new process completes the task", c.run(r.ctx, firstTask), nil)
	f = d.read(audit, firstTask)
	d.expectReplayed(f)
	last.Decisions++ // The one to finish.
	replayed, _ := json.Marshal(f.state)
	live, _ := json.Marshal(last)
	check(r, "replaying the events gives the state that the policy saw", string(replayed), string(live))
}
