package console_test

import (
	"context"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"

	"github.com/semel-go/semel"
	"github.com/semel-go/semel/console"
	"github.com/semel-go/semel/sqlite"
)

// The console is mounted behind the application's own authentication.
func Example() {
	ctx, mux := context.Background(), http.NewServeMux()
	folder, err := os.MkdirTemp("", "example")
	if err != nil {
		log.Panic(err)
	}
	defer os.RemoveAll(folder)
	db, err := sqlite.Open(filepath.Join(folder, "shop.db"))
	if err != nil {
		log.Panic(err)
	}
	defer db.Close()
	ledger, err := semel.Open(ctx, db, semel.Config{})
	if err != nil {
		log.Panic(err)
	}
	defer ledger.Close()

	handler, err := console.New(ctx, db, console.Config{
		Hosts:    []string{"admin.example.com"},
		Operator: staffName,
	})
	if err != nil {
		log.Panic(err)
	}
	mux.Handle("/semel/", requireStaff(handler))

	for _, password := range []string{"guess", "secret"} {
		request, response := httptest.NewRequest(http.MethodGet, "https://admin.example.com/semel/", nil), httptest.NewRecorder()
		request.SetBasicAuth("ada", password)
		mux.ServeHTTP(response, request)
		fmt.Println(response.Code)
	}
	// Output:
	// 401
	// 200
}

// staffName stands for the application's sign-in.
func staffName(r *http.Request) string {
	if name, password, _ := r.BasicAuth(); password == "secret" {
		return name
	}
	return ""
}

func requireStaff(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if staffName(r) == "" {
			http.Error(w, "staff only", http.StatusUnauthorized)
			return
		}
		next.ServeHTTP(w, r)
	})
}
