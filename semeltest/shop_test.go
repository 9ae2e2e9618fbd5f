package semeltest_test

import (
	"context"
	"database/sql"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/semel-go/semel"
	"github.com/semel-go/semel/internal/testdb"
	"github.com/semel-go/semel/semelhttp"
	"github.com/semel-go/semel/semeltest"
)

// fakeT keeps the failures that a real test would report.
type fakeT struct {
	mu       sync.Mutex
	failures string
	cleanup  func()
}

func (*fakeT) Helper() {}

func (t *fakeT) Cleanup(f func()) { t.cleanup = f }

func (t *fakeT) Errorf(format string, args ...any) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.failures += fmt.Sprintf(format+"\n", args...)
}

func (t *fakeT) end() string {
	t.cleanup()
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.failures
}

// shop takes orders in three ways, of which only /safe is.
type shop struct {
	*semeltest.Faults
	*httptest.Server
	db *sql.DB
}

func newShop(t *testing.T, http2 bool) shop {
	s := shop{Faults: semeltest.New(t), db: testdb.Database{Tuned: true, Address: filepath.Join(t.TempDir(), "shop.db")}.Open(t)}
	testdb.Exec(t, s.db, `CREATE TABLE orders (item TEXT NOT NULL)`)
	ledger := must(semel.Open(s.Context(t.Context()), s.db, semel.Config{ManualPrune: true}))
	t.Cleanup(ledger.Close)
	const insert = `INSERT INTO orders VALUES (?)`
	takeOrder := func(write func(ctx context.Context, item string) error) http.HandlerFunc {
		return func(w http.ResponseWriter, r *http.Request) {
			item := string(must(io.ReadAll(r.Body)))
			if err := write(r.Context(), item); err != nil {
				t.Errorf("%s: %v", r.URL, err)
			}
			w.WriteHeader(http.StatusEarlyHints)
			w.Header().Set("Location", "/orders/"+item)
			w.WriteHeader(http.StatusCreated)
			_, _ = io.WriteString(w, item)
		}
	}
	mux := http.NewServeMux()
	mux.Handle("/naive", takeOrder(func(ctx context.Context, item string) error {
		_, err := s.db.ExecContext(ctx, insert, item)
		return err
	}))
	// It has a ledger, and makes a key for each attempt.
	order := semel.Define(ledger, "order", func(ctx context.Context, tx *sql.Tx, item string) (string, error) {
		_, err := tx.ExecContext(ctx, insert, item)
		return item, err
	})
	mux.Handle("/new-key", takeOrder(func(ctx context.Context, item string) error {
		_, _, err := order.Do(ctx, "ada", semel.NewKey(), item)
		return err
	}))
	receiver := semelhttp.New(ledger, semelhttp.Config{Caller: func(*http.Request) (string, error) { return "ada", nil }})
	mux.Handle("/safe", receiver.Middleware("order", semelhttp.Options{})(takeOrder(func(ctx context.Context, item string) error {
		_, err := semelhttp.Tx[*sql.Tx](ctx).ExecContext(ctx, insert, item)
		return err
	})))
	s.Server = serve(t, s.Handler(recovering(mux)), http2)
	return s
}

// recovering is the middleware that most routers have. It must not get to answer for a crash.
func recovering(next http.Handler) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		defer func() {
			if recover() != nil {
				w.WriteHeader(http.StatusInternalServerError)
			}
		}()
		next.ServeHTTP(w, r)
	}
}

func serve(t *testing.T, handler http.Handler, http2 bool) *httptest.Server {
	server := httptest.NewUnstartedServer(handler)
	if server.EnableHTTP2 = http2; http2 {
		server.StartTLS()
	} else {
		server.Start()
	}
	t.Cleanup(server.Close)
	return server
}

const lost = "no answer"

// send makes one attempt, and describes the answer.
func send(server *httptest.Server, method, path, item string) string {
	r := must(http.NewRequest(method, server.URL+path, strings.NewReader(item)))
	r.Header.Set("Idempotency-Key", item)
	r.GetBody = nil // Or net/http would resend it by itself.
	response, err := server.Client().Do(r)
	if err != nil {
		return lost
	}
	defer response.Body.Close()
	return fmt.Sprintf("%d %s %s", response.StatusCode, response.Header.Get("Location"), must(io.ReadAll(response.Body)))
}
