package semelmcp

import (
	"bytes"
	"context"
	"errors"
	"io"
	"maps"
	"net/http"

	"github.com/semel-go/semel/runner"
	"github.com/semel-go/semel/semelhttp"
)

const versionHeader = "Mcp-Protocol-Version"

// The context's keys for the runner.Attempt that a request serves, and for the SDK's headers.
type (
	attemptKey struct{}
	headerKey  struct{}
)

// webTargets carries the SDK's requests, by method. So they follow no redirect, net/http does not
// resend them, and credentials that a server echoes are not stored. GET only resumes an answer.
type webTargets map[string]*semelhttp.Target

func newWebTargets(c *Client) webTargets {
	headers := func(ctx context.Context, _ runner.Attempt, header http.Header) error {
		maps.Copy(header, ctx.Value(headerKey{}).(http.Header))
		if c.Credentials == nil {
			return nil
		}
		attempt, _ := ctx.Value(attemptKey{}).(runner.Attempt)
		return c.Credentials(ctx, attempt, header)
	}
	targets := webTargets{}
	for _, method := range []string{http.MethodPost, http.MethodGet, http.MethodDelete} {
		targets[method] = &semelhttp.Target{
			URL: c.URL, Method: method, Header: c.Header, Credentials: headers, NotSecret: c.NotSecret,
			Transport: c.Transport, MaxResponse: maxMessage,
		}
	}
	return targets
}

type roundTripper struct {
	targets webTargets
	session *session
}

// RoundTrip returns a whole 2xx response, or else a *runner.Failure.
func (rt roundTripper) RoundTrip(request *http.Request) (_ *http.Response, err error) {
	served, _ := request.Context().Value(attemptKey{}).(runner.Attempt)
	plain := runner.Attempt{Kind: runner.ReadOnly, Owner: served.Owner, Key: served.Key} // That kind leaves out the key's header.
	if request.Body != nil {
		defer request.Body.Close()
		if plain.Params, err = io.ReadAll(request.Body); err != nil {
			return nil, unsent(err)
		}
	}
	header := request.Header.Clone()
	// The SDK tells the version only to a connection that is not wrapped.
	if version := rt.session.version.Load(); version != nil {
		header.Set(versionHeader, *version)
	}
	response, err := rt.targets[request.Method].Do(context.WithValue(request.Context(), headerKey{}, header), plain)
	if err != nil || response.Status/100 != 2 {
		return nil, webFailure(response.Status, err)
	}
	return &http.Response{StatusCode: response.Status, Header: response.Header, Body: io.NopCloser(bytes.NewReader(response.Body))}, nil
}

// webFailure keeps of an HTTP verdict only that the request was turned away. In MCP a 200 may
// carry an error, and a 400 may come from a tool that has run.
func webFailure(status int, err error) error {
	failure, ok := errors.AsType[*runner.Failure](err)
	if !ok {
		return &runner.Failure{Code: "not_mcp", Err: errors.New("the URL does not answer as an MCP endpoint does")}
	}
	switch failure.Verdict {
	case runner.NotSent, runner.Blocked, runner.Busy, runner.Denied:
	default:
		if failure.Verdict = runner.Inconclusive; status == http.StatusRequestEntityTooLarge {
			failure.Verdict = runner.Denied
		}
	}
	return failure
}
