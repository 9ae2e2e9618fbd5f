package semelmcp

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/semel-go/semel/internal/mcptool"
	"github.com/semel-go/semel/runner"
)

// maxPages bounds the list of a server's tools.
const maxPages = 100

// session is one connection to a server. Calls share it until one of them gets no answer.
type session struct {
	owner string
	// ready is closed once sdk or err is set.
	ready chan struct{}
	sdk   *mcp.ClientSession
	err   error

	// retire keeps further calls off the session, which ends once those under way have.
	retire  func()
	retired chan struct{}

	// version is the protocol's, once it is agreed.
	version atomic.Pointer[string]
	kinds   atomic.Pointer[map[string]runner.Kind]
}

func newSession(owner string) *session {
	s := &session{owner: owner, ready: make(chan struct{}), retired: make(chan struct{})}
	s.retire = sync.OnceFunc(func() { close(s.retired) })
	return s
}

func (s *session) isRetired() bool {
	select {
	case <-s.retired:
		return true
	default:
		return false
	}
}

func (s *session) closeWhenRetired() {
	<-s.retired
	if <-s.ready; s.err == nil {
		_ = s.sdk.Close() // No call depends on it any more.
	}
}

func (s *session) connect(ctx context.Context, transport mcp.Transport) {
	s.err = errors.New("connecting panicked")
	defer func() {
		if close(s.ready); s.err != nil {
			s.retire()
		}
	}()
	client := mcp.NewClient(&mcp.Implementation{Name: "semel", Version: "1"}, &mcp.ClientOptions{
		Capabilities: &mcp.ClientCapabilities{},
		// By default the SDK answers input_required by sending the call again.
		MultiRoundTrip: &mcp.MultiRoundTripOptions{Disabled: true},
	})
	client.AddSendingMiddleware(s.watch)
	s.sdk, s.err = client.Connect(ctx, &tap{transport: transport, broke: s.retire}, nil)
}

// watch notes the protocol's version, and keeps the SDK from answering a list from its cache.
func (s *session) watch(next mcp.MethodHandler) mcp.MethodHandler {
	return func(ctx context.Context, method string, request mcp.Request) (mcp.Result, error) {
		if sdk, ok := request.GetSession().(*mcp.ClientSession); ok && sdk.InitializeResult() != nil {
			s.version.Store(&sdk.InitializeResult().ProtocolVersion)
		}
		result, err := next(ctx, method, request)
		if list, ok := result.(*mcp.ListToolsResult); ok {
			list.TTLMs = 0
		}
		return result, err
	}
}

// kindOf returns Sealable or ReadOnly for a tool that is listed as Semel's, Unsafe for any
// other, and "" if there is none.
func (s *session) kindOf(ctx context.Context, tool string, anew bool) (runner.Kind, error) {
	if known := s.kinds.Load(); known != nil && (*known)[tool] != "" && !anew {
		return (*known)[tool], nil
	}
	kinds, cursor := map[string]runner.Kind{}, ""
	for range maxPages {
		page, err := s.sdk.ListTools(ctx, &mcp.ListToolsParams{Cursor: cursor})
		if err != nil {
			return "", err
		}
		for _, listed := range page.Tools {
			kinds[listed.Name] = claimOf(listed)
		}
		if cursor = page.NextCursor; cursor == "" {
			s.kinds.Store(&kinds)
			return kinds[tool], nil
		}
	}
	return "", fmt.Errorf("the server's list of tools has more than %d pages", maxPages)
}

// claimOf ignores annotations: idempotentHint promises nothing about keys, and any hint may be careless.
func claimOf(tool *mcp.Tool) runner.Kind {
	switch kind, _ := tool.Meta[mcptool.MetaKind].(string); runner.Kind(kind) {
	case runner.ReadOnly:
		return runner.ReadOnly
	case runner.Sealable:
		// Under a gateway that renames tools, semel_seal may be another server's.
		if purpose, _ := tool.Meta[mcptool.MetaPurpose].(string); purpose == tool.Name {
			return runner.Sealable
		}
	default:
	}
	return runner.Unsafe
}
