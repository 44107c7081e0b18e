package chartsource

import (
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"emco/src/internal/fault"
)

// origin is where a request goes. The host is in lower case, without its scheme's default port.
type origin struct{ scheme, host string }

var defaultPorts = map[string]string{"https": ":443", "http": ":80"}

func originOf(u *url.URL) origin {
	return origin{u.Scheme, strings.TrimSuffix(strings.ToLower(u.Host), defaultPorts[u.Scheme])}
}

// String spells the origin as --chart-hosts does.
func (o origin) String() string { return strings.TrimPrefix(o.scheme+"://"+o.host, "https://") }

// parseHost reads HOST, HOST:PORT or a URL.
func parseHost(text string) (*url.URL, bool) {
	if !strings.Contains(text, "://") {
		text = "https://" + text
	}
	u, err := url.Parse(text)
	return u, err == nil && u.Hostname() != "" && defaultPorts[u.Scheme] != ""
}

// hosts are the origins that the operator allows.
type hosts map[origin]bool

func parseHosts(list []string) (hosts, error) {
	allowed := hosts{}
	for i, entry := range list {
		u, ok := parseHost(strings.TrimSpace(entry))
		if !ok || u.User != nil || strings.Trim(u.Path, "/") != "" || strings.ContainsAny(entry, "*?#") {
			return nil, fmt.Errorf("entry %d is not HOST, HOST:PORT or http://HOST:PORT", i+1)
		}
		allowed[originOf(u)] = true
	}
	return allowed, nil
}

// registry returns the origin that oci://host stands for.
func (h hosts) registry(host string) origin {
	secure, plain := originOf(&url.URL{Scheme: "https", Host: host}), originOf(&url.URL{Scheme: "http", Host: host})
	if h[plain] && !h[secure] {
		return plain
	}
	return secure
}

// guard lies under every client, and so sees each request, whoever made up its URL.
type guard struct {
	allowed hosts
	next    http.RoundTripper
}

func (g guard) RoundTrip(r *http.Request) (*http.Response, error) {
	to := originOf(r.URL)
	if !g.allowed[to] {
		return refuse(r, fault.Invalid.Errorf("%.300s is not among the server's --chart-hosts", to))
	}
	return g.next.RoundTrip(r)
}

// refuse fails a round trip, which has to close the body even so.
func refuse(r *http.Request, err error) (*http.Response, error) {
	if r.Body != nil {
		_ = r.Body.Close()
	}
	return nil, err
}
