package check

import (
	"bufio"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strconv"
	"time"
)

const maxAnswer = 4 << 20

// attempt is one try at a request, on a socket of its own. It does without http.Client and
// http.Transport, which resend keyed requests and follow redirects and proxies unasked.
type attempt struct {
	request
	socket, stream net.Conn
	timeout        time.Duration
	unwatch        func() bool
	sent           int
	// err is the first failure to connect or to send.
	err error
}

// begin connects, and sends the first n bytes of a request.
func (t *target) begin(ctx context.Context, r request, n int) *attempt {
	a := &attempt{request: r, timeout: t.timeout}
	if a.socket, a.err = t.connect(ctx); a.err != nil {
		return a
	}
	a.unwatch = context.AfterFunc(ctx, func() { _ = a.socket.Close() })
	if a.stream = a.socket; t.tls != nil {
		a.stream = tls.Client(a.socket, t.tls)
	}
	a.sendTo(n)
	return a
}

func (t *target) exchange(ctx context.Context, r request) answer {
	return t.begin(ctx, r, r.whole()).await()
}

func (a *attempt) sendTo(n int) {
	if a.err == nil {
		_ = a.socket.SetDeadline(time.Now().Add(a.timeout))
		n, a.err = a.stream.Write(a.raw[a.sent:n])
		a.sent += n
	}
}

// release sends what was held back.
func (a *attempt) release() { a.sendTo(a.whole()) }

// hangUp closes the socket. What was sent still arrives.
func (a *attempt) hangUp() {
	if a.socket != nil {
		a.unwatch()
		_ = a.socket.Close()
	}
}

// reset closes the socket so that the server's reads and writes fail.
func (a *attempt) reset() {
	if tcp, ok := a.socket.(*net.TCPConn); ok {
		_ = tcp.SetLinger(0)
	}
	a.hangUp()
}

// await reads the answer, and closes the socket.
func (a *attempt) await() answer {
	defer a.hangUp()
	// After a failure to send the rest there may still be an early answer.
	if a.sent == 0 {
		return answer{err: a.err}
	}
	_ = a.socket.SetDeadline(time.Now().Add(a.timeout))
	limited := &io.LimitedReader{R: a.stream, N: maxAnswer}
	got := readAnswer(bufio.NewReader(limited))
	if limited.N == 0 {
		return answer{err: errors.New("the answer has 4 MiB or more")}
	}
	return got
}

func readAnswer(stream *bufio.Reader) answer {
	for {
		response, err := http.ReadResponse(stream, nil)
		if err != nil {
			return answer{err: err}
		}
		body, err := io.ReadAll(response.Body)
		if err = errors.Join(err, response.Body.Close()); err != nil {
			return answer{err: err}
		}
		if response.StatusCode >= http.StatusOK {
			return answer{status: response.StatusCode, header: response.Header, body: body}
		}
	}
}

// answer is a whole response, or the reason why none came.
type answer struct {
	status int
	header http.Header
	body   []byte
	err    error
}

func (a answer) String() string {
	if a.err != nil {
		return fmt.Sprintf("no answer (%v)", a.err)
	}
	return "status " + strconv.Itoa(a.status)
}

func (a answer) success() bool { return a.status/100 == 2 || a.status == http.StatusSeeOther }

// silent reports an answer that says nothing about the write itself.
func (a answer) silent() bool {
	switch a.status {
	case 0, http.StatusUnauthorized, http.StatusRequestTimeout, http.StatusTooEarly, http.StatusTooManyRequests:
		return true
	}
	return false
}

func (a answer) refusal() bool { return a.status/100 == 4 && !a.silent() }

// temporary reports an answer after which a careful client sends the request again.
func (a answer) temporary() bool {
	return a.silent() && a.status != http.StatusUnauthorized || a.status == http.StatusConflict || a.status/100 == 5
}

// retryAfter is zero or less if the server names no time.
func (a answer) retryAfter() time.Duration {
	text := a.header.Get("Retry-After")
	if date, err := http.ParseTime(text); err == nil {
		return time.Until(date)
	}
	seconds, _ := strconv.ParseInt(text, 10, 32) // Out of range, it gives the nearest limit.
	return time.Duration(seconds) * time.Second
}
