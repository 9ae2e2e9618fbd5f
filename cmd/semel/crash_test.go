package main

import (
	"fmt"
	"net/http"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/semel-go/semel/internal/server/servertest"
	"github.com/semel-go/semel/internal/testdb"
)

const callers = 16

func deposit(p *process, key string) servertest.Answer {
	return p.Write("deposit", key, `{"amount":1,"note":"`+key+`"}`)
}

// loadAndKill sends deposits without pause, and kills the server once it has answered so
// many. It returns each caller's answers by key; every caller's last request got none.
func loadAndKill(p *process, round int, answered int64) []map[string]servertest.Answer {
	sent := make([]map[string]servertest.Answer, callers)
	var count atomic.Int64
	var load sync.WaitGroup
	for caller := range sent {
		sent[caller] = map[string]servertest.Answer{}
		load.Go(func() {
			for i := 0; ; i++ {
				key := fmt.Sprintf("%d-%d-%d", round, caller, i)
				a := deposit(p, key)
				if sent[caller][key] = a; a.Err != nil {
					return
				}
				if a.Fresh("applied"); count.Add(1) == answered {
					p.signal(syscall.SIGKILL)
				}
			}
		})
	}
	load.Wait()
	p.ends("signal: killed")
	return sent
}

func TestKillUnderLoad(t *testing.T) {
	t.Parallel()
	file, d := servertest.File(t, servertest.Bank), servertest.Database(t)
	var sent [][]map[string]servertest.Answer
	for round, answered := range []int64{1, 30, 70, 110, 150} {
		sent = append(sent, loadAndKill(launch(t, 1, file, d)[0], round, answered))
	}

	p := launch(t, 1, file, d)[0]
	var keys atomic.Int64
	var resend sync.WaitGroup
	for caller := range callers {
		resend.Go(func() {
			for _, round := range sent {
				for key, before := range round[caller] {
					keys.Add(1)
					if again := deposit(p, key); before.Err == nil {
						again.Replays(before)
					} else if again.Status != http.StatusOK {
						t.Errorf("key %s is stuck: %v", key, again)
					}
				}
			}
		})
	}
	resend.Wait()

	audit := d.Audit(t)
	for _, query := range []string{
		"SELECT balance FROM accounts", "SELECT count(*) FROM entries", "SELECT count(DISTINCT note) FROM entries", "SELECT count(*) FROM semel_receipts",
	} {
		if got := testdb.Value[int64](t, audit, query); got != keys.Load() {
			t.Errorf("%s gives %d, for %d keys", query, got, keys.Load())
		}
	}
}
