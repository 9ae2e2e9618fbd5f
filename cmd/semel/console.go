package main

import (
	"cmp"
	"crypto/rand"
	"crypto/subtle"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"strings"

	"github.com/spf13/cobra"

	"github.com/semel-go/semel/console"
	"github.com/semel-go/semel/internal/loopback"
	"github.com/semel-go/semel/internal/payload"
	"github.com/semel-go/semel/internal/server"
)

type consoleFlags struct {
	databaseFlags
	listen, operator string
}

func consoleCommand() *cobra.Command {
	var f consoleFlags
	cmd := &cobra.Command{
		Use:   "console --db PATH-OR-URL",
		Short: "Browse a database's receipts and calls",
		Long: `Browse a database's receipts and calls. It prints an address that holds a secret, which is new on each start.
Whoever has that address can read every record and, with --operator, act under that name.`,
		Example: `  semel console --db shop.db
  semel console --db postgres://localhost/shop --operator "$USER"`,
		Args: func(cmd *cobra.Command, args []string) error {
			err := cmp.Or(cobra.NoArgs(cmd, args), f.require(cmd), checkConsoleAddress(f.listen), refuseEmpty(cmd, "operator"))
			if f.operator = strings.TrimSpace(f.operator); err == nil && f.operator != "" {
				err = payload.CheckName("operator's name", f.operator)
			}
			return err
		},
		RunE: action(f.serve),
	}
	f.addExistingTo(cmd)
	cmd.Flags().StringVar(&f.listen, "listen", "127.0.0.1:8081", "loopback address to listen on, as HOST:PORT")
	cmd.Flags().StringVar(&f.operator, "operator", "", "allow actions, and record them under this `NAME` (default: read-only)")
	return cmd
}

func checkConsoleAddress(address string) error {
	host, _, err := net.SplitHostPort(address)
	if err != nil {
		return fmt.Errorf("--listen takes HOST:PORT, such as 127.0.0.1:8081: %w", err)
	}
	if !loopback.Host(host) {
		return fmt.Errorf("%q is not a loopback address, and the console authenticates nobody: listen on 127.0.0.1 and use ssh -L, "+
			"or mount package console behind your own sign-in", address)
	}
	return nil
}

func (f *consoleFlags) serve(cmd *cobra.Command, _ []string) error {
	ctx, log := cmd.Context(), slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), nil))
	db, err := f.openExisting()
	if err != nil {
		return err
	}
	defer db.Close() // Each action has committed by then.
	handler, err := console.New(ctx, db, console.Config{Schema: f.schema, Logger: log, Operator: func(*http.Request) string { return f.operator }})
	if err != nil {
		return err
	}
	listener, err := server.Listen(ctx, f.listen, false)
	if err != nil {
		return fmt.Errorf("%w; check --listen", err)
	}
	defer listener.Close()
	if f.operator == "" {
		log.Info("serving the console read-only; --operator NAME allows actions")
	} else {
		log.Info("serving the console with actions", "operator", f.operator)
	}
	secret := strings.ToLower(rand.Text())
	if _, err := fmt.Fprintf(cmd.OutOrStdout(), "http://%s/%s/\n", listener.Addr(), secret); err != nil {
		return err
	}
	return server.Serve(ctx, listener, underSecret(secret, handler), log)
}

// underSecret keeps out the machine's other users, who can all reach loopback. A cookie would
// not do: a browser sends it to every port of the host, and so to their servers.
func underSecret(secret string, handler http.Handler) http.Handler {
	handler = http.StripPrefix("/"+secret, handler)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		first, _, _ := strings.Cut(strings.TrimPrefix(r.URL.Path, "/"), "/")
		if subtle.ConstantTimeCompare([]byte(first), []byte(secret)) != 1 {
			http.Error(w, "open the whole address that semel console printed when it started", http.StatusForbidden)
			return
		}
		handler.ServeHTTP(w, r)
	})
}
