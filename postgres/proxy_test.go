package postgres_test

import (
	"bufio"
	"cmp"
	"encoding/binary"
	"io"
	"net"
	"net/url"
	"strings"
	"sync"
	"testing"

	"github.com/semel-go/semel/internal/testdb"
)

type direction string

const (
	toServer direction = "request"
	toClient direction = "reply"
)

// message is one message of PostgreSQL's protocol.
type message struct {
	direction direction
	kind      byte
	// text is the SQL that a request belongs to, or a reply's command tag.
	text string
}

// commits reports the request that runs a COMMIT, or the reply that confirms it.
func (m message) commits() bool {
	return strings.EqualFold(m.text, "COMMIT") && (m.direction == toClient || m.kind == 'Q' || m.kind == 'E')
}

// verdict is what a proxy does with a message.
type verdict int

const (
	forward verdict = iota
	// cut drops the message and closes its connection.
	cut
	// cutAndLeave also turns new connections away.
	cutAndLeave
	// vanish drops the message and closes only the client's end, so the server notices nothing.
	vanish
)

// proxy stands between a client and PostgreSQL, on loopback.
type proxy struct {
	// database is the way through the proxy.
	database testdb.Database

	mu    sync.Mutex
	judge func(message) verdict
	away  bool
	conns []net.Conn
}

func newProxy(t *testing.T, d testdb.Database) *proxy {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	p, target := &proxy{}, ""
	p.database = edited(d, func(u *url.URL) {
		target = net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), "5432"))
		query := u.Query()
		query.Set("sslmode", "disable")
		u.Host, u.RawQuery = listener.Addr().String(), query.Encode()
	})
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go p.serve(client, target)
		}
	}()
	t.Cleanup(func() {
		listener.Close()
		p.breakAll()
	})
	return p
}

// breakAll closes every connection.
func (p *proxy) breakAll() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, conn := range p.conns {
		conn.Close()
	}
	p.conns = nil
}

// watch makes the database reachable, and shows judge every message but those that open,
// ping or close a connection. A nil judge forwards all.
func (p *proxy) watch(judge func(message) verdict) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.judge, p.away = judge, false
}

// at passes a verdict on the first message that matches, which it sends on the channel.
func (p *proxy) at(v verdict, matches func(message) bool) <-chan message {
	fired := make(chan message, 1)
	p.watch(func(m message) verdict {
		if !matches(m) {
			return forward
		}
		p.judge = nil
		fired <- m
		return v
	})
	return fired
}

func (p *proxy) serve(client net.Conn, target string) {
	defer client.Close()
	p.mu.Lock()
	away := p.away
	p.mu.Unlock()
	if away {
		return
	}
	server, err := net.Dial("tcp", target)
	if err != nil {
		return
	}
	p.mu.Lock()
	p.conns = append(p.conns, client, server)
	p.mu.Unlock()
	l := &link{proxy: p, statements: map[string]string{}, quiet: true}
	var pumps sync.WaitGroup
	pumps.Go(func() { l.pump(toClient, server, client) })
	l.pump(toServer, client, server)
	pumps.Wait()
}

// link is one connection through a proxy, whose mutex guards it.
type link struct {
	proxy      *proxy
	statements map[string]string
	bound      string
	// quiet is set until the end of the start-up, or of a ping.
	quiet    bool
	vanished bool
}

func (l *link) pump(d direction, from, to net.Conn) {
	in, out := bufio.NewReader(from), bufio.NewWriter(to)
	head := 5
	if d == toServer {
		head = 4 // The first message has no kind.
	}
	for ; ; head = 5 {
		data, err := readMessage(in, head)
		if err != nil || head == 5 && !l.passes(d, data[0], data[5:]) {
			break
		}
		if _, err = out.Write(data); err == nil && in.Buffered() == 0 {
			err = out.Flush()
		}
		if err != nil {
			break
		}
	}
	_ = out.Flush() // What came before the cut arrives.
	l.proxy.mu.Lock()
	defer l.proxy.mu.Unlock()
	if d == toServer || !l.vanished {
		from.Close()
	}
	if d == toClient || !l.vanished {
		to.Close()
	}
}

func readMessage(r io.Reader, head int) ([]byte, error) {
	data := make([]byte, head)
	if _, err := io.ReadFull(r, data); err != nil {
		return nil, err
	}
	data = append(data, make([]byte, binary.BigEndian.Uint32(data[head-4:])-4)...)
	_, err := io.ReadFull(r, data[head:])
	return data, err
}

func (l *link) passes(d direction, kind byte, body []byte) bool {
	p := l.proxy
	p.mu.Lock()
	defer p.mu.Unlock()
	m := message{d, kind, l.textOf(d, kind, body)}
	quiet := l.quiet || m.text == "-- ping"
	l.quiet = quiet && (d == toServer || kind != 'Z')
	if quiet || kind == 'X' || p.judge == nil {
		return true
	}
	v := p.judge(m)
	p.away, l.vanished = p.away || v == cutAndLeave, l.vanished || v == vanish
	return v == forward
}

func (l *link) textOf(d direction, kind byte, body []byte) string {
	fields := strings.SplitN(string(body), "\x00", 3)
	switch {
	case d == toClient && kind == 'C', d == toServer && kind == 'Q':
		return fields[0]
	case d == toClient:
	case kind == 'P':
		l.statements[fields[0]] = fields[1]
		return fields[1]
	case kind == 'B':
		l.bound = l.statements[fields[1]]
		return l.bound
	case kind == 'E':
		return l.bound
	}
	return ""
}
