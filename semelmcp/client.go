package semelmcp

import (
	"context"
	"errors"
	"net/http"
	"os/exec"
	"slices"
	"sync"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/semel-go/semel/runner"
)

const (
	// maxSessions is how many owners' sessions a Client keeps.
	maxSessions = 64
	// exitWait is how long a server's process has after the end of its input, and again after SIGTERM.
	exitWait = 2 * time.Second
)

// Client is the way to one MCP server, whose tools a runner calls. It connects when it has
// to, and again after a session has broken. Set either URL or Command.
//
// Nothing of a Client is stored. It is safe for concurrent use; do not change it after its first call.
type Client struct {
	// URL is the server's endpoint for streamable HTTP.
	URL string
	// Header, Credentials, NotSecret and Transport are as in semelhttp.Target. With Credentials each
	// owner has a session of its own, and Discover passes an empty attempt.
	Header      http.Header
	Credentials func(ctx context.Context, attempt runner.Attempt, header http.Header) error
	NotSecret   []string
	Transport   *http.Transport

	// Command returns a server that speaks on its standard input and output, not yet started.
	// It is called for each session.
	Command func() *exec.Cmd

	mu sync.Mutex
	// sessions has the one that was used last at its end.
	sessions []*session
	web      webTargets
	closed   bool
	open     sync.WaitGroup
}

// Close waits for the calls under way, and ends the sessions and the server's process.
func (c *Client) Close() {
	c.mu.Lock()
	for _, s := range c.sessions {
		s.retire()
	}
	c.sessions, c.closed = nil, true
	c.mu.Unlock()
	c.open.Wait()
}

// reach returns a session and what its server says that a tool is. With anew, that is asked
// now, which also shows that the session is alive. After an error no call has been sent.
func (c *Client) reach(ctx context.Context, a runner.Attempt, tool string, anew bool) (*session, runner.Kind, error) {
	for first := true; ; first = false {
		s, reused, err := c.session(ctx, a)
		if err != nil {
			return nil, "", unsent(err)
		}
		kind, err := s.kindOf(ctx, tool, anew)
		if err == nil {
			return s, kind, nil
		}
		// A session may have expired while it was idle, which should not cost an attempt.
		if s.retire(); !reused || !first || ctx.Err() != nil {
			return nil, "", unsent(err)
		}
	}
}

func (c *Client) session(ctx context.Context, a runner.Attempt) (s *session, reused bool, err error) {
	owner := ""
	if c.Credentials != nil { // A server may tie a session to the user who opened it.
		owner = a.Owner
	}
	if s, reused, err = c.take(owner); err != nil {
		return nil, false, err
	}
	if !reused {
		s.connect(ctx, c.transport(s))
		return s, false, s.err
	}
	select {
	case <-s.ready:
		return s, true, s.err
	case <-ctx.Done():
		return nil, false, ctx.Err()
	}
}

// take returns the owner's session. If that is new, the caller must connect it.
func (c *Client) take(owner string) (s *session, reused bool, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case (c.URL == "") == (c.Command == nil):
		return nil, false, blocked("invalid_client", "the client needs either a URL or a Command")
	case c.closed:
		return nil, false, errors.New("the client is closed")
	case c.URL != "" && c.web == nil:
		c.web = newWebTargets(c)
	}
	c.sessions = slices.DeleteFunc(c.sessions, (*session).isRetired)
	if i := slices.IndexFunc(c.sessions, func(s *session) bool { return s.owner == owner }); i >= 0 {
		s, reused = c.sessions[i], true
		c.sessions = slices.Delete(c.sessions, i, i+1)
	} else {
		s = newSession(owner)
		c.open.Go(s.closeWhenRetired)
	}
	if c.sessions = append(c.sessions, s); len(c.sessions) > maxSessions {
		c.sessions[0].retire()
	}
	return s, reused, nil
}

func (c *Client) transport(s *session) mcp.Transport {
	if c.Command != nil {
		return &mcp.CommandTransport{Command: c.Command(), TerminateDuration: exitWait}
	}
	// The SDK puts its endpoint into errors, which are stored, so it never sees the URL. It gets no
	// OAuthHandler either, with which it would send a call again after a 401.
	return &mcp.StreamableClientTransport{
		Endpoint: "mcp", HTTPClient: &http.Client{Transport: roundTripper{c.web, s}},
		DisableStandaloneSSE: true, MaxEventSize: maxMessage,
	}
}
