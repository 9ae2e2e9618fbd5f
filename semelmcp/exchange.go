package semelmcp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/semel-go/semel/runner"
)

// maxMessage is the size in bytes of the largest answer. Over stdio the SDK fixes it.
const maxMessage = mcp.DefaultMaxLineLength

// exchange is what happened to one call on the wire. The SDK's own account will not do: it rounds
// integers above 2^53, and its errors do not say whether the call left.
type exchange struct {
	// forget is set once the call has been handed to the transport, and writeErr is what that said.
	forget   func()
	writeErr error
	response chan *jsonrpc.Response
}

// exchangeKey is the context's key for an *exchange.
type exchangeKey struct{}

// call sends one call, once. Its error is a *runner.Failure.
func (s *session) call(ctx context.Context, params *mcp.CallToolParams) (reply, error) {
	e := &exchange{response: make(chan *jsonrpc.Response, 1)}
	_, err := s.sdk.CallTool(context.WithValue(ctx, exchangeKey{}, e), params)
	if e.forget == nil {
		s.retire()
		return reply{}, unsent(err)
	}
	e.forget()
	select {
	case response := <-e.response:
		if response.Error == nil {
			return readReply(response.Result)
		}
		// No code shows that the tool did not run: servers also give "invalid params" for a bad result.
		if said, ok := errors.AsType[*jsonrpc.Error](response.Error); ok {
			return reply{}, &runner.Failure{Code: "protocol_error", Err: fmt.Errorf("the server answered with error %d: %s", said.Code, said.Message)}
		}
	default:
	}
	s.retire()
	if failure, ok := errors.AsType[*runner.Failure](e.writeErr); ok {
		return reply{}, failure
	}
	return reply{}, &runner.Failure{Code: "no_answer", Err: cmp.Or(ctx.Err(), err)}
}

// tap is a transport, and then its connection, that fills in exchanges.
type tap struct {
	transport mcp.Transport
	broke     func()
	mcp.Connection
	// pending maps a request's id to its *exchange.
	pending sync.Map
}

func (t *tap) Connect(ctx context.Context) (_ mcp.Connection, err error) {
	t.Connection, err = t.transport.Connect(ctx)
	return t, err
}

func (t *tap) Write(ctx context.Context, message jsonrpc.Message) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	if _, piped := t.transport.(*mcp.CommandTransport); piped {
		// Only closing ends a write to a process that has stopped reading.
		defer context.AfterFunc(ctx, func() { _ = t.Close() })()
	}
	e, _ := ctx.Value(exchangeKey{}).(*exchange)
	request, _ := message.(*jsonrpc.Request)
	if e == nil || request == nil || !request.IsCall() {
		return t.Connection.Write(ctx, message)
	}
	t.pending.Store(request.ID, e)
	e.forget = func() { t.pending.Delete(request.ID) }
	e.writeErr = t.Connection.Write(ctx, message)
	return e.writeErr
}

func (t *tap) Read(ctx context.Context) (jsonrpc.Message, error) {
	message, err := t.Connection.Read(ctx)
	if err != nil {
		t.broke()
	} else if response, ok := message.(*jsonrpc.Response); ok {
		if e, waiting := t.pending.LoadAndDelete(response.ID); waiting {
			e.(*exchange).response <- response
		}
	}
	return message, err
}

// unsent gives its verdict to an error that came before the call could leave.
func unsent(err error) error {
	failure := runner.Failure{Code: "unreachable", Err: err}
	if own, ok := errors.AsType[*runner.Failure](err); ok {
		failure = *own
	}
	if failure.Verdict == runner.Denied || failure.Verdict == runner.Blocked {
		failure.Verdict = runner.Blocked
	} else {
		failure.Verdict = runner.NotSent
	}
	return &failure
}

func blocked(code, format string, args ...any) error {
	return &runner.Failure{Verdict: runner.Blocked, Code: code, Err: fmt.Errorf(format, args...)}
}
