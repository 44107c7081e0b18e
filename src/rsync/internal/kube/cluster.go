// Package kube talks to clusters: it finds their APIs, looks at objects for the
// planner, and carries out its steps.
package kube

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"

	"emco/src/rsync/internal/pace"

	"golang.org/x/sync/singleflight"
	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/client-go/util/connrotation"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
)

const (
	// InFlight bounds the requests to one cluster.
	InFlight = 32
	// requestTimeout is longer than any admission webhook may take.
	requestTimeout = 35 * time.Second
)

// Cluster is a connection to one cluster under one credential.
type Cluster struct {
	config *rest.Config
	base   *url.URL
	http   *http.Client
	// overall paces the requests to all clusters.
	overall   *pace.Gate
	raw       *rest.RESTClient
	dynamic   *dynamic.DynamicClient
	discovery *discovery.DiscoveryClient
	slots     chan struct{}
	apis      apis
	dialer    *connrotation.Dialer
	probes    singleflight.Group

	mu      sync.Mutex
	contact Contact
	// heard is when the cluster last answered.
	heard time.Time
	// line ends when the connections are given up.
	line   context.Context
	hangUp context.CancelCauseFunc
}

// Contact is how the last request to a cluster went.
type Contact struct {
	Tried bool
	// Err is set if the cluster did not answer or did not accept the credential.
	Err error
}

// Connect prepares a connection. It sends nothing.
func Connect(config *rest.Config, overall *pace.Gate) (*Cluster, error) {
	config = rest.CopyConfig(config)
	config.UserAgent = "emco-rsync"
	config.QPS = -1 // slots bound the load, and the server's 429s are honoured
	config.WarningHandler = rest.NoWarnings{}
	dialer := connrotation.NewDialer((&net.Dialer{Timeout: probeTimeout, KeepAlive: 30 * time.Second}).DialContext)
	config.Dial = dialer.DialContext
	client, err := rest.HTTPClientFor(config)
	if err != nil {
		return nil, err
	}
	raw, err := rest.UnversionedRESTClientForConfigAndClient(dynamic.ConfigFor(config), client)
	if err != nil {
		return nil, err
	}
	finder, err := discovery.NewDiscoveryClientForConfigAndClient(config, client)
	if err != nil {
		return nil, err
	}
	base := raw.Get().AbsPath("/").URL()
	base.Path, base.RawQuery = strings.TrimSuffix(base.Path, "/"), ""
	line, hangUp := context.WithCancelCause(context.Background())
	return &Cluster{
		base: base, overall: overall, dialer: dialer, line: line, hangUp: hangUp,
		config: config, http: client, raw: raw, dynamic: dynamic.New(raw), discovery: finder, slots: make(chan struct{}, InFlight),
		apis: apis{versions: map[schema.GroupVersion]served{}, changed: map[string]time.Time{}},
	}, nil
}

// Close drops the connections that are not in use.
func (c *Cluster) Close() { utilnet.CloseIdleConnectionsFor(c.http.Transport) }

// Contact returns how the last request went.
func (c *Cluster) Contact() Contact {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.contact
}

// ErrUnreachable marks an error that is about the cluster, not about an object.
var ErrUnreachable = errors.New("the cluster cannot be reached")

// call makes one request, and records whether the cluster answered.
func call[T any](ctx context.Context, c *Cluster, request func(context.Context) (T, error)) (T, error) {
	select {
	case c.slots <- struct{}{}:
		defer func() { <-c.slots }()
	case <-ctx.Done():
		return *new(T), ctx.Err()
	}
	defer c.overall.Enter(ctx)()
	limited, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	line, stop := c.vigilant(cancel)
	defer stop()
	result, err := request(limited)
	if err != nil && line.Err() != nil {
		err = context.Cause(line)
	}
	return result, c.answered(ctx, err)
}

// answered records whether the cluster answered a request that ended with err,
// and marks err if it did not.
func (c *Cluster) answered(ctx context.Context, err error) error {
	if err != nil && ctx.Err() != nil {
		return ctx.Err()
	}
	contact := Contact{Tried: true}
	var transport *url.Error
	if errors.As(err, &transport) {
		err = transport.Err // without the URL, which differs from request to request
	}
	if transport != nil || errors.Is(err, errSilent) || errors.Is(err, context.DeadlineExceeded) || apierrors.IsUnauthorized(err) {
		err = fmt.Errorf("%w: %w", ErrUnreachable, err)
		contact.Err = err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.contact = contact; contact.Err == nil {
		c.heard = time.Now()
	}
	return err
}

// passing reports whether an error is likely to go away by itself.
func passing(err error) bool {
	return errors.Is(err, ErrUnreachable) || errors.Is(err, context.Canceled) || errors.Is(err, io.ErrUnexpectedEOF) ||
		apierrors.IsConflict(err) || apierrors.IsTooManyRequests(err) || apierrors.IsServiceUnavailable(err) ||
		apierrors.IsTimeout(err) || apierrors.IsServerTimeout(err) ||
		apierrors.HasStatusCause(err, "NamespaceTerminating")
}
