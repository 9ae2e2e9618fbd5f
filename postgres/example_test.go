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

// A handler takes pgx's own transaction, and sees the settings of its caller's tenant.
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
	if _, err := db.ExecContext(ctx, `CREATE TABLE orders (tenant TEXT DEFAULT current_setting('app.tenant'), item TEXT)`); err != nil {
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
	order := semel.Define(ledger, "order", func(ctx context.Context, tx pgx.Tx, item string) (tenant string, err error) {
		err = tx.QueryRow(ctx, `INSERT INTO orders (item) VALUES ($1) RETURNING tenant`, item).Scan(&tenant)
		return tenant, err
	})

	for range 2 {
		tenant, receipt, err := order.Do(ctx, "acme/ada", "order-1", "tea")
		fmt.Println(tenant, receipt.Replayed, err)
	}
	// Output:
	// acme false <nil>
	// acme true <nil>
}
