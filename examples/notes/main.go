// A note service whose handlers are ordinary net/http, behind Semel's middleware.
//
//	NOTES_TOKEN=secret go run ./examples/notes
//	curl -i -X PUT localhost:8080/notes/tea -H 'Authorization: Bearer secret' \
//	  -H 'Idempotency-Key: request-a' -H 'If-Match: "1"' -d '{"title":"Updated note"}'
package main

import (
	"context"
	"crypto/subtle"
	"database/sql"
	"encoding/json"
	"errors"
	"flag"
	"log"
	"net/http"
	"os"
	"strings"
	"time"

	"github.com/semel-go/semel"
	"github.com/semel-go/semel/postgres"
	"github.com/semel-go/semel/semelhttp"
	"github.com/semel-go/semel/sqlite"
)

func main() {
	address := flag.String("db", "notes.db", "SQLite file or postgres:// URL")
	listen := flag.String("listen", "127.0.0.1:8080", "address to listen on")
	flag.Parse()
	open := sqlite.Open
	if strings.HasPrefix(*address, "postgres") {
		open = postgres.Open
	}
	db, err := open(*address)
	if err != nil {
		log.Fatal(err)
	}
	handler, _, err := newService(context.Background(), db, os.Getenv("NOTES_TOKEN"))
	if err != nil {
		log.Fatal(err)
	}
	log.Fatal((&http.Server{Addr: *listen, Handler: handler, ReadTimeout: 30 * time.Second}).ListenAndServe())
}

func newService(ctx context.Context, db *sql.DB, token string) (http.Handler, *semel.Ledger, error) {
	if token == "" {
		return nil, nil, errors.New("set NOTES_TOKEN")
	}
	if _, err := db.ExecContext(ctx, `CREATE TABLE IF NOT EXISTS notes (id TEXT PRIMARY KEY, title TEXT NOT NULL, version BIGINT NOT NULL);
		INSERT INTO notes VALUES ('tea', 'Tea note', 1) ON CONFLICT DO NOTHING`); err != nil {
		return nil, nil, err
	}
	ledger, err := semel.Open(ctx, db, semel.Config{})
	if err != nil {
		return nil, nil, err
	}
	receiver := semelhttp.New(ledger, semelhttp.Config{Caller: func(r *http.Request) (string, error) {
		if subtle.ConstantTimeCompare([]byte(r.Header.Get("Authorization")), []byte("Bearer "+token)) != 1 {
			return "", errors.New("unknown token")
		}
		return "caller-demo", nil
	}})

	mux := http.NewServeMux()
	mux.HandleFunc("GET /notes/{id}", func(w http.ResponseWriter, r *http.Request) { read(db, w, r) })
	mux.Handle("PUT /notes/{id}", receiver.Middleware("rename-public-note", semelhttp.Options{})(http.HandlerFunc(rename)))
	mux.Handle("/receipts/", receiver.Receipts())
	return mux, ledger, nil
}

type note struct {
	ID      string `json:"id"`
	Title   string `json:"title"`
	Version int64  `json:"version"`
}

func read(db *sql.DB, w http.ResponseWriter, r *http.Request) {
	n := note{ID: r.PathValue("id")}
	err := db.QueryRowContext(r.Context(), `SELECT title, version FROM notes WHERE id = $1`, n.ID).Scan(&n.Title, &n.Version)
	if errors.Is(err, sql.ErrNoRows) {
		http.NotFound(w, r)
		return
	}
	respond(w, r, n, err)
}

func rename(w http.ResponseWriter, r *http.Request) {
	var n note
	if err := json.NewDecoder(r.Body).Decode(&n); err != nil || n.Title == "" {
		http.Error(w, "the body must be JSON with a title", http.StatusBadRequest)
		return
	}
	n.ID = r.PathValue("id")
	expected, err := semelhttp.IfMatch(r)
	if err != nil {
		semelhttp.Error(w, r, err)
		return
	}
	ctx := r.Context()
	tx := semelhttp.Tx[*sql.Tx](ctx)
	err = tx.QueryRowContext(ctx, `UPDATE notes SET title = $1, version = version + 1 WHERE id = $2 AND version = $3 RETURNING version`,
		n.Title, n.ID, expected).Scan(&n.Version)
	err = semel.Guard(nil, err, expected, func() (current int64, err error) {
		err = tx.QueryRowContext(ctx, `SELECT version FROM notes WHERE id = $1`, n.ID).Scan(&current)
		return current, err
	})
	respond(w, r, n, err)
}

func respond(w http.ResponseWriter, r *http.Request, n note, err error) {
	if err != nil {
		semelhttp.Error(w, r, err)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("ETag", semelhttp.ETag(n.Version))
	_ = json.NewEncoder(w).Encode(n) // A client that has gone away will ask again.
}
