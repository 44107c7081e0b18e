package telemetry

import (
	"context"
	"crypto/rand"
	"regexp"
)

// RequestIDHeader carries the id in requests, replies and gRPC metadata.
const RequestIDHeader = "X-Request-Id"

var wellFormedID = regexp.MustCompile(`^[A-Za-z0-9._:-]{1,128}$`)

type requestIDKey struct{}

// RequestID returns the id of the request that ctx belongs to, if any.
func RequestID(ctx context.Context) string {
	id, _ := ctx.Value(requestIDKey{}).(string)
	return id
}

// withRequestID takes the caller's id if there is one well-formed, or makes one.
func withRequestID(ctx context.Context, offered []string) context.Context {
	if len(offered) == 1 && wellFormedID.MatchString(offered[0]) {
		return context.WithValue(ctx, requestIDKey{}, offered[0])
	}
	return context.WithValue(ctx, requestIDKey{}, rand.Text())
}
