package semelhttp_test

import (
	"context"
	"database/sql"
	"errors"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/semel-go/semel"
	"github.com/semel-go/semel/internal/server/servertest"
	"github.com/semel-go/semel/internal/testdb"
	"github.com/semel-go/semel/semelhttp"
)

func TestMain(m *testing.M) { testdb.Main(m) }

// site is a service on loopback. Each effect is a row of orders.
type site struct {
	servertest.Client
	testdb.Database
	audit    *sql.DB
	ledger   *semel.Ledger
	receiver *semelhttp.Receiver
	mux      *http.ServeMux
	runs     atomic.Int64
	revoked  atomic.Bool
}

func (s *site) authorize(context.Context, semel.Scope) error {
	if s.revoked.Load() {
		return errors.New("secret reason")
	}
	return nil
}

func eachSite(t *testing.T, f func(*site)) {
	t.Helper()
	testdb.Each(t, func(t *testing.T, d testdb.Database) { f(newSite(t, d, semelhttp.Config{})) })
}

// onSQLite is for what no database has a part in.
func onSQLite(t *testing.T, config semelhttp.Config) *site {
	t.Helper()
	t.Parallel()
	return newSite(t, servertest.SQLite(t), config)
}

func newSite(t *testing.T, d testdb.Database, config semelhttp.Config) *site {
	t.Helper()
	s := &site{Database: d, audit: d.Audit(t), mux: http.NewServeMux()}
	testdb.Exec(t, s.audit, `CREATE TABLE orders (n BIGINT NOT NULL)`)
	config.Logger = slog.New(slog.DiscardHandler)
	var err error
	if s.ledger, err = semel.Open(t.Context(), d.Open(t), semel.Config{ManualPrune: true, MaxResult: 4096, Authorize: s.authorize, Logger: config.Logger}); err != nil {
		t.Fatal(err)
	}
	config.Caller = func(r *http.Request) (string, error) {
		if user := r.Header.Get("User"); user != "stranger" {
			return "user " + user + ".", nil
		}
		return "", errors.New("secret reason")
	}
	s.receiver = semelhttp.New(s.ledger, config)
	s.mux.Handle("/receipts/", s.receiver.Receipts())
	server := httptest.NewServer(s.mux)
	t.Cleanup(server.Close)
	s.Client = servertest.Client{T: t, URL: server.URL}
	return s
}

// ordering returns the middleware around a handler that inserts its row and goes on with after.
func (s *site) ordering(purpose string, options semelhttp.Options, after http.HandlerFunc) http.Handler {
	return s.receiver.Middleware(purpose, options)(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, err := semelhttp.Tx[*sql.Tx](r.Context()).ExecContext(r.Context(), `INSERT INTO orders VALUES ($1)`, s.runs.Add(1)); err != nil {
			semelhttp.Error(w, r, err)
			return
		}
		after(w, r)
	}))
}

// route serves such a handler where Client.Write sends a purpose's requests.
func (s *site) route(purpose string, after http.HandlerFunc) {
	s.mux.Handle("/ops/"+purpose, s.ordering(purpose, semelhttp.Options{}, after))
}

func created(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusCreated) }

func (s *site) wantRows(orders, receipts int) {
	s.T.Helper()
	got := [2]int{testdb.Value[int](s.T, s.audit, `SELECT count(*) FROM orders`), testdb.Value[int](s.T, s.audit, `SELECT count(*) FROM semel_receipts`)}
	if got != [2]int{orders, receipts} {
		s.T.Errorf("got %v orders and receipts, want [%d %d]", got, orders, receipts)
	}
}

func (s *site) want(a servertest.Answer, status int, body string) servertest.Answer {
	s.T.Helper()
	if a.Status != status || !strings.Contains(a.Body, body) {
		s.T.Errorf("got %v, want %d with %q", a, status, body)
	}
	return a
}
