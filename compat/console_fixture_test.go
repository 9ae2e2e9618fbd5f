package compat

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"math"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"sync/atomic"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"github.com/semel-go/semel"
	"github.com/semel-go/semel/console"
	"github.com/semel-go/semel/internal/fault"
	"github.com/semel-go/semel/internal/testdb"
	"github.com/semel-go/semel/runner"
)

type transfer struct {
	Payee string `json:"payee"`
	Cents int    `json:"cents"`
	Memo  string `json:"memo,omitempty"`
}

const markup = `<script>document.title = "taken"</script><img src=x onerror="document.title = 'taken'">`

// payouts is a day of a service that pays through a bank, whose replies to one payee get lost.
type payouts struct {
	*runner.Runner
	payout *runner.Task[transfer, string]
	// url is the console's.
	url string
	// lost is the key of a call that the bank applied, and whose reply never came.
	lost string
	// ago sets the clock back.
	ago atomic.Int64
}

func succeed(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newPayouts(t *testing.T, d testdb.Database) *payouts {
	t.Helper()
	p, db := &payouts{}, d.Open(t)
	ctx := fault.With(t.Context(), fault.Env{Now: func() time.Time { return time.Now().Add(-time.Duration(p.ago.Load())) }})
	ledger, err := semel.Open(ctx, db, semel.Config{ManualPrune: true})
	succeed(t, err)
	p.Runner, err = runner.Open(ctx, db, runner.Config{})
	succeed(t, err)

	bank := semel.Define(ledger, "transfer", func(_ context.Context, _ *sql.Tx, in transfer) (string, error) {
		if in.Cents > 9000 {
			return "", semel.Reject("over_limit", "the limit is 90.00")
		}
		return fmt.Sprint("tr_", in.Cents), nil
	})
	bank.StoreRequest = true
	pay := runner.Register(p.Runner, runner.Tool[transfer, string]{Name: "bank-transfer", Func: func(ctx context.Context, a runner.Attempt, in transfer) (string, error) {
		if in.Payee == "ada" && a.Number == 1 {
			return "", runner.Transient(errors.New("503 Service Unavailable"))
		}
		id, _, err := bank.Do(ctx, a.Owner, a.Key, in)
		if in.Payee == "ada" {
			p.lost, err = a.Key, errors.New("read: connection reset by peer")
		}
		return id, err
	}})
	p.payout = runner.Define(p.Runner, "payout", runner.Budget{Backoff: 20 * time.Millisecond}, func(ctx context.Context, run *runner.Run, in transfer) (string, error) {
		return pay.Call(ctx, run, "pay", in)
	})

	for i := range 48 {
		p.ago.Store(int64(time.Duration(47-i) * 30 * time.Minute))
		p.fillHalfHour(t, db, bank, i)
	}
	for i, ago := range []time.Duration{134 * time.Minute, 47 * time.Minute} {
		p.ago.Store(int64(ago))
		if _, err := p.payout.Run(ctx, "acme", fmt.Sprint("invoice-", 1041+i), transfer{Payee: "ada", Cents: 4200}); !errors.Is(err, runner.ErrUnknown) {
			t.Fatalf("the reply was not lost: %v", err)
		}
	}
	p.ago.Store(0)
	_, _, err = bank.Do(ctx, markup, markup, transfer{Memo: markup})
	succeed(t, err)

	handler, err := console.New(ctx, db, console.Config{Operator: func(*http.Request) string { return "on-call" }})
	succeed(t, err)
	mux := http.NewServeMux()
	mux.Handle("/admin/semel/", handler)
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	p.url = server.URL + "/admin/semel/"
	return p
}

// fillHalfHour adds traffic that rises and falls over the day.
func (p *payouts) fillHalfHour(t *testing.T, db *sql.DB, bank *semel.Operation[transfer, string], i int) {
	t.Helper()
	load := 8 - int(6*math.Cos(float64(i)/7)) + i*i%3
	tx, err := db.BeginTx(t.Context(), nil)
	succeed(t, err)
	defer tx.Rollback()
	for j := range load {
		_, receipt, err := bank.DoTx(t.Context(), tx, []string{"acme", "globex"}[j%2], semel.NewKey(), transfer{Payee: "grace", Cents: (i*31 + j*17) * 271 % 9700})
		if receipt.Outcome == "" {
			t.Fatal(err)
		}
	}
	succeed(t, tx.Commit())
	for j := range load / 4 {
		_, err := p.payout.Run(t.Context(), "acme", fmt.Sprint("invoice-", 4*i+j), transfer{Payee: "grace", Cents: 100 + i})
		succeed(t, err)
	}
}

// browser is a tab of headless Chromium.
type browser struct {
	*testing.T
	tab context.Context //nolint:containedctx // It is how chromedp names a tab.
}

func newBrowser(t *testing.T) browser {
	t.Helper()
	program, err := exec.LookPath("chromium")
	if err != nil {
		testdb.Skip(t, fmt.Errorf("install the package chromium: %w", err))
	}
	ctx, cancel := context.WithTimeout(context.Background(), 3*time.Minute)
	t.Cleanup(cancel)
	// chromedp adds --no-sandbox for root alone.
	ctx, cancel = chromedp.NewExecAllocator(ctx, append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(program), chromedp.DisableGPU, chromedp.StartTimeout(time.Minute),
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"))...)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewContext(ctx)
	t.Cleanup(cancel)
	return browser{t, ctx}
}

// follow takes steps that lead to another page, which must load.
func (b browser) follow(steps ...chromedp.Action[chromedp.Void]) {
	b.Helper()
	response, err := chromedp.RunResponse(b.tab, steps...)
	succeed(b.T, err)
	if response.Status != http.StatusOK {
		b.Fatalf("%s answered %v", response.URL, response.Status)
	}
}

func evaluate[T any](b browser, expression string) T {
	b.Helper()
	value, err := chromedp.Run(b.tab, chromedp.Evaluate[T](expression))
	succeed(b.T, err)
	return value
}
