// A payment service. POST /charges writes a row, charges the card through stripe-go, writes the
// answer and returns it. docs/endpoints.md explains it.
//
//	PAYMENTS_TOKEN=secret PROVIDER_KEY=sk_test_… go run ./payments -provider URL
//	curl -i localhost:8080/charges -H 'Authorization: Bearer secret' \
//	  -H 'Idempotency-Key: order-1' -d '{"cents":1200,"card":"tok_visa"}'
package main

import (
	"context"
	"crypto/subtle"
	"errors"
	"flag"
	"fmt"
	"log"
	"net"
	"net/http"
	"os"
	"strings"
	"time"

	"github.com/semel-go/semel"
	"github.com/semel-go/semel/postgres"
	"github.com/semel-go/semel/runner"
	"github.com/semel-go/semel/semelhttp"
	"github.com/semel-go/semel/sqlite"
)

func main() { log.Fatal(serve(context.Background())) }

func serve(ctx context.Context) error {
	address := flag.String("db", "payments.db", "SQLite file or postgres:// URL")
	listen := flag.String("listen", "127.0.0.1:8080", "address to listen on")
	providerURL := flag.String("provider", "", "URL of Stripe's API, or of a stand-in")
	wait := flag.Duration("wait", 10*time.Second, "how long a request waits for its charge")
	flag.Parse()
	token, providerKey := os.Getenv("PAYMENTS_TOKEN"), os.Getenv("PROVIDER_KEY")
	if token == "" || providerKey == "" || *providerURL == "" {
		return errors.New("set PAYMENTS_TOKEN, PROVIDER_KEY and -provider")
	}

	open := sqlite.Open
	if strings.HasPrefix(*address, "postgres") {
		open = postgres.Open
	}
	db, err := open(*address)
	if err != nil {
		return err
	}
	if _, err := db.ExecContext(ctx, schema); err != nil {
		return err
	}
	ledger, err := semel.Open(ctx, db, semel.Config{})
	if err != nil {
		return err
	}
	r, err := runner.Open(ctx, db, runner.Config{})
	if err != nil {
		return err
	}
	receiver := semelhttp.New(ledger, semelhttp.Config{Caller: func(r *http.Request) (string, error) {
		if subtle.ConstantTimeCompare([]byte(r.Header.Get("Authorization")), []byte("Bearer "+token)) != 1 {
			return "", errors.New("unknown token")
		}
		return "shop", nil
	}})

	charge := defineCharge(r, ledger, newProvider(*providerURL, providerKey), *wait)
	mux := http.NewServeMux()
	mux.Handle("POST /charges", semelhttp.Handle(receiver, charge, nil))
	mux.Handle("/receipts/", receiver.Receipts())
	go r.Work(ctx)

	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", *listen)
	if err != nil {
		return err
	}
	fmt.Printf("serving http://%s\n", listener.Addr())
	return (&http.Server{Handler: mux, ReadTimeout: 30 * time.Second}).Serve(listener)
}
