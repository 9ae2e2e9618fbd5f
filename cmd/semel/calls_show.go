package main

import (
	"io"
	"maps"
	"slices"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/semel-go/semel/internal/httpcall"
	"github.com/semel-go/semel/runner"
)

func showCallCommand() *cobra.Command {
	var f subjectFlags
	cmd := &cobra.Command{
		Use:     "show KEY | --id ID",
		Short:   "Show a call or a task, with its events",
		Example: `  semel calls show --id payout-2027-01 --journal payouts.db`,
		Args:    f.check,
		RunE:    f.with(func(cmd *cobra.Command, _ *runner.Runner, s subject) error { return s.print(cmd.OutOrStdout(), f.json) }),
	}
	f.addTo(cmd)
	return cmd
}

// shownCall has Request and Response for a call of semel call, and Params and Result for any other.
type shownCall struct {
	runner.Call
	Request  *shownRequest  `json:"request,omitempty"`
	Response *shownResponse `json:"response,omitempty"`
	Params   string         `json:"params,omitempty"`
	Result   string         `json:"result,omitempty"`
}

type shownRequest struct {
	Method      string            `json:"method"`
	URL         string            `json:"url"`
	ContentType string            `json:"content_type"`
	Headers     map[string]string `json:"headers,omitempty"`
	body
}

type shownResponse struct {
	Status int `json:"status"`
	body
}

type shownTask struct {
	runner.TaskRecord
	Input  string `json:"input,omitempty"`
	Result string `json:"result,omitempty"`
}

func (s subject) print(out io.Writer, asJSON bool) (err error) {
	var shown interface{ text() string }
	switch {
	case s.task != nil:
		shown = shownTask{TaskRecord: *s.task, Input: string(s.task.Input), Result: string(s.task.Result)}
	case s.own():
		q, err := httpcall.RequestOf(*s.call)
		if err != nil {
			return err
		}
		answer := httpcall.AnswerOf(*s.call)
		shown = shownCall{
			Call:     *s.call,
			Request:  &shownRequest{q.Method, q.URL, q.ContentType, q.Headers, bodyOf(q.Body)},
			Response: &shownResponse{answer.Status, bodyOf(answer.Body)},
		}
	default:
		shown = shownCall{Call: *s.call, Params: string(s.call.Params), Result: string(s.call.Result)}
	}
	if asJSON {
		return printJSON(out, shown)
	}
	_, err = io.WriteString(out, shown.text())
	return err
}

func (c shownCall) text() string {
	var t table
	t.field("Call", c.Key)
	t.field("Outcome", string(c.Outcome))
	t.field("State", joinSet(": ", string(c.State), stopReason(c.Call)))
	t.field("Cause", joinSet(": ", c.Code, c.Detail))
	t.field("Attempts", strconv.Itoa(c.Attempts))
	t.field("Due", timeText(c.Due))
	t.field("Kind", string(c.Kind))
	if q := c.Request; q != nil {
		t.field("Id", c.TaskID)
		t.field("Request", q.Method+" "+q.URL)
		for _, name := range slices.Sorted(maps.Keys(q.Headers)) {
			t.field("Header", joinSet(" from $", name, q.Headers[name]))
		}
		t.field("Body", q.Text)
		t.field("Response", joinSet(" ", statusText(c.Response.Status), c.Response.Text))
		t.field("Next", nextStep(c.Call))
		return t.String() + "\n" + timeline(c.Events)
	}
	t.field("Tool", c.Tool)
	t.field("Owner", c.Owner)
	if c.Task != "" {
		t.field("Task", c.Task+" "+c.TaskID+", with key "+runner.TaskID{Owner: c.Owner, Name: c.Task, ID: c.TaskID}.Key())
	}
	t.field("Step", c.Step)
	t.field("Origin", joinSet(", with key ", c.OriginPurpose, c.OriginKey))
	t.field("Stream", c.Stream)
	t.field("Resource", c.Resource)
	t.field("Params", c.Params)
	t.field("Result", c.Result)
	return t.String() + "\n" + timeline(c.Events)
}

func (task shownTask) text() string {
	var t table
	t.field("Task", task.Key)
	t.field("Status", joinSet(": ", string(task.Status), task.Detail))
	t.field("Owner", task.Owner)
	t.field("Name", task.Name)
	t.field("Id", task.ID)
	t.field("Due", timeText(task.Due))
	t.field("Input", task.Input)
	t.field("Result", task.Result)
	text := t.String() + "\n" + timeline(task.Events)
	if len(task.Calls) > 0 {
		text += "\n" + callTable(task.Calls).String()
	}
	return text
}

func timeline(events []runner.Event) string {
	t := table{{"TIME", "EVENT", "DETAIL"}}
	for _, e := range events {
		t.add(timeText(e.Time), string(e.Type),
			joinSet(": ", string(e.Outcome), string(e.Status), e.Code, e.Detail, labelled("as ", e.Caller), labelled("by ", e.By), e.Reason))
	}
	return t.String()
}
