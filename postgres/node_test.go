//go:build unix

package postgres_test

import (
	"bufio"
	"cmp"
	"context"
	"database/sql"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"log/slog"
	"net"
	"net/http"
	"os"
	osexec "os/exec"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/semel-go/semel"
	"github.com/semel-go/semel/internal/testdb"
	"github.com/semel-go/semel/postgres"
	"github.com/semel-go/semel/semelhttp"
)

const (
	nodeVariable = "SEMEL_TEST_NODE"
	nodeTimeout  = 3 * time.Second
)

func init() {
	nodeMain = func() {
		if config := os.Getenv(nodeVariable); config != "" {
			log.Fatal(serveNode(config))
		}
	}
}

// serveNode prints its address, and then the key of each request that asks it to stall.
func serveNode(config string) error {
	var d testdb.Database
	if err := json.Unmarshal([]byte(config), &d); err != nil {
		return err
	}
	open := postgres.Open
	if !d.Tuned {
		open = func(url string) (*sql.DB, error) { return sql.Open("pgx", url) }
	}
	db, err := open(d.Address)
	if err != nil {
		return err
	}
	db.SetMaxIdleConns(8)
	ledger, err := semel.Open(context.Background(), db, semel.Config{Timeout: nodeTimeout, LockWait: nodeTimeout / 6, ManualPrune: true})
	if err != nil {
		return err
	}
	receiver := semelhttp.New(ledger, semelhttp.Config{Caller: func(*http.Request) (string, error) { return caller, nil }, Logger: slog.New(slog.DiscardHandler)})
	mux := http.NewServeMux()
	mux.Handle("/receipts/", receiver.Receipts())
	options := semelhttp.Options{AnyHost: true, Lane: func(r *http.Request) string { return r.Header.Get("Lane") }}
	mux.Handle("POST /effects", receiver.Middleware(purpose, options)(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		ctx, key := r.Context(), r.Header.Get("Idempotency-Key")
		var id int64
		if err := semelhttp.Tx[*sql.Tx](ctx).QueryRowContext(ctx, insertEffect, key).Scan(&id); err != nil {
			semelhttp.Error(w, r, err)
			return
		}
		if r.Header.Get("Stall") != "" {
			fmt.Println(key)
			<-ctx.Done()
		}
		fmt.Fprint(w, id)
	})))
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	fmt.Println(listener.Addr())
	go func() {
		_, _ = io.Copy(io.Discard, os.Stdin) // It ends when the test does, however that ends.
		os.Exit(0)
	}()
	return http.Serve(listener, mux)
}

// node is a server process.
type node struct {
	database testdb.Database
	// lane is the one that its writes ask for, if any.
	lane    string
	address atomic.Value
	cmd     *osexec.Cmd
	lines   chan string
}

// newNodes starts two nodes on package postgres, the first with a lane, and one on a foreign handle.
func newNodes(t *testing.T, url string) []*node {
	t.Helper()
	nodes := make([]*node, 3)
	for i := range nodes {
		n := &node{database: testdb.Database{Postgres: true, Tuned: i < 2, Address: url}}
		n.start(t)
		t.Cleanup(func() { n.kill(t) })
		nodes[i] = n
	}
	nodes[0].lane = "one"
	return nodes
}

func (n *node) start(t *testing.T) {
	t.Helper()
	config, err := json.Marshal(n.database)
	check(t, err)
	program, err := os.Executable()
	check(t, err)
	n.cmd = osexec.Command(program)
	n.cmd.Env, n.cmd.Stderr = append(os.Environ(), nodeVariable+"="+string(config), "GORACE=halt_on_error=1"), os.Stderr
	_, err = n.cmd.StdinPipe()
	check(t, err)
	out, err := n.cmd.StdoutPipe()
	check(t, err)
	check(t, n.cmd.Start())
	lines := make(chan string, 16)
	go func() {
		for scanner := bufio.NewScanner(out); scanner.Scan(); {
			lines <- scanner.Text()
		}
	}()
	n.lines = lines
	n.address.Store(receive(t, lines))
}

func (n *node) kill(t *testing.T) {
	t.Helper()
	_ = n.cmd.Process.Kill()
	_ = n.cmd.Wait()
	equal(t, "what ended the node", n.cmd.ProcessState.Sys().(syscall.WaitStatus).Signal(), syscall.SIGKILL)
}

// reply is a node's answer. Its status is 0 if there was none.
type reply struct {
	status  int
	outcome semel.Outcome
	body    string
}

func (n *node) post(ctx context.Context, path string, header http.Header) reply {
	request, _ := http.NewRequestWithContext(ctx, http.MethodPost, fmt.Sprint("http://", n.address.Load(), path), nil)
	request.Header, request.Close = header, true // On a reused connection net/http would resend by itself.
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return reply{}
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil {
		return reply{}
	}
	return reply{response.StatusCode, semel.Outcome(response.Header.Get("Semel-Outcome")), strings.TrimSpace(string(body))}
}

func (n *node) write(ctx context.Context, key string) reply {
	return n.post(ctx, "/effects", http.Header{"Idempotency-Key": {key}, "Lane": {n.lane}})
}

func (n *node) seal(ctx context.Context, key string) reply {
	r := n.post(ctx, "/receipts/"+purpose+"/seal?key="+key, http.Header{})
	var document struct{ Outcome semel.Outcome }
	if json.Unmarshal([]byte(r.body), &document) == nil {
		r.outcome, r.body = document.Outcome, ""
	}
	return r
}

// stall returns once the node has written the effect. Outside a lane it then holds the claim.
func (n *node) stall(t *testing.T, key string) <-chan reply {
	t.Helper()
	done := start(func() reply {
		return n.post(t.Context(), "/effects", http.Header{"Idempotency-Key": {key}, "Stall": {"yes"}, "Lane": {n.lane}})
	})
	equal(t, "the stalled key", receive(t, n.lines), key)
	return done
}

// load sends twins and seals to all nodes, each until it has a final answer.
type load struct {
	nodes   []*node
	stopped atomic.Bool
	senders sync.WaitGroup
	// keys counts those begun, and retries the attempts that decided nothing.
	keys, retries atomic.Int64

	mu      sync.Mutex
	answers map[string][]reply
}

func startLoad(t *testing.T, nodes []*node) *load {
	l := &load{nodes: nodes, answers: map[string][]reply{}}
	for range 4 {
		l.senders.Go(func() {
			for !l.stopped.Load() {
				i := int(l.keys.Add(1))
				key, requests := fmt.Sprint("key-", i), []func(*node, context.Context, string) reply{(*node).write, (*node).write}
				if i%2 == 0 {
					requests = append(requests, (*node).seal)
				}
				var twins sync.WaitGroup
				for j, request := range requests {
					twins.Go(func() { l.settle(t, key, i+j, request) })
				}
				twins.Wait()
			}
		})
	}
	t.Cleanup(l.stop)
	return l
}

func (l *load) settle(t *testing.T, key string, first int, request func(*node, context.Context, string) reply) {
	for i := first; t.Context().Err() == nil; i++ {
		// Hanging up on a slow node is one more fault.
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		r := request(l.nodes[i%len(l.nodes)], ctx, key)
		if cancel(); r.outcome != "" {
			l.mu.Lock()
			defer l.mu.Unlock()
			l.answers[key] = append(l.answers[key], r)
			return
		}
		l.retries.Add(1)
		time.Sleep(20 * time.Millisecond) // A client's back-off.
	}
}

// progress waits until more keys have been settled.
func (l *load) progress(t *testing.T) {
	t.Helper()
	goal := l.keys.Load() + 30
	eventually(t, "progress", func() bool { return l.keys.Load() >= goal })
}

func (l *load) stop() {
	l.stopped.Store(true)
	l.senders.Wait()
}

// verify ends the load, and holds every answer against the database.
func (l *load) verify(t *testing.T, db *sql.DB) {
	t.Helper()
	receive(t, start(func() bool { l.stop(); return true }))
	var stored map[string]struct{ Outcome, IDs string }
	check(t, json.Unmarshal(testdb.Value[[]byte](t, db, `SELECT json_object_agg(key, json_build_object('outcome', outcome, 'ids', ids))
		FROM semel_receipts FULL JOIN (SELECT key COLLATE "C", string_agg(id::text, ',') AS ids FROM effects GROUP BY 1) AS e USING (key)`), &stored))
	outcomes := map[semel.Outcome]int{}
	for key, answers := range l.answers {
		s := stored[key]
		outcomes[semel.Outcome(s.Outcome)]++
		for _, r := range answers {
			sound := r.outcome == semel.Sealed && s.IDs == "" ||
				r.outcome == semel.Applied && s.IDs != "" && !strings.Contains(s.IDs, ",") && cmp.Or(r.body, s.IDs) == s.IDs
			if !sound || string(r.outcome) != s.Outcome {
				t.Errorf("%s: a caller was told %+v, and the database has %+v", key, r, s)
			}
		}
	}
	equal(t, "keys with an answer", len(l.answers), int(l.keys.Load()))
	if outcomes[semel.Applied] == 0 || outcomes[semel.Sealed] == 0 || l.retries.Load() == 0 {
		t.Error("the load needs applied keys, sealed keys and attempts that met a fault")
	}
	t.Logf("outcomes %v after %d attempts without one", outcomes, l.retries.Load())
}
