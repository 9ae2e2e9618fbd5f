package main

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"net"
	"net/http"
)

// protocol is a way to send a debit in a POST.
type protocol struct {
	request func(key string, d debit) (path, headers, body string)
	// success is a part of the answer to every debit that was applied.
	success []byte
}

var overHTTP = protocol{
	request: func(key string, d debit) (path, headers, body string) {
		return "/ops/debit", "Idempotency-Key: " + key, fmt.Sprintf(`{"account":%d,"amount":%d}`, d.Account, d.Amount)
	},
	success: []byte(`{"balance":`),
}

// dial returns a caller with one connection. It writes its requests itself, since
// http.Client would take more of the machine than the servers do.
func (s *system) dial(address string) (doer, error) {
	conn, err := new(net.Dialer).DialContext(context.Background(), "tcp", address)
	if err != nil {
		return nil, err
	}
	s.onClose(conn.Close)
	replies := bufio.NewReader(conn)
	var answer bytes.Buffer
	return func(_ context.Context, key string, d debit) error {
		path, headers, body := s.protocol.request(key, d)
		if _, err := fmt.Fprintf(conn, "POST %s HTTP/1.1\r\nHost: %s\r\nContent-Type: application/json\r\n%s\r\nContent-Length: %d\r\n\r\n%s",
			path, address, headers, len(body), body); err != nil {
			return err
		}
		reply, err := http.ReadResponse(replies, nil)
		if err != nil {
			return err
		}
		defer reply.Body.Close()
		answer.Reset()
		if _, err := answer.ReadFrom(reply.Body); err != nil {
			return err
		}
		if reply.StatusCode != http.StatusOK || !bytes.Contains(answer.Bytes(), s.protocol.success) {
			return fmt.Errorf("%s: %s", reply.Status, &answer)
		}
		return nil
	}, nil
}
