package main

import (
	"context"
	"io"
	"net"
	"net/url"
	"time"
)

// distance is about a round trip between two zones of a cloud's region.
const distance = time.Millisecond

// farAway returns the URL of a relay to the database, which adds distance to each round trip.
func farAway(ctx context.Context, s *system, database string) (string, error) {
	u, err := url.Parse(database)
	if err != nil {
		return "", err
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	s.onClose(listener.Close)
	go func(address string) {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go forward(ctx, client, address)
		}
	}(u.Host)
	u.Host = listener.Addr().String()
	return u.String(), nil
}

// forward just closes the client's connection on an error, which its contender then reports.
func forward(ctx context.Context, client net.Conn, address string) {
	defer client.Close()
	server, err := new(net.Dialer).DialContext(ctx, "tcp", address)
	if err != nil {
		return
	}
	go func() {
		defer server.Close()
		_, _ = io.Copy(server, late{client})
	}()
	_, _ = io.Copy(client, server)
}

// late delays each read. A client sends all of a round trip in one write.
type late struct{ from io.Reader }

func (l late) Read(p []byte) (int, error) {
	defer time.Sleep(distance)
	return l.from.Read(p)
}
