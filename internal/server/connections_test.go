package server

import (
	"net/http"
	"net/http/httptest"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

func TestConnectionsAreLimitedAndIdleOnesMakeRoom(t *testing.T) {
	const n = 4
	var active, most atomic.Int64
	site := httptest.NewUnstartedServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
		if now := active.Add(1); now > n {
			most.Store(now)
		}
		time.Sleep(5 * time.Millisecond)
		active.Add(-1)
	}))
	site.Listener = limit(site.Config, site.Listener, n)
	site.Start()
	defer site.Close()
	var clients sync.WaitGroup
	for range 10 * n {
		// Each would keep its connection for good.
		client := &http.Client{Transport: &http.Transport{}, Timeout: time.Minute}
		defer client.CloseIdleConnections()
		clients.Go(func() {
			if response, err := client.Get(site.URL); err != nil {
				t.Error(err)
			} else {
				response.Body.Close()
			}
		})
	}
	if clients.Wait(); most.Load() > 0 {
		t.Errorf("%d requests ran at once, on %d connections", most.Load(), n)
	}
}
