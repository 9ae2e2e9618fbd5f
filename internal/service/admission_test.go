package service

import (
	"errors"
	"testing"
	"time"

	"github.com/semel-go/semel"
)

func TestAdmissionFollowsThePace(t *testing.T) {
	var a admission
	now := time.Now()
	// fill admits writes until one is refused, and returns how many are under way.
	fill := func() int {
		for a.active <= mostAdmitted {
			if err := a.enter(now); errors.Is(err, semel.ErrOverloaded) {
				break
			}
		}
		return a.active
	}
	for _, step := range []struct {
		name        string
		ended, want int
		after       time.Duration
	}{
		{"a burst on an idle service", 0, mostAdmitted, 0},
		{"a fast database", 1500, mostAdmitted, time.Second},
		{"one that has slowed down", 1900, 950, 4 * time.Second},
		{"one that all but stands still", 880, fewestAdmitted, time.Minute},
		{"a burst after the line has gone", fewestAdmitted, mostAdmitted, time.Minute},
	} {
		for range step.ended {
			a.leave()
		}
		now = now.Add(step.after)
		if got := fill(); got != step.want {
			t.Fatalf("%s: %d writes under way, want %d", step.name, got, step.want)
		}
	}
}

func TestAShortStallRefusesNobody(t *testing.T) {
	var a admission
	now := time.Now()
	for i := range 1024 {
		if i == 512 {
			now = now.Add(2 * sampleTime) // In which no write has ended.
		}
		if err := a.enter(now); err != nil {
			t.Fatalf("write %d: %v", i, err)
		}
	}
}
