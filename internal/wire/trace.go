package wire

import (
	"context"
	"net/http"
)

// HeaderTraceparent is the header of W3C Trace Context.
const HeaderTraceparent = "Traceparent"

type traceparentKey struct{}

// WithTraceparent names the span that sends ctx's requests, for senders that import no tracer.
func WithTraceparent(ctx context.Context, traceparent string) context.Context {
	return context.WithValue(ctx, traceparentKey{}, traceparent)
}

// SetTraceparent sets the header, if ctx has a value for it.
func SetTraceparent(ctx context.Context, header http.Header) {
	if value, _ := ctx.Value(traceparentKey{}).(string); value != "" {
		header.Set(HeaderTraceparent, value)
	}
}
