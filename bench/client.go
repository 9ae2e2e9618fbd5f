package main

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strconv"
)

// message is an HTTP request.
type message struct {
	// target is the method and the path. Each header ends its line.
	target, headers, body string
	// success is a part of the answer to every such request that succeeded.
	success string
}

// protocol is a way to send requests over HTTP.
type protocol struct {
	write func(key string, account int64, fields string) message
	seal  func(key string) message
	read  func(account int64) message
}

const (
	writePath = "/ops/" + purpose
	sealPath  = "/receipts/" + purpose + "/seal"
	readPath  = "/ops/balance"
	// accountHeader names the middleware's lane, which cannot come from the body.
	accountHeader = "Account"

	balanceAnswer = `{"balance":`
	sealedAnswer  = `"outcome":"sealed"`
)

var overHTTP = protocol{
	write: func(key string, account int64, fields string) message {
		return message{"POST " + writePath, fmt.Sprintf("Idempotency-Key: %s\r\n%s: %d\r\n", key, accountHeader, account), "{" + fields + "}", balanceAnswer}
	},
	seal: func(key string) message {
		return message{target: "POST " + sealPath + "?key=" + key, success: sealedAnswer}
	},
	read: func(account int64) message {
		return message{target: "GET " + readPath + "?account=" + strconv.FormatInt(account, 10), success: balanceAnswer}
	},
}

// dialServer returns a caller with one connection. It writes its requests itself, since
// http.Client would take more of the machine than the servers do.
func (s *system) dialServer() (doer, error) {
	var conn net.Conn
	replies, closed := bufio.NewReader(nil), false
	dial := func() error {
		fresh, err := new(net.Dialer).DialContext(context.Background(), "tcp", s.server.address)
		if err == nil {
			conn = fresh
			replies.Reset(conn)
		}
		return err
	}
	if err := dial(); err != nil {
		return doer{}, err
	}
	s.onClose(func() error { return conn.Close() })
	var answer bytes.Buffer
	send := func(m message) error {
		if closed { // The server has said so.
			if err := errors.Join(conn.Close(), dial()); err != nil {
				return err
			}
		}
		if _, err := fmt.Fprintf(conn, "%s HTTP/1.1\r\nHost: %s\r\nContent-Type: application/json\r\n%sContent-Length: %d\r\n\r\n%s",
			m.target, s.server.address, m.headers, len(m.body), m.body); err != nil {
			return err
		}
		reply, err := http.ReadResponse(replies, nil)
		if err != nil {
			return err
		}
		defer reply.Body.Close()
		closed = reply.Close
		answer.Reset()
		if _, err := answer.ReadFrom(reply.Body); err != nil {
			return err
		}
		if reply.StatusCode == http.StatusOK && bytes.Contains(answer.Bytes(), []byte(m.success)) {
			return nil
		}
		return failureIn(reply.Status, answer.Bytes())
	}
	return doer{
		write: func(_ context.Context, key string, d debit) error {
			return send(s.protocol.write(key, d.Account, s.encode(d)))
		},
		seal: func(_ context.Context, key string) error { return send(s.protocol.seal(key)) },
		read: func(_ context.Context, account int64) error { return send(s.protocol.read(account)) },
	}, nil
}

// failureIn finds the code of an answer, which is "code" over HTTP and "semel/code" over MCP.
func failureIn(status string, answer []byte) error {
	for _, known := range []error{errOverloaded, errRejected, errSealed} {
		if bytes.Contains(answer, []byte(`code":"`+known.Error()+`"`)) {
			return known
		}
	}
	return fmt.Errorf("%s: %.500s", status, answer)
}
