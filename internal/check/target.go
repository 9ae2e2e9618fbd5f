package check

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"time"

	"github.com/semel-go/semel/internal/loopback"
)

// ErrRemote refuses a host other than loopback, unless Options.AllowRemote is set.
var ErrRemote = errors.New("not a loopback address, and the checks make real writes")

// target is the one address to which a run ever connects.
type target struct {
	Options
	address string
	tls     *tls.Config // Nil for plain HTTP.
	timeout time.Duration
}

func newTarget(f *File, options Options) (*target, error) {
	host := f.base.Hostname()
	if !options.AllowRemote && !loopback.Host(host) {
		return nil, fmt.Errorf("%s is %w", host, ErrRemote)
	}
	t := &target{Options: options, address: net.JoinHostPort(host, cmp.Or(f.base.Port(), f.base.Scheme)), timeout: f.Timeout}
	if t.dial == nil {
		t.dial = new(net.Dialer).DialContext
	}
	if f.base.Scheme == "https" {
		t.tls = &tls.Config{ServerName: host, RootCAs: options.roots, MinVersion: tls.VersionTLS12}
	}
	return t, nil
}

// connect opens a socket and sends nothing.
func (t *target) connect(ctx context.Context) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, t.timeout)
	defer cancel()
	socket, err := t.dial(ctx, "tcp", t.address)
	if err != nil {
		return nil, err
	}
	// A resolver can make localhost mean anything.
	if peer, _, _ := net.SplitHostPort(socket.RemoteAddr().String()); !t.AllowRemote && !loopback.Address(peer) {
		_ = socket.Close()
		return nil, fmt.Errorf("%s leads to %s, which is %w", t.address, peer, ErrRemote)
	}
	return socket, nil
}

func (t *target) listening(ctx context.Context) bool {
	socket, err := t.connect(ctx)
	if err == nil {
		_ = socket.Close()
	}
	return err == nil
}
