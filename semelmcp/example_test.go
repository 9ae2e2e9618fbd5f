package semelmcp_test

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"time"

	"github.com/modelcontextprotocol/go-sdk/auth"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/semel-go/semel"
	"github.com/semel-go/semel/runner"
	"github.com/semel-go/semel/semelmcp"
	"github.com/semel-go/semel/sqlite"
)

type Reservation struct {
	Item string `json:"item"`
}

// An operation is served as a tool, and a task calls it. Here both ends share one database.
func Example() {
	ctx := context.Background()
	folder := value(os.MkdirTemp("", "example"))
	defer os.RemoveAll(folder)
	db := value(sqlite.Open(filepath.Join(folder, "shop.db")))
	defer db.Close()
	value(db.ExecContext(ctx, `CREATE TABLE reservations (id INTEGER PRIMARY KEY, item TEXT)`))
	ledger := value(semel.Open(ctx, db, semel.Config{}))
	defer ledger.Close()
	reserve := semel.Define(ledger, "reserve", func(ctx context.Context, tx *sql.Tx, in Reservation) (id int, err error) {
		err = tx.QueryRowContext(ctx, `INSERT INTO reservations (item) VALUES (?) RETURNING id`, in.Item).Scan(&id)
		return id, err
	})

	server := mcp.NewServer(&mcp.Implementation{Name: "shop", Version: "1"}, nil)
	receiver := semelmcp.New(server, ledger, semelmcp.Config{Caller: func(extra *mcp.RequestExtra) (string, error) {
		if extra.TokenInfo == nil { // Set by the SDK's auth.RequireBearerToken.
			return "", errors.New("no token")
		}
		return extra.TokenInfo.UserID, nil // It must include the tenant. Over stdio, return a fixed name.
	}})
	semelmcp.AddTool(receiver, reserve, &mcp.Tool{Description: "Set equipment aside."})
	handler := mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, &mcp.StreamableHTTPOptions{Stateless: true})
	site := httptest.NewServer(auth.RequireBearerToken(verify, nil)(handler))
	defer site.Close()

	client := &semelmcp.Client{URL: site.URL, Header: http.Header{"Authorization": {"Bearer secret"}}}
	defer client.Close()
	target := value(client.Discover(ctx, "reserve"))
	r := value(runner.Open(ctx, db, runner.Config{}))
	tool := runner.Register(r, runner.Tool[Reservation, int]{Name: "reserve", Target: target})
	book := runner.Define(r, "book", runner.Budget{}, func(ctx context.Context, run *runner.Run, in Reservation) (int, error) {
		return tool.Call(ctx, run, "reserve", in)
	})

	fmt.Println(target.Kind())
	fmt.Println(book.Run(ctx, "ada", "booking-1", Reservation{"camera"}))
	// Output:
	// sealable
	// 1 <nil>
}

func verify(_ context.Context, token string, _ *http.Request) (*auth.TokenInfo, error) {
	if token != "secret" {
		return nil, auth.ErrInvalidToken
	}
	return &auth.TokenInfo{UserID: "acme/ada", Expiration: time.Now().Add(time.Hour)}, nil
}

func value[T any](v T, err error) T {
	if err != nil {
		log.Panic(err)
	}
	return v
}
