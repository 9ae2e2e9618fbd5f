package service

import (
	"fmt"
	"sync"
	"time"

	"github.com/semel-go/semel"
	"github.com/semel-go/semel/internal/store"
)

// The writes under way are kept to what the database has lately done in backlogTime, and within
// these bounds. More would only wait, and take memory.
const (
	fewestAdmitted = 128
	mostAdmitted   = 2048
	backlogTime    = 2 * time.Second
	// sampleTime spans many commits, which end their writes in bursts.
	sampleTime = 250 * time.Millisecond
)

// admission refuses at once the writes that a service could not do soon.
type admission struct {
	mu     sync.Mutex
	active int
	// limit is the most until the service has been busy for a sample. The pace of one that is not
	// busy says nothing of what it can do.
	limit int
	// since is the start of the sample, and ended counts the writes that have ended in it.
	since time.Time
	ended int
}

func (a *admission) enter(now time.Time) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.active < fewestAdmitted/2 {
		a.limit, a.since, a.ended = mostAdmitted, now, 0
	} else if took := now.Sub(a.since); took >= sampleTime {
		paced := int(time.Duration(a.ended) * backlogTime / took)
		// It takes backlogTime to fall all the way, so that a short stall refuses nobody.
		lowest := a.limit - int(mostAdmitted*took/backlogTime)
		a.limit, a.since, a.ended = min(mostAdmitted, max(fewestAdmitted, paced, lowest)), now, 0
	}
	if a.active >= a.limit {
		return fmt.Errorf("%w: %w", semel.ErrOverloaded, &store.Error{Class: store.Unavailable, Reason: fmt.Sprintf("%d writes are waiting already", a.active)})
	}
	a.active++
	return nil
}

func (a *admission) leave() {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.active--
	a.ended++
}
