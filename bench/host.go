package main

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"github.com/semel-go/semel/internal/testdb/pgserver"
)

// host makes the databases of one table or trial. It starts PostgreSQL when that is first needed.
type host struct {
	dir string

	mu     sync.Mutex
	server *pgserver.Server
	admin  *sql.DB
	named  int
	// created has the names of the databases in use, and whether each is on PostgreSQL.
	created map[string]bool
	// templates are filled once and then copied, so that every contender starts alike.
	templates map[template]func() (name string, err error)
}

type template struct {
	postgres bool
	table    *receiptTable
	stock
}

func withHost(use func(*host) error) error {
	dir, err := os.MkdirTemp(*folder, "semel-bench")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	h := &host{dir: dir, created: map[string]bool{}, templates: map[template]func() (string, error){}}
	defer func() {
		if h.server != nil {
			_ = h.admin.Close()
			h.server.Remove()
		}
	}()
	return use(h)
}

func isPostgres(database string) bool { return strings.HasPrefix(database, "postgres://") }

// locate returns the path or URL of a database.
func (h *host) locate(postgres bool, name string) string {
	if postgres {
		return strings.Replace(h.server.URL(), "/postgres?", "/"+name+"?", 1)
	}
	return filepath.Join(h.dir, name+".db")
}

// create returns an empty database.
func (h *host) create(ctx context.Context, postgres bool) (string, error) {
	return h.createWith(ctx, postgres, nil, stock{})
}

// createWith returns a database that has old receipts in table, unless that is nil.
func (h *host) createWith(ctx context.Context, postgres bool, table *receiptTable, old stock) (_ string, err error) {
	var source string
	if table != nil && old.size() > 0 {
		if source, err = h.template(ctx, template{postgres, table, old})(); err != nil {
			return "", fmt.Errorf("storing old receipts: %w", err)
		}
	}
	name, err := h.copyOf(ctx, postgres, source)
	if err != nil {
		return "", err
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	h.created[name] = postgres
	return h.locate(postgres, name), nil
}

func (h *host) template(ctx context.Context, t template) func() (string, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.templates[t] == nil {
		h.templates[t] = sync.OnceValues(func() (string, error) {
			name, err := h.copyOf(ctx, t.postgres, "")
			if err != nil {
				return "", err
			}
			return name, t.fill(ctx, t.table, h.locate(t.postgres, name))
		})
	}
	return h.templates[t]
}

// copyOf makes a database and returns its name. With no source it is empty. A copy is on disk
// before it is used, or writing it out would fall into a round.
func (h *host) copyOf(ctx context.Context, postgres bool, source string) (name string, err error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.named++
	name = fmt.Sprint("bench", h.named)
	if !postgres {
		if source != "" {
			err = copyFile(h.locate(false, name), h.locate(false, source))
		}
		return name, err
	}
	if h.server == nil {
		if err := h.startPostgres(); err != nil {
			return "", err
		}
	}
	statement := `CREATE DATABASE ` + name
	if source != "" {
		statement += ` TEMPLATE ` + source + ` STRATEGY FILE_COPY`
	}
	_, err = h.admin.ExecContext(ctx, statement)
	return name, err
}

func (h *host) startPostgres() error {
	server, err := pgserver.Start(*folder, "max_connections=200") // All contenders' pools are open at once.
	if err != nil {
		return err
	}
	if h.admin, err = openForeign(server.URL()); err != nil {
		server.Remove()
		return err
	}
	h.server = server
	return nil
}

// removeCreated keeps one setting's vacuum and write-back out of the next one's rounds.
func (h *host) removeCreated(ctx context.Context) (err error) {
	for name, postgres := range h.created {
		if postgres {
			_, dropErr := h.admin.ExecContext(ctx, `DROP DATABASE `+name+` WITH (FORCE)`)
			err = errors.Join(err, dropErr)
			continue
		}
		for _, suffix := range []string{"", "-wal", "-shm"} {
			err = errors.Join(err, os.RemoveAll(h.locate(false, name)+suffix))
		}
	}
	clear(h.created)
	return err
}

func copyFile(to, from string) error {
	source, err := os.Open(from)
	if err != nil {
		return err
	}
	defer source.Close()
	target, err := os.Create(to)
	if err != nil {
		return err
	}
	_, err = io.Copy(target, source)
	return errors.Join(err, source.Sync(), target.Sync(), target.Close())
}
