package main

import (
	"bytes"
	"net/http"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
)

// site is a cluster, real or not.
type site struct {
	kubeconfig []byte
	config     *rest.Config
}

func newSite(kubeconfig []byte) site {
	return site{kubeconfig, must(clientcmd.RESTConfigFromKubeConfig(kubeconfig))}
}

// line is one HTTP/2 connection to a cluster, which the first request opens.
type line struct {
	*bench
	*http.Client
	host             string
	header, applying http.Header
}

func (b *bench) dial(s site) line {
	transport := &http.Transport{TLSClientConfig: must(rest.TLSConfigFor(s.config)), Protocols: new(http.Protocols), MaxConnsPerHost: 1}
	transport.Protocols.SetHTTP2(true)
	header := http.Header{}
	if s.config.BearerToken != "" {
		header.Set("Authorization", "Bearer "+s.config.BearerToken)
	}
	applying := header.Clone()
	applying.Set("Content-Type", "application/apply-patch+yaml")
	applying.Set("Accept", "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1") // the least that a server can answer
	return line{b, &http.Client{Transport: transport}, s.config.Host, header, applying}
}

func (l line) get(path string) []byte {
	return l.exchange(l.Client, http.MethodGet, l.host+path, l.header, nil)
}

func (l line) apply(path string, body []byte) {
	l.exchange(l.Client, http.MethodPatch, l.host+path+"?fieldManager=floor", l.applying, body)
}

func (b *bench) visit(sites []site, do func(line)) {
	each(len(sites), inFlight, func(i int) {
		l := b.dial(sites[i])
		defer l.CloseIdleConnections()
		do(l)
	})
}

// floor times bare applies to all clusters at once, over new connections.
func (b *bench) floor(sites []site, pids []int, objects []object) cost {
	bodies, lines := make([][]byte, len(objects)), make([]line, len(sites))
	for i, o := range objects {
		bodies[i] = []byte(o.body)
	}
	for i, s := range sites {
		lines[i] = b.dial(s)
		defer lines[i].CloseIdleConnections()
	}
	return measure(pids, func() {
		each(len(lines), len(lines), func(i int) {
			each(len(objects), inFlight, func(j int) { lines[i].apply(objects[j].path, bodies[j]) })
		})
	})
}

// verifyEdition requires that an app's first object has the edition everywhere.
func (b *bench) verifyEdition(sites []site, a app, edition int) {
	path := a.objects[0].path
	b.visit(sites, func(l line) {
		expect(bytes.Contains(l.get(path), []byte(marker(edition))), "%s%s is not at edition %d", l.host, path, edition)
	})
}
