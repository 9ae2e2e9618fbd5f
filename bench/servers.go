package main

import (
	"bytes"
	"context"
	_ "embed"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"strconv"
	texttemplate "text/template"
	"time"

	"github.com/semel-go/semel/semelhttp"
)

//go:embed service.yaml.tmpl
var serviceFile string

// startSemelServe runs the real command. Each option is a line for the service file's write.
func startSemelServe(options ...string) starter {
	return func(ctx context.Context, s *system, database string) error {
		binary, err := built(ctx, semelCommand)
		if err != nil {
			return err
		}
		fields := struct {
			Options, Steps  []string
			Order, Transfer bool
		}{Options: options, Order: s.handler == order, Transfer: s.handler == transfer}
		for _, step := range s.handler.steps() {
			fields.Steps = append(fields.Steps, step.named)
		}
		var text bytes.Buffer
		if err := texttemplate.Must(texttemplate.New("").Parse(serviceFile)).Execute(&text, fields); err != nil {
			return err
		}
		file := binary + ".yaml" // It has been read when spawn returns.
		if err := os.WriteFile(file, text.Bytes(), 0o600); err != nil {
			return err
		}
		return s.spawn(exec.CommandContext(ctx, binary, "serve", file, "--db", database, "--listen", "127.0.0.1:0"))
	}
}

type serverFunc func(ctx context.Context, s *system, database string) (http.Handler, error)

var servers = map[string]serverFunc{
	"by hand":           byHandServer,
	"middleware":        middlewareServer(semelhttp.Options{}),
	"middleware, lanes": middlewareServer(semelhttp.Options{Lane: func(r *http.Request) string { return r.Header.Get(accountHeader) }}),
	"semelmcp":          semelTools,
	"MCP by hand":       byHandTools,
}

// startServer runs one of this program's own servers in a process of its own.
func startServer(name string) starter {
	return func(ctx context.Context, s *system, database string) error {
		self, err := os.Executable()
		if err != nil {
			return err
		}
		return s.spawn(exec.CommandContext(ctx, self, "-serve", name, database, strconv.Itoa(int(s.handler))))
	}
}

// runServer is the other end of startServer.
func runServer(ctx context.Context, name, database, handlerNumber string) error {
	n, err := strconv.Atoi(handlerNumber)
	if err != nil || servers[name] == nil {
		return fmt.Errorf("there is no server %q with the handler %q", name, handlerNumber)
	}
	s := system{handler: handler(n)}
	defer s.close() // Until then, it keeps what the routes need alive.
	all, err := servers[name](ctx, &s, database)
	if err != nil {
		return err
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	fmt.Fprintf(os.Stderr, "http://%s\n", listener.Addr())
	return (&http.Server{Handler: all, ReadHeaderTimeout: time.Minute}).Serve(listener)
}
