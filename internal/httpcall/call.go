package httpcall

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/semel-go/semel/internal/fault"
	"github.com/semel-go/semel/runner"
)

// These names make each call's key, so they never change.
const (
	owner    = "semel-call"
	taskName = "semel-call"
	toolName = "semel-call"
	stepName = "request"
)

const (
	// Lease is for the runner's Config. It is how long the run after a kill has to wait.
	Lease = 3 * time.Second
	// grace is how long a run may go on past its deadline, to seal what the deadline cut short.
	grace = 3 * time.Second
	poll  = 50 * time.Millisecond
)

// TaskKey returns the key of the task behind an id.
func TaskKey(id string) string { return runner.TaskID{Owner: owner, Name: taskName, ID: id}.Key() }

// Made reports a call that this package made.
func Made(c runner.Call) bool { return c.Owner == owner && c.Task == taskName && c.Tool == toolName }

// Run is one process's turn at one id. It defines a task on its Runner, so neither serves twice.
type Run struct {
	Runner  *runner.Runner
	ID      string
	Headers Headers
	// Budget holds for this run alone. Its Deadline must be set.
	Budget runner.Budget
	// KeyTTL is 0 for what the call already has, or else the default.
	KeyTTL time.Duration
	// Decision is recorded with whatever the run does to a stored call.
	Decision runner.Decision

	ends time.Time
	// notSecret is what this run declares, beside what the stored request does.
	notSecret []string
	target    *target
	task      *runner.Task[Request, struct{}]
}

// Report is how a run has left a call.
type Report struct {
	// Call has only an Outcome if none is stored.
	runner.Call
	// Obstacle, if set, is why the run did not send it, or did not go on.
	Obstacle error
}

var (
	errBusy        = errors.New("another process is at work on this call, or was until a moment ago")
	errInterrupted = errors.New("the run was interrupted")
	errDeadline    = errors.New("the run reached its deadline")
)

// Do makes the request, resumes it, or finds its stored answer. An error says nothing of the outcome.
func (r *Run) Do(ctx context.Context, q Request) (Report, error) {
	ctx, cancel := r.begin(ctx)
	defer cancel()
	r.notSecret = q.NotSecret
	record, err := r.Runner.Task(ctx, TaskKey(r.ID))
	if err == nil {
		if q, err = stored(record, q); err != nil { // Before any wait, and before a retry is granted.
			return Report{}, err
		}
		if record, err = r.await(ctx); err != nil {
			return r.report(ctx, err)
		}
	} else if !errors.Is(err, runner.ErrNotFound) {
		return Report{}, err
	}
	if len(record.Calls) > 0 {
		return r.report(ctx, r.resume(ctx, q, record.Calls[0]))
	}
	header, err := r.Headers.resolve(q.Headers)
	if err != nil {
		return Report{}, fmt.Errorf("%w; nothing was sent", err)
	}
	if record.Key != "" && len(header) > len(q.Headers) { // No event of a call could name it yet.
		return Report{}, errors.New("this id was first used with fewer headers; nothing was sent")
	}
	r.define(q, header)
	if err = r.play(ctx, q); err == nil && record.Key != "" {
		err = r.outliveDeadline(ctx, q)
	}
	return r.report(ctx, err)
}

// outliveDeadline follows a run that stored the id and no call. Under that run's deadline, the
// call may have stopped before its first attempt.
func (r *Run) outliveDeadline(ctx context.Context, q Request) error {
	_, c, err := r.take(ctx)
	if err != nil || c.State != runner.Parked || c.Attempts > 0 {
		return err
	}
	if err := r.grant(ctx, c); err != nil {
		return err
	}
	return r.play(ctx, q)
}

func (r *Run) begin(ctx context.Context) (context.Context, context.CancelFunc) {
	r.ends = time.Now().Add(r.Budget.Deadline)
	return context.WithDeadline(ctx, r.ends.Add(grace))
}

// stored returns the task's request, if that is the one wanted.
func stored(record runner.TaskRecord, wanted Request) (Request, error) {
	if record.Input == nil {
		ending := map[runner.Status]string{runner.Completed: "was applied", runner.ToolError: "had no effect"}[record.Status]
		return wanted, fmt.Errorf("the id %q was used for a call that %s, whose request and answer are past retention; nothing was sent",
			record.ID, cmp.Or(ending, "ended as "+string(record.Status)))
	}
	q, err := decodeRequest(record.Input)
	if part := q.difference(wanted); err == nil && part != "" {
		err = fmt.Errorf("the id %q was used for a request with another %s; nothing was sent. Repeat that request, or give a new one a new id", record.ID, part)
	}
	return q, err
}

// held reports that some process has a lease on a task that has not got its answer.
func held(record runner.TaskRecord) bool {
	leased := record.Status == runner.Running && time.Now().Before(record.Due)
	if len(record.Calls) == 0 {
		return leased
	}
	c := record.Calls[0]
	return c.State != runner.Done && (leased || c.State == runner.Sending && time.Now().Before(c.Due))
}

// await returns the task once no other process has it, so that runs take turns.
func (r *Run) await(ctx context.Context) (runner.TaskRecord, error) {
	for {
		record, err := r.Runner.Task(ctx, TaskKey(r.ID))
		switch {
		case err != nil || !held(record):
			return record, err
		case time.Now().After(r.ends):
			return record, errBusy
		}
		if err := fault.Sleep(ctx, poll); err != nil {
			return record, err
		}
	}
}

// resume gives a stored call this run's budget, if that is safe.
func (r *Run) resume(ctx context.Context, q Request, c runner.Call) error {
	if c.State == runner.Done {
		return r.close(ctx, q)
	}
	if c.State == runner.Pending { // The wait may be one that the target asked for.
		if c.Due.After(r.ends) {
			return fmt.Errorf("its next attempt is due at %s, which is after the deadline", c.Due.Format(time.RFC3339))
		}
		if err := fault.Sleep(ctx, time.Until(c.Due)); err != nil {
			return err
		}
	}
	if err := r.equip(q, c); err != nil {
		return err
	}
	refusal := r.grant(ctx, c)
	if refusal != nil && !errors.Is(refusal, runner.ErrState) {
		return refusal
	}
	return cmp.Or(r.play(ctx, q), refusal) // What may not be resent may still be sealed.
}

// equip readies the run to make requests about a stored call.
func (r *Run) equip(q Request, c runner.Call) error {
	header, suffix, err := r.Headers.resend(q, c)
	if err != nil && (c.Kind != runner.Unsafe || !c.InDoubt()) { // That one is never sent, whatever it has.
		return err
	}
	r.Decision.Reason, r.KeyTTL = r.Decision.Reason+suffix, cmp.Or(r.KeyTTL, c.KeyTTL)
	r.define(q, header)
	if err != nil {
		r.target.Credentials = func(context.Context, runner.Attempt, http.Header) error { return err } // An operator may settle it as unsent meanwhile.
	}
	return nil
}

func (r *Run) grant(ctx context.Context, c runner.Call) error {
	budget := r.Budget
	budget.Deadline = max(time.Until(r.ends), time.Nanosecond)
	_, err := r.Runner.Retry(ctx, c.Key, budget, r.Decision)
	return err
}

func (r *Run) define(q Request, header http.Header) {
	r.target = r.newTarget(q, header)
	tool := runner.Tool[Request, []byte]{Name: toolName, Kind: q.Kind, Target: r.target}
	if q.Kind == runner.Keyed || q.Kind == runner.Sealable {
		tool.KeyTTL = r.KeyTTL
	}
	send := runner.Register(r.Runner, tool)
	r.task = runner.Define(r.Runner, taskName, r.Budget, func(ctx context.Context, run *runner.Run, q Request) (struct{}, error) {
		_, err := send.Call(ctx, run, stepName, q)
		return struct{}{}, err
	})
}

// close ends the task of a call that is done, so that retention reaches it. It sends nothing.
func (r *Run) close(ctx context.Context, q Request) error {
	if r.task == nil {
		r.define(q, nil)
	}
	return r.play(ctx, q)
}
