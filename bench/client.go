package main

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
)

// dial returns a caller with one connection. It writes its requests itself, since
// http.Client would take more of the machine than the servers do.
func (s *system) dial(address string) (doer, error) {
	conn, err := new(net.Dialer).DialContext(context.Background(), "tcp", address)
	if err != nil {
		return nil, err
	}
	s.onClose(conn.Close)
	replies := bufio.NewReader(conn)
	return func(_ context.Context, key string, d debit) error {
		body := fmt.Sprintf(`{"account":%d,"amount":%d}`, d.Account, d.Amount)
		if _, err := fmt.Fprintf(conn, "POST /ops/debit HTTP/1.1\r\nHost: %s\r\nContent-Type: application/json\r\nIdempotency-Key: %s\r\nContent-Length: %d\r\n\r\n%s",
			address, key, len(body), body); err != nil {
			return err
		}
		reply, err := http.ReadResponse(replies, nil)
		if err != nil {
			return err
		}
		defer reply.Body.Close()
		if reply.StatusCode != http.StatusOK {
			problem, _ := io.ReadAll(reply.Body)
			return fmt.Errorf("%s: %s", reply.Status, problem)
		}
		_, err = io.Copy(io.Discard, reply.Body)
		return err
	}, nil
}
