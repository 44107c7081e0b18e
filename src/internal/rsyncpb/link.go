// Package rsyncpb is rsync's gRPC protocol, and the connection that carries it.
package rsyncpb

//go:generate buf generate

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/test/bufconn"
)

const (
	// maxMessage leaves room for the report on a large fleet.
	maxMessage = 256 << 20
	// ping is how soon a stream notices that its peer has vanished.
	ping = 15 * time.Second
)

// Link is the way to rsync: a TCP address, or a pipe within the process.
type Link struct {
	Client RsyncClient

	address string
	pipe    *bufconn.Listener
	conn    *grpc.ClientConn
}

// NewLink returns a link to address, or with "" one that opens no port. It
// connects on first use.
func NewLink(address string) (*Link, error) {
	l := &Link{address: address}
	options := []grpc.DialOption{
		grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithNoProxy(),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(maxMessage)),
		grpc.WithKeepaliveParams(keepalive.ClientParameters{Time: ping}),
		grpc.WithConnectParams(grpc.ConnectParams{
			Backoff:           backoff.Config{BaseDelay: 100 * time.Millisecond, Multiplier: 1.6, Jitter: 0.2, MaxDelay: time.Second},
			MinConnectTimeout: 5 * time.Second,
		}),
	}
	if address == "" {
		l.pipe = bufconn.Listen(256 << 10)
		options = append(options, grpc.WithContextDialer(func(ctx context.Context, _ string) (net.Conn, error) { return l.pipe.DialContext(ctx) }))
	} else if _, _, err := net.SplitHostPort(address); err != nil {
		return nil, fmt.Errorf("rsync's address must be HOST:PORT: %w", err)
	}
	conn, err := grpc.NewClient("passthrough:///"+cmp.Or(address, "rsync"), options...)
	if err != nil {
		return nil, err
	}
	l.conn, l.Client = conn, NewRsyncClient(conn)
	return l, nil
}

// Listen opens the link's other end. serve answers calls until its context ends.
func (l *Link) Listen(service RsyncServer) (address net.Addr, serve func(context.Context) error, err error) {
	var listener net.Listener = l.pipe
	if l.address != "" {
		if listener, err = net.Listen("tcp", l.address); err != nil {
			return nil, nil, err
		}
	}
	server := grpc.NewServer(grpc.MaxRecvMsgSize(maxMessage), grpc.KeepaliveEnforcementPolicy(keepalive.EnforcementPolicy{MinTime: ping / 2}))
	RegisterRsyncServer(server, service)
	return listener.Addr(), func(ctx context.Context) error {
		defer context.AfterFunc(ctx, server.Stop)()
		if err := server.Serve(listener); ctx.Err() == nil {
			return err
		}
		return nil
	}, nil
}

// Close ends the client's connection.
func (l *Link) Close() {
	_ = l.conn.Close() // it fails only if it is closed already
}
