// Package console is a web console for a database's ledger and journal: what became of a key,
// and what is still unknown.
//
//	handler, err := console.New(ctx, db, console.Config{Hosts: []string{"admin.example.com"}})
//	mux.Handle("/semel/", requireStaff(handler))
//
// It authenticates nobody, and shows every caller's records to whoever reaches it.
package console

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/url"
	"path"
	"strings"
	"time"

	"github.com/semel-go/semel/internal/fault"
	"github.com/semel-go/semel/internal/inspect"
)

// Config adjusts the console. The zero value is read-only, and answers only as localhost.
type Config struct {
	// Operator returns the name to record with the actions of whoever sent the request. If it is
	// nil or returns "", that person can only read.
	Operator func(*http.Request) string
	// Hosts lists the names under which the console is reached, besides localhost and loopback
	// addresses. Any other is refused, since a web page can point its own name at this server.
	Hosts []string
	// Schema is as in semel.Config.
	Schema string
	// Logger gets failures of the database. Default slog.Default().
	Logger *slog.Logger
}

const (
	// maxAtOnce keeps the console from taking the application's connections.
	maxAtOnce = 4
	// timeout bounds a request with its wait for a turn. A seal may wait 10 s for an attempt.
	timeout = 15 * time.Second
)

type console struct {
	inspect.Database
	config Config
	hosts  []string
	now    func() time.Time
	turns  chan struct{}
}

// New returns the console of db, which must have a ledger, a journal or both. Mount it at any
// path that ends in a slash, with or without http.StripPrefix. It creates no tables and prunes
// nothing. ctx bounds only the opening, and there is nothing to close.
func New(ctx context.Context, db *sql.DB, config Config) (http.Handler, error) {
	config.Logger = cmp.Or(config.Logger, slog.Default())
	c := &console{config: config, now: fault.From(ctx).Now, turns: make(chan struct{}, maxAtOnce)}
	for _, host := range config.Hosts {
		if hostname(host) == "" || strings.ContainsAny(host, "/*") {
			return nil, fmt.Errorf("console: %q in Config.Hosts is not a name such as admin.example.com", host)
		}
		c.hosts = append(c.hosts, hostname(host))
	}
	var err error
	if c.Database, err = inspect.Open(ctx, db, inspect.Config{Schema: config.Schema}); err != nil {
		return nil, fmt.Errorf("console: %w", err)
	}
	return c, nil
}

// visit is one request. Its exported names are for the templates.
type visit struct {
	inspect.Database
	Query url.Values
	Now   time.Time
	// Operator is empty if the visitor can only read.
	Operator string
	// Route is the last part of the path. All pages are siblings, so relative links fit any prefix.
	Route string
}

// view is a page that is ready to be rendered.
type view struct {
	template string
	Title    string
	// Section is the route of the tab to mark.
	Section string
	Data    any
	// Problem explains a refusal, and sets the status.
	Problem *problem
}

var routes = map[string]func(*visit, context.Context) (view, error){
	"": (*visit).overview, "search": (*visit).search, "act": (*visit).confirm,
	"receipts": (*visit).receipts, "calls": (*visit).calls, "tasks": (*visit).tasks, "queue": (*visit).queue,
	"receipt": (*visit).receipt, "call": (*visit).call, "task": (*visit).task,
}

func (c *console) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	protect(w.Header())
	if err := c.refuseForgery(r); err != nil {
		http.Error(w, err.Error(), http.StatusForbidden)
		return
	}
	v := &visit{Database: c.Database, Query: r.URL.Query(), Now: c.now().UTC()}
	_, v.Route = path.Split(r.URL.Path)
	// StripPrefix has left nothing of a path that lacks its slash.
	if sent, _, _ := strings.Cut(r.RequestURI, "?"); r.URL.Path == "" && sent != "" && !strings.HasSuffix(sent, "/") {
		redirect(w, "./"+path.Base(sent)+"/")
		return
	}
	if c.config.Operator != nil {
		v.Operator = c.config.Operator(r)
	}
	page, next, err := c.answer(w, r, v)
	switch {
	case next != "":
		redirect(w, next)
		return
	case err != nil:
		page.Problem = problemOf(err)
		page.template, page.Title = cmp.Or(page.template, "problem"), cmp.Or(page.Title, page.Problem.Title)
		if page.Problem.status >= http.StatusInternalServerError && r.Context().Err() == nil {
			c.config.Logger.ErrorContext(r.Context(), "console: a request failed", "page", v.Route, "error", err)
		}
	}
	if err := render(w, v, page); err != nil {
		c.config.Logger.ErrorContext(r.Context(), "console: a page cannot be rendered", "page", v.Route, "error", err)
		http.Error(w, "the page cannot be rendered", http.StatusInternalServerError)
	}
}

// answer returns a page or, after an action, where to go next.
func (c *console) answer(w http.ResponseWriter, r *http.Request, v *visit) (page view, next string, err error) {
	show, acts := routes[v.Route], v.Route == "act" && r.Method == http.MethodPost
	switch {
	case show == nil:
		return page, "", notFound("The console has no such page.")
	case acts:
		// Before the turn, which a slow sender must not hold.
		if err := v.readForm(w, r); err != nil {
			return page, "", err
		}
	case r.Method != http.MethodGet && r.Method != http.MethodHead:
		w.Header().Set("Allow", "GET, HEAD")
		return page, "", &problem{http.StatusMethodNotAllowed, "Not allowed", "This page can only be read."}
	}
	ctx, cancel := context.WithTimeout(r.Context(), timeout)
	defer cancel()
	select {
	case c.turns <- struct{}{}:
		defer func() { <-c.turns }()
	case <-ctx.Done():
		return page, "", errors.New("the console is busy with other requests")
	}
	if acts {
		return v.act(ctx)
	}
	page, err = show(v, ctx)
	return page, "", err
}

// redirect leaves the address relative, which http.Redirect would resolve without the prefix.
func redirect(w http.ResponseWriter, to string) {
	w.Header().Set("Location", to)
	w.WriteHeader(http.StatusSeeOther)
}
