// Package chartsource fetches charts from OCI registries and Helm repositories,
// on the hosts that the operator allows, and pins them by digest.
package chartsource

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"time"

	"emco/src/internal/fault"
)

// The limits on time.
const (
	connectTime = 10 * time.Second // for TCP, and again for TLS
	answerTime  = 30 * time.Second // until the headers of a response
	fetchTime   = 2 * time.Minute  // for all the requests of one chart
)

// Fetcher fetches charts.
type Fetcher struct {
	allowed     hosts
	credentials string
	transport   *http.Transport
	timeout     time.Duration
}

// New returns a Fetcher for the allowed hosts. credentials is empty, or the path
// of a Docker-style config file. Each fetch reads it again, as tokens are rotated.
func New(allowedHosts []string, credentials string) (*Fetcher, error) {
	allowed, err := parseHosts(allowedHosts)
	if err != nil {
		return nil, fmt.Errorf("--chart-hosts: %w", err)
	}
	if _, err := readLogins(credentials); err != nil {
		return nil, fmt.Errorf("--chart-credentials: %w", err)
	}
	return &Fetcher{allowed: allowed, credentials: credentials, timeout: fetchTime, transport: &http.Transport{
		Proxy:                  http.ProxyFromEnvironment,
		DialContext:            (&net.Dialer{Timeout: connectTime}).DialContext,
		TLSHandshakeTimeout:    connectTime,
		ResponseHeaderTimeout:  answerTime,
		IdleConnTimeout:        answerTime,
		MaxResponseHeaderBytes: 1 << 20,
		ForceAttemptHTTP2:      true,
	}}, nil
}

// download is one call of Fetch.
type download struct {
	guard  guard
	logins logins
}

// found is a chart as its host has it.
type found struct {
	version, digest string
	archive         []byte
}

// Fetch returns the pinned form of ref, and the chart's archive. A mistake in ref
// or a host that is not allowed is fault.Invalid; a host that fails is fault.Unavailable.
func (f *Fetcher) Fetch(ctx context.Context, ref Ref) (Ref, []byte, error) {
	ref = ref.normalized()
	repository, wanted, err := ref.parse()
	if err != nil {
		return Ref{}, nil, err
	}
	d := download{guard: guard{f.allowed, f.transport}}
	if d.logins, err = readLogins(f.credentials); err != nil {
		return Ref{}, nil, fmt.Errorf("--chart-credentials: %w", err)
	}
	ctx, cancel := context.WithTimeoutCause(ctx, f.timeout, fault.Unavailable.Errorf("the fetch took more than %s", f.timeout))
	defer cancel()

	from := d.fromRepository
	if repository.Scheme == "oci" {
		from = d.fromRegistry
	}
	chart, err := from(ctx, repository, ref.Name, wanted)
	if err != nil {
		return Ref{}, nil, fmt.Errorf("%s in %s: %w", ref.Name, ref.Repository, explain(ctx, err))
	}
	if !hasDigest(ref.Digest, chart.digest, chart.archive) {
		return Ref{}, nil, fault.Invalid.Errorf("%s %s in %s has the digest %s, not %s", ref.Name, chart.version, ref.Repository, chart.digest, ref.Digest)
	}
	ref.Version, ref.Digest = chart.version, chart.digest
	return ref, chart.archive, nil
}
