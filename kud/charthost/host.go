// Package charthost is a small OCI registry and Helm repository on loopback, for tests.
package charthost

import (
	"bytes"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"
)

// The login that a private Host wants.
const (
	User     = "reader"
	Password = "not-a-secret"
)

// Options say how a Host behaves.
type Options struct {
	TLS bool
	// Private makes the token service and the repository ask for the login.
	Private bool
	// Realm is the token service that the registry names, if not its own.
	Realm *Host
}

// Request is what a Host has been asked.
type Request struct{ Path, Authorization string }

// Host serves a registry under /v2/, its tokens at /token, and files at all other paths.
type Host struct {
	*httptest.Server
	// Address is HOST:PORT.
	Address string
	options Options

	mu        sync.Mutex
	files     map[string][]byte
	overrides map[string]http.Handler
	requests  []Request
}

// Start runs a Host for the length of a test.
func Start(t testing.TB, options Options) *Host {
	h := &Host{options: options, files: map[string][]byte{}, overrides: map[string]http.Handler{}}
	h.Server = httptest.NewUnstartedServer(http.HandlerFunc(h.serve))
	h.Address = h.Listener.Addr().String()
	if options.TLS {
		h.StartTLS()
	} else {
		h.Start()
	}
	t.Cleanup(h.Close)
	return h
}

// Put stores a file.
func (h *Host) Put(path string, content []byte) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.files[path] = content
}

// Override gives a path to a handler, without a check of the login.
func (h *Host) Override(path string, handler http.HandlerFunc) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.overrides[path] = handler
}

// Redirect sends the requests for a path elsewhere.
func (h *Host) Redirect(path, to string) {
	h.Override(path, http.RedirectHandler(to, http.StatusTemporaryRedirect).ServeHTTP)
}

// Requests returns all requests so far.
func (h *Host) Requests() []Request {
	h.mu.Lock()
	defer h.mu.Unlock()
	return slices.Clone(h.requests)
}

func (h *Host) serve(w http.ResponseWriter, r *http.Request) {
	h.mu.Lock()
	h.requests = append(h.requests, Request{r.URL.Path, r.Header.Get("Authorization")})
	override := h.overrides[r.URL.Path]
	h.mu.Unlock()

	user, password, _ := r.BasicAuth()
	switch {
	case override != nil:
		override.ServeHTTP(w, r)
	case strings.HasPrefix(r.URL.Path, "/v2/"):
		h.serveRegistry(w, r)
	case h.options.Private && (user != User || password != Password):
		w.WriteHeader(http.StatusUnauthorized)
	case r.URL.Path == "/token":
		_, _ = w.Write([]byte(`{"token":"` + token + `"}`))
	default:
		h.serveFile(w, r)
	}
}

func (h *Host) serveFile(w http.ResponseWriter, r *http.Request) {
	h.mu.Lock()
	content, ok := h.files[r.URL.Path]
	h.mu.Unlock()
	if !ok {
		http.NotFound(w, r)
		return
	}
	w.Header().Set("Docker-Content-Digest", Digest(content))
	http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(content))
}
