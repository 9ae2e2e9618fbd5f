// Three services, each with a database of its own. The shop takes an order, reserves its stock
// in the warehouse and notifies the mailer. Any of them may crash, and any message may be lost.
//
//	export ORDERS_TOKEN=secret ORDERS_WEBHOOK_SECRET=$(openssl rand -base64 32)
//	go run ./examples/orders -listen 127.0.0.1:8081 warehouse &
//	go run ./examples/orders -listen 127.0.0.1:8082 mailer &
//	go run ./examples/orders shop &
//	curl -i localhost:8080/orders -H 'Authorization: Bearer secret' \
//	  -H 'Idempotency-Key: order-1' -d '{"item":"tea","quantity":2}'
package main

import (
	"cmp"
	"context"
	"crypto/subtle"
	"database/sql"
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
	"github.com/semel-go/semel/semelhttp"
	"github.com/semel-go/semel/sqlite"
)

var (
	address      = flag.String("db", "", "SQLite file or postgres:// URL (default ROLE.db)")
	listen       = flag.String("listen", "127.0.0.1:8080", "address to listen on")
	warehouseURL = flag.String("warehouse", "http://127.0.0.1:8081", "the shop's way to the warehouse")
	mailerURL    = flag.String("mailer", "http://127.0.0.1:8082", "the shop's way to the mailer")
	lease        = flag.Duration("lease", 10*time.Second, "how long a crashed shop's work waits for another process")

	token, webhookSecret = os.Getenv("ORDERS_TOKEN"), os.Getenv("ORDERS_WEBHOOK_SECRET")
)

// service is what every role starts with.
type service struct {
	db       *sql.DB
	ledger   *semel.Ledger
	receiver *semelhttp.Receiver
	mux      *http.ServeMux
}

var roles = map[string]func(context.Context, service) error{"shop": shop, "warehouse": warehouse, "mailer": mailer}

func main() {
	flag.Parse()
	if flag.NArg() != 1 || roles[flag.Arg(0)] == nil || token == "" || webhookSecret == "" {
		log.Fatal("set ORDERS_TOKEN and ORDERS_WEBHOOK_SECRET, and run: orders [flags] shop|warehouse|mailer")
	}
	log.Fatal(serve(context.Background(), flag.Arg(0)))
}

func serve(ctx context.Context, role string) error {
	open := sqlite.Open
	if strings.HasPrefix(*address, "postgres") {
		open = postgres.Open
	}
	db, err := open(cmp.Or(*address, role+".db"))
	if err != nil {
		return err
	}
	ledger, err := semel.Open(ctx, db, semel.Config{})
	if err != nil {
		return err
	}
	s := service{db, ledger, semelhttp.New(ledger, semelhttp.Config{Caller: authenticate}), http.NewServeMux()}
	s.mux.Handle("/receipts/", s.receiver.Receipts())
	if err := roles[role](ctx, s); err != nil {
		return err
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", *listen)
	if err != nil {
		return err
	}
	fmt.Printf("serving http://%s\n", listener.Addr())
	return (&http.Server{Handler: s.mux, ReadTimeout: 30 * time.Second}).Serve(listener)
}

// authenticate knows one caller. A real service gives each a token of its own.
func authenticate(r *http.Request) (string, error) {
	if subtle.ConstantTimeCompare([]byte(r.Header.Get("Authorization")), []byte("Bearer "+token)) != 1 {
		return "", errors.New("unknown token")
	}
	return "demo", nil
}
