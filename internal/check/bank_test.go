package check

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"strconv"
	"sync"
	"sync/atomic"
)

// bank is a small API that is safe to retry but for one bug. Its balance counts
// deposits, and its version renames.
type bank struct {
	bug string
	// fired is set once the bug has changed what the bank does.
	fired atomic.Bool
	// disk is the file that keeps books, if any.
	disk string
	// Reads take no lock, since a write may hold it until the client has read the count.
	balance, version atomic.Int64

	mu     sync.Mutex
	books  books
	locked map[string]bool
	// met pairs the first two twins that have missed their key.
	met     sync.WaitGroup
	arrived int
}

type books struct {
	Balance, Version int
	Receipts         map[string]receipt
}

type receipt struct {
	Fingerprint, Body string
	Status, Number    int
}

type order struct{ Amount, Version int }

func newBank(bug string) *bank {
	b := &bank{bug: bug, books: books{Receipts: map[string]receipt{}}, locked: map[string]bool{}}
	b.met.Add(2)
	return b
}

func (b *bank) has(bug string) bool {
	if b.bug == bug {
		b.fired.Store(true)
	}
	return b.bug == bug
}

type receiptsAtAccept struct{}

func (b *bank) server() *http.Server {
	s := &http.Server{Handler: b}
	switch b.bug {
	case "looks up on arrival":
		s.ConnContext = func(ctx context.Context, _ net.Conn) context.Context {
			b.mu.Lock()
			defer b.mu.Unlock()
			return context.WithValue(ctx, receiptsAtAccept{}, len(b.books.Receipts))
		}
	case "keeps the lock of a broken request":
		// One connection at a time, so that the hang-up is handled before its retry.
		turn := make(chan struct{}, 1)
		s.ConnState = func(_ net.Conn, state http.ConnState) {
			switch state {
			case http.StateNew:
				turn <- struct{}{}
			case http.StateClosed:
				<-turn
			}
		}
	}
	return s
}

func (b *bank) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.Method == http.MethodGet {
		w.Header().Set("Etag", strconv.Quote(fmt.Sprint(b.version.Load())))
		fmt.Fprintf(w, `{"balance":%d,"version":%d}`, b.balance.Load(), b.version.Load())
		return
	}
	scope := r.Header.Get("Idempotency-Key")
	if !b.has("shares keys among callers") {
		scope += r.Header.Get("Authorization")
	}
	body, err := io.ReadAll(r.Body)
	b.mu.Lock()
	defer b.mu.Unlock()
	var in order
	if err != nil || json.Unmarshal(body, &in) != nil {
		b.locked[scope] = b.has("keeps the lock of a broken request")
		w.WriteHeader(http.StatusBadRequest)
		return
	}
	fingerprint := fmt.Sprint(r.URL.Path, in)
	if b.has("compares bytes") {
		fingerprint = string(body)
	}
	if match := r.Header.Get("If-Match"); match != "" {
		_, _ = fmt.Sscanf(match, `"%d"`, &in.Version)
	}
	stale := r.URL.Path == "/rename" && in.Version != b.books.Version

	saved, found := b.lookUp(r.Context(), scope)
	switch {
	case b.locked[scope], stale && b.has("guards before it looks up"):
		saved = receipt{Status: http.StatusConflict}
	case found && saved.Fingerprint != fingerprint && !b.has("has no fingerprint"):
		saved = receipt{Status: http.StatusUnprocessableEntity}
	case found && b.has("refuses repeats"):
		saved = receipt{Status: http.StatusBadRequest}
	case !found:
		saved = b.apply(r.URL.Path, in, stale)
		saved.Fingerprint, saved.Number = fingerprint, cmp.Or(b.books.Receipts[scope].Number, len(b.books.Receipts))
		b.books.Receipts[scope] = saved
		b.commit()
	}
	if b.bug == "forgets an undelivered answer" {
		if !deliver(w, saved) && b.has(b.bug) {
			delete(b.books.Receipts, scope)
		}
		return
	}
	w.WriteHeader(saved.Status)
	fmt.Fprint(w, saved.Body)
}

func (b *bank) lookUp(ctx context.Context, scope string) (receipt, bool) {
	saved, found := b.books.Receipts[scope]
	switch known, _ := ctx.Value(receiptsAtAccept{}).(int); {
	case found && b.has("ignores keys"), found && saved.Number >= known && b.has("looks up on arrival"):
		return receipt{}, false
	case !found && len(b.books.Receipts) >= 2 && b.arrived < 2 && b.has("stores long after it looks up"):
		b.arrived++
		b.mu.Unlock()
		b.met.Done()
		b.met.Wait()
		b.mu.Lock()
	}
	return saved, found
}

func (b *bank) apply(path string, in order, stale bool) receipt {
	switch {
	case stale && !b.has("has no guard"):
		return receipt{Status: http.StatusPreconditionFailed}
	case path == "/rename":
		b.books.Version = in.Version + 1
	case in.Amount <= 0, b.books.Balance >= 3 && b.has("runs out"):
		return receipt{Status: http.StatusBadRequest}
	default:
		b.books.Balance += in.Amount
	}
	return receipt{Status: http.StatusOK, Body: fmt.Sprintf(`{"balance":%d}`, b.books.Balance)}
}

func (b *bank) commit() {
	if b.disk != "" {
		text, _ := json.Marshal(b.books)
		if err := cmp.Or(os.WriteFile(b.disk+".new", text, 0o600), os.Rename(b.disk+".new", b.disk)); err != nil {
			panic(err)
		}
	}
	b.publish()
}

func (b *bank) publish() {
	b.balance.Store(int64(b.books.Balance))
	b.version.Store(int64(b.books.Version))
}

// deliver answers, and reports whether the client then closed its socket in good order.
func deliver(w http.ResponseWriter, r receipt) bool {
	socket, _, err := http.NewResponseController(w).Hijack()
	if err != nil {
		panic(err)
	}
	defer socket.Close()
	_, err = fmt.Fprintf(socket, "HTTP/1.1 %d -\r\nContent-Length: %d\r\n\r\n%s", r.Status, len(r.Body), r.Body)
	_, readErr := io.Copy(io.Discard, socket)
	return err == nil && readErr == nil
}

// serveFromDisk is the bank as a process of its own. It notes each start in the file "starts".
func serveFromDisk(address, bug string) error {
	b := newBank(bug)
	b.disk = "books.json"
	if text, err := os.ReadFile(b.disk); err == nil && !b.has("keeps everything in memory") {
		if err := json.Unmarshal(text, &b.books); err != nil {
			return err
		}
	}
	if b.has("keeps keys in memory") {
		clear(b.books.Receipts)
	}
	b.publish()
	starts, _ := os.ReadFile("starts")
	if err := os.WriteFile("starts", append(starts, '+'), 0o600); err != nil {
		return err
	}
	return http.ListenAndServe(address, b)
}
