package postgres_test

import (
	"context"
	"fmt"
	"log"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/semel-go/semel"
	"github.com/semel-go/semel/internal/testdb/pgserver"
	"github.com/semel-go/semel/postgres"
)

type Debit struct {
	Account string `json:"account"`
	Cents   int64  `json:"cents"`
}

// A handler takes pgx's own transaction, runs in a lane, and sees the settings of its caller's tenant.
func Example() {
	server, err := pgserver.Start("", "fsync=off") // A throwaway server. Use the URL of your own.
	if err != nil {
		log.Panic(err)
	}
	defer server.Remove()

	ctx := context.Background()
	db, err := postgres.Open(server.URL())
	if err != nil {
		log.Panic(err)
	}
	defer db.Close()
	if _, err := db.ExecContext(ctx, `CREATE TABLE debits (tenant TEXT DEFAULT current_setting('app.tenant'), account TEXT, cents BIGINT)`); err != nil {
		log.Panic(err)
	}

	config := semel.Config{Settings: func(_ context.Context, scope semel.Scope) map[string]string {
		tenant, _, _ := strings.Cut(scope.Caller, "/")
		return map[string]string{"app.tenant": tenant}
	}}
	ledger, err := semel.Open(ctx, db, config)
	if err != nil {
		log.Panic(err)
	}
	defer ledger.Close()
	debit := semel.Define(ledger, "debit", func(ctx context.Context, tx pgx.Tx, in Debit) (tenant string, err error) {
		err = tx.QueryRow(ctx, `INSERT INTO debits (account, cents) VALUES ($1, $2) RETURNING tenant`, in.Account, in.Cents).Scan(&tenant)
		return tenant, err
	})
	debit.Lane = func(in Debit) string { return in.Account }

	for range 2 {
		tenant, receipt, err := debit.Do(ctx, "acme/ada", "debit-1", Debit{"main", 500})
		fmt.Println(tenant, receipt.Replayed, err)
	}
	// Output:
	// acme false <nil>
	// acme true <nil>
}
