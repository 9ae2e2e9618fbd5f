package testdb

import (
	"context"
	"crypto/rand"
	"database/sql"
	"errors"
	"net/url"
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/semel-go/semel/internal/testdb/pgserver"
)

// shared is the PostgreSQL server of this test process.
var shared struct {
	once   sync.Once
	server *pgserver.Server
	url    string
	admin  *sql.DB
	err    error
}

// Main runs a package's tests and then stops the PostgreSQL that they started.
func Main(m interface{ Run() int }) {
	code := m.Run()
	stopBouncer()
	if shared.server != nil {
		shared.server.Remove()
	}
	os.Exit(code)
}

// Skip skips a test for lack of a program, except in CI, where it fails.
func Skip(t *testing.T, why error) {
	t.Helper()
	if os.Getenv("CI") != "" {
		t.Fatal(why)
	}
	t.Skip(why)
}

// PostgresURL returns the URL of a new, empty database, on the server that
// SEMEL_TEST_POSTGRES names or else on a throwaway one. The package must use Main.
func PostgresURL(t *testing.T) string {
	t.Helper()
	shared.once.Do(func() { shared.err = connectShared() })
	if errors.Is(shared.err, pgserver.ErrMissing) {
		Skip(t, shared.err)
	} else if shared.err != nil {
		t.Fatal(shared.err)
	}
	name := "semel_test_" + strings.ToLower(rand.Text())
	Exec(t, shared.admin, "CREATE DATABASE "+name)
	if shared.server == nil {
		t.Cleanup(func() {
			if _, err := shared.admin.ExecContext(context.Background(), "DROP DATABASE "+name+" WITH (FORCE)"); err != nil {
				t.Errorf("dropping the test's database: %v", err)
			}
		})
	}
	u, _ := url.Parse(shared.url)
	u.Path = "/" + name
	return u.String()
}

func connectShared() (err error) {
	if shared.url = os.Getenv("SEMEL_TEST_POSTGRES"); shared.url == "" {
		// Only the server's own crash would need its syncs, and no test of this one causes that.
		if shared.server, err = pgserver.Start("", "fsync=off", "max_connections=300"); err != nil {
			return err
		}
		shared.url = shared.server.URL()
	}
	if u, err := url.Parse(shared.url); err != nil || u.Scheme == "" {
		return errors.New("SEMEL_TEST_POSTGRES must be a postgres:// URL")
	}
	shared.admin, err = sql.Open("pgx", shared.url)
	return err
}
