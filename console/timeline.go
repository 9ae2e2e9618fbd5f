package console

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/semel-go/semel/runner"
)

const maxMoments = 300

// timeline holds the latest events of a call or a task, oldest first.
type timeline struct {
	Moments []moment
	Omitted int64
}

// moment is an event in words.
type moment struct {
	runner.Event
	Title string
	// Tone names its colour, as an outcome does.
	Tone string
	// Step and Key name its call, in a task's timeline.
	Step, Key string
	// Took is the length of the attempt that it ends, and Wait that of the pause that it starts.
	Took, Wait time.Duration
	// rank orders the events of one millisecond.
	rank int
}

var callTitles = map[runner.EventType]string{
	runner.EventPrepared:   "Stored with its key",
	runner.EventIdentified: "The target named its scope",
	runner.EventStopped:    "Gave up",
	runner.EventProbed:     "Asked the target what became of it",
	runner.EventUnsettled:  "That settled nothing",
	runner.EventResumed:    "Resumed with its task",
	runner.EventAbandoned:  "Its task went on without it",
	runner.EventRetried:    "Retry ordered",
	runner.EventAsked:      "Question to the target ordered",
	runner.EventCancelled:  "Cancelled",
}

var failureTitles = map[runner.Outcome]string{
	runner.Unknown: "No final answer: it may have run",
	runner.Refused: "Turned away before it ran",
	runner.Unsent:  "It never left",
}

func timelineOf(task []runner.Event, calls ...runner.Call) (t timeline) {
	for _, e := range task {
		m := moment{Event: e, Title: "Task " + words(e.Type)}
		switch e.Type {
		case runner.EventStarted, runner.EventResumed:
			m.rank = -1
		case runner.EventEnded, runner.EventStopped, runner.EventClosed:
			m.rank, m.Tone = 1, string(e.Status)
		case runner.EventReleased:
			m.Title = "Task handed to a worker"
		default:
		}
		t.Moments = append(t.Moments, m)
	}
	for _, c := range calls {
		for _, m := range momentsOf(c) {
			if task != nil {
				m.Step, m.Key = c.Step, c.Key
			}
			t.Moments = append(t.Moments, m)
		}
	}
	if task != nil { // A call's own order is certain, whatever the clocks said.
		slices.SortStableFunc(t.Moments, func(a, b moment) int { return cmp.Or(a.Time.Compare(b.Time), a.rank-b.rank) })
	}
	omitted := max(0, len(t.Moments)-maxMoments)
	return timeline{t.Moments[omitted:], int64(omitted)}
}

func momentsOf(c runner.Call) []moment {
	moments, attempts := make([]moment, len(c.Events)), 0
	var sent time.Time
	for i, e := range c.Events {
		m := moment{Event: e, Title: cmp.Or(callTitles[e.Type], words(e.Type)), Tone: string(e.Outcome)}
		switch e.Type {
		case runner.EventAttemptStarted:
			attempts++
			m.Title, m.Tone, sent = fmt.Sprintf("Attempt %d", attempts), "sending", e.Time
		case runner.EventProbed:
			m.Tone, sent = "sending", e.Time
		case runner.EventTransient:
			m.Title = failureTitles[e.Outcome]
		case runner.EventObserved:
			m.Title = "Answer: " + words(e.Outcome)
		case runner.EventDecided:
			m.Title = "Settled as " + words(e.Outcome)
		case runner.EventStopped:
			m.Tone = "parked"
		default:
		}
		if e.Type == runner.EventTransient || e.Type == runner.EventUnsettled || e.Type == runner.EventObserved {
			if !sent.IsZero() {
				m.Took, sent = e.Time.Sub(sent), time.Time{}
			}
			if !e.Until.IsZero() {
				m.Wait = e.Until.Sub(e.Time)
			}
		}
		moments[i] = m
	}
	return moments
}
