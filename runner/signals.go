package runner

import (
	"context"
	"slices"
	"sync"
)

// signals tells those who wait in this process that a task has ended.
type signals struct {
	mu      sync.Mutex
	waiting map[string][]*context.CancelFunc
}

func (s *signals) subscribe(key string, f context.CancelFunc) (cancel func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.waiting == nil {
		s.waiting = map[string][]*context.CancelFunc{}
	}
	s.waiting[key] = append(s.waiting[key], &f)
	return func() {
		f()
		s.mu.Lock()
		defer s.mu.Unlock()
		if s.waiting[key] = slices.DeleteFunc(s.waiting[key], func(other *context.CancelFunc) bool { return other == &f }); len(s.waiting[key]) == 0 {
			delete(s.waiting, key)
		}
	}
}

func (s *signals) signal(key string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, f := range s.waiting[key] {
		(*f)()
	}
}
