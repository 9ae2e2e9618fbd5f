package main

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"runtime"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"github.com/semel-go/semel"
	"github.com/semel-go/semel/internal/format"
	"github.com/semel-go/semel/internal/server"
	"github.com/semel-go/semel/internal/service"
	"github.com/semel-go/semel/internal/wire"
)

type serveFlags struct {
	databaseFlags
	listen    string
	retention time.Duration
	maxBody   int64
	stdio     bool
	caller    string
	scraper   string
}

func serveCommand() *cobra.Command {
	var flags serveFlags
	cmd := &cobra.Command{
		Use:   "serve FILE",
		Short: "Serve the writes and reads of a service file over HTTP and MCP",
		Example: `  semel serve inventory.yaml --db shop.db
  curl localhost:8080/ops/reserve -H 'Idempotency-Key: order-1' -d '{"item":"camera","quantity":1,"version":0}'
  semel serve inventory.yaml --db shop.db --stdio`,
		Args: func(cmd *cobra.Command, args []string) error {
			switch {
			case len(args) != 1:
				return errors.New("serve takes one service file")
			case flags.retention <= 0 || flags.maxBody <= 0:
				return errors.New("--retention and --max-body must be above zero")
			case flags.stdio && cmd.Flags().Changed("listen"):
				return errors.New("--stdio does not listen: leave out one of --stdio and --listen")
			case flags.stdio && flags.scraper != "":
				return errors.New("--stdio serves no metrics: leave out one of --stdio and --metrics-caller")
			case !flags.stdio && cmd.Flags().Changed("caller"):
				return errors.New("--caller needs --stdio: over HTTP, a request's token names its caller")
			}
			if _, _, err := net.SplitHostPort(flags.listen); err != nil {
				return fmt.Errorf("--listen takes HOST:PORT, such as 127.0.0.1:8080: %w", err)
			}
			return nil
		},
		RunE: action(func(cmd *cobra.Command, args []string) error {
			return serve(cmd.Context(), args[0], flags, slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), nil)))
		}),
	}
	flags.addTo(cmd, "semel.db")
	cmd.Flags().StringVar(&flags.listen, "listen", "127.0.0.1:8080", "address to listen on, as HOST:PORT")
	cmd.Flags().DurationVar(&flags.retention, "retention", format.Retention, "how long a receipt keeps its result and a finished call is kept, in h, m or s")
	cmd.Flags().Int64Var(&flags.maxBody, "max-body", wire.DefaultMaxBody, "size of the largest request body, in bytes")
	cmd.Flags().BoolVar(&flags.stdio, "stdio", false, "speak MCP on standard input and output, in place of HTTP")
	cmd.Flags().StringVar(&flags.caller, "caller", service.Local, "with --stdio, the file's caller to act as")
	cmd.Flags().StringVar(&flags.scraper, "metrics-caller", "", "the file's caller that may read /metrics (default: none, if the file has callers)")
	return cmd
}

func serve(ctx context.Context, path string, flags serveFlags, log *slog.Logger) error {
	// The live heap is a few megabytes, so by default it would be collected every few
	// hundred requests. Memory that is never touched counts for the pace and costs nothing.
	ballast := make([]byte, 24<<20)
	defer runtime.KeepAlive(ballast)

	// Everything that can be checked without the database comes before it is created.
	file, err := service.Load(path)
	if err != nil {
		return err
	}
	if err := file.ReadSecrets(); err != nil {
		return err
	}
	hasCaller := func(flag, name string) error {
		if callers := file.CallerNames(); !slices.Contains(callers, name) {
			return fmt.Errorf("%s has no caller %q: %s takes %s", path, name, flag, strings.Join(callers, " or "))
		}
		return nil
	}
	if flags.stdio {
		if err := hasCaller("--caller", flags.caller); err != nil {
			return err
		}
		return flags.withService(ctx, file, nil, log, func(config server.Config, _ *sql.DB) error {
			log.Info("serving", "file", path, "caller", flags.caller)
			return server.ServeStdio(ctx, config, flags.caller)
		})
	}
	if err := hasCaller("--metrics-caller", flags.scraper); err != nil && flags.scraper != "" {
		return err
	}
	tokens, err := file.Tokens()
	if err != nil {
		return err
	}
	telemetry, metrics, err := newMetrics(log)
	if err != nil {
		return err
	}
	listener, err := server.Listen(ctx, flags.listen, len(tokens) > 0)
	if err != nil {
		return err
	}
	defer listener.Close()
	return flags.withService(ctx, file, telemetry, log, func(config server.Config, db *sql.DB) error {
		defer telemetry.Watch(db, config.Service.Runner)()
		config.Tokens, config.Metrics, config.MetricsCaller, config.Resume = tokens, metrics, flags.scraper, telemetry.Resume
		handler, err := server.New(config)
		if err != nil {
			return err
		}
		log.Info("serving", "file", path, "url", "http://"+listener.Addr().String())
		return server.Serve(ctx, listener, handler, log)
	})
}

// withService starts the file on its database, for as long as use runs.
func (flags serveFlags) withService(ctx context.Context, file *service.File, observer semel.Observer, log *slog.Logger, use func(server.Config, *sql.DB) error) (err error) {
	db, err := flags.open()
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, db.Close()) }()
	s, err := service.Start(ctx, file, db, semel.Config{Schema: flags.schema, Retention: flags.retention, Observer: observer, Logger: log})
	if err != nil {
		return err
	}
	defer s.Ledger.Close()
	if s.Runner != nil {
		// It drains after the last request has ended, since that one may enqueue too.
		working, drain := context.WithCancel(context.WithoutCancel(ctx))
		var worker sync.WaitGroup
		worker.Go(func() { s.Runner.Work(working) })
		defer worker.Wait()
		defer drain()
	}
	return use(server.Config{Service: s, MaxBody: flags.maxBody, Log: log}, db)
}
