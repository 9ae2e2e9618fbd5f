package wire_test

import (
	"context"
	"errors"
	"runtime"
	"sync"
	"testing"

	"github.com/semel-go/semel/internal/wire"
)

func TestLargeBodiesTakeTurnsToBeParsed(t *testing.T) {
	large, entered, finish := make([]byte, 1<<20), make(chan struct{}), make(chan struct{})
	var parsers sync.WaitGroup
	for range runtime.GOMAXPROCS(0) {
		parsers.Go(func() {
			_, _ = wire.Examine(t.Context(), large, func() (bool, error) {
				entered <- struct{}{}
				<-finish
				return true, nil
			})
		})
		<-entered
	}
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	parse := func() (bool, error) { return true, nil }
	if ran, err := wire.Examine(ended, large, parse); ran || !errors.Is(err, context.Canceled) {
		t.Errorf("one more large body: parsed %v, %v", ran, err)
	}
	if ran, _ := wire.Examine(ended, []byte("{}"), parse); !ran {
		t.Error("a small body had to wait")
	}
	close(finish)
	parsers.Wait()
	if ran, _ := wire.Examine(t.Context(), large, parse); !ran {
		t.Error("the turns were not given back")
	}
}
