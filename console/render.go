package console

import (
	"bytes"
	"embed"
	"html/template"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"sync"

	"github.com/semel-go/semel/internal/inspect"
	"github.com/semel-go/semel/internal/printable"
	"github.com/semel-go/semel/runner"
)

//go:embed pages/*.html
var files embed.FS

//go:embed pages/style.css
var style string

// pages holds each page's template, joined with the layout and the shared parts. Parsing
// waits for the first page, since it would slow the start of every command.
var pages = sync.OnceValue(func() map[string]*template.Template {
	base := template.Must(template.New("").Funcs(template.FuncMap{
		"style": func() template.CSS { return template.CSS(style) }, //nolint:gosec // It is embedded.
		"text":  printable.Block, "words": words, "payload": excerptOf, "number": number, "tidy": inspect.Tidy, "compact": compact, "span": span, "link": link,
		"receiptLink": receiptLink, "taskKey": taskKey,
		"last": func(events []runner.Event) runner.Event { return events[len(events)-1] },
		"list": func(items ...any) []any { return items },
	}).ParseFS(files, "pages/layout.html", "pages/parts.html"))
	all := map[string]*template.Template{}
	for _, name := range []string{"overview", "search", "receipts", "calls", "tasks", "queue", "receipt", "call", "task", "confirm", "problem"} {
		all[name] = template.Must(template.Must(base.Clone()).ParseFS(files, "pages/"+name+".html"))
	}
	return all
})

func render(w http.ResponseWriter, v *visit, page view) error {
	var body bytes.Buffer
	if err := pages()[page.template].ExecuteTemplate(&body, "layout.html", struct {
		*visit
		view
	}{v, page}); err != nil {
		return err
	}
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	if page.Problem != nil {
		w.WriteHeader(page.Problem.status)
	}
	_, _ = body.WriteTo(w) // The visitor has left.
	return nil
}

// link returns the address of a page. pairs holds each parameter's name and value.
func link(route string, pairs ...string) string {
	query := url.Values{}
	for pair := range slices.Chunk(pairs, 2) {
		query.Set(pair[0], pair[1])
	}
	return route + "?" + query.Encode()
}

func receiptLink(r inspect.Receipt) string {
	return link("receipt", "caller", r.Caller, "purpose", r.Purpose, "key", r.Key)
}

func taskKey(c runner.Call) string {
	return runner.TaskID{Owner: c.Owner, Name: c.Task, ID: c.TaskID}.Key()
}

// With returns the address of this page with one parameter changed.
func (v *visit) With(name, value string) string {
	query := maps.Clone(v.Query)
	if query.Set(name, value); value == "" {
		query.Del(name)
	}
	return "./" + v.Route + "?" + query.Encode()
}

// Filtered reports whether any filter of a list is set.
func (v *visit) Filtered() bool {
	for name := range v.Query {
		if name != "after" && v.Query.Get(name) != "" {
			return true
		}
	}
	return false
}

// param returns a name that a person has typed or pasted.
func (v *visit) param(name string) string { return inspect.Tidy(v.Query.Get(name)) }
