package servertest

import (
	"bufio"
	"fmt"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"
)

// Upload is a write whose body the test sends by hand.
type Upload struct {
	*net.TCPConn
	t       *testing.T
	answers *bufio.Reader
}

// Announce sends a write's headers, and asks the server whether to go on.
func (c Client) Announce(name, key string, length int) Upload {
	c.T.Helper()
	return c.AnnounceAt("/ops/"+name, key, length)
}

// AnnounceAt is Announce for any path.
func (c Client) AnnounceAt(path, key string, length int) Upload {
	c.T.Helper()
	conn, err := new(net.Dialer).DialContext(c.T.Context(), "tcp", strings.TrimPrefix(c.URL, "http://"))
	if err == nil {
		c.T.Cleanup(func() { conn.Close() })
		err = conn.SetDeadline(time.Now().Add(Patience))
	}
	if err != nil {
		c.T.Fatal(err)
	}
	u := Upload{conn.(*net.TCPConn), c.T, bufio.NewReader(conn)}
	u.Send(fmt.Sprintf("POST %s HTTP/1.1\r\nHost: localhost\r\nIdempotency-Key: %s\r\nContent-Length: %d\r\nExpect: 100-continue\r\n\r\n", path, key, length))
	return u
}

// BeginUpload returns once the server's handler is waiting for the body.
func (c Client) BeginUpload(name, key string, length int) Upload {
	c.T.Helper()
	u := c.Announce(name, key, length)
	if a := u.Answer(); a.Status != http.StatusContinue {
		c.T.Fatalf("want 100 Continue, got %v", a)
	}
	return u
}

// Send writes more of the request.
func (u Upload) Send(text string) {
	u.t.Helper()
	if _, err := u.Write([]byte(text)); err != nil {
		u.t.Fatal(err)
	}
}

// Answer waits for the next response.
func (u Upload) Answer() Answer {
	response, err := http.ReadResponse(u.answers, nil)
	if err != nil {
		return Answer{t: u.t, Err: err}
	}
	defer response.Body.Close()
	return ReadAnswer(u.t, response)
}
