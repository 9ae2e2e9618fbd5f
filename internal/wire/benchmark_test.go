package wire_test

import (
	"context"
	"database/sql"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/semel-go/semel"
	"github.com/semel-go/semel/internal/server"
	"github.com/semel-go/semel/internal/service"
	"github.com/semel-go/semel/internal/wire"
	"github.com/semel-go/semel/semelhttp"
	"github.com/semel-go/semel/sqlite"
)

const orderFile = `
writes:
  order:
    params:
      account: {type: integer}
      amount: {type: integer, minimum: 1}
      lines:
        type: array
        default: []
        items:
          type: object
          properties:
            sku: {type: string}
            description: {type: string}
            quantity: {type: integer}
            price: {type: number}
            gift: {type: boolean}
            tags: {type: array, items: {type: string}}
            ship_to: {type: object, properties: {street: {type: string}, postcode: {type: string}}}
    steps: [{sql: "SELECT :account + :amount + length(:lines) AS n"}]
`

type order struct {
	Account, Amount int
	Lines           []struct {
		SKU, Description string
		Quantity         int
		Price            float64
		Gift             bool
		Tags             []string
		ShipTo           struct{ Street, Postcode string } `json:"ship_to"`
	}
}

func orderOf(size int) string {
	const line = `{"sku":"SKU-%08X","description":"%s with spare battery for Zürich","quantity":%d,"price":123.45,"gift":false,` +
		`"tags":["zoom","東京"],"ship_to":{"street":"leave at reception","postcode":"04711"}}`
	lines := make([]string, size/215)
	for i := range lines {
		lines[i] = fmt.Sprintf(line, i, []string{"camera", "tripod", "filter", `27\" hood`}[i%4], i%20)
	}
	return `{"account":999,"amount":100,"lines":[` + strings.Join(lines, ",") + `]}`
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// BenchmarkReplay measures what each receiver spends on a request before and after its transaction.
func BenchmarkReplay(b *testing.B) {
	dir := b.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "service.yaml"), []byte(orderFile), 0o600); err != nil {
		b.Fatal(err)
	}
	db := must(sqlite.Open(filepath.Join(dir, "db")))
	defer db.Close()
	running := must(service.Start(b.Context(), must(service.Load(filepath.Join(dir, "service.yaml"))), db, semel.Config{ManualPrune: true}))
	defer running.Ledger.Close()
	ledger := must(semel.Open(b.Context(), db, semel.Config{ManualPrune: true}))
	defer ledger.Close()
	receiver := semelhttp.New(ledger, semelhttp.Config{Caller: func(*http.Request) (string, error) { return "ada", nil }})
	typed := semel.Define(ledger, "typed", func(_ context.Context, _ *sql.Tx, o order) (int, error) { return len(o.Lines), nil })
	for _, c := range []struct {
		name string
		http.Handler
	}{
		{"serve", must(server.New(server.Config{Service: running, MaxBody: wire.DefaultMaxBody, Log: slog.Default()}))},
		{"typed", semelhttp.Handle(receiver, typed, nil)},
		{"middleware", receiver.Middleware("middleware", semelhttp.Options{})(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			wire.Send(w, http.StatusOK, "application/json", []byte("{}"))
		}))},
	} {
		for _, size := range []int{40, 10 << 10, 1 << 20} {
			b.Run(fmt.Sprint(c.name, "/", size), func(b *testing.B) { replay(b, c.Handler, orderOf(size)) })
		}
	}
}

func replay(b *testing.B, handler http.Handler, body string) {
	reader := strings.NewReader(body)
	r := httptest.NewRequest(http.MethodPost, "/ops/order", reader)
	r.Host, r.Header = "localhost", http.Header{"Content-Type": {"application/json"}, wire.HeaderKey: {semel.NewKey()}}
	send := func() {
		reader.Reset(body)
		w := httptest.NewRecorder()
		if handler.ServeHTTP(w, r); w.Code != http.StatusOK {
			b.Fatal(w.Code, w.Body)
		}
	}
	send()
	b.ReportAllocs()
	for b.Loop() {
		send()
	}
}
