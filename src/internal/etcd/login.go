package etcd

import (
	"context"
	"fmt"
	"sync/atomic"

	clientv3 "go.etcd.io/etcd/client/v3"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/status"

	"emco/src/internal/fault"
)

// Login is what etcd's servers may ask of a client. The zero value offers nothing.
type Login struct {
	TLS            credentials.TransportCredentials
	User, Password string
}

func (l Login) apply(config *clientv3.Config) {
	if l.TLS != nil {
		config.DialOptions = append(config.DialOptions, grpc.WithTransportCredentials(l.TLS))
	}
	if l.User != "" {
		config.Username, config.Password = l.User, l.Password
		config.DialTimeout = CallTimeout // or logging in would wait for ever
	}
}

// lastFailure keeps gRPC's account of a failed call, such as a refused
// certificate, which etcd's client reduces to "deadline exceeded".
type lastFailure struct{ status atomic.Pointer[status.Status] }

func (f *lastFailure) watch(ctx context.Context, method string, request, reply any, conn *grpc.ClientConn, invoke grpc.UnaryInvoker, options ...grpc.CallOption) error {
	err := invoke(ctx, method, request, reply, conn, options...)
	if err != nil {
		f.status.Store(status.Convert(err))
	}
	return err
}

func (f *lastFailure) explain(err error) error {
	if last := f.status.Load(); last != nil && fault.Unavailable.Is(err) {
		return fmt.Errorf("%w (%s)", err, last.Message())
	}
	return err
}
